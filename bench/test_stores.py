"""`gpuhaus pairs --store`, as whole processes on a .npy stack of 64x64 prints."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np
import pytest

import gpuhaus as gh
from gpuhaus import jobs, synthetic
from tests import processes

REPORTING_PEAK = (
    "import atexit; from gpuhaus import cli\n"
    "peak = lambda: next(l.split()[1] for l in open('/proc/self/status') if 'VmHWM' in l)\n"
    "atexit.register(lambda: print(peak()))\n"
    "cli.main()"
)


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with gh.use_device("cpu"):
        gh.Gallery(synthetic.prints(1024)).search()
        jobs.run_pairs(synthetic.prints(1100), store="warm-up", tile=1056)


def run_together(*commands):
    """The largest peak memory of some commands."""
    started = [
        processes.start("-c", REPORTING_PEAK, "pairs", "x.npy", "--store", "s", *each)
        for each in commands
    ]
    outputs = [each.communicate() for each in started]
    assert not any(each.returncode for each in started), outputs
    return max(int(output) for output, _ in outputs) * 1024


def check_twins(count):
    assert np.mean(jobs.open_run("s").top(1)[1][:, 0] == np.arange(count) ^ 1) > 0.99


@pytest.mark.parametrize("runner", ["threads", "baseline bare"])
@pytest.mark.parametrize("count", [10_000, 100_000])
def test_end_to_end(compiled, measure, benchmark, count, runner):
    case = f"top-10 of {count:,} into a store, all threads, against the search in memory"
    work = {"unit": "pair", "rounds": 1, "target": 0.85 if count > 10_000 else None}
    if runner != "threads":
        gallery = gh.Gallery(synthetic.prints(20_000))
        measure(case, runner, gallery.search, count=20_000 * 19_999 // 2, all_threads=True, **work)
        return
    np.save("x.npy", synthetic.prints(count))
    job = lambda: benchmark.extra_info.update(peak_bytes=run_together([]))  # noqa: E731
    measure(case, "cpu", job, count=count * (count - 1) // 2, **work)
    check_twins(count)


@pytest.mark.parametrize("runner", ["cpu", "threads"])
@pytest.mark.parametrize("kind", ["shards", "Dask workers"])
def test_two_workers(compiled, measure, kind, runner):
    np.save("x.npy", synthetic.prints(count := 20_000))
    case = "top-10 of 20,000 into a store, by one and two single-thread " + kind
    shards = [["--threads", "1", "--shard", f"{i}/2"] for i in (0, 1)]

    def timed(commands):
        measure(case, runner, lambda: run_together(*commands), rounds=1)

    if kind != "shards":
        from distributed import LocalCluster

        with (
            mock.patch.dict(os.environ),
            LocalCluster(
                n_workers=1 + (runner == "threads"),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
            ) as cluster,
        ):
            timed([["--scheduler", cluster.scheduler_address]])
    else:
        timed(shards if runner == "threads" else [["--threads", "1"]])
    check_twins(count)


def test_resume(compiled, measure):
    np.save("x.npy", synthetic.prints(100_000, 16))
    run_together(["--level", "4", "--window", "1"])
    measure(
        "resume a finished store of 100,000",
        "threads",
        lambda: run_together(["--level", "4", "--window", "1"]),
        rounds=3,
    )


def save_prints(path, count, part=25_000):
    """Made by several processes, since one would take minutes."""
    stack = np.lib.format.open_memmap(path, "w+", bool, (count, 64, 64))
    seeds = range(count // part)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        made = pool.map(synthetic.prints, [part] * len(seeds), [64] * len(seeds), seeds)
        for seed, prints in enumerate(made):
            stack[seed * part : (seed + 1) * part] = prints


@pytest.mark.gpu
@pytest.mark.parametrize("count", [100_000, 1_000_000], ids=["100k", "1000000"])
def test_on_a_gpu(measure, cupy, rehearsing, tmp_path, monkeypatch, count):
    """From the file to a finished store, in this process."""
    monkeypatch.chdir(tmp_path)
    case = f"top-10 of {count:,} into a store"
    if rehearsing:
        np.save("x.npy", synthetic.prints(count := 12))
    else:
        save_prints("x.npy", count)
        gh.Gallery(cupy.asarray(synthetic.prints(2048))).search()

    def job():
        with gh.use_device("cuda"):
            jobs.run_pairs("x.npy", store="s")

    measure(case, "gpu", job, rounds=1, all_threads=True)
    check_twins(count)
