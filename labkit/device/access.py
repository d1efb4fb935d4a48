"""The checks on every access to memory: ownership, alignment, bounds and races."""

from collections.abc import Sequence

from labkit.device import source
from labkit.device.core import Core
from labkit.device.findings import KernelError, Kind
from labkit.device.global_memory import Allocation, is_device_address
from labkit.device.history import Access, Conflict
from labkit.device.local_memory import FREE, Buffer
from labkit.device.pipes import AGENTS_PER_BLOCK, Pipe, S, V
from labkit.device.soc import BLOCK_BYTES
from labkit.device.tensor import Tensor


def touch_local(
    core: Core,
    access: Access,
    tensor: Tensor,
    end: int,
    writing: bool,
    alignment: int = BLOCK_BYTES,
    skip: int = 0,
) -> None:
    """Check an access to the Unified Buffer, from `skip` bytes into the tensor up to `end`."""
    buffer, origin = tensor._home, tensor._address
    start = origin + skip
    if type(buffer) is not Buffer:
        message = f"{access[2]} works in the Unified Buffer, but was given a GlobalTensor"
        fix = "bring the data into a LocalTensor with DataCopy first"
        raise core.fatal(Kind.BAD_ARGUMENT, access[3], message, fix)
    if origin % alignment or start < buffer.address or end > buffer.end or buffer.state is FREE:
        _explain_local(core, access, tensor, buffer, (start, end), writing, alignment)
    history, clock = core.ub.history, core.clocks[access[0] % AGENTS_PER_BLOCK]
    if conflicts := (history.write if writing else history.read)(start, end, access, clock):
        _report_race(core, access, tensor, writing, conflicts)


def touch_global(
    core: Core, access: Access, tensor: Tensor, end: int, writing: bool
) -> tuple[Allocation, int]:
    """Check an access to global memory. Returns the allocation, and `end` clipped to it."""
    allocation, start = tensor._home, tensor._address
    if type(allocation) is not Allocation or allocation.freed_at:
        raise _stray_pointer(core, access, tensor)
    if start < allocation.address or end > allocation.end or start % tensor.dtype.size:
        _explain_global(core, access, tensor, allocation, end, writing)
        end = min(end, allocation.limit)
    clock = core.clocks[access[0] % AGENTS_PER_BLOCK]
    footprint = core.run.footprints[allocation]
    if writing and core.atomic and access[0] % AGENTS_PER_BLOCK != S:
        conflicts = footprint.update(start, end, access, clock)
    else:
        conflicts = footprint.access(start, end, writing, access, clock)
    if conflicts:
        _report_race(core, access, tensor, writing, conflicts)
    return allocation, end


def describe(core: Core, tensor: Tensor, start: int, end: int) -> str:
    """Bytes of a tensor's memory in the learner's terms, such as `z[128:256]`."""
    home, size = tensor._home, tensor.dtype.size
    if isinstance(home, Allocation):
        name, origin = core.run.name_of(home)
        return f"{name}[{(start - origin) // size}:{-((origin - end) // size)}]"
    assert home is not None
    first, last = (start - home.address) // size, -((home.address - end) // size)
    return f"elements [{first}:{last}] of {_buffer_name(home)}"


def _buffer_name(buffer: Buffer) -> str:
    return f"a buffer of {buffer.group.name}" if buffer.queue else buffer.group.name


def _verb(writing: bool) -> str:
    return "writes" if writing else "reads"


def _explain_local(
    core: Core,
    access: Access,
    tensor: Tensor,
    buffer: Buffer,
    span: tuple[int, int],
    writing: bool,
    alignment: int,
) -> None:
    where, origin, size, (start, end) = access[3], tensor._address, tensor.dtype.size, span
    doing = f"{access[2]} {_verb(writing)} {describe(core, tensor, start, end)}"
    if buffer.state is FREE:
        fix = "call FreeTensor after the last instruction that uses the tensor"
        core.report(Kind.QUEUE_MISUSE, where, f"{doing} after it was freed", fix, buffer.changed_at)
    if origin % alignment:
        message = (
            f"{doing}, through a tensor at byte {origin} of the Unified Buffer: "
            f"not a multiple of {alignment}"
        )
        fix = f"keep offsets into a local tensor to multiples of {alignment // size} {tensor.dtype}"
        (_stop if origin % size else Core.report)(core, Kind.MISALIGNED, where, message, fix)
    if start < buffer.address or end > buffer.end:
        room = buffer.group.nbytes
        message = f"{doing}, which holds {room // size} {tensor.dtype} elements ({room} bytes)"
        fix = "make the buffer larger, or the count or offset smaller"
        count = (end - start) // size
        if size > 1 and buffer.group.kind != "tensor" and 0 <= room - count < BLOCK_BYTES:
            fix = f"InitBuffer takes bytes, not elements: multiply the length by {size}"
        elif size > 1 and count == room:
            fix = f"{access[2]} counts elements, not bytes: divide the count by {size}"
        report = Core.report if start >= 0 and end <= core.ub.size else _stop
        report(core, Kind.OUT_OF_BOUNDS, where, message, fix, buffer.group.where)


