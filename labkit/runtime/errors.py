"""Shorthand for the errors that host calls raise."""

import difflib
from collections.abc import Iterable

from labkit.device.findings import Kind, LabkitError
from labkit.device.status import Status


class StatusOnly(LabkitError):
    """A status to return with nothing to print: it is harmless, or was reported before."""


def bad_argument(
    message: str, fix: str = "", status: Status = Status.ACL_ERROR_RT_PARAM_INVALID
) -> LabkitError:
    return LabkitError.at_caller(Kind.BAD_ARGUMENT, message, status, fix)


def invalid_param(message: str, fix: str = "") -> LabkitError:
    """What ACL refuses before it asks the runtime, which has a status code of its own."""
    return bad_argument(message, fix, Status.ACL_ERROR_INVALID_PARAM)


def unsupported(message: str, fix: str = "") -> LabkitError:
    status = Status.ACL_ERROR_RT_FEATURE_NOT_SUPPORT
    return LabkitError.at_caller(Kind.UNSUPPORTED, message, status, fix)


class NotEmulated(AttributeError):
    """A name that labkit does not have. Inside a kernel, it becomes an `unsupported` finding."""

    def __init__(self, module: str, name: str, known: Iterable[str]) -> None:
        similar = difflib.get_close_matches(name, list(known), n=1, cutoff=0.8)
        self.problem = f"labkit does not emulate {module}.{name}"
        self.fix = f"did you mean {module}.{similar[0]}?" if similar else ""
        super().__init__("; ".join(filter(None, (self.problem, self.fix))))
