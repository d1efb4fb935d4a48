"""Kernels in Python, under the names of pyasc."""

from typing import Any as _Any

from labkit.asc import lib, runtime
from labkit.asc._generated import FUNCTIONS as _FUNCTIONS
from labkit.asc._instructions import (
    MaskMode,
    PipeID,
    get_block_idx,
    get_block_num,
    get_data_block_size_in_bytes,
    init_soc_state,
    pipe_barrier,
    printf,
    set_atomic_add,
    set_atomic_max,
    set_atomic_min,
    set_flag,
    set_vector_mask,
    wait_flag,
)
from labkit.asc._jit import jit
from labkit.asc._queues import LocalMemAllocator, TBuf, TPipe, TQue, TQueBind
from labkit.asc._struct import Field, Struct
from labkit.asc._tensors import GlobalAddress, GlobalTensor, LocalTensor
from labkit.asc._values import ConstExpr, ceildiv, range, static_range
from labkit.device.dtypes import (
    DataType,
    bfloat16,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from labkit.device.instructions import parameters as _parameters
from labkit.device.pipes import HardEvent, Hardware, TPosition
from labkit.runtime.errors import NotEmulated as _NotEmulated

half, float_, double, int_, bool_ = float16, float32, float64, int32, int8

__all__ = [
    "ConstExpr", "DataType", "Field", "GlobalAddress", "GlobalTensor", "HardEvent", "Hardware",
    "LocalMemAllocator", "LocalTensor", "MaskMode", "PipeID", "Struct", "TBuf", "TPipe",
    "TPosition", "TQue", "TQueBind", "bfloat16", "bool_", "ceildiv", "double", "float16", "float32",
    "float64", "float_", "get_block_idx", "get_block_num", "get_data_block_size_in_bytes", "half",
    "init_soc_state", "int8", "int16", "int32", "int64", "int_", "jit", "lib", "pipe_barrier",
    "printf", "range", "runtime", "set_atomic_add", "set_atomic_max", "set_atomic_min", "set_flag",
    "set_vector_mask", "static_range", "uint8", "uint16", "uint32", "uint64", "wait_flag",
]  # fmt: skip

_FROM_THE_TABLE = {**_FUNCTIONS, **_parameters.STRUCTS, **_parameters.ENUMS}
_FROM_THE_TABLE["SelMode"] = _FROM_THE_TABLE.pop("SELMODE")
globals().update(_FROM_THE_TABLE)
__all__.extend(_FROM_THE_TABLE)


def __getattr__(name: str) -> _Any:
    raise _NotEmulated("asc", name, __all__)
