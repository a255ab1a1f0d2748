"""The memory that this process can still have, and the refusal of a job that needs more."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from discrim.core.errors import TooLargeError

_ALWAYS_FITS = 2**27
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# The files of the limit and the usage, and the prefix in memory.stat: in cgroups v2, and in v1.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def has_memory(size: float) -> bool:
    """Tell whether this process can have `size` bytes."""
    return size < _ALWAYS_FITS or size <= min(_headrooms())


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse a job that needs `size` bytes, if this process cannot have them."""
    if size < _ALWAYS_FITS:
        return
    free = min(_headrooms())
    if size > free:
        raise TooLargeError(
            f"{what} would need about {size / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. {remedy}"
        )


def _headrooms() -> Iterator[int]:
    """Yield the bytes left in the machine, in the address space and in each container."""
    import psutil

    yield psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            yield limit - process.memory_info().vms
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller in _CGROUP_FILES:
            group = Path(name.lstrip("/"))
            for each in (group, *group.parents):
                with suppress(OSError, ValueError):  # not mounted here, or the limit is "max"
                    yield _left_in(_CGROUPS / controller / each, *_CGROUP_FILES[controller])


def _left_in(cgroup: Path, limit: str, usage: str, prefix: str) -> int:
    """Count cached files as free, since the kernel drops them before it kills a process."""
    stat = dict(line.split() for line in (cgroup / "memory.stat").read_text().splitlines())
    cached = sum(int(stat.get(prefix + key, 0)) for key in ("active_file", "inactive_file"))
    return int((cgroup / limit).read_text()) - int((cgroup / usage).read_text()) + cached
