"""DataCopy: moving whole 32-byte blocks between global memory and the Unified Buffer."""

from labkit.device.access import describe, touch_global, touch_local
from labkit.device.core import Core
from labkit.device.findings import Kind
from labkit.device.global_memory import BASE
from labkit.device.history import Access
from labkit.device.instructions.operands import check_operands
from labkit.device.local_memory import Buffer
from labkit.device.pipes import MTE2, MTE3, V
from labkit.device.soc import BLOCK_BYTES
from labkit.device.source import Location
from labkit.device.tensor import Tensor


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
            f"make the count a multiple of {BLOCK_BYTES // dtype.size}",
        )
    if type(dst._home) is Buffer:
        pipe, move = (V, _copy_within) if type(src._home) is Buffer else (MTE2, _copy_in)
    elif type(src._home) is Buffer:
        pipe, move = MTE3, _copy_out
    else:
        message = "DataCopy cannot copy from global memory to global memory"
        raise core.fatal(Kind.BAD_ARGUMENT, where, message, "copy in to a LocalTensor, then out")
    to, origin = dst._address, src._address
    writes, reads = ((to, to + nbytes),), ((origin, origin + nbytes),)
    access = core.issue("DataCopy", pipe, where, count, dtype.name, writes, reads)
    if nbytes:
        core.bytes_written += nbytes
        move(core, access, dst, src, nbytes)


def _copy_in(core: Core, access: Access, dst: Tensor, src: Tensor, nbytes: int) -> None:
    ub, to, start = core.ub, dst._address, src._address
    allocation, end = touch_global(core, access, src, start + nbytes, False)
    touch_local(core, access, dst, to + nbytes, True)
    stop = to + end - start
    ub.define(to, stop)
    if allocation.unwritten.overlaps(start, end):
        for low, high in core.memory.poison(allocation, start, end):
            ub.undefined[to + low - start : to + high - start] = b"\1" * (high - low)
    ub.bytes[to:stop] = core.memory.bytes[start - BASE : end - BASE]
    core.trace.bytes_in += nbytes


def _copy_out(core: Core, access: Access, dst: Tensor, src: Tensor, nbytes: int) -> None:
    ub, start, origin = core.ub, dst._address, src._address
    touch_local(core, access, src, origin + nbytes, False)
    allocation, end = touch_global(core, access, dst, start + nbytes, True)
    payload_end = origin + (end if end < allocation.end else allocation.end) - start
    if payload_end > origin and (first := ub.undefined.find(1, origin, payload_end)) >= 0:
        last = ub.undefined.rfind(1, origin, payload_end) + 1
        part = describe(core, dst, start + first - origin, start + last - origin)
        core.report(
            Kind.UNINITIALIZED,
            access[3],
            f"DataCopy fills {part} with values that come from memory that was never written",
            "check that the copy in, the arithmetic and the copy out cover the same elements",
        )
    if allocation.unwritten.overlaps(start, end):
        allocation.unwritten.remove(start, end)
    core.memory.bytes[start - BASE : end - BASE] = ub.bytes[origin : origin + end - start]
    core.trace.bytes_out += nbytes


def _copy_within(core: Core, access: Access, dst: Tensor, src: Tensor, nbytes: int) -> None:
    ub, to, origin = core.ub, dst._address, src._address
    touch_local(core, access, src, origin + nbytes, False)
    touch_local(core, access, dst, to + nbytes, True)
    ub.bytes[to : to + nbytes] = ub.bytes[origin : origin + nbytes]
    ub.undefined[to : to + nbytes] = ub.undefined[origin : origin + nbytes]
