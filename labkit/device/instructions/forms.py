"""A form: one way to call an instruction. Both languages' functions are made from these.

A signature reads like `"dst: Local<T>, scalar: T, count: int32_t"`. A parameter's type is a tensor
(`Local<T>`, `Global<T>`), a scalar of an element type (`T`, `U`), `Mask`, `Count` (which, like a
mask, gives way to SetVectorMask's if `isSetMask` is false), `bool`, a C integer type, or a name
from `parameters.py`. It may have a default: `= false`.
"""

import dataclasses
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

from labkit.device.core import Core
from labkit.device.dtypes import DataType
from labkit.device.findings import Kind
from labkit.device.instructions.operands import whole_number
from labkit.device.instructions.parameters import ENUMS, STRUCTS
from labkit.device.source import Location

_INTEGER = re.compile(r"(u?)int(\d+)_t")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    default: str = ""

    @property
    def is_tensor(self) -> bool:
        return self.type.startswith(("Local<", "Global<"))

    @cached_property
    def struct(self) -> Any:
        return STRUCTS.get(self.type.removesuffix("<T>"))


@dataclass(frozen=True)
class Form:
    name: str
    signature: str
    run: Callable[..., Any]
    """Takes the core, the line, and one value for each parameter."""
    dtypes: tuple[DataType, ...] | str
    """For the manual: the element types that `run` accepts, or words for them."""
    python: str = ""
    """pyasc's name for it, if it has one."""
    template: str = ""
    """A C++ template argument before the element types, such as `ReduceType kind`."""

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        declarations = filter(None, self.signature.split(", "))
        return tuple(Parameter(*re.split(": | = ", each)) for each in declarations)

    @cached_property
    def takes_tensors_and_count(self) -> bool:
        """The commonest shape. `run` checks those itself, so they need not go through `call`."""
        shape = [each.is_tensor or (each.type != "Count" and each.name) for each in self.parameters]
        return shape[-1:] == ["count"] and set(shape[:-1]) == {True}

    def call(self, core: Core, where: Location, values: Sequence[Any], *leading: Any) -> Any:
        """Run it, once each value is known to fit its parameter."""
        checked = [
            _checked(core, where, f"{self.name}'s {parameter.name}", parameter, value)
            for parameter, value in zip(self.parameters, values, strict=True)
        ]
        return self.run(core, where, *leading, *checked)


def members(struct: Any) -> list[Parameter]:
    """The fields that a struct has in C++."""
    return [
        Parameter(each.name, each.metadata["cpp_type"], str(int(each.default)))  # type: ignore[arg-type]
        for each in dataclasses.fields(struct)
        if each.metadata
    ]


_MEMBERS = {struct: members(struct) for struct in STRUCTS.values()}


def _checked(core: Core, where: Location, what: str, parameter: Parameter, value: Any) -> Any:
    if parameter.struct:
        for member in _MEMBERS[parameter.struct]:
            _checked(core, where, member.name, member, getattr(value, member.name))
    elif parameter.type in ("T", "U") and not isinstance(value, Real):
        message = f"{what} must be a number, not a {type(value).__name__}"
        raise core.fatal(Kind.BAD_ARGUMENT, where, message)
    elif table := ENUMS.get(parameter.type):
        if value not in list(table):
            raise core.fatal(Kind.BAD_ARGUMENT, where, f"{what} must be a {parameter.type}")
        return table(value)
    elif integer := _INTEGER.fullmatch(parameter.type):
        value = whole_number(core, where, what, value)
        if value >= (limit := 2 ** (int(integer[2]) - (not integer[1]))):
            message = f"{what} is {value}, but it is a {parameter.type}, which holds {limit - 1}"
            fix = "on an NPU it wraps round: split the work among several instructions"
            raise core.fatal(Kind.BAD_ARGUMENT, where, message, fix)
    return value
