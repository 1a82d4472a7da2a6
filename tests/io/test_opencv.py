"""The quick forms of picture work, against the plain ones."""

import cv2
import numpy as np
import pytest
from PIL import Image

from gpuhaus.io import opencv


@pytest.mark.parametrize("density", [0.002, 0.05, 0.9])
def test_a_hull_is_that_of_all_the_pixels(density):
    mask = (np.random.default_rng(0).random((57, 83)) < density).view(np.uint8)
    expected = cv2.convexHull(cv2.findNonZero(mask)).reshape(-1, 2)
    assert sorted(opencv.hull_of(mask).tolist()) == sorted(expected.tolist())
    assert opencv.hull_of(0 * mask) is None


@pytest.mark.parametrize("shape", [(30, 41), (333, 301), (1023, 511)])
def test_coarse_cells_are_the_means_of_their_pixels(shape):
    ramp = np.add.outer(np.linspace(0, 10, shape[0]), np.linspace(0, 12, shape[1])).astype("f4")
    expected = Image.fromarray(ramp).resize((12, 10), Image.Resampling.BOX)
    assert np.abs(opencv.coarsened(ramp, (12, 10)) - expected).max() < 0.5
