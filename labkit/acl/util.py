"""`acl.util`: between Python objects and host pointers."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labkit.device.global_memory import is_device_address
from labkit.runtime import memory, recording, state, streams
from labkit.runtime.errors import NotEmulated, bad_argument
from labkit.runtime.host import ThisProcess
from labkit.runtime.python_launch import reporting

__all__ = ["bytes_to_ptr", "numpy_to_ptr", "ptr_to_bytes", "ptr_to_numpy"]

_TYPE_NUMBERS = {np.dtype(code).num: np.dtype(code) for code in "?bBhHiIlLqQefd"}


def bytes_to_ptr(data: bytes) -> int:
    return numpy_to_ptr(np.frombuffer(data, np.uint8))


def numpy_to_ptr(array: NDArray[Any]) -> int:
    with reporting():
        if not array.flags.c_contiguous:
            raise bad_argument("the array is not contiguous", "use np.ascontiguousarray")
    return _host().lend(array)


def ptr_to_bytes(ptr: int, size: int) -> bytes:
    return _read("ptr_to_bytes", ptr, size).tobytes()


def ptr_to_numpy(ptr: int, shape: tuple[int, ...], type_number: int) -> NDArray[Any]:
    """`type_number` is numpy's, such as `np.dtype("float16").num`."""
    with reporting():
        if type_number not in _TYPE_NUMBERS:
            raise bad_argument(f"{type_number} is not the number of a numpy number type")
    dtype = _TYPE_NUMBERS[type_number]
    return _read("ptr_to_numpy", ptr, math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)


def _host() -> ThisProcess:
    host = state.current().host
    assert isinstance(host, ThisProcess)
    return host


def _read(name: str, ptr: int, size: int) -> NDArray[np.uint8]:
    """The bytes at a host pointer: a view if they are pinned, and otherwise a copy."""
    runtime = state.current()
    with state.LOCK, recording.call_span(name), reporting():
        if size < 0:
            raise bad_argument(f"{name} cannot read {size} bytes")
        if is_device_address(ptr):
            message = f"{name} was given a device pointer, which the host cannot follow"
            raise bad_argument(message, "copy the data to host memory with acl.rt.memcpy first")
        if pinned := memory.locate(runtime, ptr, size, "the pointer"):
            memory.touch(runtime, streams.on_host(runtime, name), pinned, ptr, size, "reads")
            pages = _host().pinned[pinned.address]
            return np.frombuffer(pages, np.uint8, size, ptr - pinned.address)
        data = np.empty(size, np.uint8)
        runtime.host.read(ptr, data.data)
        return data


def __getattr__(name: str) -> object:
    raise NotEmulated("acl.util", name, __all__)
