"""`asc.Struct`: tiling data that a kernel of either language takes by value."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from labkit.asc._tensors import require_dtype
from labkit.device.dtypes import DataType


@dataclass(frozen=True)
class Field:
    dtype: DataType
    default: float | None = None
    name: str | None = None


class Struct:
    """Subclass it with `length = asc.Field(asc.uint32)` and so on, in the C++ struct's order."""

    _fields: ClassVar[dict[str, Field]] = {}

    def __init_subclass__(cls) -> None:
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Field)}
        cls._fields = cls._fields | own

    def __init__(self, **values: float) -> None:
        for name in values.keys() - self._fields.keys():
            raise TypeError(f"{type(self).__name__} has no field {name!r}")
        for name, field in self._fields.items():
            if (value := values.get(name, field.default)) is None:
                raise TypeError(f"{type(self).__name__} needs a value for {name!r}")
            dtype = require_dtype(field.dtype)
            held = dtype.to_python(dtype.convert(value))
            if dtype.is_int() and (held != value or isinstance(value, float)):
                raise ValueError(f"{name} is a {dtype}, which cannot hold {value!r}")
            setattr(self, name, held)

    def pack(self) -> bytes:
        """The bytes of the matching C++ struct."""
        layout = np.dtype([(n, f.dtype.numpy) for n, f in self._fields.items()], align=True)
        packed = np.zeros((), layout)
        for name, field in self._fields.items():
            packed[name] = field.dtype.convert(getattr(self, name))
        return packed.tobytes()

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={getattr(self, name)}" for name in self._fields)
        return f"{type(self).__name__}({values})"
