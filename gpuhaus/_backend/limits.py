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


def free_host_bytes() -> int:
    """Available memory, or a limit on the cgroup or the process if that is less."""
    limits = [2**62]
    if found := re.search(r"MemAvailable:\s*(\d+) kB", _read(PROC / "meminfo")):
        limits.append(int(found[1]) * 1024)
    elif hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if cap := re.search(r"Max address space\s+(\d+)", _read(PROC / "self/limits")):  # ulimit -v
        used = re.search(r"VmSize:\s*(\d+) kB", _read(PROC / "self/status"))
        limits.append(max(int(cap[1]) - (int(used[1]) * 1024 if used else 0), 0))
    for folder in _cgroup_folders("memory"):
        text = _read(folder / "memory.max") or _read(folder / "memory.limit_in_bytes")
        if text.strip().isdigit():
            limits.append(int(text))
    return min(limits)
