"""The report, driven in real browsers, and the decisions that it saves."""

import csv
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpuhaus import retrieval, synthetic
from gpuhaus.io.choosing import Reading
from gpuhaus.retrieval.report import files
from tests import browsers

SCANS = synthetic.scans(8, 256)
HOSTILE = "=<img src=x onerror=alert(1)>&amp;\"',<!--<script>.png"
ACCENTED = unicodedata.normalize("NFD", "Félix.png")
NAMED = {HOSTILE: 0, ACCENTED: 1, "b1.png": 2, "b2.png": 3, "c.png": 4, "d.png": 6}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "scans"
    folder.mkdir()
    for name, index in NAMED.items():
        Image.fromarray(np.rot90(SCANS[index], index)).save(folder / name)
    Image.new("L", (50, 50), 200).save(folder / "bare.png")
    (folder / "broken.png").write_text("no picture")
    (folder / "notes.docx").write_text("no picture")
    finder = retrieval.TwinFinder(folder, reading=Reading(skip_bad=True))
    twins = finder.search(k=2)
    retrieval.write_report(folder.parent / "one.html", finder, twins)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "MOST_EMBEDDED_BYTES", 0)
        for _ in range(2):
            retrieval.write_report(folder.parent / "a #1.html", finder, twins)
    return folder


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with browsers.started(request.param, tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def page(browser, folder):
    browser.open(folder.parent / "a #1.html")
    yield browser
    assert not browser.errors


def test_reading_the_page(page):
    tabs = ["Groups of twins (2)", "No twin (2)", "Your decisions (0)", "Not compared (3)"]
    assert page.texts("#tabs button") == tabs
    assert page.texts("figcaption") == [HOSTILE, ACCENTED, "b1.png", "b2.png"]
    assert len(page.texts(".pair")) == 2
    assert page.value("document.documentElement.scrollWidth <= innerWidth")
    page.fill("#filter", "FÉLIX ")
    assert page.texts("figcaption") == [HOSTILE, ACCENTED]
    page.fill("#filter", "nobody")
    assert "No name here contains" in page.texts("main")[0]
    page.fill("#filter", "")

    page.value("document.querySelectorAll('.pair')[1].focus()")
    page.wait_for("history.state?.top !== undefined")
    page.press("Enter")
    layers = "[...document.querySelectorAll('#first img')]"
    page.wait_for(f"{layers}.filter(image => image.naturalWidth).length === 2")
    assert "turned by 90°" in page.texts("#verdict")[0]
    page.click("[data-mode=flicker]")
    page.wait_for(f"{layers}[1].hidden")
    page.wait_for(f"!{layers}[1].hidden")
    width = "document.querySelector('#first .sheet').getBoundingClientRect().width"
    before = page.value(width)
    page.click("#larger")
    assert page.value(width) == pytest.approx(1.5 * before, 0.01)
    page.reload()
    assert "b1.png" in page.texts("dialog[open] #key")[0]
    page.value("history.back()")
    page.wait_for("!document.querySelector('dialog[open]') && scrollY > 100")
    page.value("scrollTo(0, 0)")
    page.click("[data-view=missing]")
    assert all(name in page.texts("main")[0] for name in ("bare", "broken", ".docx"))


def test_decisions_are_kept_saved_and_obeyed(page, folder, command):
    page.click(".pair")
    page.press("n")
    page.press("ArrowRight")
    page.click("#accept")
    page.click("#close")
    page.reload()
    assert page.texts("main .state") == ["rejected", "accepted"]
    Path("decisions.csv").write_bytes(page.download("#save"))
    with Path("decisions.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[1:] == [[f"./{HOSTILE}", ACCENTED, "no"], ["b1.png", "b2.png", "yes"]]

    options = "--skip-bad", "--decisions", "decisions.csv"
    table = command("search", folder, *options, "--groups", "g.csv")[1]
    twins = {row["query"] for row in csv.DictReader(table.splitlines()) if row["twin"] == "yes"}
    assert twins == {"b1.png", "b2.png"}
    assert Path("g.csv").read_text().split()[1:] == ["b1.png,2", "b2.png,2"]
    assert command("report", folder, *options)[0] == 0
    page.open(Path("report.html"))
    assert page.texts("#tabs button")[:3] == [
        "Groups of twins (1)",
        "No twin (4)",
        "Your decisions (2)",
    ]
    page.value("localStorage.clear()")
    trained = command(
        "train", folder, "--skip-bad", "--labels", "decisions.csv", "--out", "m", "--level", 2
    )
    assert trained[0] == 0 and "1 similar and 1 dissimilar" in trained[2]


def test_a_small_report_is_one_file_and_no_other_folder_is_replaced(folder, command):
    assert not (folder.parent / "one_files").exists()
    Path("report_files").mkdir()
    status, _, said = command("report", folder, "--skip-bad")
    assert status == 2 and "report_files is in the way" in said
