import contextlib
import csv
import os
import shutil

import numpy as np
import pytest

pytest.importorskip("matplotlib")
pytest.importorskip("skimage")
pytest.importorskip("typer")
from PIL import Image

from gpuhaus import synthetic
from tests import processes, reference

PRINTS = np.pad(synthetic.prints(6, 32), [(0, 0), (2, 2), (2, 2)])
NAMES = ["=1+1.png", "a, b.png", "c.png", "d/e.png", "d/f.png", "é.png"]


@pytest.fixture
def run(command, tmp_path):
    """Run a command in a folder that holds prints/."""
    (tmp_path / "prints/d").mkdir(parents=True)
    for name, ink in zip(NAMES, PRINTS, strict=True):
        Image.fromarray(~ink).save(tmp_path / "prints" / name)
    return command


def table(text):
    return list(csv.DictReader(text.splitlines()))


def test_pairs(run, tmp_path, device):
    where = "cpu" if device.name == "cpu" else "cuda"
    status, out, err = run(
        "pairs", "prints", "--out", "m.csv", "--top", 2, "--window", 6, "--device", where
    )
    assert (status, out) == (0, "")
    assert "foreground dark" in err
    assert "fit none: every picture is 36x36" in err
    assert f"on {'the CPU' if where == 'cpu' else 'cuda:0'}" in err
    rows, names = table((tmp_path / "m.csv").read_text("utf-8")), ["./=1+1.png", *NAMES[1:]]
    assert list(rows[0]) == ["query", "rank", "match", "score"]
    assert [(row["query"], row["rank"]) for row in rows] == [
        (name, rank) for name in names for rank in "12"
    ]
    for index, row in enumerate(rows[::2]):
        assert row["match"] == names[index ^ 1]
        assert (
            float(row["score"])
            == reference.chebyshev_maps(PRINTS[index], PRINTS[index ^ 1], 6).mean()
        )


def test_pairs_of_two_folders_to_stdout(run):
    status, out, err = run("pairs", "prints/d", "prints", "--step", 2, "--level", 1)
    rows = table(out)
    assert (status, len(rows)) == (0, 12)
    assert "top 6" in err
    assert rows[0] == {"query": "e.png", "rank": "1", "match": "d/e.png", "score": "0.0"}
    second = [reference.median_step(PRINTS[index]) for index in (3, 2)]
    assert float(rows[1]["score"]) == reference.chebyshev_maps(*second, 10, 2).mean()


def test_a_blank_page_is_reported(run):
    Image.new("L", (36, 36), 250).save("prints/blank.png")
    _, table, err = run("pairs", "prints")
    assert "being blank: prints/blank.png" in err and "blank.png" not in table


def test_compare(run, tmp_path):
    os.rename("prints/c.png", "prints/$c^$.png")  # noqa: PTH104
    status, out, _ = run("compare", "prints/$c^$.png", "prints/d/e.png", "--out", "map.png")
    assert status == 0
    assert (
        f"map mean          {reference.chebyshev_maps(PRINTS[2], PRINTS[3], 10).mean():.6f}" in out
    )
    with Image.open(tmp_path / "map.png") as figure:
        assert figure.width > 1000


def test_compare_fits_to_width_by_height(run):
    options = "--fit", "stretch", "--size", "50x20", "--metric", "euclidean"
    assert "size              50x20" in run("compare", "prints/c.png", "prints/é.png", *options)[1]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("pairs absent --out out.csv", "absent does not exist"),
        ("pairs empty --out out.csv", "empty holds no pictures"),
        ("pairs odd --out out.csv", "no picture with any foreground"),
        ("pairs prints broken --out out.csv", "cannot read broken/x.png"),
        (
            "pairs prints odd --fit none --out out.csv",
            "odd/x.png is 5x4 and prints/=1+1.png is 36x36",
        ),
        ("pairs prints --window 0 --out out.csv", "--window"),
        ("pairs prints --size big --out out.csv", "--size"),
        ("pairs prints --device tpu --out out.csv", "device must be"),
        ("pairs prints --device cuda:99 --out out.csv", "cuda:99 cannot be used"),
        ("pairs prints --out absent/out.csv", "cannot write absent/out.csv"),
        ("pairs prints --out prints", "it is a folder"),
        ("pairs prints --out prints/c.png", "one of the inputs"),
        ("pairs prints --out odd/x.png", "this result is not a .png file"),
        ("search prints --groups groups.XLSX", "this result is not a .XLSX file"),
        ("compare prints/c.png odd/x.png --regions r.pdf", "this result is not a .pdf file"),
        ("compare prints/c.png odd/x.png --fit none --out out.png", "differ in size"),
        ("compare prints/c.png absent.png --out out.png", "cannot read absent.png"),
        ("compare prints/c.png odd/x.png --out odd/x.png", "one of the inputs"),
        ("compare prints/c.png odd/x.png --out out.txt", "--out must end in"),
    ],
)
def test_wrong_input_gets_one_message_and_writes_nothing(run, tmp_path, args, cause):
    for folder in ("empty", "broken", "odd"):
        (tmp_path / folder).mkdir()
    (tmp_path / "broken/x.png").write_text("no picture")
    Image.new("L", (5, 4)).save("odd/x.png")

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    status, out, err = run(*args.split())
    assert (status, out, files()) == (2, "", before)
    assert cause in err
    assert err.lower().count("error:") == 1


def test_demo(run):
    status, out, _ = run("demo", "--designs", 150, "--threads", 1, "--device", "cpu")
    assert status == 0
    assert "true twin for 300 of 300 prints" in out
    assert "44,850 pairs" in out
    assert "(1 thread)" in out


def test_info(run):
    status, out, _ = run("info", "--check")
    assert status == 0
    assert "three ways to a map agree" in out
    assert "not usable: CuPy" in out or "top-k search: ok" in out


def test_info_names_each_gpu(run, cuda):
    assert "cuda:0   " in run("info")[1]


def test_sigterm_stops_the_work_and_leaves_no_file(run, tmp_path):
    for index in range(300):
        shutil.copy("prints/c.png", f"prints/{index}.png")
    options = "--fit", "stretch", "--size", "1024", "--window", "99", "--out", "m.csv"
    process = processes.start("-m", "gpuhaus", "pairs", "prints", "prints", *options)
    with contextlib.closing(process.stderr):
        assert "foreground" in process.stderr.readline()
        process.terminate()
        assert "interrupted" in process.stderr.read()
    assert process.wait() == 1
    assert [path.name for path in tmp_path.iterdir()] == ["prints"]


def test_the_woodcuts_find_their_twins(run, data):
    folder = data / "cordel-woodcuts"
    groups = {row["file"]: row["group"] for row in table((folder / "labels.csv").read_text())}
    status, out, _ = run("pairs", folder, "--top", 5)
    firsts = [row for row in table(out) if row["rank"] == "1"]
    assert (status, len(firsts)) == (0, 68)
    assert sum(groups[row["query"]] == groups[row["match"]] for row in firsts) >= 24
