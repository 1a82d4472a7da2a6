"""OpenCV, on the calling thread alone, and the few forms of it that pictures need."""

import contextlib
import math
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import cv2 as _cv2
import numpy as np

cv2: Any = _cv2  # its stubs refuse most calls that it accepts


class _Users:
    """OpenCV's thread count is the whole process's, so the last to leave restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.count = 0
        self.threads_before = 1


_users = _Users()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Users.__init__(_users))


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Keep OpenCV from starting threads of its own beside ours."""
    with _users.lock:
        if not _users.count:
            _users.threads_before = cv2.getNumThreads()
            cv2.setNumThreads(1)
        _users.count += 1
    try:
        yield
    finally:
        with _users.lock:
            _users.count -= 1
            if not _users.count:
                cv2.setNumThreads(_users.threads_before)


def mean_side(image: np.ndarray) -> float:
    """The side of a square with as many pixels."""
    return math.sqrt(image.shape[0] * image.shape[1])


def square(side: float) -> np.ndarray:
    """A structuring element, of the nearest odd side."""
    return np.ones((int(side) | 1,) * 2, np.uint8)


def closed(image: np.ndarray, side: float) -> np.ndarray:
    """Without its dark parts that are narrower than a side."""
    return cv2.morphologyEx(image, cv2.MORPH_CLOSE, square(side))


def opened(image: np.ndarray, side: float) -> np.ndarray:
    """Without its light parts that are narrower than a side."""
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, square(side))


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def resized(image: np.ndarray, scale: float) -> np.ndarray:
    """Scaled on both axes, with no aliasing."""
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    # Halving is several times quicker than averaging over any other area.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        half = image.shape[1] // 2, image.shape[0] // 2
        if min(half) < 100:  # an odd row or column would be missed
            break
        even = image[: 2 * half[1], : 2 * half[0]]
        image = cv2.resize(even, half, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def coarsened(image: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """The mean in each cell of a coarse grid of (columns, rows), to within a quarter of a cell."""
    while image.shape[1] >= 4 * size[0] and image.shape[0] >= 4 * size[1]:
        image = cv2.resize(image, None, None, 0.5, 0.5, cv2.INTER_AREA)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def above(image: np.ndarray, level: float) -> np.ndarray:
    """1 where a uint8 image exceeds a level. NumPy would first turn every pixel into a float."""
    return cv2.threshold(image, level, 1, cv2.THRESH_BINARY)[1]


def hull_of(mask: np.ndarray) -> np.ndarray | None:
    """int32 (n, 2): the convex outline of a mask of 0 and 1, or None if it is empty."""
    marks = mask.view(bool)
    rows = np.flatnonzero(marks.any(axis=1))
    if not len(rows):
        return None
    # Only the two ends of each row can be corners.
    ends = np.empty((2, len(rows), 2), np.int32)
    ends[..., 1] = rows
    ends[0, :, 0] = marks.argmax(axis=1)[rows]
    ends[1, :, 0] = marks.shape[1] - 1 - cv2.flip(mask, 1).view(bool).argmax(axis=1)[rows]
    return cv2.convexHull(ends.reshape(-1, 2))[:, 0]


def level_at(image: np.ndarray, share: float, where: np.ndarray | None = None) -> int:
    """The lowest level of a uint8 image that a share of its pixels do not exceed."""
    counts = cv2.calcHist([image], [0], where, [256], [0, 256]).ravel().cumsum()
    return int(np.searchsorted(counts, max(share * counts[-1], 1)))
