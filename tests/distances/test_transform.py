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


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (12, 13), (7, 8, 9), (2, 2, 5)])
def test_boundary(device, shape):
    masks = reference.random_masks(4, 8, shape)
    found = device.call(gh.boundary, masks * np.uint8(7), axes=range(1, masks.ndim))
    assert_array_equal(found, [reference.boundary(mask) for mask in masks])


@pytest.mark.parametrize("axis", range(3))
def test_the_boundary_of_one_slice_is_that_of_its_image(axis):
    mask = reference.blobs(0, (20, 23))
    found = gh.boundary(np.expand_dims(mask, axis))
    assert_array_equal(found.squeeze(axis), reference.boundary(mask))


def test_the_boundary_of_bools_whose_bytes_are_not_1():
    mask = reference.blobs(0, (40, 70))
    levels = np.random.default_rng(0).integers(1, 256, mask.shape, np.uint8) * mask
    assert_array_equal(gh.boundary(levels.view(bool)).view(np.uint8), reference.boundary(mask))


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


def blocks(seed, shape, labels):
    """Labels in runs of mixed lengths, inside a margin of background on one side."""
    rng = np.random.default_rng(seed)
    image = rng.integers(0, labels, shape)
    for axis, side in enumerate(shape):
        starts = np.arange(side) * (rng.random(side) < (0.5 if side < 20 else 0.06))
        image = image.take(np.maximum.accumulate(starts), axis)
    image[rng.random(shape) < 0.002] = labels
    image[..., : shape[-2] // 4, :] = 0
    return image


SHAPES = [(1, 1), (1, 70), (66, 1), (45, 150), (9, 70, 19), (40, 5, 37), (2, 1, 33)]


@pytest.mark.parametrize("shape", SHAPES)
def test_indices_are_scipys_ties_included(device, shape):
    masks = np.stack([blocks(0, shape, 2) == 1, blocks(1, shape, 1) == 1, blocks(2, shape, 3) != 1])
    masks[:, -1, ..., -1] = True
    for spacing in (None, (2, 0.5, 1)[: len(shape)]):
        options = {"spacing": spacing, "axes": range(1, masks.ndim), "return_indices": True}
        distances, indices = device.call(gh.distance_to_foreground, masks, **options)
        assert indices.dtype == np.int32
        for i, mask in enumerate(masks):
            expected = ndimage.distance_transform_edt(~mask, spacing, return_indices=True)
            assert_allclose(distances[i], expected[0], rtol=1e-13)
            assert_array_equal(indices[:, i], expected[1])


@pytest.mark.parametrize(
    "metric", [*METRICS[:2], pytest.param("chebyshev", marks=pytest.mark.large)]
)
def test_indices_lead_to_a_nearest_site_and_the_same_on_every_device(device, metric):
    mask = np.random.default_rng(6).random((50, 90)) < 0.003
    options = {"metric": metric, "spacing": (0.1, 0.3), "return_indices": True}
    distances, indices = device.call(gh.distance_to_foreground, mask, **options)
    offsets = (indices - np.indices(mask.shape)) * np.reshape(options["spacing"], (2, 1, 1))
    order = {"euclidean": 2, "cityblock": 1, "chebyshev": np.inf}[metric]
    assert mask[*indices].all()
    assert_allclose(np.linalg.norm(offsets, order, axis=0), distances, rtol=1e-12)
    assert_allclose(distances, reference.distance_to_foreground(mask, metric, (0.1, 0.3)))
    with gh.use_device("cpu"):
        assert_array_equal(indices, gh.distance_to_foreground(mask, **options)[1])


def test_indices_of_an_empty_mask_in_a_batch_whose_axis_is_last(device):
    masks = np.zeros((3, 4, 5, 2), bool)
    masks[2, 1, 3, 1] = True
    options = {"axes": (0, 1, 2), "dtype": np.float32, "return_indices": True}
    distances, indices = device.call(gh.distance_to_foreground, masks, **options)
    assert distances.dtype == np.float32
    assert np.isposinf(distances[..., 0]).all()
    assert_array_equal(indices, np.broadcast_to([[[[[-1, k]]]] for k in (2, 1, 3)], indices.shape))


def label_by_label(image, **options):
    result = np.zeros(image.shape)
    with gh.use_device("cpu"):
        for label in np.unique(image[image != 0]):
            result[image == label] = gh.distance_to_foreground(image != label, **options)[
                image == label
            ]
    return result


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", SHAPES)
def test_all_labels_and_the_signed_distance(device, metric, shape):
    images = np.stack([blocks(3, shape, 4), blocks(4, shape, 2)]).astype(np.uint8)
    options = {"metric": metric, "spacing": (2.5, 0.7, 1.3)[: len(shape)]}
    axes = range(1, images.ndim)
    found = device.call(gh.label_distances, images, axes=axes, **options)
    assert_allclose(found, [label_by_label(each, **options) for each in images], rtol=1e-12)
    mask = images[1] > 0
    expected = label_by_label(mask + 1, **options) * np.where(mask, -1, 1)
    assert_allclose(device.call(gh.signed_distance, mask, **options), expected, rtol=1e-12)


def test_signed_distance_against_scipy_in_either_order(device):
    mask = blocks(5, (12, 50, 40), 2) > 0
    outside, inside = (ndimage.distance_transform_edt(m, (3, 1, 0.6)) for m in (~mask, mask))
    for each in (mask, np.asfortranarray(mask)):
        found = device.call(gh.signed_distance, each, spacing=(3, 1, 0.6), dtype=np.float32)
        assert found.dtype == np.float32
        assert_allclose(found, outside - inside, rtol=3e-7)


def test_one_label_has_no_other_to_reach(device):
    masks = np.array([np.zeros((2, 3)), np.ones((2, 3))], bool)
    found = device.call(gh.signed_distance, masks, axes=(1, 2))
    assert_array_equal(found[:, 1, 1], [np.inf, -np.inf])
    assert_array_equal(device.call(gh.label_distances, masks, axes=(1, 2))[:, 1, 1], [0, np.inf])


def test_labels_of_any_size_or_sign(device):
    image = np.array([[0, -1, -1, 255, 255, 255, 2**32 + 255, 2**32, 2**32]])
    for each in (image, image * -1.0):
        assert_array_equal(device.call(gh.label_distances, each), [[0, 1, 1, 1, 2, 1, 1, 1, 2]])
    with pytest.raises(gh.InputError, match="not a label map"):
        device.call(gh.label_distances, image / 2)
    true_bytes = np.array([[0, 1, 255, 1, 0]], np.uint8).view(bool)
    assert_array_equal(device.call(gh.signed_distance, true_bytes), [[1, -1, -2, -1, 1]])


@pytest.mark.parametrize("shape", [(2, 32767), (32767, 2), (2, 32767, 2), (3, 600, 400)])
def test_the_longest_side_and_over_several_tasks(hardware, shape):
    mask = np.zeros(shape, bool)
    mask.flat[0] = True
    expected = np.sqrt((np.indices(shape) ** 2).sum(0))
    distances, indices = hardware.call(gh.distance_to_foreground, mask, return_indices=True)
    assert_array_equal(distances, expected)
    assert not indices.any()
    assert_array_equal(hardware.call(gh.signed_distance, mask), expected - mask)
