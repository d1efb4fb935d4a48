"""The environment variables that change how the device behaves, read at each use."""

import math
import os

from labkit.device.findings import Kind, LabkitError
from labkit.device.soc import DEFAULT_SOC, Soc, find_soc
from labkit.device.status import Status


def soc() -> Soc:
    return find_soc(os.environ.get("LABKIT_SOC") or DEFAULT_SOC.name)


def keep_going() -> bool:
    """Whether a kernel goes on past the errors that allow it."""
    return choice("LABKIT_CHECKS", "error", "warn") == "warn"


def work_limit() -> int:
    """The work one core may do in a launch: 1 per instruction, plus 1 per KiB it writes."""
    return int(_positive("LABKIT_WORK_LIMIT", 4_000_000))


def idle_seconds() -> float:
    """How long a kernel may compute without issuing an instruction."""
    return _positive("LABKIT_IDLE_SECONDS", 10)


def printing() -> bool:
    return os.environ.get("ASCENDC_DUMP", "").strip().lower() not in ("0", "false")


def choice(name: str, default: str, *others: str) -> str:
    value = os.environ.get(name, "").strip().lower() or default
    if value != default and value not in others:
        raise _bad_setting(name, " or ".join((default, *others)))
    return value


def _positive(name: str, default: float) -> float:
    try:
        value = float(os.environ.get(name) or default)
    except ValueError:
        value = 0
    if not 0 < value < math.inf:
        raise _bad_setting(name, "a positive number")
    return value


def _bad_setting(name: str, expected: str) -> LabkitError:
    message = f"the environment variable {name} is {os.environ[name]!r}; it must be {expected}"
    return LabkitError.at_caller(Kind.BAD_ARGUMENT, message, Status.ACL_ERROR_INVALID_PARAM)
