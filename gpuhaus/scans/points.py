"""Local points, with codes that no turn, mirror, scale or inversion changes.

A point is a blob of ink or paper, at one level of a pyramid. Its code is the signs of the patch's
lowest Fourier-Bessel coefficients. A turn only shifts their phases, and a mirror or an inversion
only flips some of their signs, so each patch is put in a standard pose after it is sampled.
"""

import functools

import numpy as np

from gpuhaus._backend.cpu.blobs import COLUMNS, Patch, blobs
from gpuhaus._backend.cpu.points import LEVEL_RATIO, LEVELS, POSITIONS
from gpuhaus.io.opencv import cv2, mean_side

_BLUR = 1.6
_BLUR_FOR_A_LEVEL = 0.92  # with the resizing, it keeps the blur the same in each level's pixels
_RADIUS = 13  # of a patch, in its level's pixels
_RINGS = 6
_SPOKES = 24
_SPACINGS = 15, 13, 11, 9  # between points, from the finest level on
_SMALLEST_SIDE = 36
_BITS = 64
_MOST_POINTS = 2**13


@functools.cache
def _patch() -> Patch:
    radii = (np.arange(_RINGS) + 0.75) / (_RINGS - 0.25)
    angles = np.arange(_SPOKES) * 2 * np.pi / _SPOKES
    # Bessel functions by their integral, and their frequencies by where they turn. SciPy has both,
    # but takes longer to import than a search does.
    steps = np.linspace(0, 20, 801)
    around = (np.arange(32) + 0.5) * np.pi / 32
    waves = []
    for order in range(_SPOKES // 2):
        bessel = np.cos(order * around - np.outer(steps, np.sin(around))).mean(axis=1)
        slope = np.diff(bessel)
        turns = steps[1:-1][(slope[1:] * slope[:-1] < 0) & (steps[1:-1] > order)]
        waves += [(each, order, np.interp(each * radii, steps, bessel)) for each in turns]
    columns = []
    orders = []
    # An error in the angle does most harm to high orders, so they come later.
    for _, order, wave in sorted(waves, key=lambda each: each[0] + each[1] / 2):
        wave = (wave - (0 if order else np.average(wave, weights=radii))) * radii
        columns.append(np.outer(wave, np.exp(-1j * order * angles)).ravel())
        orders.append(order)
    count = np.searchsorted(np.cumsum(np.minimum(orders, 1) + 1), _BITS + 4) + 1
    basis = np.stack(columns[:count], axis=1).astype(np.complex64).view(np.float32)
    offsets = _RADIUS * np.outer(radii, np.exp(1j * angles)).ravel()
    kept = np.array(orders[:count])
    round_one, pointing, sided = (np.argmax(kept == order) for order in (0, 1, 2))
    # The standard pose fixes some signs, and a term of order 0 has no imaginary part.
    is_telling = np.stack([kept >= 0, kept > 0], axis=1)
    is_telling[round_one] = is_telling[pointing] = is_telling[sided, 1] = False
    return Patch(
        offsets=offsets.astype(np.complex64).view(np.float32).reshape(-1, 2),
        basis=np.pad(basis, ((0, 0), (0, -basis.shape[1] % COLUMNS))),
        orders=kept,
        guides=2 * np.array([round_one, pointing, sided]),
        telling=np.flatnonzero(is_telling)[:_BITS],
    )


def unit_of(shape: tuple[int, ...]) -> float:
    """The pixels in a unit of a place's x and y."""
    return max(shape) / POSITIONS


def find_points(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The codes and places of a uint8 picture's points, coarsest first."""
    smooth = cv2.GaussianBlur(ink.astype(np.float32), (9, 9), _BLUR, None, 0, cv2.BORDER_REPLICATE)
    found = []
    for level in range(LEVELS):
        spacing = _SPACINGS[min(level, len(_SPACINGS) - 1)]
        found.append(blobs(smooth, spacing, level, ink.shape, _patch(), _MOST_POINTS))
        size = [round(side / LEVEL_RATIO ** (level + 1)) for side in ink.shape[::-1]]
        if min(size) < 8 or mean_side(smooth) < _SMALLEST_SIDE * LEVEL_RATIO:
            break
        smooth = cv2.GaussianBlur(cv2.resize(smooth, size), (5, 5), _BLUR_FOR_A_LEVEL)
    codes, places = zip(*reversed(found), strict=True)
    return np.concatenate(codes)[:_MOST_POINTS], np.concatenate(places)[:_MOST_POINTS]
