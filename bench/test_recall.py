"""Top 10 at a recall of 0.95, against the exact search. The index is made anew in every run."""

import functools
import os
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from bench.test_stores import REPORTING_PEAK
from gpuhaus import synthetic
from gpuhaus._core.bits import Bits
from tests import processes

RECALL = 0.95
CHECKED = 512  # queries that are searched exactly, to find the true recall


def data(name):
    if not (folder := os.environ.get("GPUHAUS_DATA")):
        pytest.skip("set GPUHAUS_DATA to the folder of real data sets")
    return Path(folder, name)


@functools.cache
def glyphs():
    return Bits(np.load(data("glyphs/glyphs.npz"))["bits"], (64, 64))


def warped_glyphs(count):
    """The glyphs in turn, each turned, stretched and sheared by about 3%, and moved by a pixel."""
    import cv2

    rng = np.random.default_rng(0)
    linear = np.eye(2) + rng.normal(0, 0.03, (count, 2, 2))
    shifts = 31.5 - linear.sum(axis=2) * 31.5 + rng.normal(0, 1, (count, 2))
    moves = np.concatenate([linear, shifts[..., None]], axis=2)
    originals = glyphs().rows
    rows = np.empty((count, 512), np.uint8)
    for i, move in enumerate(moves):
        glyph = np.unpackbits(originals[i % len(originals)]).reshape(64, 64) * np.uint8(255)
        rows[i] = np.packbits(cv2.warpAffine(glyph, move, (64, 64)) > 127)
    return Bits(rows, (64, 64))


def checked_rows(gallery):
    return np.random.default_rng(9).choice(len(gallery), min(CHECKED, len(gallery)), replace=False)


def check(benchmark, gallery, scores, indices, reported):
    rows = checked_rows(gallery)
    with gh.use_device("cpu"):
        exact = gallery.search(gallery.images.subset(rows), k=11).scores[:, 1:]
        for row in rows[:20]:
            listed = gh.pairwise_distances(gallery.images[[row]], gallery.images[indices[row]])
            assert_array_equal(scores[row], listed[0])
    true = np.mean(scores[rows] <= exact[:, -1:])
    benchmark.extra_info.update(reported_recall=reported, true_recall=true)
    assert reported >= RECALL
    assert true == pytest.approx(reported, abs=0.015)


@pytest.fixture(scope="module", autouse=True)
def _compiled():
    with gh.use_device("cpu"):
        gh.Gallery(synthetic.prints(12_000)).search(recall=0.1)


def pairs_in(gallery):
    return len(gallery) * (len(gallery) - 1) // 2


def measure_at_recall(measure, benchmark, case, runner, gallery, **work):
    found = []

    def job():
        found.append(gh.Gallery(gallery).search(recall=RECALL))

    measure(case, runner, job, count=pairs_in(gallery), unit="pair", **work)
    check(benchmark, gallery, *found[-1], found[-1].recall)


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline exact"])
def test_glyphs(measure, benchmark, runner):
    gallery = gh.Gallery(glyphs())
    case = f"top-10 of {len(gallery):,} glyphs at recall 0.95, against {CHECKED:,} exact queries"
    work = {"target": 40, "rounds": 1}
    if not runner.startswith("baseline"):
        measure_at_recall(measure, benchmark, case, runner, gallery, **work)
        return
    queries = gallery.images.subset(checked_rows(gallery))
    with gh.use_device("cpu"):
        gallery.search(queries[:32])  # so that it is packed
    job = functools.partial(gallery.search, queries, k=11)
    measure(case, runner, job, count=CHECKED * len(gallery), unit="pair", **work)


@functools.lru_cache(1)
def few_neighbours(name):
    if name.endswith("prints"):
        return gh.Gallery(synthetic.prints(int(name.split()[0].replace(",", ""))))
    return gh.Gallery(gh.io.load_pictures(data(name), fit="moments").bits)


@pytest.mark.parametrize("runner", ["cpu", "baseline exact"])
@pytest.mark.parametrize("name", ["mpeg7-shape1", "omniglot-one-shot", "12,000 prints"])
def test_where_an_index_gains_little(measure, benchmark, name, runner):
    gallery = few_neighbours(name)
    case = f"top-10 of {name} at recall 0.95, against the exact search"
    work = {"target": 0.83, "rounds": 1 if name.endswith("prints") else 2}
    if runner == "cpu":
        measure_at_recall(measure, benchmark, case, runner, gallery, **work)
    else:
        job = lambda: gh.Gallery(gallery).search()  # noqa: E731
        measure(case, runner, job, count=pairs_in(gallery), unit="pair", **work)


def test_a_million_glyphs(measure, benchmark, tmp_path, monkeypatch):
    """The whole command, from a saved gallery to a file of matches."""
    monkeypatch.chdir(tmp_path)
    gallery = gh.Gallery(warped_glyphs(1_000_000))
    gallery.save("x.gallery")
    said = []

    def job():
        options = "--recall", str(RECALL), "--device", "cpu", "--out", "m.npy"
        process = processes.start("-c", REPORTING_PEAK, "pairs", "x.gallery", *options)
        peak, messages = process.communicate()
        assert process.returncode == 0, messages
        benchmark.extra_info["peak_bytes"] = int(peak) * 1024
        said.append(messages)

    measure("`pairs --recall 0.95` on a million warped glyphs", "threads", job, rounds=1)
    reported = float(re.search(r"measured recall (\d\.\d+)", said[0])[1])
    matches = np.load("m.npy")
    check(benchmark, gallery, matches["score"], matches["index"], reported)
