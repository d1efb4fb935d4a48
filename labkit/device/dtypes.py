"""Element types."""

from typing import Any

import numpy as np


class DataType:
    """One element type. There is one object per type, so `is` compares them."""

    __slots__ = ("cpp_name", "name", "numpy", "size")

    def __init__(self, name: str, cpp_name: str) -> None:
        self.name = name
        self.cpp_name = cpp_name
        self.numpy: np.dtype[Any] = np.dtype(name)
        self.size: int = self.numpy.itemsize

    def sizeof(self) -> int:
        return self.size

    def is_float(self) -> bool:
        return self.numpy.kind == "f"

    def is_int(self) -> bool:
        return self.numpy.kind in "iu"

    def convert(self, value: float) -> np.generic:
        """A number as C++ would store it in this type: floats round, integers wrap."""
        wide = np.float64(value) if self.is_float() else np.uint64(int(value) % 2**64)
        converted: np.generic = wide.astype(self.numpy)
        return converted

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name  # copying or pickling gives the same object back


int8 = DataType("int8", "int8_t")
uint8 = DataType("uint8", "uint8_t")
int16 = DataType("int16", "int16_t")
uint16 = DataType("uint16", "uint16_t")
int32 = DataType("int32", "int32_t")
uint32 = DataType("uint32", "uint32_t")
int64 = DataType("int64", "int64_t")
uint64 = DataType("uint64", "uint64_t")
float16 = DataType("float16", "half")
float32 = DataType("float32", "float")
float64 = DataType("float64", "double")

DTYPES = (int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16, float32, float64)
BY_NAME = {dtype.name: dtype for dtype in DTYPES}
