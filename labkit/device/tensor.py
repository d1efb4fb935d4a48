"""A tensor, as instructions see it: an address and an element type."""

from labkit.device.dtypes import DataType
from labkit.device.global_memory import Allocation
from labkit.device.local_memory import Buffer

Home = Buffer | Allocation | None
"""What an address was derived from, whose bounds apply. None for a stray pointer."""


class Tensor:
    __slots__ = ("_address", "_home", "dtype")

    def __init__(self, home: Home, address: int, dtype: DataType) -> None:
        self._home = home
        self._address = address
        self.dtype = dtype
