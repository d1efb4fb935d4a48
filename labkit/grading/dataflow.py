"""Following bytes through a trace, to prove where an output came from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from labkit.device.global_memory import is_device_address
from labkit.device.ranges import RangeSet
from labkit.device.source import Location
from labkit.device.trace import ByteRange, Call, Launch, TensorArgument

FOREIGN = 0x80
"""The label of bytes from anywhere but the inputs: other tensors, or the scalar pipe."""


def origins(launch: Launch, labels: Mapping[str, int]) -> dict[str, NDArray[np.uint8]]:
    """For each byte of each tensor after a launch, the OR of the labels that it came from."""
    after = {
        t.name: np.full(t.nbytes, labels.get(t.name, FOREIGN), np.uint8) for t in launch.tensors
    }

    def view(local: NDArray[np.uint8], start: int, end: int) -> NDArray[np.uint8]:
        if not is_device_address(start):
            return local[start:end]
        for tensor in launch.tensors:
            if tensor.address <= start and end <= tensor.address + tensor.nbytes:
                return after[tensor.name][start - tensor.address : end - tensor.address]
        return np.full(end - start, FOREIGN, np.uint8)

    for core in launch.cores:
        local = np.full(launch.ub_bytes, FOREIGN, np.uint8)
        for instruction in core.instructions():
            for start, end in instruction.writes:
                sources = [view(local, *read) for read in instruction.reads]
                view(local, start, end)[:] = np.bitwise_or.reduce(sources) if sources else FOREIGN
    return after


def last_writer(
    launch: Launch, tensor: TensorArgument, offset: int
) -> tuple[int, int, Location] | None:
    """The core, tile and line that last wrote a byte. Tiles count a core's writes to the tensor."""
    found = None
    for core in launch.cores:
        writes = (
            (start - tensor.address, end - tensor.address, instruction.where)
            for instruction in core.instructions()
            for start, end in instruction.writes
            if tensor.address <= start < tensor.address + tensor.nbytes
        )
        for tile, (start, end, where) in enumerate(writes):
            if start <= offset < end:
                found = core.block, tile, where
    return found


def arrived_by_device(calls: Iterable[Call], origin: ByteRange, destination: int) -> int:
    """How many bytes of `origin` reached their places at `destination` through device memory."""
    holders: defaultdict[int, RangeSet] = defaultdict(RangeSet)  # by distance from the origin
    holders[0].add(*origin)
    for call in calls:
        for start, end in call.writes:
            arriving = []
            for read_start, read_end in call.reads:
                if is_device_address(start) or is_device_address(read_start):
                    shift = start - read_start
                    for distance, held in holders.items():
                        for low, high in held.within(read_start, read_end):
                            arriving.append((distance + shift, low + shift, high + shift))
            for held in holders.values():
                held.remove(start, end)
            for distance, low, high in arriving:
                holders[distance].add(low, high)
    return holders[destination - origin[0]].total()
