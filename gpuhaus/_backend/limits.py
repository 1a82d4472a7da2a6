"""The cores and memory that this process is allowed, which can be fewer than the machine has."""

import functools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

PROC = Path("/proc")
CGROUPS = Path("/sys/fs/cgroup")


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroups (v2 or v1) and their ancestors, any of which can hold a limit."""
    for line in _read(PROC / "self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            for folder in (relative, *relative.parents):
                yield CGROUPS / controllers / folder


@functools.cache
def cgroup_cores() -> int | None:
    """The CPU quota in whole cores, if there is one."""
    quotas = []
    for folder in _cgroup_folders("cpu"):
        text = _read(folder / "cpu.max") or (
            _read(folder / "cpu.cfs_quota_us") + _read(folder / "cpu.cfs_period_us")
        )
        if found := re.match(r"(\d+)\s+(\d+)", text):
            quotas.append(math.ceil(int(found[1]) / int(found[2])))
    return min(quotas, default=None)


def affinity_cores() -> int:
    """The cores that this process may be scheduled on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _left_in(cgroup: Path) -> int | None:
    """A cgroup's limit, less what its processes hold and the kernel cannot take back."""
    limit = _read(cgroup / "memory.max") or _read(cgroup / "memory.limit_in_bytes")
    if not limit.strip().isdigit():
        return None
    used = _read(cgroup / "memory.current") or _read(cgroup / "memory.usage_in_bytes")
    stats = dict(re.findall(r"(\w+) (\d+)", _read(cgroup / "memory.stat")))
    # Version 1 counts the groups below only in its totals. Shared memory is on neither list.
    cached = sum(
        int(stats.get(f"total_{name}", stats.get(name, 0)))
        for name in ("inactive_file", "active_file", "slab_reclaimable")
    )
    return max(int(limit) - max(int(used or 0) - cached, 0), 0)


def free_host_bytes() -> int:
    """Available memory, or what is left under a limit on the cgroup or the process, if less."""
    limits = [2**62]
    if found := re.search(r"MemAvailable:\s*(\d+) kB", _read(PROC / "meminfo")):
        limits.append(int(found[1]) * 1024)
    elif hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if cap := re.search(r"Max address space\s+(\d+)", _read(PROC / "self/limits")):  # ulimit -v
        used = re.search(r"VmSize:\s*(\d+) kB", _read(PROC / "self/status"))
        limits.append(max(int(cap[1]) - (int(used[1]) * 1024 if used else 0), 0))
    limits += [
        left for folder in _cgroup_folders("memory") if (left := _left_in(folder)) is not None
    ]
    return min(limits)
