"""Searching at a recall under 1: listed pairs, the measured recall, stores and the command."""

import logging
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import gpuhaus as gh
from gpuhaus import jobs
from gpuhaus._backend.device import Device
from gpuhaus._backend.interface import Geometry, as_words
from gpuhaus.allpairs import cells, effort, estimates, shortlist
from tests import reference
from tests.cli.conftest import command  # noqa: F401

WINDOW = 6


def families(count, shape=(16, 16), seed=0):
    """Shapes that vary smoothly along a few directions, so that each has close neighbours."""
    waves = ndimage.gaussian_filter(
        np.random.default_rng(0).standard_normal((7, *shape)), (0, 2, 2)
    )
    weights = np.random.default_rng(seed).standard_normal((count, len(waves)))
    fields = np.tensordot(weights, waves, 1)
    return fields > np.quantile(fields, 0.8, axis=(1, 2), keepdims=True)


IMAGES = families(1200)
FEW = IMAGES[:300]


@pytest.fixture
def indexed(monkeypatch):
    """Prices at which a tiny job goes through the index."""
    monkeypatch.setattr(estimates, "_KEEPING_PAIR", 1.0)
    monkeypatch.setattr(estimates, "_MOST_AT_RISK", np.inf)
    monkeypatch.setattr(effort, "_MOST_OF_EXACT", np.inf)


@pytest.fixture
def small_sample(indexed, monkeypatch):
    monkeypatch.setattr(effort, "FIRST_SAMPLE", 8)
    monkeypatch.setattr(effort, "_LEAST_SAMPLE", 16)
    monkeypatch.setattr(effort, "_STANDARD_ERROR", 0.1)


def true_recall(matches, scores):
    """Against every pair's score, which each listed score must be."""
    assert_array_equal(matches.scores, np.take_along_axis(scores, matches.indices, 1))
    assert (np.diff(matches.scores) >= 0).all()
    assert (np.diff(np.sort(matches.indices)) > 0).all()
    k = matches.scores.shape[1]
    return (matches.scores <= np.sort(scores)[:, k - 1 : k]).mean()


def scores_within(images, **settings):
    scores = gh.pairwise_distances(images, **settings)
    np.fill_diagonal(scores, np.inf)
    return scores


@pytest.mark.parametrize(
    ("shape", "window", "step"),
    [
        ((64, 64), (10, 10), (1, 1)),
        ((1, 1), (3, 3), (1, 1)),
        ((9, 65), (5, 2), (2, 3)),
        ((5, 200), (7, 151), (1, 1)),
        ((45, 3), (37, 9), (4, 1)),
        ((12, 64), (3, 200), (1, 2)),
        ((6, 7), (1, 1), (1, 1)),
        ((40, 2500), (3, 4), (1, 1)),  # past a GPU's shared memory
    ],
    ids=str,
)
def test_listed_pairs_are_counted_as_the_maps_define(device, shape, window, step):
    images = reference.random_masks(0, 6, shape)
    images[0] = False
    listed = np.random.default_rng(0).integers(0, 6, (2, 2) if shape[1] > 999 else (3, 9))
    maps = reference.chebyshev_maps(images[: len(listed), None], images[listed], window, step)
    geometry = Geometry(shape, window, step)
    expected = np.array([(maps > k).sum(axis=(2, 3)) for k in range(geometry.depth)])
    words = device.put(as_words(images))
    arguments = words[: len(listed)], words, device.put(listed), geometry
    with Device.of(words) as home:
        by_level = home.backend.listed_tails(*arguments, summed=False)
        summed = home.backend.listed_tails(*arguments, summed=True)
    assert_array_equal(device.get(by_level), expected)
    assert_array_equal(device.get(summed), expected.sum(axis=0, keepdims=True))


def test_a_pool_of_every_vector_gives_the_nearest():
    vectors = np.random.default_rng(0).integers(-20, 20, (100, 128), np.int16)
    squares = ((vectors[:9, None].astype(int) - vectors) ** 2).sum(axis=2)
    lists = cells.Cells(vectors).nearest(vectors[:9], 100, 7)
    assert_array_equal(np.take_along_axis(squares, lists, 1), np.sort(squares)[:, :7])


