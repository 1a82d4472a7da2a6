import importlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuhaus as gh
from gpuhaus import synthetic
from tests import reference
from tests.reference import random_masks


@pytest.fixture
def as_large_job(device, monkeypatch):
    """Get a GPU's kernels that are compiled for one window, which small jobs do without."""
    if device.name != "cpu":
        monkeypatch.setattr(device.module("all_pairs"), "_LEAST_UNROLLED_WORK", 0)
    monkeypatch.setattr("gpuhaus.allpairs.walking._LEAST_PIXELS_TO_COMPILE_FOR", 0)


def collection(seed, count, shape):
    masks = random_masks(seed, count, shape)
    masks[0], masks[1], masks[2] = False, True, False
    masks[2, -1, -1] = True
    return masks


def check_histograms(device, shape, window, step=1, seed=0):
    x, y = collection(seed, 5, shape), collection(seed + 1, 7, shape)[::-1]
    found = device.call(gh.pairwise_histograms, x, y, window=window, step=step)
    assert found.dtype == np.uint32
    assert_array_equal(found, reference.histograms(x, y, window, step))


@pytest.mark.parametrize("side", [1, 2, 7, 8, 9, 31, 32, 33, 63, 64, 65, 127, 128, 129])
@pytest.mark.parametrize("window", [1, 2, 5, 10, 35])
def test_sides_around_word_boundaries(device, side, window):
    check_histograms(device, (11, side), window)
    check_histograms(device, (side, 11), window)


@pytest.mark.parametrize("seed", range(30))
def test_random_shapes_windows_and_steps(device, seed):
    rng = np.random.default_rng(seed)
    shape, window, step = (tuple(rng.integers(1, most, 2).tolist()) for most in (90, 80, 5))
    check_histograms(device, shape, window, step, seed)


@pytest.mark.parametrize("window", [(12, 13), (13, 12), (25, 37), (38, 24), (11, 110)])
@pytest.mark.parametrize("step", [1, (2, 3)])
def test_windows_of_several_blocks_on_sparse_ink(hardware, window, step):
    x, y = np.random.default_rng(0).random((2, 3, 81, 131)) < 0.002
    found = hardware.call(gh.pairwise_histograms, x, y, window=window, step=step)
    assert_array_equal(found, reference.histograms(x, y, window, step))


@pytest.mark.parametrize("window", [64, 129, 300, 1023])
def test_windows_larger_than_the_image(device, window):
    check_histograms(device, (5, 9), window)


def test_a_wide_window_does_not_leak_between_the_rows_of_a_narrow_image(device):
    images = np.zeros((2, 200, 24), bool)
    images[0, 20, 23] = images[1, 80, 0] = True
    found = device.get(gh.pairwise_distances(device.put(images), window=201))
    assert found[0, 1] == pytest.approx(gh.dissimilarity_map(*images, window=201).mean())


@pytest.mark.parametrize(
    ("shape", "window", "step"),
    [
        ((64, 64), 10, 1),
        ((256, 40), 4, 1),
        ((61, 131), 7, 1),
        ((64, 50), 3, (3, 2)),
        ((290, 34), 2, 1),
        ((64, 70), (4, 9), 1),
        ((72, 66), (3, 40), 1),
        ((140, 60), (131, 2), 1),
        ((3, 4), 7, 1),
        ((45, 183), (1, 6), (1, 5)),
        ((9, 97), (2, 32), 1),
        ((40, 200), (5, 35), (2, 3)),
    ],
)
def test_kernels_for_large_jobs(device, as_large_job, shape, window, step):
    check_histograms(device, shape, window, step)


@pytest.mark.parametrize(
    ("shape", "window", "step"),
    [((500, 702), 4, 1), ((1100, 1050), 18, 1), ((520, 1300), (9, 5), (7, 3)), ((20, 3000), 6, 1)],
)
def test_images_of_many_patches(hardware, shape, window, step):
    x, y = np.random.default_rng(0).random((2, 2, *shape)) < 0.003
    y[1] = True
    found = hardware.call(gh.pairwise_histograms, x, y, window=window, step=step)
    assert_array_equal(found, reference.histograms(x, y, window, step))


@pytest.mark.parametrize(("queries", "images"), [(1, 33), (3, 290), (16, 512), (17, 70)])
@pytest.mark.parametrize("window", [4, (3, 15)])
def test_a_few_queries_against_many(hardware, queries, images, window):
    x, y = random_masks(0, queries, (5, 18)), random_masks(1, images, (5, 18))
    expected = reference.histograms(x, y, window)
    assert_array_equal(hardware.call(gh.pairwise_histograms, x, y, window=window), expected)
    turned = hardware.call(gh.pairwise_histograms, y, x, window=window)
    assert_array_equal(turned, expected.swapaxes(0, 1))


def test_every_tile_of_a_self_comparison(device, small_tiles):
    x = collection(1, 150, (6, 9))
    expected = reference.histograms(x, x, 6)
    assert_array_equal(device.call(gh.pairwise_histograms, x, window=6), expected)
    means = expected @ np.arange(4) / 54
    assert_array_equal(device.call(gh.pairwise_distances, x, window=6), means, strict=True)
    assert_array_equal(device.call(gh.pairwise_distances, x[:70], x[5:], window=6), means[:70, 5:])


def test_a_self_comparison_computes_each_pair_once(device, small_tiles, monkeypatch):
    backend = device.module("all_pairs").__spec__.parent
    count_tails, computed = device.module("all_pairs").count_tails, []

    def counting(x, y, rows, geometry, *, summed, upper, special, limits):
        computed.append(rows * len(y) * lanes / (2 if upper else 1))
        return count_tails(x, y, rows, geometry, summed=summed, upper=upper, special=special)

    lanes = importlib.import_module(backend).LANES
    monkeypatch.setattr(f"{backend}.count_tails", counting)
    device.call(gh.pairwise_distances, random_masks(0, 3 * lanes, (2, 2)), window=1)
    assert sum(computed) == (3 * lanes) ** 2 / 2


