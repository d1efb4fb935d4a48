"""How much more memory the host can really give."""

from pathlib import Path

from labkit.device.soc import MIB

HEADROOM_BYTES = 128 * MIB
"""Left for the interpreter, the trace and the compiler."""

_CGROUP_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def spare_bytes() -> int:
    import psutil  # slow to import, and small programs never get here

    limits = [room for folder in _cgroup_folders() for room in room_in_cgroup(folder)]
    return max(0, min([int(psutil.virtual_memory().available), *limits]) - HEADROOM_BYTES)


def room_in_cgroup(folder: Path) -> list[int]:
    """What a container's limit leaves, if it has one. On Binder it is far below the host's RAM."""
    rooms = []
    for limit, usage, reclaimable in _CGROUP_FILES:
        try:
            room = int((folder / limit).read_text()) - int((folder / usage).read_text())
            stats = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            rooms.append(room + int(stats.get(reclaimable, 0)))
        except (OSError, ValueError):  # no such file, or the limit is "max"
            continue
    return rooms


def _cgroup_folders() -> set[Path]:
    try:
        lines = Path("/proc/self/cgroup").read_text().splitlines()
    except OSError:
        return set()
    groups = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines]
    roots = (Path("/sys/fs/cgroup"), Path("/sys/fs/cgroup/memory"))
    return {root / part for root in roots for group in groups for part in (group, *group.parents)}
