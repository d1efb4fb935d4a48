"""DataCopy and DataCopyPad: between global memory and the Unified Buffer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from labkit.device.access import describe, touch_global, touch_local
from labkit.device.core import Core
from labkit.device.dtypes import ARITHMETIC, DataType, bfloat16, float32, int8, round_to
from labkit.device.findings import Kind
from labkit.device.global_memory import BASE, POISON, Allocation
from labkit.device.history import Access
from labkit.device.instructions.operands import check_operands, require_dtype
from labkit.device.instructions.parameters import DataCopyPadParams, DataCopyParams
from labkit.device.local_memory import Buffer
from labkit.device.pipes import MTE2, MTE3, S, V
from labkit.device.soc import BLOCK_BYTES, round_up
from labkit.device.source import Location
from labkit.device.tensor import Tensor
from labkit.device.trace import Rows

MAX_ROWS = 4095
ATOMIC = (*ARITHMETIC, int8, bfloat16)

Move = Callable[[Core, Access, Tensor, Tensor, int], None]


def data_copy(core: Core, where: Location, dst: Tensor, src: Tensor, count: int) -> None:
    dtype = dst.dtype
    if src.dtype is not dtype or type(count) is not int or count < 0:
        count = check_operands(core, where, "DataCopy", count, dst, src)
    nbytes = count * dtype.size
    if lost := nbytes % BLOCK_BYTES:
        nbytes -= lost
        core.report(
            Kind.TRUNCATED_COPY,
            where,
            f"DataCopy moves whole 32-byte blocks, so of {count} {dtype} elements it copies "
            f"{nbytes // dtype.size} and leaves out {lost // dtype.size}",
            f"make the count a multiple of {BLOCK_BYTES // dtype.size}, or use DataCopyPad",
        )
    pipe, move = _route(core, where, dst, src)
    to, origin = dst._address, src._address
    writes, reads = ((to, to + nbytes),), ((origin, origin + nbytes),)
    access = core.issue("DataCopy", pipe, where, count, dtype.name, writes, reads)
    if nbytes:
        core.work_bytes += nbytes
        move(core, access, dst, src, nbytes)


def data_copy_rows(
    core: Core, where: Location, dst: Tensor, src: Tensor, params: DataCopyParams
) -> None:
    length = params.block_len * BLOCK_BYTES
    pitches = (length + gap * BLOCK_BYTES for gap in (params.dst_stride, params.src_stride))
    _copy_rows(core, where, "DataCopy", dst, src, Rows(params.block_count, length, *pitches))


def data_copy_pad(
    core: Core, where: Location, dst: Tensor, src: Tensor, params: Any, padding: Any = None
) -> None:
    """Rows of any length in bytes. In the Unified Buffer, each is padded to whole blocks."""
    pipe, size = _route(core, where, dst, src)[0], dst.dtype.size
    if pipe == V or (pipe == MTE2) != (padding is not None):
        message = "DataCopyPad copies in, with pad parameters, or out, without"
        raise core.fatal(Kind.BAD_ARGUMENT, where, message)
    left, right = (padding.left_padding * size, padding.right_padding * size) if padding else (0, 0)
    if max(left, right) > BLOCK_BYTES:
        message = f"DataCopyPad pads at most {BLOCK_BYTES} bytes a side, not {max(left, right)}"
        raise core.fatal(Kind.BAD_ARGUMENT, where, message, "the paddings count elements")
    length = params.block_len
    if length % size:
        message = f"DataCopyPad's length is {length} bytes: no whole number of {dst.dtype} elements"
        raise core.fatal(Kind.BAD_ARGUMENT, where, message, f"it is in bytes: multiply by {size}")
    padded = round_up(left + length + right, BLOCK_BYTES)
    if pipe == MTE3:
        pitches = length + params.dst_stride, padded + params.src_stride * BLOCK_BYTES
    else:
        pitches = padded + params.dst_stride * BLOCK_BYTES, length + params.src_stride

    def copy_in_padded(core: Core, access: Access, row: Tensor, origin: Tensor, _: int) -> None:
        ub, start = core.ub, row._address
        touch_local(core, access, row, start + padded, True)
        _fetch(core, access, start + left, origin, length)
        filler = _filler(row, padding) if left or right else bytes(ub.bytes[start : start + size])
        # Without pads, the tail repeats the first element. Nobody should rely on that.
        shadow = b"\0" if padding.is_pad and (left or right) else b"\1"
        for low, high in ((start, start + left), (start + left + length, start + padded)):
            ub.bytes[low:high] = (filler * padded)[low % size :][: high - low]
            ub.mark(low, shadow * (high - low))

    rows = Rows(params.block_count, length, *pitches)
    _copy_rows(core, where, "DataCopyPad", dst, src, rows, copy_in_padded if padding else None)


def set_atomic(
    function: np.ufunc | None, core: Core, where: Location, dtype: DataType = float32
) -> None:
    """Have copies to global memory combine with what is there; with None, overwrite it again."""
    require_dtype(core, where, "an atomic copy", dtype, ATOMIC)
    core.issue("SetAtomic", S, where, function and function.__name__)
    core.atomic = function and (function, dtype)


def _route(core: Core, where: Location, dst: Tensor, src: Tensor) -> tuple[int, Move]:
    if type(dst._home) is Buffer:
        return (V, _copy_within) if type(src._home) is Buffer else (MTE2, _copy_in)
    if type(src._home) is Buffer:
        return MTE3, _copy_out
    message = "there is no copy from global memory to global memory"
    raise core.fatal(Kind.BAD_ARGUMENT, where, message, "copy in to a LocalTensor, then out")


def _copy_rows(
    core: Core,
    where: Location,
    op: str,
    dst: Tensor,
    src: Tensor,
    rows: Rows,
    special: Move | None = None,
) -> None:
    if check_operands(core, where, op, rows.number, dst, src) > MAX_ROWS:
        message = f"{op} copies at most {MAX_ROWS} rows, not {rows.number}"
        raise core.fatal(Kind.BAD_ARGUMENT, where, message, "use several copies")
    pipe, move = _route(core, where, dst, src)
    writes, reads = (
        ((t._address, t._address + (rows.number and (rows.number - 1) * pitch + rows.nbytes)),)
        for t, pitch in ((dst, rows.dst_pitch), (src, rows.src_pitch))
    )
    access = core.issue(op, pipe, where, rows, dst.dtype.name, writes, reads)
    for row in range(rows.number if rows.nbytes else 0):
        to = Tensor(dst._home, dst._address + row * rows.dst_pitch, dst.dtype)
        origin = Tensor(src._home, src._address + row * rows.src_pitch, src.dtype)
        (special or move)(core, access, to, origin, rows.nbytes)
        core.work_bytes += max(rows.nbytes, 1024)  # each row is a unit of work


def _filler(row: Tensor, padding: Any) -> bytes:
    if not padding.is_pad:
        return bytes([POISON])
    if isinstance(padding, DataCopyPadParams):
        return int(padding.padding_value).to_bytes(8, "little")[: row.dtype.size]
    return row.dtype.convert(padding.padding_value).tobytes()


def _combine(core: Core, access: Access, dst: Tensor, end: int, data: memoryview) -> bytes:
    function, dtype = core.atomic
    assert isinstance(dst._home, Allocation)
    if holes := core.memory.poison(dst._home, dst._address, end):
        message = f"an atomic copy combines with {describe(core, dst, *holes[0])}, never written"
        core.report(Kind.UNINITIALIZED, access[3], message, "global memory is not zeroed for you")
    whole = len(data) - len(data) % dtype.size
    old, new = (
        dtype.decode(np.frombuffer(each[:whole], dtype.numpy))
        for each in (core.memory.view(dst._address, end), data)
    )
    result = function(old, new)
    if dtype is bfloat16:
        result = round_to(np.float64(result), dtype, np.rint)  # type: ignore[arg-type]
    return bytes(dtype.encode(result).tobytes() + data[whole:])


def _copy_in(core: Core, access: Access, dst: Tensor, src: Tensor, nbytes: int) -> None:
    touch_local(core, access, dst, dst._address + nbytes, True)
    _fetch(core, access, dst._address, src, nbytes)


def _fetch(core: Core, access: Access, to: int, src: Tensor, nbytes: int) -> None:
    ub, start = core.ub, src._address
    allocation, end = touch_global(core, access, src, start + nbytes, False)
    stop = to + end - start
    if stop > ub.defined_below:
        ub.define(to, stop)
    if allocation.unwritten.overlaps(start, end):
        for low, high in core.memory.poison(allocation, start, end):
            ub.mark(to + low - start, b"\1" * (high - low))
    ub.bytes[to:stop] = core.memory.bytes[start - BASE : end - BASE]
    core.trace.bytes_in += nbytes


def _copy_out(core: Core, access: Access, dst: Tensor, src: Tensor, nbytes: int) -> None:
    ub, start, origin = core.ub, dst._address, src._address
    touch_local(core, access, src, origin + nbytes, False)
    allocation, end = touch_global(core, access, dst, start + nbytes, True)
    payload_end = origin + (end if end < allocation.end else allocation.end) - start
    if payload_end > origin and ub.any_undefined(origin, payload_end):
        first = ub.undefined.find(1, origin, payload_end)
        last = ub.undefined.rfind(1, origin, payload_end) + 1
        part = describe(core, dst, start + first - origin, start + last - origin)
        core.report(
            Kind.UNINITIALIZED,
            access[3],
            f"{access[2]} fills {part} with values that come from memory that was never written",
            "check that the copy in, the arithmetic and the copy out cover the same elements",
        )
    data: Any = ub.bytes[origin : origin + end - start]
    if core.atomic:
        data = _combine(core, access, dst, end, data)
    if allocation.unwritten.overlaps(start, end):
        allocation.unwritten.remove(start, end)
    core.memory.bytes[start - BASE : end - BASE] = data
    core.trace.bytes_out += nbytes


def _copy_within(core: Core, access: Access, dst: Tensor, src: Tensor, nbytes: int) -> None:
    ub, to, origin = core.ub, dst._address, src._address
    touch_local(core, access, src, origin + nbytes, False)
    touch_local(core, access, dst, to + nbytes, True)
    ub.bytes[to : to + nbytes] = ub.bytes[origin : origin + nbytes]
    ub.mark(to, ub.undefined[origin : origin + nbytes])
