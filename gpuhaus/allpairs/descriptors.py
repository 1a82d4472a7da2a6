"""A short vector for each image, such that near vectors foretell a low score.

An image's field is the square root of its Chebyshev distance transform, capped where the map is,
and averaged down to about 32x32. Its vector is the field on the collection's first principal axes.
All are whole numbers, small enough that float32 sums of their products are exact. So no result
depends on the order in which BLAS adds.
"""

import contextlib
import math
import os
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuhaus._backend.interface import VECTOR_LENGTH, Geometry
from gpuhaus._backend.threads import for_each
from gpuhaus._core.bits import Bits
from gpuhaus.allpairs.tiling import blocks

_MOST_TRAINING_IMAGES = 2048
_FIELD_SIZE = 1024
_LONGEST_VECTOR = 2000  # so that any squared distance is under 2^24
_AXIS_LENGTH = 1024  # times 255 and the root of a field's size, it too is under 2^24
_WHITENING = 0.1  # the power of its variance by which an axis is divided
_PIXELS_PER_PASS = 2**17  # so that its planes stay in the cache
_PIXELS_PER_TASK = 2**21


class _BlasUsers:
    """BLAS's thread count is the whole process's, so the last to leave restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.count = 0
        self.limit: Any = None


_users = _BlasUsers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _BlasUsers.__init__(_users))


@contextlib.contextmanager
def only_our_threads() -> Iterator[None]:
    """Keep BLAS and OpenCV from starting threads of their own beside ours."""
    import threadpoolctl  # an exact search needs neither

    from gpuhaus.io.opencv import one_thread

    with _users.lock:
        if not _users.count:
            _users.limit = threadpoolctl.threadpool_limits(1, "blas")
        _users.count += 1
    try:
        with one_thread():
            yield
    finally:
        with _users.lock:
            _users.count -= 1
            if not _users.count:
                _users.limit.restore_original_limits()


def drawn(count: int, size: int, seed: int) -> np.ndarray:
    """Up to `size` different indices under `count`, at random, and the same every time."""
    return np.random.default_rng(seed).permutation(count)[:size]


def _cell_shape(height: int, width: int) -> tuple[int, int]:
    """The pixels that one value of a field is the mean of."""
    area = height * width / _FIELD_SIZE
    wide = min(math.ceil(math.sqrt(area)), width)
    tall = min(math.ceil(area / wide), height)
    return tall, math.ceil(area / tall)


def _fields(masks: np.ndarray, depth: int) -> np.ndarray:
    """uint8 (n, about `_FIELD_SIZE`), highest on the foreground."""
    from gpuhaus.io.opencv import cv2

    count, height, width = masks.shape
    tall, wide = _cell_shape(height, width)
    # Whole cells, with a blank row and column to part the images, which grow as one flat array.
    inside = np.zeros((height + tall - height % tall, width + wide - width % wide), np.uint8)
    inside[:height, :width] = 255
    planes = np.zeros((count, *inside.shape), np.uint8)
    planes[:, :height, :width] = masks
    near = np.negative(planes, out=planes).ravel()
    field = np.zeros_like(near)
    spare = np.empty_like(near)
    levels = min(depth, max(height, width))
    rises = np.diff(np.rint(255 * np.sqrt(np.arange(levels + 1) / levels))).astype(np.uint8)
    for level, rise in enumerate(rises):
        if level:
            for stride in (1, inside.shape[1]):
                spare[:stride] = near[:stride]
                np.bitwise_or(near[stride:], near[:-stride], out=spare[stride:])
                near[-stride:] = spare[-stride:]
                np.bitwise_or(spare[stride:], spare[:-stride], out=near[:-stride])
            planes &= inside
        field += np.bitwise_and(near, rise, out=spare)
    size = inside.shape[1] // wide, count * inside.shape[0] // tall
    means = cv2.resize(field.reshape(-1, inside.shape[1]), size, interpolation=cv2.INTER_AREA)
    return means.reshape(count, -1)


def _principal_axes(centred: np.ndarray) -> np.ndarray:
    """(field size, VECTOR_LENGTH), by subspace iteration. The longest axis has length 1."""
    size = centred.shape[1]
    covariance = centred.T @ centred
    basis = np.random.default_rng(0).standard_normal((size, min(VECTOR_LENGTH, size)))
    for _ in range(3):
        basis = np.linalg.qr(covariance @ basis)[0]
    variances = (basis * (covariance @ basis)).sum(axis=0)
    weights = (variances + variances.max() / 1000 + 1) ** -_WHITENING
    return np.pad(basis * weights / weights.max(), [(0, 0), (0, VECTOR_LENGTH - len(weights))])


class Describer:
    """Fitted to a sample of one collection, at the geometry's own size, on the host."""

    def __init__(self, images: Bits, geometry: Geometry) -> None:
        self._depth = geometry.depth
        self._pixels = math.prod(geometry.shape)
        sample = images.subset(drawn(len(images), _MOST_TRAINING_IMAGES, seed=0))
        fields = self._fields_of(sample)
        self._mean = np.rint(fields.mean(axis=0)).astype(np.float32)
        axes = _principal_axes(fields - self._mean.astype(np.float64))
        self._axes = np.rint(axes * _AXIS_LENGTH).astype(np.float32)
        longest = np.linalg.norm(self._projected(fields), axis=1).max()
        self._scale = 0.75 * _LONGEST_VECTOR / max(longest, 1)

    def _fields_of(self, images: Bits) -> np.ndarray:
        parts = blocks(len(images), max(1, _PIXELS_PER_PASS // self._pixels))
        return np.concatenate([_fields(images[part], self._depth) for part in parts])

    def _projected(self, fields: np.ndarray) -> np.ndarray:
        return ((fields - self._mean) @ self._axes).astype(np.float64)

    def vectors(self, images: Bits) -> np.ndarray:
        """int16 (n, VECTOR_LENGTH)."""
        result = np.empty((len(images), VECTOR_LENGTH), np.int16)

        def describe(part: slice) -> None:
            projected = self._projected(self._fields_of(images.subset(part)))
            lengths = np.linalg.norm(projected, axis=1, keepdims=True)
            scales = np.minimum(self._scale, _LONGEST_VECTOR / np.maximum(lengths, 1))
            result[part] = np.rint(projected * scales)

        for_each(describe, blocks(len(images), max(1, _PIXELS_PER_TASK // self._pixels)))
        return result
