"""Kernels in Python, under the names of pyasc."""

import difflib as _difflib
from typing import Any as _Any

from labkit.asc import lib, runtime
from labkit.asc._instructions import (
    PipeID,
    add,
    adds,
    data_copy,
    get_block_idx,
    get_block_num,
    get_data_block_size_in_bytes,
    init_soc_state,
    mul,
    muls,
    pipe_barrier,
    printf,
    set_flag,
    sub,
    wait_flag,
)
from labkit.asc._jit import jit
from labkit.asc._queues import LocalMemAllocator, TBuf, TPipe, TQue
from labkit.asc._struct import Field, Struct
from labkit.asc._tensors import GlobalAddress, GlobalTensor, LocalTensor
from labkit.asc._values import ConstExpr, ceildiv, range, static_range
from labkit.asc._values import NotEmulated as _NotEmulated
from labkit.device.dtypes import (
    DataType,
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
from labkit.device.pipes import HardEvent, Hardware, TPosition

half, float_, double, int_, bool_ = float16, float32, float64, int32, int8

__all__ = [
    "ConstExpr", "DataType", "Field", "GlobalAddress", "GlobalTensor", "HardEvent", "Hardware",
    "LocalMemAllocator", "LocalTensor", "PipeID", "Struct", "TBuf", "TPipe", "TPosition", "TQue",
    "add", "adds", "bool_", "ceildiv", "data_copy", "double", "float16", "float32", "float64",
    "float_", "get_block_idx", "get_block_num", "get_data_block_size_in_bytes", "half",
    "init_soc_state", "int8", "int16", "int32", "int64", "int_", "jit", "lib", "mul", "muls",
    "pipe_barrier", "printf", "range", "runtime", "set_flag", "static_range", "sub", "uint8",
    "uint16", "uint32", "uint64", "wait_flag",
]  # fmt: skip


def __getattr__(name: str) -> _Any:
    close = _difflib.get_close_matches(name, __all__, n=1, cutoff=0.8)
    raise _NotEmulated(f"asc.{name}", f"asc.{close[0]}" if close else "")
