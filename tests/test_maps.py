import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpuhaus as gh
from tests import reference
from tests.reference import random_masks

METRICS = ("chebyshev", "cityblock", "euclidean")
WIDTHS = (31, 32, 33, 63, 64, 65, 127, 128, 129)


def special_masks(shape):
    first, last = np.zeros((2, *shape), bool)
    first.flat[0] = last.flat[-1] = True
    return [np.zeros(shape, bool), np.ones(shape, bool), first, last]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (6, 1), (5, 8), (3, 2, 4)])
@pytest.mark.parametrize("window", [1, 2, 5, 12])
def test_empty_full_and_one_pixel(device, metric, shape, window):
    masks = special_masks(shape)
    for a, b in [(0, 0), (0, 1), (0, 2), (1, 3), (2, 3)]:
        found = device.call(gh.dissimilarity_map, masks[a], masks[b], window, metric=metric)
        assert_allclose(found, reference.dissimilarity_map(masks[a], masks[b], window, 1, metric))


@pytest.mark.parametrize("side", WIDTHS)
@pytest.mark.parametrize("window", [3, 10, 35])
def test_sides_around_word_boundaries(device, side, window):
    a, b = np.random.default_rng(side).random((2, 5, side)) < 0.03
    a[2, -1] = b[0, 0] = True
    expected = reference.dissimilarity_map(a, b, window)
    assert_array_equal(device.call(gh.dissimilarity_map, a, b, window), expected)
    assert_array_equal(device.call(gh.dissimilarity_map, a.T, b.T, window), expected.T)


@pytest.mark.parametrize("seed", range(48))
def test_random_options_match_the_definition(device, seed):
    rng = np.random.default_rng(seed)
    ndim, metric = 2 + seed % 2, METRICS[seed % 3]
    shape, window = (tuple(rng.integers(1, (24, 8)[ndim - 2], ndim).tolist()) for _ in range(2))
    step = tuple(rng.integers(1, 4, ndim).tolist())
    spacing = rng.uniform(0.3, 3, ndim) if seed % 4 > 1 else None
    a, b = rng.random((2, *shape)) < rng.choice([0.03, 0.1, 0.5])
    found = device.call(
        gh.dissimilarity_map, a, b, window, step=step, metric=metric, spacing=spacing
    )
    scale = 1 if spacing is None else spacing
    assert_allclose(
        found, reference.dissimilarity_map(a, b, window, step, metric, scale), rtol=1e-12
    )
    assert found.dtype == (np.uint8 if spacing is None and metric != "euclidean" else np.float64)
    counts = device.call(gh.difference_map, a, b, window, step=step)
    assert_array_equal(counts, reference.difference_map(a, b, window, step))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("window", [24, 67, 256, 510, 511, 1023])
