"""Running the blocks of one launch, and collecting what they find."""

import gc
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from labkit.device import settings
from labkit.device.core import Core
from labkit.device.findings import Finding, KernelError, Kind
from labkit.device.footprint import Footprint
from labkit.device.global_memory import Allocation, GlobalMemory
from labkit.device.instructions import buffers, sync
from labkit.device.source import Location
from labkit.device.trace import Launch


class Execution:
    """The state that the cores of a launch share."""

    def __init__(
        self, memory: GlobalMemory, launch: Launch, trace_room: int, keep_going: bool
    ) -> None:
        self.memory = memory
        self.launch = launch
        self.trace_room = trace_room
        """How many more instructions the trace can hold."""
        self.keep_going = keep_going
        self.auto_sync = True
        """Whether the compiler adds V-V barriers and all sync to and from the scalar pipe."""
        self.work_limit = settings.work_limit()
        self.idle_seconds = settings.idle_seconds()
        self.footprints: defaultdict[Allocation, Footprint] = defaultdict(Footprint)
        self._seen: dict[tuple[Kind, Location], Finding] = {}

    def run(self, body: Callable[[Core], None]) -> None:
        """Run `body` on each block in turn. Raises KernelError at the error that stops it."""
        collecting = gc.isenabled()
        gc.disable()  # the trace holds no cycles, and scanning it would take a third of the time
        try:
            with np.errstate(all="ignore"):  # overflow and NaN are ordinary results on a core
                for block in range(self.launch.blocks):
                    self._run_block(block, body)
        except KernelError as error:
            self.launch.findings.append(error.finding)
            raise
        finally:
            if collecting:
                gc.enable()

    def report(self, finding: Finding) -> None:
        if finding.is_error and not self.keep_going:
            raise KernelError(finding)
        first = self._seen.setdefault((finding.kind, finding.where), finding)
        if first is finding:
            self.launch.findings.append(finding)
        else:
            first.count += 1

    def name_of(self, allocation: Allocation) -> tuple[str, int]:
        """What the kernel calls an allocation, and the address that its indices count from."""
        for tensor in self.launch.tensors:
            if allocation.address <= tensor.address <= allocation.end:
                return tensor.name, tensor.address
        return "memory", allocation.address

    def _run_block(self, block: int, body: Callable[[Core], None]) -> None:
        # A fair share of what is left, or more if that is little: work is often uneven.
        keep = self.trace_room // min(self.launch.blocks - block, 4)
        core = Core(self, block, keep)
        self.launch.cores.append(core.trace)
        try:
            body(core)
            buffers.destroy_pipe(core, core.last_line())
            sync.check_no_flag_is_left(core)
        finally:
            core.trim_trace()
            self.trace_room -= len(core.trace.records)
            buffers.release(core)
            first = self.launch.cores[0]
            if core.trace.buffers == first.buffers:  # one copy serves up to 65,535 blocks
                core.trace.buffers = first.buffers
