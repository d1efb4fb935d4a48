"""The enumerations and structs that instructions take. Their C++ twins are generated from these.

Strides count 32-byte blocks from start to start; a copy's strides are gaps from end to start.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from labkit.device.dtypes import DataType


class RoundMode(IntEnum):
    CAST_NONE = 0
    CAST_RINT = 1
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4
    CAST_TRUNC = 5
    CAST_ODD = 6


class CMPMODE(IntEnum):
    LT = 0
    GT = 1
    EQ = 2
    LE = 3
    GE = 4
    NE = 5


class SELMODE(IntEnum):
    VSEL_CMPMASK_SPR = 0
    VSEL_TENSOR_SCALAR_MODE = 1
    VSEL_TENSOR_TENSOR_MODE = 2


class ReduceType(IntEnum):
    SUM = 0
    MAX = 1
    MIN = 2


class ReduceOrder(IntEnum):
    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3


class CacheMode(IntEnum):
    CACHE_MODE_NORMAL = 0
    CACHE_MODE_DISABLE = 1


def _member(cpp_type: str, default: int, alias: str = "") -> Any:
    return field(default=default, metadata={"cpp_type": cpp_type, "alias": alias})


@dataclass
class BinaryRepeatParams:
    dst_blk_stride: int = _member("uint8_t", 1)
    src0_blk_stride: int = _member("uint8_t", 1)
    src1_blk_stride: int = _member("uint8_t", 1)
    dst_rep_stride: int = _member("uint8_t", 8)
    src0_rep_stride: int = _member("uint8_t", 8)
    src1_rep_stride: int = _member("uint8_t", 8)

    def strides(self) -> list[tuple[int, int]]:
        return [
            (self.dst_blk_stride, self.dst_rep_stride),
            (self.src0_blk_stride, self.src0_rep_stride),
            (self.src1_blk_stride, self.src1_rep_stride),
        ]


@dataclass
class UnaryRepeatParams:
    dst_blk_stride: int = _member("uint16_t", 1)
    src_blk_stride: int = _member("uint16_t", 1)
    dst_rep_stride: int = _member("uint8_t", 8)
    src_rep_stride: int = _member("uint8_t", 8)

    def strides(self) -> list[tuple[int, int]]:
        return [
            (self.dst_blk_stride, self.dst_rep_stride),
            (self.src_blk_stride, self.src_rep_stride),
        ]


@dataclass
class CopyRepeatParams:
    dst_stride: int = _member("uint16_t", 0)
    src_stride: int = _member("uint16_t", 0)
    dst_repeat_size: int = _member("uint16_t", 8)
    src_repeat_size: int = _member("uint16_t", 8)

    def strides(self) -> list[tuple[int, int]]:
        return [(self.dst_stride, self.dst_repeat_size), (self.src_stride, self.src_repeat_size)]


@dataclass
class BrcbRepeatParams:
    dst_blk_stride: int = _member("uint16_t", 1)
    dst_rep_stride: int = _member("uint16_t", 8)


@dataclass
class DataCopyParams:
    """For DataCopy, all in blocks. For DataCopyPad, the length and the global gap are bytes."""

    block_count: int = _member("uint16_t", 1)
    block_len: int = _member("uint16_t", 0)
    src_stride: int = _member("uint16_t", 0, alias="srcGap")
    dst_stride: int = _member("uint16_t", 0, alias="dstGap")


@dataclass
class DataCopyExtParams:
    """The length and the gap in global memory are in bytes; the local gap is in blocks."""

    block_count: int = _member("uint16_t", 1)
    block_len: int = _member("uint32_t", 0)
    src_stride: int = _member("uint32_t", 0)
    dst_stride: int = _member("uint32_t", 0)
    rsv: int = _member("uint32_t", 0)


@dataclass
class DataCopyPadParams:
    """The paddings count elements. The value is given as its bits."""

    is_pad: bool = _member("bool", False)
    left_padding: int = _member("uint8_t", 0)
    right_padding: int = _member("uint8_t", 0)
    padding_value: int = _member("uint64_t", 0)


@dataclass
class DataCopyPadExtParams:
    dtype: DataType | None = None
    """Python's stand-in for the C++ template argument."""
    is_pad: bool = _member("bool", False)
    left_padding: int = _member("uint8_t", 0)
    right_padding: int = _member("uint8_t", 0)
    padding_value: float = _member("T", 0)


ENUMS: dict[str, type[IntEnum]] = {
    each.__name__: each
    for each in (RoundMode, CMPMODE, SELMODE, ReduceType, ReduceOrder, CacheMode)
}
STRUCTS: dict[str, Any] = {
    each.__name__: each
    for each in (
        BinaryRepeatParams,
        UnaryRepeatParams,
        CopyRepeatParams,
        BrcbRepeatParams,
        DataCopyParams,
        DataCopyExtParams,
        DataCopyPadParams,
        DataCopyPadExtParams,
    )
}
