"""Bring masks of different sizes to one shape."""

import math

import numpy as np
from PIL import Image

from gpuhaus.io.binarise import dark_pixels

_SPREADS_TO_EDGE = 2.5  # standard deviations from the centroid to the frame
_THINNEST = 0.2  # of the other axis's spread, so that a line is not blown up into a block


def _resampled(mask: np.ndarray, box: tuple[float, ...], shape: tuple[int, int]) -> np.ndarray:
    """The (left, top, right, bottom) of a mask at another size. The box may overhang the mask."""
    left, top, right, bottom = box
    # The filter reads one of its own pixels past the box, which must be background too.
    margin = math.ceil(max((right - left) / shape[1], (bottom - top) / shape[0], 1))
    x, y = math.floor(left) - margin, math.floor(top) - margin
    padded = np.zeros((math.ceil(bottom) + margin - y, math.ceil(right) + margin - x), np.uint8)
    inside = mask[max(y, 0) : y + padded.shape[0], max(x, 0) : x + padded.shape[1]]
    padded[max(-y, 0) :, max(-x, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    padded *= 255
    return _thresholded(padded, (left - x, top - y, right - x, bottom - y), shape)


def _thresholded(
    ink: np.ndarray, box: tuple[float, float, float, float] | None, shape: tuple[int, int]
) -> np.ndarray:
    """Resize by area, then cut at Otsu's threshold: a cut at one half would erase thin lines."""
    cover = Image.fromarray(ink).resize(shape[::-1], Image.Resampling.BILINEAR, box)
    return ~dark_pixels(np.asarray(cover))


def stretch(mask: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The whole picture, scaled on each axis to fill the shape."""
    return _thresholded(mask * np.uint8(255), None, shape)


def _centre_and_spread(counts: np.ndarray) -> tuple[float, float]:
    positions = np.arange(len(counts)) + 0.5
    centre = np.average(positions, weights=counts)
    variance = np.average((positions - centre) ** 2, weights=counts) + 1 / 12  # a pixel's own
    return centre, math.sqrt(variance)


def moments(mask: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The foreground with its centroid in the middle, and the same spread on each axis."""
    pixels = mask.view(np.uint8)
    rows, columns = pixels.sum(1, dtype=np.uint16), pixels.sum(0, dtype=np.uint16)
    if not rows.any():
        return np.zeros(shape, bool)
    (y, down), (x, across) = _centre_and_spread(rows), _centre_and_spread(columns)
    half_height = _SPREADS_TO_EDGE * max(down, _THINNEST * across)
    half_width = _SPREADS_TO_EDGE * max(across, _THINNEST * down)
    return _resampled(
        mask, (x - half_width, y - half_height, x + half_width, y + half_height), shape
    )
