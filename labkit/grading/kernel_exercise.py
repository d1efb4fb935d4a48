"""Exercises whose answer is an element-wise kernel: `answer[cores](*inputs, z, *scalars)`."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labkit.device import source
from labkit.device.trace import Launch, TensorArgument
from labkit.grading import dataflow
from labkit.grading.exercise import Case, Exercise, Result

_UNWRITTEN = -77


def random_values(rng: np.random.Generator, length: int, dtype: str) -> NDArray[Any]:
    """Mixed signs and sizes, with a zero among them."""
    values: NDArray[Any] = rng.standard_normal(length) * rng.choice([0.01, 1, 30], length)
    values[rng.integers(length)] = 0
    return (values * 1000 if dtype == "int32" else values).astype(dtype)


class KernelExercise(Exercise):
    """A case's settings are `cores`, and `scalars`: the arguments after the output."""

    language = ""
    """The language that the answer must be in, if the exercise is about that."""

    @abstractmethod
    def expected(self, case: Case) -> NDArray[Any]:
        """The right output, from numpy."""

    def technique(self, case: Case, launch: Launch) -> str:
        """What is wrong with the way that a right output was reached; "" if nothing."""
        return ""

    def call(self, answer: Any, case: Case) -> dict[str, Any]:
        if isinstance(answer, str) or not hasattr(answer, "__getitem__"):
            raise TypeError("the answer must be a kernel: an @asc.jit function, or from %%ascendc")
        inputs = [array.copy() for array in case.inputs.values()]
        z = np.full_like(self.expected(case), _UNWRITTEN)
        answer[case.settings["cores"]](*inputs, z, *case.settings["scalars"])
        return {"z": z}

    def problem(self, case: Case, result: Result) -> str:
        launches, z = result.trace.launches, result.outputs["z"]
        if len(launches) != 1 or len(launches[0].tensors) <= len(case.inputs):
            return (
                f"the answer must be one kernel, but {len(launches)} were launched on these tensors"
            )
        launch = launches[0]
        *inputs, output = launch.tensors[: len(case.inputs) + 1]
        given = [array.tobytes() for array in case.inputs.values()]
        if [tensor.before for tensor in inputs] != given or output.after != z.tobytes():
            return "the output did not come from a kernel that was given the inputs"
        if self.language not in ("", launch.language):
            return f"this exercise asks for a kernel in {self.language}"
        if launch.dropped():
            return "the kernel issues too many instructions to be checked: use larger tiles"
        for name, tensor in zip(case.inputs, inputs, strict=True):
            if tensor.after != tensor.before:
                return f"the kernel changed its input {name}"
        return (
            _first_wrong_element(launch, output, z, self.expected(case))
            or _not_computed(launch, inputs, output, z.itemsize)
            or self.technique(case, launch)
        )


def _first_wrong_element(
    launch: Launch, output: TensorArgument, z: NDArray[Any], expected: NDArray[Any]
) -> str:
    wrong = np.flatnonzero(z != expected)
    if not len(wrong):
        return ""
    index = int(wrong[0])
    count = f"{len(wrong)} of {len(z)} elements are wrong"
    writer = dataflow.last_writer(launch, output, index * z.itemsize)
    if writer is None:
        return f"z[{index}] should be {expected[index]!s}, but no core wrote it ({count})"
    core, tile, where = writer
    return (
        f"z[{index}] is {z[index]!s}, but should be {expected[index]!s} ({count})\n"
        f"core {core} wrote it in its tile {tile}, at {source.describe(where)}"
    )


def _not_computed(
    launch: Launch, inputs: list[TensorArgument], output: TensorArgument, itemsize: int
) -> str:
    labels = {tensor.name: 1 << index for index, tensor in enumerate(inputs)}
    origins = dataflow.origins(launch, labels)[output.name]
    strays = np.flatnonzero(origins != sum(labels.values()))
    if not len(strays):
        return ""
    return (
        f"z[{strays[0] // itemsize}] is right, but the trace does not show it being computed from "
        f"{' and '.join(labels)} alone, by DataCopy and vector instructions"
    )
