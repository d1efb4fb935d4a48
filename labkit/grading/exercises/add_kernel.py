"""Lesson 02: the Add kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labkit.device.trace import Launch
from labkit.grading.exercise import Case
from labkit.grading.kernel_exercise import KernelExercise, random_values

TILE = 128


def _every_core_works(launch: Launch) -> str:
    idle = [core.block for core in launch.cores if not core.bytes_out]
    return f"core {idle[0]} wrote nothing: give each core its own part" if idle else ""


class AddScalar(KernelExercise):
    name = "02.add_scalar"
    hints = (
        "It is the lesson's kernel with one input fewer: one VECIN queue and one VECOUT queue.",
        "For each tile: alloc_tensor, data_copy, enque; deque, alloc_tensor, the arithmetic, "
        "enque, free_tensor; deque, data_copy, free_tensor.",
        "asc.adds(z_local, x_local, value, TILE) adds a number. A buffer takes "
        "TILE * x.dtype.sizeof() bytes.",
    )

    def cases(self, seed: int) -> list[Case]:
        rng = np.random.default_rng(seed)
        plans = {
            "one tile on one core": (1, 1, "float32"),
            "one tile on each of 8 cores": (8, 1, "float32"),
            "several tiles on 8 cores": (8, int(rng.integers(3, 9)), "float32"),
            "float16 on 3 cores": (3, int(rng.integers(3, 9)), "float16"),
            "more than the Unified Buffer holds": (1, int(rng.integers(390, 420)), "float32"),
        }
        return [
            Case(
                name,
                {"x": random_values(rng, cores * tiles * TILE, dtype)},
                {
                    "cores": cores,
                    "scalars": (int(rng.integers(-200, 200)) / 8 + 1 / 16, tiles * TILE),
                },
            )
            for name, (cores, tiles, dtype) in plans.items()
        ]

    def expected(self, case: Case) -> NDArray[Any]:
        return np.asarray(case.inputs["x"] + case.settings["scalars"][0])

    def technique(self, case: Case, launch: Launch) -> str:
        return _every_core_works(launch)


class HalfAdd(KernelExercise):
    """z = x + y in Ascend C, with the total length as the only scalar."""

    language = "Ascend C"

    def case(self, rng: np.random.Generator, name: str, cores: int, length: int) -> Case:
        inputs = {each: random_values(rng, length, "float16") for each in "xy"}
        return Case(name, inputs, {"cores": cores, "scalars": (length,)})

    def expected(self, case: Case) -> NDArray[Any]:
        return np.asarray(case.inputs["x"] + case.inputs["y"])


class QueuedAdd(HalfAdd):
    name = "02.queued_add"
    hints = (
        "CopyIn is complete. Compute and CopyOut use the same four calls on the other queues.",
        "Compute takes two tensors out with DeQue<half>(), gets one from outQueueZ with "
        "AllocTensor<half>(), adds, puts the result in with EnQue and frees the inputs.",
        "CopyOut is DeQue, then DataCopy(zGm[progress * TILE], zLocal, TILE), then FreeTensor.",
    )

    def cases(self, seed: int) -> list[Case]:
        rng = np.random.default_rng(seed)
        plans = {
            "one tile on one core": (1, 1),
            "one tile on each of 8 cores": (8, 1),
            "several tiles on 8 cores": (8, int(rng.integers(3, 17))),
            "many tiles on 3 cores": (3, int(rng.integers(260, 300))),
        }
        return [self.case(rng, name, c, c * tiles * TILE) for name, (c, tiles) in plans.items()]

    def technique(self, case: Case, launch: Launch) -> str:
        issued = (each for core in launch.cores for each in core.instructions())
        # It has no race, so without flags and full barriers the queues must have ordered it.
        if any(each.op == "WaitFlag" or each.operand == "ALL" for each in issued):
            return "the result is right, but this exercise asks for queues alone to order the pipes"
        return _every_core_works(launch)
