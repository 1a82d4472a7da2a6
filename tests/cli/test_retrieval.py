"""`gpuhaus index`, `train`, `search`, `report` and `colour`."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpuhaus import retrieval, synthetic

PRINTS = synthetic.prints(12)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def save(masks, names):
    for mask, name in zip(masks, names, strict=False):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(~mask).save(name)


@pytest.fixture
def run(command):
    save(PRINTS, [f"prints/d{i // 2}/Print {i}.png" for i in range(12)])

    def run(*args):
        status, out, err = command(*args)
        assert status == 0, err
        return out

    return run


def test_a_gallery_grows_and_gives_the_folders_answer(run, command):
    save(PRINTS[:1], ["query.png"])
    run("index", "prints/d0", "--out", "g", "--prefix", "d0/")
    run("index", "prints", "--out", "g", "--add")
    assert run("search", "query.png", "g") == run("search", "query.png", "prints")
    assert run("search", "g", "--no-rerank") == run("pairs", "prints")
    before = Path("g").read_bytes()
    save(PRINTS[5:], ["other/d0/Print 0.png"])
    for args, cause in {
        ("index", "prints", "--out", "g"): "give --add",
        ("index", "other", "--out", "g", "--add"): "already called d0/Print 0.png",
        ("pairs", "query.png", "g", "--fit", "moments"): "--fit cannot change it",
        ("search", "query.png", "g", "--out", "g"): "one of the inputs",
    }.items():
        status, _, err = command(*args)
        assert status == 2 and cause in err
    assert Path("g").read_bytes() == before


def test_a_binary_stack_is_masks_whatever_the_pictures_ink(run):
    np.save("stack.npy", PRINTS)
    np.save("inverted.npy", ~PRINTS)
    run("index", "prints", "--out", "g")
    run("index", "stack.npy", "--out", "h")
    for args in (("stack.npy", "g"), ("prints", "h"), ("prints", "stack.npy")):
        assert {row["score"] for row in rows_of(run("pairs", *args, "--top", "1"))} == {"0.0"}
    assert run("pairs", "inverted.npy", "--foreground", "dark") == run("pairs", "h")


def test_every_way_of_labelling_gives_one_model(run):
    names = [f"d{i // 2}/Print {i}.png" for i in range(12)]
    lines = [
        f"{name.upper().replace('/', chr(92))} ;{'Dd'[i % 2]}{i // 2};"
        for i, name in enumerate(names)
    ]
    Path("groups.csv").write_text(
        "\ufeffMy prints;;\r\n\r\nFile Name;GROUP;note\r\n;;\r\n" + "\r\n".join(lines)
    )
    pairs = [
        f"{names[i]},Print {j}.png,{'yes' if i // 2 == j // 2 else 0}"
        for i in range(12)
        for j in range(i)
    ]
    Path("pairs.csv").write_text("\n".join(["a,b,similar", *pairs]))
    printed = {
        run("train", "prints", "--out", "m", *labels)
        for labels in (["--labels", "groups.csv"], ["--labels", "pairs.csv"], [])
    }
    assert len(printed) == 1 and "100.0%      100.0%  kept" in printed.pop()
    assert retrieval.Model.load("m").preprocessing.foreground == "dark"
    for model in ([], ["--model", "m"]):
        run("search", "prints", *model, "--groups", "found.csv")
        found = rows_of(Path("found.csv").read_text())
        assert (
            len(found) >= 10
            and len({(row["file"][:2], row["group"]) for row in found}) == len(found) / 2
        )


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("picture,shelf\nx,1", "needs a row of headings"),
        ("file,group\nPrint 0.png,1\nlost.png,1", "line 3: there is no picture 'lost.png'"),
        ("file,group\nPrint 0.png,1\nPrint 0.png,2", "already in group 1"),
        ("file,group\nPrint 0.png,1\nPrint 1.png,2", "no similar pair"),
        ('file,group\nPrint 0.png,"\nPrint 1.png,2\nPrint 2.png,"', "quotation mark"),
        ("file,group\nPrint 0.png,#REF!", "spreadsheet's error"),
        ("a,b,similar\nPrint 0.png,Print 1.png,maybe", "yes or no"),
        ("file,group\nPrint 0.png,café".encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_tables(run, command, table, cause):
    Path("t.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    status, _, err = command("train", "prints", "--out", "m", "--labels", "t.csv")
    assert status == 2 and cause in err


def test_colour(run):
    for name, rgb in {
        "a/red": (200, 0, 0),
        "a/blue": (0, 0, 200),
        "b/scarlet": (230, 20, 0),
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (9, 7), rgb).save(f"{name}.png")
    run("colour", "index", "a", "--out", "c")
    run("colour", "index", "b", "--out", "c", "--add")
    rows = rows_of(run("colour", "search", "a/red.png", "c"))
    assert [(row["match"], round(float(row["score"]), 9)) for row in rows] == [
        ("red.png", 0),
        ("scarlet.png", 0),
        ("blue.png", 1),
    ]
    assert len(rows_of(run("colour", "search", "a/red.png", "c", "--stop-below", "0.1"))) == 2


def test_woodcuts(command, data):
    folder = data / "cordel-woodcuts"
    groups = {row["file"]: row["group"] for row in rows_of((folder / "labels.csv").read_text())}
    rows = rows_of(command("search", folder, "--top", "1")[1])
    is_right = [groups[row["query"]] == groups[row["match"]] for row in rows]
    assert sum(is_right) >= 26
    assert all(right for row, right in zip(rows, is_right, strict=True) if row["twin"] == "yes")


def test_omniglot(command, data):
    wrong = 0
    for run in sorted(data.glob("omniglot-one-shot/run*")):
        truth = dict(
            [Path(name).name for name in line.split()]
            for line in (run / "class_labels.txt").read_text().splitlines()
        )
        rows = rows_of(
            command("search", run / "test", run / "training", "--top", 1, "--upright")[1]
        )
        wrong += 20 - sum(truth[row["query"]] == row["match"] for row in rows)
    assert 0 < wrong < 0.19 * 400
