"""The instructions, under pyasc's names. Their meaning is in `labkit.device.instructions`."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

from labkit.asc._tensors import GlobalTensor, LocalTensor, learners_line
from labkit.asc._values import running
from labkit.device.instructions import copy, debug, sync, vector
from labkit.device.pipes import HardEvent, Pipe
from labkit.device.soc import BLOCK_BYTES

PipeID = IntEnum("PipeID", {f"PIPE_{pipe.name}": pipe.value for pipe in Pipe})  # type: ignore[misc]


def get_block_idx() -> int:
    return running.core.block


def get_block_num() -> int:
    return running.core.run.launch.blocks


def get_data_block_size_in_bytes() -> int:
    return BLOCK_BYTES


def init_soc_state() -> None:
    """Resets the mask and atomic modes. An emulated core always starts with them reset."""


def data_copy(dst: LocalTensor | GlobalTensor, src: LocalTensor | GlobalTensor, count: int) -> None:
    """Copy `count` elements, rounded down to whole 32-byte blocks."""
    copy.data_copy(running.core, learners_line(), dst, src, count)


def set_flag(event: HardEvent, event_id: int = 0) -> None:
    sync.set_flag(running.core, learners_line(), event, event_id)


def wait_flag(event: HardEvent, event_id: int = 0) -> None:
    sync.wait_flag(running.core, learners_line(), event, event_id)


def pipe_barrier(pipe: PipeID) -> None:
    sync.pipe_barrier(running.core, learners_line(), pipe)


def printf(desc: str, *params: Any) -> None:
    debug.printf(running.core, learners_line(), desc, *params)


def _binary(
    operation: vector.Binary,
) -> Callable[[LocalTensor, LocalTensor, LocalTensor, int], None]:
    def instruction(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None:
        operation.run(running.core, learners_line(), dst, src0, src1, count)

    return _named(instruction, operation, "src0[i], src1[i]")


def _with_scalar(
    operation: vector.WithScalar,
) -> Callable[[LocalTensor, LocalTensor, float, int], None]:
    def instruction(dst: LocalTensor, src: LocalTensor, scalar: float, count: int) -> None:
        operation.run(running.core, learners_line(), dst, src, scalar, count)

    return _named(instruction, operation, "src[i], scalar")


def _named(
    instruction: Callable[..., None], operation: vector.Operation, operands: str
) -> Callable[..., None]:
    instruction.__name__ = instruction.__qualname__ = operation.name.lower()
    instruction.__doc__ = f"dst[i] = {operation.function.__name__}({operands}), for i below count."
    return instruction


add = _binary(vector.ADD)
sub = _binary(vector.SUB)
mul = _binary(vector.MUL)
adds = _with_scalar(vector.ADDS)
muls = _with_scalar(vector.MULS)
