"""Truncated and oversized files, in every command that reads a collection."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpuhaus import synthetic
from tests import processes

COMMANDS = [
    "pairs p",
    "pairs p --store s --out -",
    "search p",
    "report p --out -",
    "colour search p",
]


def claiming(side):
    """A PNG whose header claims a size, and that has little else."""
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunks = (header, b"IDAT" + zlib.compress(bytes(99)), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


@pytest.fixture
def folder(command):
    Path("p").mkdir()
    for index, mask in enumerate(synthetic.prints(4, 32)):
        Image.fromarray(~mask).convert("L").save(f"p/={index}é.JPG", "JPEG")
    return Path("p")


@pytest.mark.parametrize("line", COMMANDS)
def test_bad_files_are_named_or_skipped(command, folder, line):
    clean = command(*line.replace(" s ", " t ").split())[1]
    (folder / "cut.jpg").write_bytes((folder / "=0é.JPG").read_bytes()[:-99])
    (folder / "huge.png").write_bytes(claiming(40_000))
    status, out, err = command(*line.split())
    assert (status, out) == (2, "") and ("cannot read p/cut.jpg" in err or "limit of 32,767" in err)
    assert "give --skip-bad" in err
    (folder / "link.png").symlink_to("gone")
    status, out, err = command(*line.replace(" s ", " u ").split(), "--skip-bad")
    assert status == 0
    for name in ("cut.jpg", "huge.png"):
        assert f"skipped: cannot read p/{name}" in err
    if "report" in line:
        assert "skipped: cannot read p/cut.jpg" in out
    else:
        assert out == clean
        assert "\n./=0é.JPG," in out
        assert ",=" not in out


def test_compare_leaves_nothing_out(command, folder):
    Image.new("L", (32, 32), 255).save("blank.png")
    status, out, err = command("compare", "p/=0é.JPG", "blank.png")
    assert status == 0 and "differing pixels" in out
    assert "warning: blank.png is blank" in err and "left out" not in err
    Path("cut.png").write_bytes(b"no picture")
    status, _, err = command("compare", "p/=0é.JPG", "cut.png", "--fit", "stretch")
    assert status == 2 and "cannot read cut.png" in err and "--skip-bad" not in err


def test_a_file_too_large_for_a_memory_cap(folder):
    resource = pytest.importorskip("resource")
    (folder / "large.png").write_bytes(claiming(25_000))
    capped = processes.start(
        "-m",
        "gpuhaus",
        "pairs",
        "p",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2),
    )
    result = processes.finish(capped)
    assert result.returncode == 2 and "p/large.png: decoding it would take 7.5 GB" in result.stderr


def test_a_tiff_stack_is_a_video(command):
    frames = np.random.default_rng(0).integers(0, 256, (3, 20, 20), np.uint8)
    np.save("x.npy", frames)
    pages = list(map(Image.fromarray, frames))
    pages[0].save("x.tif", save_all=True, append_images=pages[1:])
    assert command("threshold", "x.tif", "x.npy")[:2] == (
        0,
        command("threshold", "x.npy", "x.npy")[1],
    )
