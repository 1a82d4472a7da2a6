import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from tests import reference

DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def random_image(shape, dtype):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        image = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        image.flat[:2] = [limits.min, limits.max][: image.size]
        return image
    return rng.random(shape) < 0.5 if dtype.kind == "b" else rng.normal(0, 99, shape).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 1), (7, 13), (9, 160)])
def test_levels_are_medians_of_five(device, dtype, shape):
    expected = random_image(shape, dtype)
    pyramid = device.call(gh.median_pyramid, expected, 4)
    assert len(pyramid) == 5
    for level in pyramid:
        assert_array_equal(level, expected, strict=True)
        expected = reference.median_step(expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(7, 13), (4, 48)])
def test_details_do_not_wrap(device, dtype, shape):
    image = random_image(shape, dtype)
    p, *others = reference.blocks(image if image.dtype.kind == "f" else image.astype(object))
    for found, other in zip(device.call(gh.median_details, image), others, strict=True):
        assert found.dtype == dtype.replace("i", "u")
        assert found.tolist() == abs(p - other).tolist()


@pytest.mark.parametrize("shape", [(5, 3, 32), (7, 3, 9)])
def test_batch_axes(device, shape):
    images = random_image(shape, "u1")
    level = device.call(gh.median_pyramid, images, 1, axes=(0, 2))[1]
    vertical = device.call(gh.median_details, images, axes=(0, 2))[0]
    for i in range(3):
        assert_array_equal(level[:, i], reference.median_step(images[:, i]))
        assert_array_equal(vertical[:, i], device.call(gh.median_details, images[:, i])[0])


def test_a_view_that_starts_off_alignment(device):
    flat = random_image(4 * 32 + 1, "u1")
    level = gh.median_pyramid(device.put(flat)[1:].reshape(4, 32), 1)[1]
    assert_array_equal(device.get(level), reference.median_step(flat[1:].reshape(4, 32)))


def test_nan_anywhere_in_a_block_gives_nan(device):
    blocks = np.where(np.eye(4), np.nan, [1, 2, 3, np.inf]).reshape(4, 2, 2)
    assert np.isnan(device.call(gh.median_pyramid, blocks, 1, axes=(1, 2))[1]).all()


def test_bools_that_hold_255_come_out_clean(device):
    image = np.array([[255, 1, 0, 255], [255, 255, 0, 0]], np.uint8).view(bool)
    assert device.call(gh.median_pyramid, image, 1)[1].view(np.uint8).tolist() == [[1, 0]]
    assert device.call(gh.median_details, image)[0].view(np.uint8).tolist() == [[0, 1]]


def test_an_image_of_many_tasks(hardware):
    images = random_image((3, 2001, 3001), "u1")
    found = hardware.call(gh.median_pyramid, images, 1, axes=(1, 2))[1]
    assert_array_equal(found[2], reference.median_step(images[2]))


def test_no_pixels(device):
    nothing = np.zeros((0, 5), np.int8)
    assert device.call(gh.median_pyramid, nothing, 2)[2].shape == (0, 2)
    assert device.call(gh.median_details, nothing)[1].dtype == np.uint8
