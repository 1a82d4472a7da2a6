import errno
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

pytest.importorskip("PIL")
from PIL import Image

import gpuhaus as gh
from gpuhaus.io import claims, output
from tests.cli.conftest import command  # noqa: F401


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "matches.csv"
    path.write_text("old")
    with pytest.raises(OSError, match=r"matches\.csv: No space"), output.replacing(path) as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_replacing_keeps_a_link_and_private_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with output.replacing(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_the_drafts_of_dead_writers_are_cleared(tmp_path):
    with subprocess.Popen(["true"]) as ended:
        dead = f"{claims.this_process().partition('-')[0]}-{ended.pid}"
    token = "0123456789ab"
    kept = {f".gpuhaus-{claims.this_process()}-{token}": 0, ".gpuhaus-notes": 0}
    kept[f".gpuhaus-00-1-{token}"] = None  # another machine's, and fresh
    cleared = {
        f".gpuhaus-{dead}-{token}": None,
        f".gpuhaus-00-2-{token}": 0,
        f".gpuhaus-{token}": 0,
    }
    for name, when in (kept | cleared).items():
        (tmp_path / name).touch()
        os.utime(tmp_path / name, None if when is None else (when, when))
    (tmp_path / f".gpuhaus-{dead}-{token[::-1]}/masks").mkdir(parents=True)
    output.write_table(tmp_path / "table.csv", ["a"], [])
    assert {path.name for path in tmp_path.iterdir()} == {*kept, "table.csv"}


@pytest.mark.parametrize("is_colour", [False, True])
def test_an_addition_waits_for_another_and_both_are_kept(command, is_colour):  # noqa: F811
    index = ("colour", "index") if is_colour else ("index", "--masks-only")
    for name, mask in zip("abc", gh.synthetic.prints(6, 24)[::2], strict=True):
        Image.fromarray(~mask).save(f"{name}.png")
    for out in ("saved", "other"):
        assert command(*index, "a.png", "--out", out)[0] == 0
    assert command(*index, "b.png", "--out", "other", "--add")[0] == 0
    started = threading.Event()

    def add_slowly():
        with claims.in_turn(Path("saved").absolute()):
            started.set()
            threading.Event().wait(0.2)
            Path("other").replace("saved")

    threading.Thread(target=add_slowly).start()
    started.wait()
    assert "3 pictures, 1 of them new" in command(*index, "c.png", "--out", "saved", "--add")[2]


def test_a_change_by_a_writer_that_did_not_wait_is_kept(tmp_path):
    path = tmp_path / "saved"
    with (
        pytest.raises(gh.InputError, match="changed by something else"),
        output.sole_writer(path, [], "gallery", adding=False),
        output.replacing(path) as draft,
    ):
        draft.write_text("ours")
        path.write_text("theirs")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


def test_a_closed_pipe_loses_no_file(command, monkeypatch):  # noqa: F811
    Image.fromarray(gh.synthetic.prints(1)[0]).save("x.png")
    reader, writer = os.pipe()
    os.close(reader)
    with (
        os.fdopen(os.dup(writer), "w") as stdout,
        os.fdopen(writer, "w") as stderr,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", stdout)
        patch.setattr(sys, "stderr", stderr)
        assert command("threshold", "x.png", "x.png", "--masks", "masks")[0] == 0
    assert Path("masks/0.png").exists()