def test_windows_larger_than_the_image(device, metric, window):
    a, b = special_masks((3, 5))[2:]
    for other in (b, np.zeros_like(b)):
        found = device.call(gh.dissimilarity_map, a, other, window, metric=metric)
        if window < 100:
            assert_allclose(found, reference.dissimilarity_map(a, other, window, 1, metric))
        elif other.any():
            assert_allclose(found, {"chebyshev": 4, "cityblock": 6, "euclidean": 20**0.5}[metric])
        else:  # only the frontier is left: a's pixel is at (0, 0)
            farthest = np.maximum(*np.indices(a.shape))
            assert_allclose(found, np.minimum(window // 2 + 1 - farthest, (window + 1) // 2))
        if metric != "euclidean":
            assert found.dtype == (np.uint8 if window <= 510 else np.uint16)


@pytest.mark.parametrize("window", [(2, 9), 7, 12])
def test_the_quick_reference_is_the_literal_one(window):
    a, b = np.random.default_rng(0).random((2, 17, 20)) < 0.04
    expected = reference.dissimilarity_map(a, b, window, (2, 1))
    assert_array_equal(reference.chebyshev_maps(a, b, window, (2, 1)), expected)


@pytest.mark.parametrize(
    ("shape", "window", "step"),
    [
        ((1100, 1300), 10, 1),
        ((530, 2100), (7, 30), (3, 7)),
        ((2100, 90), 66, 2),
        ((9, 5000), 100, 1),
    ],
)
def test_images_of_many_patches(hardware, shape, window, step):
    a, b = np.random.default_rng(1).random((2, *shape)) < 0.002
    expected = reference.chebyshev_maps(a, b, window, step)
    for spacing in (None, 1):
        found = hardware.call(gh.dissimilarity_map, a, b, window, step=step, spacing=spacing)
        assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("shape", "window", "step"),
    [
        ((70, 480), 10, 1),
        ((50, 464), (4, 33), (3, 1)),
        ((150, 250), (65, 34), (2, 5)),
        ((5, 2100), (9, 90), (1, 3)),
    ],
)
def test_batches_of_several_tiles(device, shape, window, step):
    a, b = np.random.default_rng(1).random((2, 2, *shape)) < 0.002
    found = device.call(gh.dissimilarity_map, a, b, window, step=step, axes=(1, 2))
    assert_array_equal(found, reference.chebyshev_maps(a, b, window, step))


@pytest.mark.parametrize("offset", [1, 7, 15])
def test_masks_that_start_off_alignment(device, offset):
    flat = np.random.default_rng(offset).random(2 * 6 * 48 + offset) < 0.05
    expected = reference.chebyshev_maps(*flat[offset:].reshape(2, 6, 48), 6)
    pair = device.put(flat)[offset:].reshape(2, 6, 48)
    assert_array_equal(device.get(gh.dissimilarity_map(*pair, 6)), expected)
    assert float(gh.pairwise_distances(pair, window=6)[0, 1]) == expected.mean()


@pytest.mark.parametrize("window", [1, 15, 16, 33, (40, 3), 300])
def test_difference_map_counts_without_overflow(device, window):
    a, b = np.random.default_rng(2).random((2, 3, 45, 70)) < [[[[0.98]]], [[[0.02]]]]
    expected = (a != b).astype(int)
    for axis, side in zip((1, 2), np.broadcast_to(window, 2), strict=True):
        expected = ndimage.correlate1d(expected, np.ones(side, int), axis, mode="constant")
    assert_array_equal(device.call(gh.difference_map, a, b, window, axes=(1, 2)), expected)


@pytest.mark.parametrize("metric", METRICS)
def test_properties(device, metric):
    a, b = np.random.default_rng(3).random((2, 21, 37)) < 0.03

    def of(first, second, window, **options):
        return device.call(gh.dissimilarity_map, first, second, window, metric=metric, **options)

    assert_array_equal(of(a, b, 9), of(b, a, 9))
    assert not of(a, a, 9).any()
    assert_array_equal(of(a, b, 1), a ^ b)
    assert all((of(a, b, side + 2) >= of(a, b, side)).all() for side in (1, 4, 9))
    assert_array_equal(of(a, b, 8, step=(2, 5)), of(a, b, 8)[::2, ::5])
    assert of(a, b, 8, step=10**30).shape == (1, 1)


def test_four_times_the_longest_side_gives_the_global_distance(device):
    a, b = np.random.default_rng(4).random((2, 13, 18)) < 0.03
    to_a, to_b = (ndimage.distance_transform_cdt(~mask) for mask in (a, b))
    assert_array_equal(
        device.call(gh.dissimilarity_map, a, b, 72), max(to_a[b].max(), to_b[a].max())
    )


@pytest.mark.parametrize("function", [gh.dissimilarity_map, gh.difference_map])
def test_batch_axes_broadcast_and_stay_in_place(device, function):
    a, b = random_masks(5, 9, (3, 11, 1)), random_masks(6, 9, (1, 11, 2))
    found = device.call(function, a, b, (3, 6), step=(1, 2), axes=(-2, 0))
    assert found.shape == (9, 3, 6, 2)
    for i, j in np.ndindex(3, 2):
        single = device.call(function, a[:, i, :, 0], b[:, 0, :, j], (3, 6), step=(1, 2))
        assert_array_equal(found[:, i, :, j], single)


def test_one_volume_against_a_batch(device):
    one, batch = random_masks(7, 1, (4, 5, 6))[0], random_masks(8, 3, (4, 5, 6))
    found = device.call(gh.dissimilarity_map, one, batch, 4, axes=(-3, -2, -1))
    assert_array_equal(found, [reference.dissimilarity_map(one, each, 4) for each in batch])


@pytest.mark.parametrize("shape", [(0, 4, 5), (2, 0, 5)])
def test_no_pixels(device, shape):
    nothing = np.zeros(shape, bool)
    for function in (gh.dissimilarity_map, gh.difference_map):
        assert device.call(function, nothing, nothing, axes=(1, 2)).shape == shape
    assert device.call(gh.dissimilarity_map, nothing, nothing, metric="euclidean").shape == shape


def test_difference_maps_of_many_bands(hardware):
    from scipy import ndimage

    a, b = np.random.default_rng(0).random((2, 1500, 1400)) < 0.3
    for window in ((1, 16), (15, 17), (300, 255)):
        expected = ndimage.uniform_filter((a ^ b) * 1.0, window, mode="constant") * np.prod(window)
        assert_array_equal(hardware.call(gh.difference_map, a, b, window), np.rint(expected))
