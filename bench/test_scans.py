"""Fitting, searching and comparing scans. The real ones need GPUHAUS_DATA."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw, ImageFont

from bench.test_stores import REPORTING_PEAK
from gpuhaus import io, retrieval, synthetic
from tests import browsers, processes
from tests.alterations import scaled, turned

_AT_ONCE = 100


def command(*args):
    """Its peak memory, in bytes."""
    process = processes.start("-c", REPORTING_PEAK, *args)
    output, errors = process.communicate()
    assert not process.returncode, errors
    return int(output.split()[-1]) * 1024


def rows_in(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def real_folder(name):
    if "GPUHAUS_DATA" not in os.environ:
        pytest.skip("set GPUHAUS_DATA to the folder of real data sets")
    return Path(os.environ["GPUHAUS_DATA"], name)


def page_of_text(rng):
    page = Image.new("L", (1240, 1754), 235)
    font = ImageFont.load_default(26)
    for top in range(120, 1600, 38):
        words = ("".join(rng.choice(list("etaoinshrdlu"), size)) for size in rng.integers(2, 9, 13))
        ImageDraw.Draw(page).text((110, top), " ".join(words), fill=30, font=font)
    return page


@pytest.fixture(scope="module")
def scans(request):
    """A list file of so many generated scans. They are kept from run to run."""
    folder = request.config.cache.mkdir("scans")

    def listed(count):
        for first in range(0, count, _AT_ONCE):
            if not (folder / f"{first + _AT_ONCE - 1}.jpg").exists():
                for index, grey in enumerate(synthetic.scans(_AT_ONCE, seed=first), first):
                    Image.fromarray(grey).save(folder / f"{index}.jpg")
        (folder / "list.txt").write_text("".join(f"{index}.jpg\n" for index in range(count)))
        return folder / "list.txt"

    return listed


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline"])
def test_early_prints(measure, tmp_path, runner):
    folder = real_folder("early-prints/prints")
    files = sorted(folder.glob("*.jpg"))
    outputs = "--out", tmp_path / "m.csv", "--groups", tmp_path / "g.csv", "--device", "cpu"

    def ours():
        command("search", folder, *outputs, *(["--threads", 1] if runner == "cpu" else []))
        assert len(rows_in(tmp_path / "g.csv")) > 40

    def baseline():
        from bench.sift_baseline import Index, cv2

        assert len(Index(cv2.imread(each, cv2.IMREAD_GRAYSCALE) for each in files).twins()) > 20

    command("search", files[0], files[1], *outputs)  # compiles
    job = baseline if runner == "baseline" else ours
    case = "`gpuhaus search --groups` on early-prints"
    measure(case, runner, job, count=len(files), unit="picture", target=3, rounds=1)


@pytest.mark.parametrize("count", [2000, 20_000])
def test_growth(measure, benchmark, scans, tmp_path, count):
    listed = scans(count)

    def job():
        outputs = "--out", tmp_path / "m.csv", "--groups", tmp_path / "g.csv"
        benchmark.extra_info["peak_bytes"] = command("search", listed, *outputs)

    case = f"`gpuhaus search --groups` on {count:,} generated scans"
    measure(case, "threads", job, count=count, unit="picture", rounds=1)
    groups = {(int(row["file"][:-4]) // 2, row["group"]) for row in rows_in(tmp_path / "g.csv")}
    assert len(groups) == len(dict(groups)) == len({group for _, group in groups}) == count // 2


@pytest.mark.parametrize("runner", ["cpu", "threads"])
@pytest.mark.parametrize("kind", ["copies", "text"])
def test_index(measure, tmp_path, kind, runner):
    rng = np.random.default_rng(0)
    if kind == "copies":
        case = "`gpuhaus index` on 30 rescans each of 20 generated prints"
        prints = map(Image.fromarray, synthetic.scans(40)[::2])
        rescans = (scaled(each, rng.uniform(0.8, 1)) for each in prints for _ in range(30))
        pictures = [turned(each.convert("RGB"), rng.uniform(-3, 3)) for each in rescans]
        expected = np.arange(20).repeat(30)
    else:
        case = "`gpuhaus index` on 100 pages of text, 1240x1754"
        pictures = [page_of_text(rng) for _ in range(100)]
        expected = np.full(100, -1)
    folder = tmp_path / "pictures"
    folder.mkdir()
    for index, picture in enumerate(pictures):
        picture.save(folder / f"{index:03}.jpg")
    options = "--out", tmp_path / "saved", *(["--threads", 1] if runner == "cpu" else [])

    def job():
        command("index", folder, *options)

    command("search", folder / "000.jpg", folder / "001.jpg")  # compiles
    measure(case, runner, job, count=len(pictures), unit="picture", rounds=1)
    assert_array_equal(retrieval.TwinFinder(tmp_path / "saved").groups(), expected)


@pytest.mark.parametrize("runner", ["cpu", "baseline"])
@pytest.mark.parametrize("name", ["cordel-woodcuts", "early-prints/prints", "mpeg7-shape1", "A4"])
def test_fitting(measure, tmp_path, name, runner):
    folder = tmp_path if name == "A4" else real_folder(name)
    if name == "A4":
        for index, grey in enumerate(synthetic.scans(4, 1400)):
            Image.fromarray(grey).resize((4960, 7016)).save(folder / f"{index}.jpg")
    files = io.find_pictures(folder)

    def ours():
        assert not io.load_pictures(files, fit="moments").bits.blank().any()

    def only_decoding():
        for file in files:
            io.read_grey(file)

    case = f"decode, clean and fit {name}, against only decoding"
    job = only_decoding if runner == "baseline" else ours
    measure(case, runner, job, count=len(files), unit="picture", rounds=3)


def test_one_query(measure, scans, tmp_path):
    listed = scans(10_000)
    command("index", listed, "--out", tmp_path / "saved")
    query = tmp_path / "query.png"
    Image.open(listed.parent / "776.jpg").rotate(90).save(query)

    def job():
        return retrieval.TwinFinder(tmp_path / "saved").search([query])

    assert sorted(job().indices[job().twin]) == [776, 777]
    measure("open a saved 10,000 scans, and search for one", "cpu", job, unit="query")


@pytest.mark.parametrize("shape", [(1400, 1400), (7016, 4960), (14_000, 10_000)], ids=str)
def test_compare(measure, benchmark, tmp_path, shape):
    files = tmp_path / "a.jpg", tmp_path / "b.jpg"
    for file, grey in zip(files, synthetic.scans(2, 1400), strict=True):
        Image.fromarray(grey).resize(shape[::-1], Image.Resampling.BICUBIC).save(file)
    outputs = "--out", tmp_path / "c.png", "--regions", tmp_path / "r.csv", "--device", "cpu"
    benchmark.extra_info["peak_bytes"] = command("compare", *files, *outputs)
    assert rows_in(tmp_path / "r.csv")
    case = f"`gpuhaus compare --out` on {shape[1]}x{shape[0]}"
    measure(case, "threads", lambda: command("compare", *files, *outputs), rounds=3)


def test_opening_a_report(measure, scans, tmp_path):
    page = tmp_path / "report.html"
    command("report", scans(3000), "--out", page)
    with browsers.started("chromium", tmp_path) as browser:

        def job():
            browser.open(page)
            browser.wait_for("document.querySelector('main img').naturalWidth")

        measure("open a report of 3,000 scans in Chromium", "threads", job, rounds=3)
