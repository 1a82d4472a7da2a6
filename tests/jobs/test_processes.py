"""Stores from the command line, in processes that race, stop and die."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import sparse

import gpuhaus as gh
from gpuhaus import jobs, synthetic
from gpuhaus.jobs import workers
from tests import processes, reference
from tests.cli.conftest import command  # noqa: F401

pytest.importorskip("zarr")

PRINTS = synthetic.prints(240, 24)
JOB = "pairs", "p", "--store", "s", "--tile", "8"


@pytest.fixture
def run(command):  # noqa: F811
    Path("p").mkdir()
    for index, mask in enumerate(PRINTS):
        Image.fromarray(~mask).save(f"p/{index:03}.png")

    def run(*args, status=0):
        result = command(*args)
        assert result[0] == status, result[2]
        return result[1 if status == 0 else 2]

    return run


def start(*args):
    return processes.start("-m", "gpuhaus", *args)


def done():
    return jobs.open_run("s").status().done if Path("s").exists() else 0


def journal_size():
    """It grows with each tile, and is far cheaper to poll than `done`."""
    return sum(path.stat().st_size for path in Path("s/journal").glob("*"))


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while process.poll() is None and not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_three_shards_start_together_and_read_each_picture_once(run):
    counting = (
        "import atexit, sys; from gpuhaus import cli; from gpuhaus.jobs import images\n"
        "real = images.rows_of\n"
        "def rows_of(source, part, *args): print(*part); return real(source, part, *args)\n"
        "images.rows_of = rows_of; cli.main()"
    )
    shards = [
        processes.start("-c", counting, *JOB[:-1], "24", "--shard", f"{index}/3")
        for index in range(3)
    ]
    results = list(map(processes.finish, shards))
    assert [each.returncode for each in results] == [0] * 3, [each.stderr for each in results]
    assert sorted(int(word) for each in results for word in each.stdout.split()) == list(range(240))
    assert run("export", "s") == run("pairs", "p")
    assert "finished" in run("status", "s").split() and "28,680 of 28,680" in run("status", "s")


# Each line in starts the command afresh in a child, which spares twenty start-ups.
FORKING = """
import os, sys, zarr, gpuhaus as gh
from gpuhaus import cli
gh.Gallery(gh.synthetic.prints(8, 24)).search(k=2)
gh.io.load_pictures(["p/000.png"])
while sys.stdin.readline():
    if not (child := os.fork()):
        cli.main()
    print(child, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def test_killed_at_20_random_moments(run):
    rng, progress = np.random.default_rng(0), []
    with processes.start("-c", FORKING, *JOB, stdin=subprocess.PIPE) as parent:
        for turn in range(20):
            before = journal_size()
            print(file=parent.stdin, flush=True)
            child = int(parent.stdout.readline())
            if turn > 2:  # the first few die while making the store and preparing
                wait_for(lambda before=before: journal_size() > before, parent)
            time.sleep(rng.uniform(0, 0.03 if turn > 2 else 0.1 * (turn + 1)))
            os.kill(child, signal.SIGKILL)
            assert int(parent.stdout.readline()) == -signal.SIGKILL
            progress.append(done())
    assert progress == sorted(progress) and len(set(progress[2:])) == 18
    assert (
        "unfinished" in run("export", "s", "--out", "m.csv", status=2)
        and not Path("m.csv").exists()
    )
    assert "time remaining" in run("status", "s")
    run(*JOB, "--out", "m.csv")
    assert Path("m.csv").read_text() == run("pairs", "p")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly(run, number):
    # A shell starts its background jobs with SIGINT ignored.
    code = "import signal; signal.signal(2, signal.default_int_handler); import gpuhaus.__main__"
    process = processes.start("-c", code, *JOB)
    wait_for(journal_size, process)
    process.send_signal(number)
    result = processes.finish(process)
    assert result.returncode == 1 and result.stderr.endswith("interrupted\n")
    assert not jobs.open_run("s").status(verify=True).finished


INTERRUPTED_IN_A_FINALISER = """
import signal, time, weakref
from gpuhaus import cli

def job(**_):
    weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)
    try:
        time.sleep(20)
    except KeyboardInterrupt:
        print("stopped")

cli.app = job
cli.main()
"""


def test_a_signal_that_arrives_in_a_finaliser_is_not_lost():
    assert processes.python(INTERRUPTED_IN_A_FINALISER).stdout == "stopped\n"


def test_a_dask_cluster_that_loses_a_worker(run):
    distributed = pytest.importorskip("distributed")
    for side, seed in (("a", 0), ("b", 9)):
        Path(side).mkdir()
        for case in range(3):
            np.save(f"{side}/{case}.npy", reference.blobs(seed + case, (20, 20)))
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        process = start(*JOB[:-1], "16", "--scheduler", cluster.scheduler_address)
        wait_for(journal_size, process)
        os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
        assert not jobs.open_run("s").status().finished
        assert (result := processes.finish(process)).returncode == 0, result.stderr
        np.save("x.npy", PRINTS)
        assert_array_equal(
            jobs.run_pairs("x.npy", store="t", client=client).top(), gh.Gallery(PRINTS).search()
        )
        scored = run("masks", "a", "b", "--store", "m", "--scheduler", cluster.scheduler_address)
    assert run("export", "s") == run("pairs", "p")
    assert scored == run("masks", "a", "b")


def test_only_the_workers_need_the_gpu(run, monkeypatch):
    def on_cluster(_client, work, arguments):
        assert workers.requested_device() == "cuda:7"
        return (workers._task("cpu", 1, work, *each) for each in arguments)

    monkeypatch.setattr(workers, "connect", lambda _: mock.MagicMock())
    monkeypatch.setattr(workers, "on_cluster", on_cluster)
    run(*JOB[:-2], "--scheduler", "cluster", "--device", "cuda:7")
    assert run("export", "s") == run("pairs", "p")


def test_the_manuals_job_array_from_any_first_task_and_in_part():
    manual = (processes.ROOT / "docs/batch-jobs.md").read_text()
    (script,) = re.findall(r"#!/bin/bash\n(.*?)```", manual, re.DOTALL)

    def shards(*tasks):
        loop = f"for SLURM_ARRAY_TASK_ID in {' '.join(map(str, tasks))}; do\n{script}done"
        code = f'gpuhaus() {{ echo "${{@: -1}}"; }}; SLURM_ARRAY_TASK_COUNT={len(tasks)}; {loop}'
        return set(subprocess.check_output(["bash", "-c", code], text=True).split())

    assert shards(*range(32)) == shards(*range(1, 33)) == {f"{i}/32" for i in range(32)}
    assert shards(3, 17) == {"3/32", "17/32"}


def test_masks_shard_resume_and_retry(run):
    for side, seed in (("a", 0), ("b", 9)):
        Path(side).mkdir()
        for case in range(5):
            np.save(f"{side}/{case}.npy", reference.blobs(seed + case, (20, 20)))
    job, whole = ("masks", "a", "b", "--store", "m"), Path("a/3.npy").read_bytes()
    Path("a/3.npy").write_bytes(whole[:99])
    run(*job, "--shard", "0/2")
    assert "2 of 5 cases missing" in run("export", "m", status=2)
    assert "case 3" in run(*job, "--shard", "1/2", status=1)
    Path("a/3.npy").write_bytes(whole)
    Path("m/outcomes/c/0").write_bytes(b"cut")
    assert run(*job) == run("export", "m") == run("masks", "a", "b")
    assert "percentile 95.0, not 90.0" in run(*job, "--percentile", "90", status=2)
    Path("a/1.npy").write_bytes(whole)
    assert "case 1 has changed" in run(*job, status=2)


def test_exports(run):
    scores, indices = gh.Gallery(PRINTS).search(k=4)
    run("pairs", "p", "--store", "top", "--top", "4", "--out", "top.npy")
    assert_array_equal(
        [np.load("top.npy")[field] for field in ("score", "index")], [scores, indices]
    )
    run("pairs", "p", "--store", "all", "--keep", "histograms")
    run("export", "all", "--out", "all.npy", "--names", "names.csv")
    assert_array_equal(np.load("all.npy"), gh.pairwise_histograms(PRINTS))
    assert "column,239,239.png" in Path("names.csv").read_text()
    run("export", "all", "--top", "4", "--out", "all.npz")
    run("export", "top", "--out", "top.npz")
    assert Path("all.npz").read_bytes() == Path("top.npz").read_bytes()
    assert_array_equal(sparse.load_npz("top.npz").data, scores.ravel())
    assert "keeps only 4" in run("export", "top", "--top", "5", status=2)
    assert "needs --store" in run("pairs", "p", "--shard", "0/2", status=2)
    assert "from 0 to N - 1" in run(*JOB, "--shard", "2/2", status=2)
