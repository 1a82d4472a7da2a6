"""Bring masks of different sizes to one shape."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from gpuhaus.io.binarise import dark_pixels

Box = tuple[float, float, float, float]  # left, top, right, bottom

_LEAST_OVERSAMPLING = 3
_SPREADS_TO_EDGE = 2.5  # standard deviations from the centroid to the frame
_THINNEST = 0.2  # of the other axis's spread, so that a line is not blown up into a block
_WIDEST_GAP = 1 / 16  # of the print's side
_MEASURED_SIDE = 384


def _pooled(mask: np.ndarray, box: Box, shape: tuple[int, ...]) -> tuple[np.ndarray, Box]:
    """The ink as uint8, summed over blocks where the box is far larger than the shape needs.

    This bounds the memory of a box that overhangs, and keeps a lone pixel from rounding to nothing.
    """
    left, top, right, bottom = box
    down = max(1, int((bottom - top) / shape[0] / _LEAST_OVERSAMPLING))
    across = max(1, int((right - left) / shape[1] / _LEAST_OVERSAMPLING))
    if down == across == 1:
        return mask * np.uint8(255), box
    rows = np.array([mask[y : y + down].sum(0, dtype=np.uint16) for y in range(0, len(mask), down)])
    sums = rows[:, ::across].astype(np.float32)
    for offset in range(1, across):
        sums[:, : rows[0, offset::across].size] += rows[:, offset::across]
    ink = np.rint(sums * (255 / max(sums.max(), 1))).astype(np.uint8)
    return ink, (left / across, top / down, right / across, bottom / down)


def _padded(ink: np.ndarray, box: Box) -> tuple[np.ndarray, Box]:
    """The part of the ink round a box that may overhang it, and the box in that part."""
    left, top, right, bottom = box
    margin = 2 * _LEAST_OVERSAMPLING  # the filter reads one of its own pixels past the box
    x = math.floor(left) - margin
    y = math.floor(top) - margin
    part = np.zeros((math.ceil(bottom) + margin - y, math.ceil(right) + margin - x), np.uint8)
    inside = ink[max(y, 0) : y + part.shape[0], max(x, 0) : x + part.shape[1]]
    part[max(-y, 0) :, max(-x, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return part, (left - x, top - y, right - x, bottom - y)


def _resized(ink: np.ndarray, box: Box, shape: tuple[int, ...]) -> np.ndarray:
    """Resize by area, then cut at Otsu's threshold: a cut at one half would erase thin lines."""
    cover = Image.fromarray(ink).resize((shape[1], shape[0]), Image.Resampling.BILINEAR, box)
    return ~dark_pixels(np.asarray(cover))


def stretch(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The whole picture, scaled on each axis to fill the shape."""
    return _resized(*_pooled(mask, (0, 0, mask.shape[1], mask.shape[0]), shape), shape)


def _centre_and_spread(counts: np.ndarray) -> tuple[float, float]:
    positions = np.arange(len(counts)) + 0.5
    total = counts.sum()
    centre = (positions * counts).sum() / total
    variance = ((positions - centre) ** 2 * counts).sum() / total + 1 / 12  # a pixel's own
    return centre, math.sqrt(variance)


def _round_centroid(
    mask: np.ndarray, shape: tuple[int, ...], centre: Sequence[float], spreads: Sequence[float]
) -> np.ndarray:
    y, x = centre
    down, across = spreads
    half_height = _SPREADS_TO_EDGE * max(down, _THINNEST * across)
    half_width = _SPREADS_TO_EDGE * max(across, _THINNEST * down)
    box = x - half_width, y - half_height, x + half_width, y + half_height
    return _resized(*_padded(*_pooled(mask, box, shape)), shape)


def _moments_of(pixels: np.ndarray) -> np.ndarray:
    """The centroid's row and column, and then the spreads."""
    profiles = pixels.sum(1, dtype=np.uint16), pixels.sum(0, dtype=np.uint16)
    return np.transpose([_centre_and_spread(each) for each in profiles])


def moments(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The foreground with its centroid in the middle, and the same spread on each axis."""
    if not mask.any():
        return np.zeros(shape, bool)
    return _round_centroid(mask, shape, *_moments_of(mask.view(np.uint8)))


def closed_moments(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """As `moments`, with the gaps between strokes filled, so that inking does not count."""
    from gpuhaus.io import opencv  # OpenCV is slow to import

    pixels = np.ascontiguousarray(mask).view(np.uint8)
    left, top, width, height = opencv.cv2.boundingRect(pixels)
    if not width:
        return np.zeros(shape, bool)
    ink = pixels[top : top + height, left : left + width]
    with opencv.one_thread():
        step = max(1, int(opencv.mean_side(ink) / _MEASURED_SIDE))
        small = opencv.cv2.dilate(ink, np.ones((step, step), np.uint8))[::step, ::step]
        gap = math.ceil(_WIDEST_GAP * opencv.mean_side(small))
        padded = opencv.cv2.copyMakeBorder(small, *[gap] * 4, opencv.cv2.BORDER_CONSTANT)
        filled = opencv.closed(padded, gap)[gap:-gap, gap:-gap]
    steps = np.divide(ink.shape, small.shape)
    centre, spreads = _moments_of(filled) * steps
    return _round_centroid(mask, shape, np.add(centre, (top, left)), spreads)
