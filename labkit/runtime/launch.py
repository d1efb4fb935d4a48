"""Launching a kernel on a stream, whichever language it was written in."""

from collections.abc import Callable, Mapping

from labkit.device.core import Core
from labkit.device.execution import Execution
from labkit.device.findings import KernelError, Kind, kernel_status
from labkit.device.trace import Launch, TensorArgument
from labkit.runtime import recording, streams
from labkit.runtime.errors import bad_argument
from labkit.runtime.state import Runtime, Stream

MAX_BLOCKS = 65535


def launch(
    runtime: Runtime,
    stream: Stream,
    name: str,
    blocks: int,
    pointers: Mapping[str, int],
    body: Callable[[Core], None],
) -> Execution:
    """Run `body` once for each block. `pointers` are the kernel's, by parameter name.

    Findings are reported here. The error that stops a kernel is also raised, as KernelError.
    """
    if not 1 <= blocks <= MAX_BLOCKS:
        message = f"{name} is launched on {blocks} cores; the number must be 1 to {MAX_BLOCKS}"
        raise bad_argument(message)
    task = streams.enqueue(runtime, stream, name)
    span = Launch(name, blocks, runtime.soc.name, runtime.soc.ub_bytes, task.where, stream.number)
    for parameter, address in pointers.items():
        allocation = runtime.memory.find(address)
        if allocation and allocation.address <= address <= allocation.end:
            span.tensors.append(TensorArgument(parameter, address, allocation.end - address))
    with recording.launch_span(span) as room:
        execution = Execution(runtime.memory, span, room, recording.keeps_going())
        values = recording.wants_values()
        for tensor in span.tensors if values else ():
            tensor.before = _contents(runtime, tensor)
        execution.run(body)
        for tensor in span.tensors if values else ():
            tensor.after = _contents(runtime, tensor)
        _check_order(runtime, task, execution)
    return execution


def _check_order(runtime: Runtime, task: streams.Task, execution: Execution) -> None:
    """Only now is it known which bytes the kernel touches, and so what it should have awaited."""
    findings = [
        finding
        for allocation, footprint in execution.footprints.items()
        for ranges, verb in ((footprint.read, "reads"), (footprint.written, "writes"))
        if (finding := streams.use(runtime, task, allocation, ranges, verb))
    ]
    if findings:
        findings[0].status = kernel_status(Kind.MISSING_SYNC)
        execution.launch.findings.append(findings[0])
        if not execution.keep_going:
            raise KernelError(findings[0])


def _contents(runtime: Runtime, tensor: TensorArgument) -> bytes:
    start, end = tensor.address, tensor.address + tensor.nbytes
    if allocation := runtime.memory.find(start):
        runtime.memory.poison(allocation, start, end)
    return bytes(runtime.memory.view(start, end))
