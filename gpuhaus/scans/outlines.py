"""A print as a whole: a small view of it in a standard frame, and that view's signature."""

import functools

import numpy as np

from gpuhaus.io.cleaning import INK
from gpuhaus.io.opencv import blurred, cv2, resized

VIEW_SIDE = 64
TURNS = 64
RINGS = 6
HARMONICS = 10

_SPREADS_TO_EDGE = 2.5
_THINNEST = 0.2  # of the other axis's spread, so that a line is not blown up into a block
_SIGNATURE_BLUR = 2.5
_INK_WEIGHT = 0.7  # beside the outline's
SIGNATURE_NORM = 180

_RADII = (np.arange(RINGS, dtype=np.float32) + 0.5) * (VIEW_SIDE / 2 / RINGS)
_SPOTS = np.outer(_RADII, np.exp(2j * np.pi * np.arange(TURNS) / TURNS)).astype(np.complex64)
_MIDDLE = (VIEW_SIDE - 1) / 2


def view_frame(ink: np.ndarray, upright: bool) -> np.ndarray:
    """The 3x3 map from a view's pixels to the ink's, by the ink's centroid and spread.

    An upright view scales each axis by itself. The other undoes half of the spread's slant and
    stretch, whichever way they lie, so a turn of the ink is a turn of its view.
    """
    moments = cv2.moments(cv2.threshold(ink, INK - 1, 1, cv2.THRESH_BINARY)[1])
    if not moments["m00"]:  # its lines are thinner than a pixel
        moments = cv2.moments(np.maximum(ink, 1) if not ink.any() else ink)
    slant = 0 if upright else moments["mu11"]
    covariance = np.array([[moments["mu20"], slant], [slant, moments["mu02"]]]) / moments["m00"]
    variances, axes = np.linalg.eigh(covariance + np.eye(2) / 12)
    spreads = np.sqrt(np.maximum(variances, _THINNEST**2 * variances[1]))
    if not upright:
        spreads = np.sqrt(spreads * np.sqrt(spreads.prod()))
    frame = np.eye(3)
    frame[:2, :2] = axes * spreads @ axes.T * (2 * _SPREADS_TO_EDGE / VIEW_SIDE)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    frame[:2, 2] = centre - frame[:2, :2].sum(axis=1) * _MIDDLE
    return frame


def resampled(image: np.ndarray, frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """An image read through a map from the result's pixels to its own, with little aliasing."""
    step = np.sqrt(abs(np.linalg.det(frame[:2, :2])))
    if step > 1.3:
        small = resized(image, 1.2 / step)
        scale = np.divide(small.shape, image.shape)[::-1]
        frame = np.c_[np.diag(scale), (scale - 1) / 2] @ frame
        image = small
    return cv2.warpAffine(image, frame[:2], size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def view_of(ink: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """uint8, in which ink is `INK` or more, even if it is drawn in hairlines."""
    mask = cv2.threshold(ink, min(INK, int(ink.max())) - 1, 255, cv2.THRESH_BINARY)[1]
    cover = resampled(mask, frame, (VIEW_SIDE, VIEW_SIDE))
    usual = cv2.norm(cover, cv2.NORM_L2SQR) / max(cv2.norm(cover, cv2.NORM_L1), 1)
    return cv2.convertScaleAbs(cover, alpha=max(1, 180 / max(usual, 1)))


def signature_of(view: np.ndarray) -> np.ndarray:
    """int8 (2 * RINGS, HARMONICS, 2): the harmonics of the ink and of its outline, ring by ring."""
    mask = (view >= INK).view(np.uint8)
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    weights = np.sqrt(_RADII)
    parts = []
    for image, weight in ((view, _INK_WEIGHT), (outline, 1)):
        field = np.sqrt(blurred(image.astype(np.float32), _SIGNATURE_BLUR))
        rings = cv2.remap(field, _SPOTS.real + _MIDDLE, _SPOTS.imag + _MIDDLE, cv2.INTER_LINEAR)
        rings -= np.average(rings.mean(axis=1), weights=_RADII)
        harmonics = np.fft.rfft(rings)[:, :HARMONICS] * weights[:, None]
        parts.append(harmonics * (weight / (np.linalg.norm(harmonics) or 1)))
    whole = np.concatenate(parts) * (SIGNATURE_NORM / np.hypot(1, _INK_WEIGHT))
    return np.stack([whole.real, whole.imag], axis=2).round().clip(-127, 127).astype(np.int8)


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, 2 * TURNS), from -1 to 1: for each turn of signatures a, then of their mirror images."""
    first, second = (each.astype(np.float64).view(np.complex128)[..., 0] for each in (a, b))
    sums = np.stack([(first.conj() * second).sum(axis=-2), (first * second).sum(axis=-2)], axis=-2)
    sums[..., 0] *= 2
    found = np.fft.irfft(sums, TURNS) * (TURNS / 2 / SIGNATURE_NORM**2)
    return found.reshape(*found.shape[:-2], 2 * TURNS)


@functools.cache
def turn_of(pose: int) -> np.ndarray:
    """The 3x3 map that a place in `correlations` stands for, in a view's pixels."""
    angle = 2 * np.pi * pose / TURNS
    side = -1 if pose >= TURNS else 1
    turn = np.eye(3)
    turn[:2, :2] = [[np.cos(angle), -np.sin(angle) * side], [np.sin(angle), np.cos(angle) * side]]
    turn[:2, 2] = _MIDDLE - turn[:2, :2].sum(axis=1) * _MIDDLE
    return turn
