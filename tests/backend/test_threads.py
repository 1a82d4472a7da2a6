import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from gpuhaus import synthetic
from gpuhaus._backend import limits, threads
from tests import processes


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine of 8 cores, and a function that writes its /proc and cgroup files."""
    monkeypatch.setattr(limits, "affinity_cores", lambda: 8)
    monkeypatch.setattr(limits, "PROC", tmp_path / "proc")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "cgroup_cores", limits.cgroup_cores.__wrapped__)
    for variable in ("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return write


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 8),
        ({"SLURM_CPUS_PER_TASK": "3"}, 3),
        ({"GPUHAUS_THREADS": "64"}, 8),
        ({"GPUHAUS_THREADS": "4", "SLURM_CPUS_PER_TASK": "2"}, 2),
        ({"OMP_NUM_THREADS": "2,1"}, 2),
        ({"OMP_NUM_THREADS": "1", "GPUHAUS_THREADS": "5"}, 5),
        ({"OMP_NUM_THREADS": "many"}, 8),
    ],
)
def test_variables(machine, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert threads.thread_count() == expected


def test_bad_counts(monkeypatch):
    with pytest.raises(gh.InputError, match="at least 1"), gh.use_threads(0):
        pass
    monkeypatch.setenv("GPUHAUS_THREADS", "two")
    with pytest.raises(gh.InputError, match="GPUHAUS_THREADS"):
        threads.thread_count()


def test_cgroup_v2_limits_on_an_ancestor(machine):
    machine(
        {
            "proc/self/cgroup": "0::/job/step",
            "proc/meminfo": "MemAvailable:   9000000 kB",
            "cgroup/job/step/cpu.max": "max 100000",
            "cgroup/job/step/memory.max": "max",
            "cgroup/job/cpu.max": "250000 100000",
            "cgroup/job/memory.max": "1000000000",
        }
    )
    assert (threads.thread_count(), limits.free_host_bytes()) == (3, 10**9)


@pytest.mark.parametrize(("quota", "expected"), [("200000", 2), ("-1", 8)])
def test_cgroup_v1(machine, quota, expected):
    machine(
        {
            "proc/self/cgroup": "4:cpu,cpuacct:/pod",
            "cgroup/cpu,cpuacct/pod/cpu.cfs_quota_us": quota,
            "cgroup/cpu,cpuacct/pod/cpu.cfs_period_us": "100000",
        }
    )
    assert threads.thread_count() == expected


def test_affinity():
    processes.python("""
        import os
        from gpuhaus._backend.threads import thread_count
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
            assert thread_count() == 1
    """)


@pytest.mark.parametrize("cap", [1, 3])
def test_nested_loops_do_each_item_once_within_the_cap(machine, cap):
    done = []

    def inner(item):
        time.sleep(0.002)
        done.append((item, threading.get_ident()))

    with gh.use_threads(cap):
        threads.for_each(lambda i: threads.for_each(inner, range(i, i + 5)), range(0, 50, 5))
    items, idents = zip(*done, strict=True)
    assert sorted(items) == list(range(50))
    assert len(set(idents)) == cap


def test_a_failure_stops_the_rest(machine):
    done = []

    def work(item):
        time.sleep(0.001)
        done.append(1 / (item - 3))

    with pytest.raises(ZeroDivisionError):
        threads.for_each(work, range(10_000))
    assert len(done) < 1000


def test_concurrent_callers(hardware):
    prints = hardware.put(synthetic.prints(300))
    gallery = gh.Gallery(prints)

    def job(first):
        queries = prints[first : first + 200]
        return gallery.search(queries)[0], gh.dissimilarity_map(prints[first], prints[0])

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(job, range(16)))
    for first, results in enumerate(together):
        for found, expected in zip(results, job(first), strict=True):
            assert_array_equal(hardware.get(found), hardware.get(expected))


def test_forked_workers_after_the_pool_has_started():
    processes.python("""
        import multiprocessing
        import gpuhaus as gh
        from gpuhaus import synthetic
        prints = synthetic.prints(600)
        def total(_):
            return gh.pairwise_distances(prints).sum()
        expected = total(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(total, range(4)) == [expected] * 4
    """)


def test_inner_loops_hold_nothing_while_every_helper_is_busy(machine):

    together, held = threading.Barrier(2, timeout=30), []

    def inner():
        array = np.zeros(9)
        threads.for_each(array.fill, [1, 2])
        return weakref.ref(array)

    def outer(_):
        together.wait()
        held.extend(each for each in [inner() for _ in range(50)] if each() is not None)
        together.wait()

    with gh.use_threads(2):
        threads.for_each(outer, [0, 1])
    assert not held


def test_an_error_that_is_caught_does_not_fail_the_outer_loop(machine):
    caught = []

    def outer(item):
        try:
            threads.for_each(lambda _: 1 / 0, [0, 1])
        except ZeroDivisionError:
            caught.append(item)

    threads.for_each(outer, [0, 1, 2])
    assert sorted(caught) == [0, 1, 2]
