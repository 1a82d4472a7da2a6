"""The manual's commands and examples run, and print what it says.

They run in this process, which has already imported and compiled most of what they need.
"""

import importlib.util
import os
import re
import runpy
import shlex
import signal
import sys
from pathlib import Path

import pytest
from PIL import Image

from gpuhaus import cli
from tests.processes import ROOT

GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
DATA_SETS = {
    "pedestrians": "osu-thermal-pedestrian",
    "thermal_and_visible": "tno-sequences/Nato_camp_sequence",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def skip_without_its_imports(code):
    for name in re.findall(r"^(?:import|from) (\w+)", code, re.M):
        if not importlib.util.find_spec(name):
            pytest.skip(f"needs {name}")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(monkeypatch, tmp_path):
    if folder := os.environ.get("GPUHAUS_DATA"):
        monkeypatch.setenv("GPUHAUS_DATA", str(Path(folder).resolve()))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUHAUS_DEVICE", "cpu")
    # A command changes these for its process.
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    monkeypatch.setattr(sys, "argv", [])


def run_command(program, *arguments):
    if program == "python":
        sys.argv = [str(ROOT / arguments[0]), *arguments[1:]]
        runpy.run_path(sys.argv[0], run_name="__main__")
        return
    assert program == "gpuhaus"
    sys.argv = [program, *arguments]
    with pytest.raises(SystemExit) as stop:
        cli.main()
    assert not stop.value.code, arguments


def run_python_blocks(page, capsys):
    """A comment after a `print` is its output, up to any colon."""
    names = {}
    for code in blocks(page, "python"):
        skip_without_its_imports(code)
        capsys.readouterr()
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out.splitlines()
        for expected in re.findall(r"^print\(.*  # ([^:\n]*)", code, re.M):
            assert expected in printed


def cells(line):
    """Numbers as floats, so that a row can be compared with its rounded form."""
    return [float(cell) if re.fullmatch(r"-?[\d.]+", cell) else cell for cell in line.split(",")]


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.name)
def test_guides(guide, capsys):
    for line in "".join(blocks(guide, "sh")).splitlines():
        run_command(*shlex.split(line))

    tables = [path.read_text("utf-8").splitlines() for path in Path().glob("*.csv")]
    for block in blocks(guide, "text"):
        shown = block.splitlines()
        (written,) = (table for table in tables if table[0] == shown[0])
        for shown_row, written_row in zip(shown, written, strict=False):
            assert cells(shown_row) == pytest.approx(cells(written_row), abs=0.05)
    for picture in re.findall(r"\(\.\./pictures/(.*)\)", guide.read_text("utf-8")):
        assert list(Path().rglob(picture)), picture
    run_python_blocks(guide, capsys)


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
        if blocks(page, "python")
    ],
    ids=lambda path: path.name,
)
def test_reference_pages(page, capsys):
    run_python_blocks(page, capsys)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples(path, request, capsys):
    skip_without_its_imports(path.read_text("utf-8"))
    arguments = []
    if path.stem in DATA_SETS:
        arguments.append(str(request.getfixturevalue("data") / DATA_SETS[path.stem]))
    run_command("python", path, *arguments)

    printed = capsys.readouterr().out
    assert printed
    if path.stem == "train_segmenter":
        dice, distance = re.findall(r"Dice ([\d.]+), HD95 ([\d.]+)", printed)[-1]
        assert float(dice) > 0.8
        assert float(distance) < 3
    if path.stem == "pedestrians":
        rates = re.findall(r"mutual_information.* ([\d.]+) +([\d.]+)\n", printed)
        assert len(rates) == 2, printed
        for precision, recall in rates:
            assert float(precision) >= 0.95
            assert round(float(recall), 2) >= 0.98
