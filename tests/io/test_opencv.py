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


@pytest.mark.parametrize("steps", [(0.4, 0.4), (1.1, 1.7), (2.3, 2.3), (5.2, 9.1), (1, 7)])
def test_resampling_is_close_to_pillows_and_does_not_alias(steps):
    across, down = steps
    frame = np.array([[across, 0, 30 + (across - 1) / 2], [0, down, 20 + (down - 1) / 2]])
    box = 30, 20, 30 + 40 * across, 20 + 30 * down
    coarse = np.random.default_rng(0).integers(0, 256, (40, 40), np.uint8)
    image = cv2.resize(coarse, (301, 333))
    expected = Image.fromarray(image).resize((40, 30), Image.Resampling.BILINEAR, box)
    found = opencv.resampled(image, frame, (40, 30))
    assert np.abs(found - np.array(expected, int)).mean() < 2
    if down > 2:
        image[::2] = 0
        image[1::2] = 200
        assert np.ptp(opencv.resampled(image, frame, (40, 30))) < 8
