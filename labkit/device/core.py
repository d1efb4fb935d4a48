"""One vector core running one block of a kernel.

Instructions take effect at once, in program order. The clocks only keep track of which of them
the program really ordered, so that a race is found whatever the numbers came to.
"""

from typing import TYPE_CHECKING, Any

from labkit.device.findings import Finding, KernelError, Kind, kernel_status
from labkit.device.history import Access, Clock, join
from labkit.device.local_memory import Layout, Signal, UnifiedBuffer
from labkit.device.pipes import AGENTS_PER_BLOCK, VECTOR_CORE_PIPES, S
from labkit.device.source import Location
from labkit.device.trace import ByteRange, CoreTrace

if TYPE_CHECKING:
    from labkit.device.execution import Execution

FULL_MASK = (2**64 - 1, 2**64 - 1)

_HOUSEKEEPING_INTERVAL = 1024


class Core:
    __slots__ = (
        "_first_agent",
        "_keep",
        "_next_check",
        "_records",
        "atomic",
        "block",
        "clocks",
        "counts_elements",
        "event_ids",
        "flags",
        "layout",
        "mask",
        "memory",
        "printed",
        "run",
        "tick",
        "trace",
        "ub",
        "work_bytes",
    )

    def __init__(self, run: "Execution", block: int, keep: int) -> None:
        self.run = run
        self.block = block
        self.memory = run.memory
        self.ub = UnifiedBuffer(run.launch.ub_bytes)
        self.layout: Layout | None = None
        self.clocks: dict[int, Clock] = {pipe: {} for pipe in VECTOR_CORE_PIPES}
        """For each pipe, what has finished before its next instruction starts."""
        self.flags: dict[tuple[int, int], tuple[Signal, Location]] = {}
        self.event_ids: set[tuple[int, int]] = set()
        """Those taken with AllocEventID."""
        self.mask: Any = FULL_MASK
        self.counts_elements = False
        self.atomic: Any = None
        """While set, how a copy to global memory combines with what is there."""
        self.tick = 0
        self.work_bytes = 0
        self.printed = 0
        self.trace = CoreTrace(block)
        self._records = self.trace.records
        self._keep = keep
        self._next_check = _HOUSEKEEPING_INTERVAL
        self._first_agent = block * AGENTS_PER_BLOCK

    def issue(
        self,
        op: str,
        pipe: int,
        where: Location,
        operand: Any = None,
        dtype: str | None = None,
        writes: tuple[ByteRange, ...] = (),
        reads: tuple[ByteRange, ...] = (),
    ) -> Access:
        """Put an instruction on a pipe and in the trace."""
        self.tick = tick = self.tick + 1
        record = (self._first_agent + pipe, tick, op, where, dtype, writes, reads, operand, 0)
        self._records.append(record)
        if tick >= self._next_check:
            self._keep_house(where)
        return record

    def signal(self, op: str, pipe: int, where: Location, operand: Any) -> Signal:
        """Set a flag, once all that `pipe` was given so far has finished."""
        # Three instructions in four are signals and waits, so these two do not call `issue`.
        self.tick = tick = self.tick + 1
        agent = self._first_agent + pipe
        self._records.append((agent, tick, op, where, None, (), (), operand, 0))
        if tick >= self._next_check:
            self._keep_house(where)
        clock = self.clocks[pipe].copy()
        clock[agent] = tick
        return tick, clock

    def wait(self, op: str, pipe: int, where: Location, operand: Any, signal: Signal) -> None:
        """Hold `pipe` until `signal`. The scalar pipe issues all else, so holding it holds all."""
        self.tick = tick = self.tick + 1
        after, finished = signal
        self._records.append(
            (self._first_agent + pipe, tick, op, where, None, (), (), operand, after)
        )
        if pipe == S:
            for clock in self.clocks.values():
                join(clock, finished)
            return
        clock = self.clocks[pipe]
        for agent in finished:  # `join`, spelled out for speed
            if agent not in clock or clock[agent] < finished[agent]:
                clock[agent] = finished[agent]

    def drain(self, pipe: int | None = None) -> None:
        """Let a pipe finish its work before it goes on; with None, all wait for all."""
        pipes = VECTOR_CORE_PIPES if pipe is None else (pipe,)
        finished = {self._first_agent + each: self.tick for each in pipes}
        for each in pipes:
            self.clocks[each].update(finished)

    def report(
        self, kind: Kind, where: Location, message: str, fix: str, other: Location | None = None
    ) -> None:
        """Warn, or report an error that the run could survive. Raises unless told to go on."""
        self.run.report(self._finding(kind, where, message, fix, other))

    def fatal(
        self,
        kind: Kind,
        where: Location,
        message: str,
        fix: str = "",
        other: Location | None = None,
    ) -> KernelError:
        """An error past which there is no going on, for the caller to raise."""
        return KernelError(self._finding(kind, where, message, fix, other))

    def last_line(self) -> Location:
        """The line of the latest instruction in the trace, or else of the launch."""
        where: Location = self._records[-1][3] if self._records else self.run.launch.where
        return where

    def trim_trace(self) -> None:
        if len(self._records) > self._keep:
            self.trace.drop_beyond(self._keep)

    def _keep_house(self, where: Location) -> None:
        self._next_check = self.tick + _HOUSEKEEPING_INTERVAL
        self.trim_trace()
        if self.tick + self.work_bytes // 1024 > self.run.work_limit:
            raise self.fatal(
                Kind.TIMEOUT,
                where,
                f"the core has issued {self.tick:,} instructions and is still going",
                "look for a loop that never ends; if the kernel really is this long, raise "
                f"LABKIT_WORK_LIMIT (now {self.run.work_limit})",
            )

    def _finding(
        self, kind: Kind, where: Location, message: str, fix: str, other: Location | None
    ) -> Finding:
        finding = Finding(kind, where, message, fix, other, block=self.block)
        if finding.is_error:
            finding.status = kernel_status(kind)
        return finding


def stalled(core: Core, where: Location) -> KernelError:
    """The error for a loop that issues nothing, which only a clock on the wall can catch."""
    return core.fatal(
        Kind.TIMEOUT,
        where,
        f"the kernel ran for {core.run.idle_seconds:g} s without issuing an instruction",
        "look for a loop whose condition never changes (LABKIT_IDLE_SECONDS sets this limit)",
    )
