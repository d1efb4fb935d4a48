"""Lesson 04: tails, masks, strides."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labkit.device.trace import Launch
from labkit.grading.exercise import Case
from labkit.grading.exercises.add_kernel import HalfAdd
from labkit.grading.kernel_exercise import KernelExercise, random_values


class AnyLength(HalfAdd):
    name = "04.any_length"
    hints = (
        "Only the three copies need to change. Add is content with any count.",
        "DataCopyExtParams{1, bytes, 0, 0, 0} describes one row, and its length is in bytes.",
        "Coming in: DataCopyPad(xLocal, xGm[at], copy, DataCopyPadExtParams<half>{}). "
        "Going out: DataCopyPad(zGm[at], zLocal, copy).",
    )

    def cases(self, seed: int) -> list[Case]:
        rng = np.random.default_rng(seed)
        plans = {
            "whole tiles": (8, 8 * 512),
            "one element": (8, 1),
            "less than a block on each core": (8, 8 * int(rng.integers(2, 16))),
            "one element too many": (8, 8 * 512 + 1),
            "an odd length on 7 cores": (7, 2 * int(rng.integers(1000, 3000)) + 1),
        }
        return [self.case(rng, name, *plan) for name, plan in plans.items()]


class StridedRows(KernelExercise):
    name = "04.strided_rows"
    hints = (
        "Coming in, a row is columns * size bytes, and the gap after it is the rest of x's row. "
        "In the Unified Buffer, each row is padded to whole blocks.",
        "Make each row one repeat: the mask is columns, and there are as many repeats as rows.",
        "The repeat stride of x and z is the blocks in a padded row. That of the bias is 0.",
    )

    def cases(self, seed: int) -> list[Case]:
        rng = np.random.default_rng(seed)
        plans = {
            "all of 64 columns": (4, 64, 64, "float32"),
            "whole blocks of wider rows": (int(rng.integers(3, 20)), 50, 16, "float32"),
            "5 columns of 13": (int(rng.integers(3, 20)), 13, 5, "float32"),
            "one row": (1, 40, 33, "float32"),
            "200 rows of float16": (200, 131, 2 * int(rng.integers(35, 55)) + 1, "float16"),
        }
        return [
            Case(
                name,
                {
                    "x": random_values(rng, rows * width, dtype),
                    "bias": random_values(rng, columns, dtype),
                },
                {"cores": 1, "scalars": (rows, width, columns)},
            )
            for name, (rows, width, columns, dtype) in plans.items()
        ]

    def expected(self, case: Case) -> NDArray[Any]:
        rows, width, columns = case.settings["scalars"]
        return np.ravel(case.inputs["x"].reshape(rows, width)[:, :columns] + case.inputs["bias"])

    def technique(self, case: Case, launch: Launch) -> str:
        totals = launch.totals()
        copies = totals["DataCopy"] + totals["DataCopyPad"]
        if totals["Add"] > 1 or copies > 3:
            return (
                f"the result is right, but took {totals['Add']} Adds and {copies} copies "
                "where one Add and three copies will do"
            )
        return ""
