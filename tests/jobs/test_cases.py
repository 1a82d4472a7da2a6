"""A store of mask metrics belongs to one set of files."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from gpuhaus.jobs import cases
from tests.cli.conftest import command  # noqa: F401

pytest.importorskip("zarr")


@pytest.fixture
def run(command):  # noqa: F811
    for folder, shift in ("reference", 0), ("good", 1), ("bad", 5):
        Path(folder).mkdir()
        for case in range(4):
            mask = np.roll(np.pad(np.ones((5, 5), bool), 7), shift, 0)
            np.save(f"{folder}/{case}.npy", mask)

    def run(folder, *args, status=0):
        result = command("masks", folder, "reference", "--store", "s", *args)
        assert result[0] == status, result[2]
        return result[1 if status == 0 else 2]

    return run


def test_another_model_is_refused_and_a_copy_is_not(run, command):  # noqa: F811
    run("good", "--shard", "0/2")
    assert "has changed" in run("bad", "--shard", "1/2", status=2)
    shutil.copytree("good", "copy")
    shutil.copy("bad/3.npy", "good")  # which is in the other shard, and not yet scored
    assert "case 3 has changed" in run("good", "--shard", "0/2", status=2)
    assert run("copy") == command("masks", "copy", "reference")[1]


def test_a_file_that_is_rewritten_while_the_job_runs(run, command, monkeypatch):  # noqa: F811
    score_case = cases.score_case

    def rewriting(*args):
        shutil.copy("bad/2.npy", "good")
        return score_case(*args)

    monkeypatch.setattr(cases, "score_case", rewriting)
    assert "case 2 has changed" in run("good", "--threads", "1", status=2)
    assert "unfinished" in command("export", "s")[2]


def test_mended_files_become_the_stores_own(run, command):  # noqa: F811
    Path("broken").mkdir()
    for case in range(4):
        Path(f"broken/{case}.npy").write_bytes(b"cut")
    run("broken", status=2)
    run("good", "--shard", "0/2")
    for case in (0, 2):
        shutil.copy(f"good/{case}.npy", "bad")
    assert "has changed" in run("bad", "--shard", "1/2", status=2)
    assert run("good") == command("masks", "good", "reference")[1]


def test_a_case_that_fails_on_a_doubt_is_listed_and_may_be_mended(run, command):  # noqa: F811
    mask = np.load("reference/3.npy")
    np.save("reference/3.npy", mask + 255 * np.roll(mask, 7, 1))
    assert "--ignore" in run("good", status=1)
    assert "failed          1: 3" in command("status", "s")[1]
    np.save("reference/3.npy", mask)
    assert run("good") == command("masks", "good", "reference")[1]