def _explain_global(
    core: Core, access: Access, tensor: Tensor, allocation: Allocation, end: int, writing: bool
) -> None:
    where, start, size = access[3], tensor._address, tensor.dtype.size
    name, origin = core.run.name_of(allocation)
    doing = f"{access[2]} {_verb(writing)} {describe(core, tensor, start, end)}"
    length = f"{name} has {(allocation.end - origin) // size} {tensor.dtype} elements"
    if start % size:
        message = f"{doing} at an address that is not a multiple of the element size, {size}"
        fix = "add offsets after casting a byte pointer to the element type, not before"
        _stop(core, Kind.MISALIGNED, where, message, fix)
    elif start < allocation.address or end > allocation.limit:
        fix = "check this core's offset, and the length of its last tile"
        report = Core.report if allocation.address <= start < allocation.limit else _stop
        report(core, Kind.OUT_OF_BOUNDS, where, f"{doing}, but {length}", fix)
    else:
        message = f"{doing}, but {length}; the rest is the allocator's padding"
        fix = "shorten the last tile, or allocate enough for it"
        core.report(Kind.PADDING, where, message, fix)


def _stop(
    core: Core,
    kind: Kind,
    where: source.Location,
    message: str,
    fix: str,
    other: source.Location | None = None,
) -> None:
    raise core.fatal(kind, where, message, fix, other)


def _stray_pointer(core: Core, access: Access, tensor: Tensor) -> KernelError:
    op, where, home = access[2], access[3], tensor._home
    if isinstance(home, Allocation):
        message = f"{op} uses device memory that has been freed"
        fix = "free memory only after the last kernel that uses it"
        return core.fatal(Kind.OUT_OF_BOUNDS, where, message, fix, home.freed_at)
    if is_device_address(tensor._address):
        message = f"{op} uses an address that lies in no allocation"
        fix = "check the offset that was added to the pointer"
    elif 0 <= tensor._address < 1 << 20:
        message = f"{op} uses a null pointer"
        fix = "give the GlobalTensor its memory with SetGlobalBuffer, from a valid device pointer"
    else:
        message = f"{op} uses an address that is not in device memory"
        fix = "a kernel cannot reach host memory: pass a pointer from aclrtMalloc"
    return core.fatal(Kind.OUT_OF_BOUNDS, where, message, fix)


def _report_race(
    core: Core, access: Access, tensor: Tensor, writing: bool, conflicts: Sequence[Conflict]
) -> None:
    pipe = access[0] % AGENTS_PER_BLOCK
    for earlier, earlier_wrote, start, end in conflicts:
        block, earlier_pipe = divmod(earlier[0], AGENTS_PER_BLOCK)
        if block == core.block and _needs_no_flag(core, earlier_pipe, pipe):
            continue
        mine, theirs = Pipe(pipe).name, Pipe(earlier_pipe).name
        if block != core.block:
            mine, theirs = f"core {core.block}", f"core {block}"
            fix = "cores run at the same time: give each its own part, by GetBlockIdx()"
        elif pipe == earlier_pipe:
            fix = f"one pipe's instructions overlap too: put PipeBarrier<PIPE_{mine}>() between"
        elif (queue := getattr(tensor._home, "queue", None)) and {pipe, earlier_pipe} - {
            queue.producer,
            queue.consumer,
        }:
            ends = Pipe(queue.producer).name, Pipe(queue.consumer).name
            fix = (
                f"{queue.group.name} is a {queue.group.position} queue, which orders only "
                f"{' and '.join(ends)}: use VECIN for what comes in, and VECOUT for what goes out"
            )
        else:
            fix = (
                f"{mine} must wait for {theirs}: pass the tensor through a queue (EnQue then "
                f"DeQue; FreeTensor then AllocTensor), or SetFlag and WaitFlag on {theirs}_{mine}"
            )
        message = (
            f"{access[2]} on {mine} {_verb(writing)} {describe(core, tensor, start, end)} while "
            f"{earlier[2]} on {theirs} ({source.describe(earlier[3])}) may still be "
            f"{'writing' if earlier_wrote else 'reading'} there"
        )
        core.report(Kind.RACE, access[3], message, fix, earlier[3])
        return


def _needs_no_flag(core: Core, earlier: int, later: int) -> bool:
    """The compiler orders these pairs, but only where they touch the same bytes."""
    if earlier == later == S:
        return True
    return core.run.auto_sync and (S in (earlier, later) or earlier == later == V)