@pytest.mark.parametrize(("k", "recall"), [(10, 0.8), (10, 0.97), (1, 0.9)])
def test_the_recall_is_reached_and_measured(indexed, k, recall):
    steps = []
    gallery = gh.Gallery(IMAGES, WINDOW)
    matches = gallery.search(None, k, recall, progress=lambda *step: steps.append(step))
    found = true_recall(matches, scores_within(IMAGES, window=WINDOW))
    assert recall <= found < 1
    assert matches.recall == pytest.approx(found, abs=0.015)
    assert steps[-1] == (1200 * 1199 // 2,) * 2


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((31, 70), {"window": (4, 9), "step": (2, 1)}),
        ((33, 29), {"window": 5, "level": 1}),
        ((1, 90), {"window": 7}),
        ((40, 2), {"window": 99}),
    ],
    ids=str,
)
def test_queries_against_a_saved_gallery(small_sample, tmp_path, shape, settings):
    images, queries = families(200, shape), families(90, shape, seed=1)
    gh.Gallery(images, **settings).save(tmp_path / "gallery")
    matches = gh.Gallery.load(tmp_path / "gallery").search(queries, 3, 0.9)
    assert true_recall(matches, gh.pairwise_distances(queries, images, **settings)) > 0.85


def test_weights_rank_the_lists(small_sample):
    weights = [0, 3, 4, 4]
    matches = gh.Gallery(FEW, WINDOW).search(FEW[:60], 4, 0.8, weights=weights)
    scores = reference.histograms(FEW[:60], FEW, WINDOW) @ weights / 256
    assert true_recall(matches, scores) > 0.75
    assert matches.recall < 1


def test_a_tie_with_the_last_match_counts(small_sample):
    images = np.repeat(IMAGES[:3], 100, axis=0)
    matches = gh.Gallery(images, WINDOW).search(k=5, recall=0.9)
    assert true_recall(matches, scores_within(images, window=WINDOW)) == 1
    assert 0.99 < matches.recall < 1  # a sample cannot show that nothing was missed


def test_every_device_and_thread_count_gives_one_result(device, small_sample, monkeypatch):
    images = IMAGES[:48]
    with gh.use_device("cpu"), gh.use_threads(1):
        expected = gh.Gallery(images, 4, level=1).search(k=2, recall=0.7)
    monkeypatch.setattr(shortlist, "_COUNTS_AT_ONCE", 300)
    monkeypatch.setattr(cells, "_DISTANCES_AT_ONCE", 200)
    monkeypatch.setattr(estimates, "_GPU_EXACT_GAIN", 1)
    matches = gh.Gallery(device.put(images), 4, level=1).search(k=2, recall=0.7)
    assert_array_equal(list(map(device.get, matches)), expected)
    assert matches.recall == expected.recall


def test_the_recall_stays_with_the_result(small_sample):
    xp = pytest.importorskip("array_api_strict")
    matches = gh.Gallery(FEW, WINDOW).search(recall=0.8)
    assert pickle.loads(pickle.dumps(matches)).recall == matches.recall < 1
    assert gh.Gallery(xp.asarray(FEW), WINDOW).search(recall=0.8).recall == matches.recall


@pytest.mark.parametrize("why", ["too small", "no quicker"])
def test_the_exact_search_runs_where_an_index_cannot_gain(monkeypatch, caplog, why):
    noise = np.random.default_rng(0).random((400, 16, 16)) < 0.05
    if why == "no quicker":
        monkeypatch.setattr(estimates, "_MOST_AT_RISK", np.inf)
        monkeypatch.setattr(estimates, "_KEEPING_PAIR", 1e-6)
    with caplog.at_level(logging.INFO, "gpuhaus"):
        matches = gh.Gallery(noise, WINDOW).search(recall=0.999)
    assert_array_equal(matches, gh.Gallery(noise, WINDOW).search())
    assert matches.recall == 1
    assert why in caplog.text


@pytest.mark.parametrize("recall", [0, -1, 95, np.nan, "0.9", None, True])
def test_a_bad_recall_is_refused(recall):
    with pytest.raises(gh.InputError, match="recall must be"):
        gh.Gallery(FEW).search(recall=recall)


