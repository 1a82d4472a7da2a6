"""Bring two masks into line by a small affine move, half of it made by each.

It is Gauss-Newton on blurred ink, coarse to fine. Images are integers and their sums are exact, so
every device makes the same move, and swapping the two masks only reverses it.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.interface import Backend
from gpuhaus._core import Array, namespace

WORKING_SIDE = 128
_STAGES = (16, 3), (32, 3), (64, 2)  # a side, and its number of steps
_STIFFNESS = 4.0  # the cost of moving, against that of unmatched ink
_OVERSHOOT = 1.5  # Gauss-Newton falls short where the two images differ
_LARGEST_MOVE = 0.25
_FIELD_RMS = 40
_MOMENTS = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])


class Aligned(NamedTuple):
    """Two masks that were brought into line, as `explain` returns them.

    Attributes
    ----------
    a, b : array of bool
        The masks, each moved half of the way to the other, at about 128 pixels a side.
    moves : array of float64, shape (2, 3)
        An affine map M. At the point p, the second mask is read from ``p + M @ (*p, 1)``, and the
        first from ``p - M @ (*p, 1)``. A point is (row, column) from the middle, in units of half
        the mean side. M is zero if the masks were not aligned.
    """

    a: Array
    b: Array
    moves: Array  # within the package, each field has a first axis that counts the pairs


def halvings(shape: tuple[int, ...], side: int = WORKING_SIDE) -> int:
    """How often to halve an image for its mean side to come nearest to `side`."""
    return max(0, round(math.log2(math.prod(shape)) / 2 - math.log2(side)))


def _padded(stack: Array, before: int, height: int, width: int) -> Array:
    room = namespace(stack).zeros((len(stack), height, width), stack.dtype)
    room[:, before : before + stack.shape[1], before : before + stack.shape[2]] = stack
    return room


def _pooled(stack: Array, times: int, largest: int) -> Array:
    """Sums over blocks of 2^times pixels a side, of values up to `largest`."""
    for _ in range(times):
        largest = 4 * largest
        _, height, width = stack.shape
        stack = stack.astype(np.min_scalar_type(largest), copy=False)
        if height % 2 or width % 2:
            stack = _padded(stack, 0, height + height % 2, width + width % 2)
        rows = stack[:, ::2] + stack[:, 1::2]
        stack = rows[..., ::2] + rows[..., 1::2]
    return stack


def coverage(masks: Array) -> Array:
    """Bool masks at the working size, as uint8 in which ink is 128 or more.

    Each is scaled by its usual cover where it has ink, so a drawing in hairlines survives.
    """
    xp = namespace(masks)
    times = halvings(masks.shape[1:])
    sums = _pooled(masks.view(np.uint8), times, 1)
    if not times:
        return sums * np.uint8(255)
    wide = sums.astype(np.min_scalar_type(16**times), copy=False)
    ink, squares = (each.sum(axis=(1, 2), dtype=np.int64) for each in (sums, wide * wide))
    scale = (255.5 * ink / xp.maximum(squares, 1)).astype(np.float32)
    return xp.minimum(sums.astype(np.float32) * scale[:, None, None], 255).astype(np.uint8)


def _field(cover: Array, times: int) -> Array:
    """Blurred ink of one strength. The root lets thin strokes count beside solid black."""
    xp = namespace(cover)
    sums = _pooled(cover, times, 255)
    blurred = _padded(sums.astype(np.int32), 2, sums.shape[1] + 4, sums.shape[2] + 4)
    for _ in range(4):
        blurred = blurred[:, 1:] + blurred[:, :-1]
        blurred = blurred[..., 1:] + blurred[..., :-1]
    mean = xp.maximum(blurred.sum(axis=(1, 2), dtype=np.int64), 1) / sums[0].size
    roots = xp.sqrt(blurred * (_FIELD_RMS**2 / mean)[:, None, None])
    return xp.minimum(roots, 255).astype(np.uint8)


def _in_pixels(moves: Array, shape: tuple[int, ...]) -> Array:
    height, width = shape
    maps = moves.copy()
    maps[..., 2] *= math.sqrt(height * width) / 2
    maps[..., 2] -= moves[..., 0] * (height // 2) + moves[..., 1] * (width // 2)
    return maps


def _moved(backend: Backend, images: Array, chosen: Array, moves: Array) -> Array:
    xp = backend.xp
    maps = _in_pixels(moves, images.shape[1:])
    maps.reshape(-1, 6)[:, ::4] += 1  # the identity
    return backend.warp(images, chosen, xp.rint(maps * 2**16).astype(np.int64))


def _solved(system: Array) -> Array:
    """The solutions of positive definite (size, size + 1, n) systems, by Gauss-Jordan elimination.

    Each step is one rounded operation on each element, so every device gets the same bits.
    """
    for row in range(len(system)):
        pivot = system[row] / system[row, row]
        system = system - system[:, row, None] * pivot
        system[row] = pivot
    return system[:, -1]


@functools.cache
def _system_layout(pixels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a step's (6, 7) equations: each entry's sum, its factor, and what is added to it."""
    radius = math.sqrt(pixels) / 2
    units = np.tile([radius, radius, 1], 2)
    axis, term = np.divmod(np.arange(6), 3)
    curvature = 6 * (axis[:, None] + axis) + _MOMENTS[term[:, None], term]
    pull = 6 * (3 + axis) + _MOMENTS[2, term]
    factors = np.outer(radius / 2 / units, [*(radius / 2 / units), 1]) / (pixels * _FIELD_RMS**2)
    return np.c_[curvature, pull], factors[..., None], _STIFFNESS * np.eye(6, 7)[..., None]


def _improved(moves: Array, sums: Array, layout: list[Array]) -> Array:
    places, factors, stiffness = layout
    system = sums.reshape(-1, 30).T.take(places, axis=0) * factors + stiffness
    system[:, 6] -= _STIFFNESS * moves.reshape(-1, 6).T
    step = _solved(system).T.reshape(-1, 2, 3)
    return namespace(moves).clip(moves + _OVERSHOOT * step, -_LARGEST_MOVE, _LARGEST_MOVE)


def matrices(moves: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """For the moves of `Aligned`, the 3x3 maps from the first mask's (x, y) to the second's."""
    halves = np.zeros((len(moves), 3, 3))
    halves[:, :2] = _in_pixels(moves, shape)[:, ::-1][..., [1, 0, 2]]
    return (np.eye(3) + halves) @ np.linalg.inv(np.eye(3) - halves)


def align_pairs(
    backend: Backend,
    masks: Array,
    first: Array,
    second: Array,
    stages: Sequence[tuple[int, int]] = _STAGES,
) -> Aligned:
    """Align `masks[first]` with `masks[second]`, without waiting for the device."""
    cover = coverage(masks)
    moves = backend.xp.zeros((len(first), 2, 3))
    for side, steps in stages:
        field = _field(cover, halvings(cover.shape[1:], side))
        layout = [backend.xp.asarray(each) for each in _system_layout(field[0].size)]
        for _ in range(steps if min(field.shape[1:]) > 2 else 0):
            pair = _moved(backend, field, first, -moves), _moved(backend, field, second, moves)
            moves = _improved(moves, backend.alignment_sums(*pair), layout)
    a = _moved(backend, cover, first, -moves)
    b = _moved(backend, cover, second, moves)
    return Aligned(a >= 128, b >= 128, moves)
