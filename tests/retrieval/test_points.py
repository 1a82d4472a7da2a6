"""The loops that find and match points, against plain NumPy and OpenCV."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuhaus._backend.cpu import points
from gpuhaus._backend.cpu.blobs import blobs
from gpuhaus.scans.points import _patch


def one_picture(codes, x, y):
    places = (x | y << 10).astype(np.uint32)
    return points.Points(codes, places, np.array([0, len(codes)]), np.ones(1, np.float32))


@pytest.mark.parametrize("count", [12, 31, 32, 33, 64, 65, 200])
def test_matches_are_each_others_nearest_codes(count):
    rng = np.random.default_rng(count)
    codes = rng.integers(-(2**63), 2**63, count + 9)
    x, y = rng.integers(0, 900, (2, count + 9))
    order = rng.permutation(count)
    noise = np.bitwise_and.reduce(rng.integers(0, 2**63, (3, count)))
    a = one_picture(codes, x, y)
    b = one_picture(codes[order] ^ noise, x[order] + 20, y[order] + 7)
    distances = np.bitwise_count((a.codes[:, None] ^ b.codes).view(np.uint64))
    nearest = distances.argmin(axis=1)
    least = distances.min(axis=1)
    is_match = (least <= 18) & (least == distances.min(axis=0)[nearest])
    found = points.matched(a, b, 7)
    assert_array_equal(found.a, points.positions(a)[is_match])
    assert_array_equal(found.b, points.positions(b)[nearest[is_match]])


@pytest.mark.parametrize("shape", [(3, 3), (3, 40), (41, 5), (64, 64), (57, 83)])
def test_blobs_are_the_peaks_of_the_hessian(shape):
    noise = np.random.default_rng(0).uniform(0, 2000, shape).astype(np.float32)
    image = cv2.GaussianBlur(noise, (0, 0), 2)
    xx, xy, yy = (cv2.Sobel(image, -1, 2 - down, down) for down in range(3))
    response = xx * yy - xy * xy
    is_peak = response == cv2.dilate(response, np.ones((9, 9), np.uint8))
    is_peak &= response >= max(0.005 * response.max(), 1)
    expected = np.argwhere(is_peak[1:-1, 1:-1])[:, ::-1] + 1
    codes, places = blobs(image, 9, 0, shape, _patch(), 1000)
    units = np.array([max(shape) / points.POSITIONS])
    assert_allclose(points.positions(points.Points(codes, places, None, units)), expected, atol=0.6)