@pytest.mark.parametrize("is_within", [True, False])
def test_shards_of_a_store_give_the_gallerys_result(small_sample, tmp_path, is_within):
    images = FEW.copy()
    images[[0, 77]] = False
    kept = np.flatnonzero(images.any(axis=(1, 2)))
    queries = None if is_within else IMAGES[300:400]
    expected = gh.Gallery(images[kept], WINDOW).search(queries, recall=0.8)
    stacks = (images,) if is_within else (queries, images)
    options = {"store": tmp_path / "s", "window": WINDOW, "recall": 0.8, "tile": 64}
    run = jobs.run_pairs(*stacks, shard=(1, 2), **options)
    assert 0 < run.status().done < run.status().total
    with pytest.raises(gh.UnfinishedError):
        run.top()
    matches = jobs.run_pairs(*stacks, shard=(0, 2), **options).top()
    rows = kept if is_within else slice(None)
    assert_array_equal(matches.scores[rows], expected.scores)
    assert_array_equal(matches.indices[rows], kept[expected.indices])
    assert not is_within or (matches.indices[[0, 77]] == -1).all()
    assert matches.recall == expected.recall < 1


def test_a_store_is_repaired_and_keeps_its_recall(small_sample, tmp_path):
    options = {"store": tmp_path / "s", "window": WINDOW, "tile": 150}
    expected = jobs.run_pairs(FEW, recall=0.8, **options).top()
    for name in ("effort/c/0", "top/c/1/0"):
        (tmp_path / "s" / name).write_bytes(b"damaged")
        assert not jobs.open_run(tmp_path / "s").status(verify=True).finished
        matches = jobs.run_pairs(FEW, recall=0.8, **options).top()
        assert_array_equal(matches, expected)
        assert matches.recall == expected.recall
    with pytest.raises(gh.InputError, match=r"recall 0\.8"):
        jobs.run_pairs(FEW, **options)
    with pytest.raises(gh.InputError, match="recall has no use"):
        jobs.run_pairs(FEW, store=tmp_path / "t", keep="scores", recall=0.8)


def test_a_small_store_is_exact(tmp_path):
    matches = jobs.run_pairs(FEW[:40], store=tmp_path / "s", window=WINDOW, recall=0.8).top()
    assert_array_equal(matches, gh.Gallery(FEW[:40], WINDOW).search())
    assert matches.recall == 1


def test_a_dask_cluster_gives_the_gallerys_result(small_sample, tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(
        processes=False, n_workers=1, threads_per_worker=2, **cluster
    ) as client:
        options = {"window": WINDOW, "recall": 0.8, "tile": 100, "client": client}
        matches = jobs.run_pairs(FEW, store=tmp_path / "s", **options).top()
    assert_array_equal(matches, gh.Gallery(FEW, WINDOW).search(recall=0.8))
    assert matches.recall < 1


@pytest.mark.parametrize("store", [(), ("--store", "s", "--tile", 150)], ids=["alone", "store"])
def test_the_command_prints_the_measured_recall(command, small_sample, store):  # noqa: F811
    np.save("x.npy", FEW)
    expected = gh.Gallery(FEW, WINDOW).search(recall=0.8)
    options = "--window", WINDOW, "--recall", 0.8, "--out", "m.csv", *store
    status, _, said = command("pairs", "x.npy", *options)
    assert status == 0, said
    shown = f"{expected.recall:.9f}"[:5]  # rounded down
    assert f"measured recall {shown}" in said
    matched = np.loadtxt("m.csv", int, delimiter=",", skiprows=1, usecols=2)
    assert_array_equal(matched, expected.indices.ravel())
    assert not store or shown in command("status", "s")[1]


@pytest.mark.parametrize("store", [(), ("--tile", 999, "--store")], ids=["alone", "store"])
def test_a_long_exact_job_says_what_a_recall_would_save(command, monkeypatch, store):  # noqa: F811
    np.save("x.npy", FEW[:20])

    def said(name):
        return command("pairs", "x.npy", "--out", "m.csv", *store, *[name] * bool(store))[2]

    assert "--recall" not in said("quick")
    monkeypatch.setattr(estimates, "_KEEPING_PAIR", 1e4)
    monkeypatch.setattr(estimates, "_USUAL_SAMPLE", 1)
    monkeypatch.setattr(estimates, "FIRST_SAMPLE", 0)
    assert "--recall 0.95" in said("slow")
