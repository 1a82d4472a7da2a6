"""Distance transforms, boundaries and the adaptive map."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpuhaus as gh
from tests import reference

METRICS = ["euclidean", "cityblock", "chebyshev"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (66, 1), (17, 150), (9, 34, 5), (2, 1, 33)])
def test_against_brute_force(device, metric, shape):
    masks, axes = reference.random_masks(1, 6, shape), range(1, len(shape) + 1)
    for spacing in (1, (2.5, 0.7, 1.3)[: len(shape)]):
        found = device.call(
            gh.distance_to_foreground, masks, metric=metric, spacing=spacing, axes=axes
        )
        expected = [reference.distance_to_foreground(mask, metric, spacing) for mask in masks]
        assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize(
    "shape", [(1023, 300), (90, 1024), (1025, 1025), (2, 2, 1100), (40, 300, 77), (3, 32767)]
)
@pytest.mark.parametrize("density", [1e-5, 1e-3, 0.2])
def test_against_scipy(hardware, shape, density):
    mask = np.random.default_rng(2).random(shape) < density
    mask.flat[mask.size // 3] = True
    spacing = (0.31, 1.7, 1.1)[: len(shape)]
    for options in ({}, {"spacing": spacing}):
        expected = ndimage.distance_transform_edt(~mask, options.get("spacing"))
        assert_allclose(
            hardware.call(gh.distance_to_foreground, mask, **options), expected, rtol=1e-13
        )
        single = hardware.call(gh.distance_to_foreground, mask, dtype=np.float32, **options)
        assert single.dtype == np.float32
        assert_allclose(single, expected, rtol=3e-7)
    for metric, name in (("cityblock", "taxicab"), ("chebyshev", "chessboard")):
        found = hardware.call(gh.distance_to_foreground, mask, metric=metric)
        assert_array_equal(found, ndimage.distance_transform_cdt(~mask, name))


def test_long_lines(device):
    mask = np.random.default_rng(3).random((3, 1100)) < 0.002
    for each in (mask, mask.T):
        found = device.call(gh.distance_to_foreground, each, dtype="float32")
        assert_array_equal(found, ndimage.distance_transform_edt(~each).astype(np.float32))


def test_no_site_and_exact_columns(device):
    assert np.isposinf(device.call(gh.distance_to_foreground, np.zeros((2, 3)))).all()
    mask = np.zeros((4, 9), np.uint8)
    mask[:, 0] = 255
    assert_array_equal(device.call(gh.distance_to_foreground, mask), np.tile(np.arange(9), (4, 1)))


def test_tiny_spacings_in_float32():
    found = gh.distance_to_foreground([[1, 0, 0]], spacing=1e-30, dtype=np.float32)
    assert_allclose(found, [[0, 1e-30, 2e-30]], rtol=1e-6)


def test_a_thin_volume_takes_memory_in_proportion():
    mask = np.zeros((2, 2, 30_000), bool)
    gh.distance_to_foreground(mask[..., :9])
    tracemalloc.start()
    with gh.use_device("cpu"):
        gh.distance_to_foreground(mask)
    assert tracemalloc.get_traced_memory()[1] < 30 * mask.size
    tracemalloc.stop()


@pytest.mark.parametrize("shape", [(1, 9), (12, 13), (7, 8, 9), (2, 2, 5)])
def test_boundary(device, shape):
    masks = reference.random_masks(4, 8, shape)
    found = device.call(gh.boundary, masks * np.uint8(7), axes=range(1, masks.ndim))
    assert_array_equal(found, [reference.boundary(mask) for mask in masks])


def test_the_boundary_of_one_slice_is_that_of_its_image():
    mask = reference.blobs(0, (20, 20))
    assert_array_equal(gh.boundary(mask[:, None])[:, 0], reference.boundary(mask))


@pytest.mark.parametrize("metric", METRICS)
def test_adaptive_map(device, metric):
    masks = reference.random_masks(5, 6, (11, 14))
    masks[0] = False
    for a in masks[:3]:
        found = device.call(
            gh.adaptive_dissimilarity_map, a, masks, metric=metric, spacing=(2, 1), axes=(-2, -1)
        )
        for b, each in zip(masks, found, strict=True):
            to_a, to_b = (reference.distance_to_foreground(m, metric, (2, 1)) for m in (a, b))
            assert_allclose(each, np.where(a & ~b, to_b, np.where(b & ~a, to_a, 0)))
