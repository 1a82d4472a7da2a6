"""Local points, with codes that no turn, mirror, scale or inversion changes.

A point is a blob of ink or paper, at one level of a pyramid. Its code is the signs of the patch's
lowest Fourier-Bessel coefficients. A turn only shifts their phases, and a mirror or an inversion
only flips some of their signs, so each patch is put in a standard pose after it is sampled.
"""

import functools

import numpy as np

from gpuhaus._backend.cpu.points import ANGLES, LEVEL_RATIO, LEVELS, POSITIONS, projected
from gpuhaus.io.opencv import cv2, mean_side, square

_BLUR = 1.6
_BLUR_FOR_A_LEVEL = 0.92  # with the resizing, it keeps the blur the same in each level's pixels
_RADIUS = 13  # of a patch, in its level's pixels
_RINGS = 6
_SPOKES = 24
_SPACINGS = 15, 13, 11, 9  # between points, from the finest level on
_WEAKEST = 0.005  # of a level's strongest response
_SMALLEST_SIDE = 36
_BITS = 64
_MOST_POINTS = 2**13


@functools.cache
def _patch() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A patch's offsets (x + iy), the basis as real and imaginary columns, and its orders."""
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
    columns, orders = [], []
    # An error in the angle does most harm to high orders, so they come later.
    for _, order, wave in sorted(waves, key=lambda each: each[0] + each[1] / 2):
        wave = (wave - (0 if order else np.average(wave, weights=radii))) * radii
        columns.append(np.outer(wave, np.exp(-1j * order * angles)).ravel())
        orders.append(order)
    count = np.searchsorted(np.cumsum(np.minimum(orders, 1) + 1), _BITS + 4) + 1
    basis = np.stack(columns[:count], axis=1).astype(np.complex64).view(np.float32)
    offsets = _RADIUS * np.outer(radii, np.exp(1j * angles)).ravel()
    return offsets.astype(np.complex64), basis, np.array(orders[:count])


def _blobs(smooth: np.ndarray, spacing: int) -> tuple[np.ndarray, np.ndarray]:
    """x and y of the peaks of the Hessian's determinant, between pixels."""
    xx, yy, xy = (cv2.Sobel(smooth, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1)))
    response = xx * yy - xy * xy
    around = cv2.dilate(response, square(spacing))
    is_peak = response >= np.maximum(around, max(_WEAKEST * around.max(), 1))
    y, x = np.divmod(np.flatnonzero(is_peak), smooth.shape[1])
    is_inside = (x > 0) & (y > 0) & (x < smooth.shape[1] - 1) & (y < len(smooth) - 1)
    y, x = y[is_inside], x[is_inside]
    peak = response[y, x]

    def offset(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return (after - before) / np.maximum(4 * peak - 2 * (before + after), 1e-6)

    across = offset(response[y, x - 1], response[y, x + 1])
    down = offset(response[y - 1, x], response[y + 1, x])
    return across + x.astype(np.float32), down + y.astype(np.float32)


def _coded(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's code, and the top 8 bits of its place."""
    _, basis, orders = _patch()
    terms = projected(patches, basis).view(np.complex64)
    round_one, pointing, sided = (np.argmax(orders == order) for order in (0, 1, 2))
    is_inverted = terms[:, round_one].real < 0
    terms *= np.where(is_inverted, np.float32(-1), np.float32(1))[:, None]
    angle = -np.angle(terms[:, pointing])
    phases = np.outer(angle, np.arange(orders.max() + 1, dtype=np.float32))
    terms *= (np.cos(phases) + 1j * np.sin(phases))[:, orders]
    is_mirrored = terms[:, sided].imag < 0

    signs = terms.view(np.float32).reshape(len(terms), -1, 2) > 0
    signs[..., 1] ^= is_mirrored[:, None]
    is_telling = np.stack([orders >= 0, orders > 0], axis=1)
    is_telling[round_one] = is_telling[pointing] = is_telling[sided, 1] = False
    bits = signs[:, is_telling][:, :_BITS]
    codes = np.packbits(np.ascontiguousarray(bits), axis=1, bitorder="little").view("<i8")[:, 0]
    steps = np.rint(angle * (ANGLES / (2 * np.pi))).astype(np.int64) % ANGLES
    return codes, steps | is_mirrored << 6 | is_inverted << 7


def unit_of(shape: tuple[int, ...]) -> float:
    """The pixels in a unit of a place's x and y."""
    return max(shape) / POSITIONS


def find_points(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The codes and places of a uint8 picture's points, coarsest first."""
    offsets, _, _ = _patch()
    height, width = ink.shape
    unit = unit_of(ink.shape)
    smooth = cv2.GaussianBlur(ink.astype(np.float32), (9, 9), _BLUR, None, 0, cv2.BORDER_REPLICATE)
    patches, places = [], []
    for level in range(LEVELS):
        x, y = (each[:_MOST_POINTS] for each in _blobs(smooth, _SPACINGS[min(level, 3)]))
        if len(x):
            spots = x[:, None] + offsets.real, y[:, None] + offsets.imag
            patches.append(cv2.remap(smooth, *spots, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))
            column = np.rint(((x + 0.5) * width / smooth.shape[1] - 0.5) / unit).astype(np.int64)
            row = np.rint(((y + 0.5) * height / len(smooth) - 0.5) / unit).astype(np.int64)
            places.append(np.minimum(column, 1023) | np.minimum(row, 1023) << 10 | level << 20)
        size = [round(side / LEVEL_RATIO ** (level + 1)) for side in (width, height)]
        if min(size) < 8 or mean_side(smooth) < _SMALLEST_SIDE * LEVEL_RATIO:
            break
        smooth = cv2.GaussianBlur(cv2.resize(smooth, size), (5, 5), _BLUR_FOR_A_LEVEL)
    if not patches:
        return np.zeros(0, np.int64), np.zeros(0, np.uint32)
    codes, poses = _coded(np.concatenate(patches[::-1])[:_MOST_POINTS])
    return codes, (np.concatenate(places[::-1])[:_MOST_POINTS] | poses << 24).astype(np.uint32)
