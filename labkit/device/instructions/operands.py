"""Checks on the operands of an instruction, apart from the memory that they name."""

import operator
from typing import Any

from labkit.device.core import Core
from labkit.device.dtypes import DataType
from labkit.device.findings import Kind
from labkit.device.source import Location
from labkit.device.tensor import Tensor


def whole_number(core: Core, where: Location, what: str, value: Any, least: int | None = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        fix = "between compile-time constants, / gives a float: use //"
        message = f"{what} must be an integer, not {value!r}"
        raise core.fatal(
            Kind.BAD_ARGUMENT, where, message, fix if isinstance(value, float) else ""
        ) from None
    if least is not None and number < least:
        message = f"{what} is {number}, but must be at least {least}"
        raise core.fatal(Kind.BAD_ARGUMENT, where, message, "check the arithmetic that gives it")
    return number


def check_operands(core: Core, where: Location, op: str, count: Any, *tensors: Tensor) -> int:
    """Require tensors of one element type and a sound count, which is returned as an int."""
    if any(tensor._home is None and not tensor._address for tensor in tensors):
        message = f"{op} is given a GlobalTensor that has no memory"
        raise core.fatal(Kind.OUT_OF_BOUNDS, where, message, "give it some with SetGlobalBuffer")
    if any(tensor.dtype is not tensors[0].dtype for tensor in tensors):
        types = ", ".join(tensor.dtype.name for tensor in tensors)
        message = f"{op} needs tensors of one element type, but got {types}"
        raise core.fatal(Kind.BAD_ARGUMENT, where, message, "allocate them with the same dtype")
    return whole_number(core, where, f"the count of {op}", count)


def require_dtype(
    core: Core, where: Location, op: str, dtype: DataType, accepted: tuple[DataType, ...]
) -> None:
    if dtype in accepted:
        return
    takes = ", ".join(each.name for each in accepted)
    message = f"{op} does not take {dtype} on {core.run.launch.soc}, only {takes}"
    fix = "convert with Cast first"
    if dtype.size == 8 and core.run.launch.language == "Python":
        fix = "numpy makes float64 and int64 by default: convert with astype"
    raise core.fatal(Kind.BAD_ARGUMENT, where, message, fix)


def scalar_of(core: Core, where: Location, dtype: DataType, value: Any) -> Any:
    try:
        return dtype.convert(value)
    except (OverflowError, TypeError, ValueError):
        raise core.fatal(Kind.BAD_ARGUMENT, where, f"a {dtype} cannot hold {value!r}") from None