@pytest.mark.parametrize("level", [1, 2, 9])
def test_level_compares_the_pyramids(device, level):
    x = reduced = random_masks(2, 6, (37, 50))
    for _ in range(level):
        reduced = np.array([reference.median_step(image) for image in reduced])
    found = device.call(gh.pairwise_histograms, x, window=5, level=level)
    assert_array_equal(found, reference.histograms(reduced, reduced, 5))


def test_packing_in_parts(device, monkeypatch):
    monkeypatch.setattr("gpuhaus.allpairs.comparison._PIXELS_PER_PACK", 1)
    x = random_masks(3, 140, (4, 5))
    found = device.call(gh.pairwise_histograms, x[:2], x, window=3)
    assert_array_equal(found, reference.histograms(x[:2], x, 3))


def best_of(means, k):
    order = np.argsort(means, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(means, order, axis=1), order


@pytest.mark.parametrize("k", [1, 4, 139])
def test_search_ranks_like_a_stable_sort(device, small_tiles, k):
    images = random_masks(4, 140, (3, 4))  # so small that ties and duplicates abound
    means = reference.chebyshev_maps(images[:, None], images[None], 4, (1, 2)).mean(axis=(2, 3))
    gallery = gh.Gallery(device.put(images), window=4, step=(1, 2))
    assert len(gallery) == 140
    for queries, expected in ((images[:70], means[:70]), (None, means + np.diag([np.inf] * 140))):
        scores, indices = device.call(gallery.search, queries, k)
        assert_array_equal(scores, best_of(expected, k)[0], strict=True)
        assert_array_equal(indices, best_of(expected, k)[1], strict=True)


def test_one_query_against_many(device):
    images = random_masks(5, 2500, (3, 5))
    means = reference.chebyshev_maps(images[-1], images, 3).mean(axis=(1, 2))
    _, indices = device.call(gh.Gallery(device.put(images), window=3).search, images[-1:], 2500)
    assert_array_equal(indices, best_of(means[None], 2500)[1])


def test_many_queries_against_few(device, small_tiles):
    queries, images = random_masks(9, 70, (4, 5)), random_masks(10, 3, (4, 5))
    expected = reference.histograms(queries, images, 4)
    assert_array_equal(device.call(gh.pairwise_histograms, queries, images, window=4), expected)
    _, indices = device.call(gh.Gallery(device.put(images), window=4).search, queries, 2)
    assert_array_equal(indices, best_of(expected @ np.arange(3), 2)[1])


def test_a_gallery_keeps_its_own_copy(device):
    images = device.put(random_masks(6, 5, (8, 8)))
    gallery = gh.Gallery(images)
    before = device.call(gallery.search, k=2)
    images[...] = False
    assert_array_equal(device.call(gallery.search, k=2), before)


def test_no_images(device):
    some, none = random_masks(7, 3, (4, 4)), np.zeros((0, 4, 4), bool)
    assert device.call(gh.pairwise_histograms, none, some).shape == (0, 3, 6)
    assert device.call(gh.pairwise_distances, some, none).shape == (3, 0)
    assert device.call(gh.pairwise_distances, none).shape == (0, 0)
    assert device.call(gh.Gallery(device.put(some)).search, none, 2)[1].shape == (0, 2)


def test_progress_counts_every_pair(device, small_tiles):
    images, seen = device.put(random_masks(8, 130, (2, 3))), []
    gh.Gallery(images, window=2).search(progress=lambda *report: seen.append(report))
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == (130 * 129 // 2,) * 2


def test_twins_are_found_with_any_thread_count(hardware):
    prints = synthetic.prints(700)
    with gh.use_threads(1):
        scores, indices = hardware.call(gh.Gallery(hardware.put(prints)).search, k=3)
    assert_array_equal(indices[:, 0], np.arange(700) ^ 1)
    distances = hardware.call(gh.pairwise_distances, prints)
    assert_allclose(distances[3], reference.chebyshev_maps(prints[3], prints, 10).mean(axis=(1, 2)))
    sklearn = pytest.importorskip("sklearn.neighbors")
    neighbours = sklearn.NearestNeighbors(n_neighbors=3, metric="precomputed").fit(distances)
    assert_array_equal(neighbours.kneighbors()[0], scores)


@pytest.mark.parametrize("shape", [(20, 21), (270, 30)])
def test_pruning_drops_work_and_changes_no_result(monkeypatch, shape):
    from gpuhaus._backend import cpu

    masks = reference.random_masks(5, 25, shape).repeat(4, axis=0)
    masks[::2, 3, 3] ^= True
    count_tails, sums = cpu.count_tails, []

    def recording(*args, **kwargs):
        sums.append((tails := count_tails(*args, **kwargs)).sum())
        return tails

    monkeypatch.setattr(cpu, "count_tails", recording)
    monkeypatch.setattr(cpu, "tile_shape", lambda *_: (cpu.LANES, cpu.LANES))
    with gh.use_device("cpu"):
        for queries in (None, masks[:40], masks[:1]):
            results = []
            for prunes in (True, False):
                monkeypatch.setattr(cpu, "PRUNES", prunes)
                sums.clear()
                results.append((gh.Gallery(masks).search(queries, k=2), sum(sums)))
            assert_array_equal(results[0][0], results[1][0])
            assert results[0][1] <= results[1][1] - (queries is None)
