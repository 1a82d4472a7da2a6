"""The memory guard under a cgroup."""

import pytest

import gpuhaus as gh
from gpuhaus._backend import limits
from gpuhaus._core import require_memory

GB = 10**9
CGROUPS = {
    "0::/job/step": {
        "job/memory.max": 8 * GB,
        "job/memory.current": 7 * GB,
        "job/memory.stat": f"file {3 * GB}\nshmem {GB}\ninactive_file {GB}\nactive_file {GB}",
    },
    "4:memory:/job/step": {
        "memory/job/memory.limit_in_bytes": 8 * GB,
        "memory/job/memory.usage_in_bytes": 7 * GB,
        "memory/job/memory.stat": f"inactive_file 0\ntotal_inactive_file {2 * GB}",
    },
}


@pytest.mark.parametrize("group", CGROUPS)
def test_what_a_cgroup_holds_is_not_free_but_its_file_cache_is(tmp_path, monkeypatch, group):
    files = {"self/cgroup": group, "meminfo": "MemAvailable: 99000000 kB", **CGROUPS[group]}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "PROC", tmp_path)
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    require_memory(3 * GB, "this", "use less")
    with pytest.raises(gh.TooLargeError, match=r"3\.0 GB free"):
        require_memory(4 * GB, "this", "use less")
