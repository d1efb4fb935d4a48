"""printf from a kernel."""

import re
import sys
from numbers import Integral, Real
from typing import Any

from labkit.device import settings
from labkit.device.core import Core
from labkit.device.findings import Kind
from labkit.device.pipes import S
from labkit.device.soc import KIB
from labkit.device.source import Location

PRINT_LIMIT_BYTES = 32 * KIB

_SPECIFIER = re.compile(r"%([-+ #0]*\d{0,3}(?:\.\d{1,3})?)(l{0,2})(.?)", re.DOTALL)
_TAKES = {**dict.fromkeys("diuxp", Integral), "f": Real, "s": str}


def printf(core: Core, where: Location, template: str, *values: Any) -> None:
    core.issue("printf", S, where)
    text = _format(core, where, template, list(values))
    if core.printed > PRINT_LIMIT_BYTES or not settings.printing():
        return
    core.printed += len(text.encode())
    if core.printed > PRINT_LIMIT_BYTES:
        message = f"a core can print {PRINT_LIMIT_BYTES // KIB} KB in a launch; the rest is dropped"
        core.report(Kind.NOT_PORTABLE, where, message, "print for one tile only")
    else:
        sys.stdout.write(f"[AIV Block {core.block}/{core.run.launch.blocks}] {text}")


def _format(core: Core, where: Location, template: str, values: list[Any]) -> str:
    def convert(match: re.Match[str]) -> str:
        flags, length, letter = match.groups()
        if letter == "%":
            return "%"
        if letter not in _TAKES:
            message = f"a kernel's printf has no {match[0]!r}, only %d %i %u %x %f %s and %p"
            raise core.fatal(Kind.BAD_ARGUMENT, where, message)
        if not values:
            raise core.fatal(Kind.BAD_ARGUMENT, where, f"printf has no value for {match[0]}")
        value: Any = values.pop(0)
        if not isinstance(value, _TAKES[letter]):
            message = f"printf cannot print {value!r} with {match[0]}"
            fix = "use %d for integers, %f for half and float, and %s for text"
            raise core.fatal(Kind.BAD_ARGUMENT, where, message, fix)
        if flags:
            message = f"Ascend C documents no width or precision in printf, as in {match[0]}"
            core.report(Kind.NOT_PORTABLE, where, message, f"write %{length}{letter}")
        if letter == "p":
            return hex(value)
        if letter in "ux" and value < 0:
            value = int(value) % 2 ** (64 if length else 32)
        return str(f"%{flags}{letter}" % value)

    return _SPECIFIER.sub(convert, template)
