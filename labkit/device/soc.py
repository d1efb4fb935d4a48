"""The chips that labkit emulates, as tables of physical quantities."""

from dataclasses import dataclass

from labkit.device.findings import Kind, LabkitError
from labkit.device.status import Status

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

BLOCK_BYTES = 32
"""The data block: the unit in which the core copies, and to which it aligns."""


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


@dataclass(frozen=True)
class Soc:
    name: str
    cube_cores: int
    vector_cores: int
    megahertz: int
    l2_bytes: int
    memory_bytes: int
    ub_bytes: int = 192 * KIB


SOCS = (
    Soc("Ascend910B1", 24, 48, megahertz=1850, l2_bytes=192 * MIB, memory_bytes=64 * GIB),
    Soc("Ascend910B3", 20, 40, megahertz=1800, l2_bytes=192 * MIB, memory_bytes=64 * GIB),
    Soc("Ascend910B4", 20, 40, megahertz=1500, l2_bytes=96 * MIB, memory_bytes=32 * GIB),
)
DEFAULT_SOC = SOCS[0]


def find_soc(name: str) -> Soc:
    """Look a chip up by name, in any letter case, with or without "Ascend"."""
    wanted = name.strip().lower().removeprefix("ascend")
    for soc in SOCS:
        if soc.name.lower().removeprefix("ascend") == wanted:
            return soc
    known = ", ".join(soc.name for soc in SOCS)
    raise LabkitError.at_caller(
        Kind.UNSUPPORTED,
        f"labkit does not emulate the chip {name!r}. It has {known}.",
        Status.ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
    )
