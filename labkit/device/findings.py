"""Findings: what the checks have to say about a program, and the error that carries one."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from labkit.device import source
from labkit.device.source import Location
from labkit.device.status import Status


class Kind(StrEnum):
    OUT_OF_BOUNDS = "out-of-bounds"
    MISALIGNED = "misaligned"
    CAPACITY = "capacity"
    QUEUE_MISUSE = "queue-misuse"
    RACE = "race"
    DEADLOCK = "deadlock"
    BAD_ARGUMENT = "bad-argument"
    UNSUPPORTED = "unsupported"
    MISSING_SYNC = "missing-sync"
    TIMEOUT = "timeout"
    CRASH = "crash"
    UNINITIALIZED = "uninitialized"
    TRUNCATED_COPY = "truncated-copy"
    PADDING = "padding"
    LEAK = "leak"
    NOT_PORTABLE = "not-portable"


WARNINGS = frozenset(
    {Kind.UNINITIALIZED, Kind.TRUNCATED_COPY, Kind.PADDING, Kind.LEAK, Kind.NOT_PORTABLE}
)


@dataclass
class Finding:
    kind: Kind
    where: Location
    message: str
    """What happened, with the numbers, in one line."""
    fix: str = ""
    """The likely remedy."""
    other: Location | None = None
    """A second line that is involved, such as the other half of a race."""
    status: int = 0
    """The status code that goes with the finding; 0 if the call itself succeeds."""
    block: int | None = None
    """The block (core) on which it was first seen."""
    count: int = 1

    @property
    def is_error(self) -> bool:
        return self.kind not in WARNINGS

    def headline(self) -> str:
        severity = "error" if self.is_error else "warning"
        return f"{source.describe(self.where)}: {severity}[{self.kind}]: {self.message}"

    def __str__(self) -> str:
        lines = [self.headline()]
        if text := source.line_at(self.where):
            lines.append(f"  {self.where[1]:>4} | {text}")
        if self.other is not None and self.other != self.where:
            lines.append(f"  with {source.describe(self.other)}")
            if text := source.line_at(self.other):
                lines.append(f"  {self.other[1]:>4} | {text}")
        if self.fix:
            lines.append(f"  fix: {self.fix}")
        if facts := self._facts():
            lines.append(f"  ({'; '.join(facts)})")
        return "\n".join(lines)

    def _facts(self) -> list[str]:
        facts = [f"{self.count} times"] if self.count > 1 else []
        if self.block is not None:
            facts.append(f"{'first ' if self.count > 1 else ''}on core {self.block}")
        if self.status:
            facts.append(f"status {self.status}, {Status(self.status).name}")
        return facts


class LabkitError(Exception):
    """A mistake that stops the work. `status` is the real stack's code for it."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding
        self.status = int(finding.status)

    @classmethod
    def at_caller(cls, kind: Kind, message: str, status: Status, fix: str = "") -> Self:
        return cls(Finding(kind, source.caller(), message, fix, status=status))

    def __str__(self) -> str:
        return self.finding.headline()


class KernelError(LabkitError):
    """A mistake inside a kernel."""


def kernel_status(kind: Kind) -> Status:
    """What a vector kernel that fails in this way gives at the next synchronize."""
    if kind in (Kind.DEADLOCK, Kind.TIMEOUT):
        return Status.ACL_ERROR_RT_VECTOR_CORE_TIMEOUT
    return Status.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION
