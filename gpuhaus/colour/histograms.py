"""Histograms of 72 colour codes, in rings round a picture's middle."""

import functools

import numpy as np

from gpuhaus._backend.interface import COLOUR_CODES
from gpuhaus._core import (
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    require_memory,
)
from gpuhaus._core.cost_model import choose_device
from gpuhaus.errors import InputError

SIDE = 256
MOST_RINGS = 64  # as in colour.cu
_CPU_SECONDS_PER_IMAGE = 1e-4


@functools.cache
def _blocks(rings: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's block, by where its centre lies, and each block's size."""
    squares = (2 * np.arange(SIDE) + 1 - SIDE) ** 2
    blocks = np.minimum((squares[:, None] + squares) * rings // SIDE**2, rings).astype(np.uint8)
    return blocks, np.bincount(blocks.ravel())[:, None]


@functools.lru_cache(maxsize=256)
def _nearest(length: int) -> np.ndarray:
    return (2 * np.arange(SIDE) + 1) * length // (2 * SIDE)


@accepts_dlpack
def ring_histograms(images: ArrayLike[ArrayT], rings: int = 3) -> ArrayT:
    """Describe a picture by its colours, in rings round its middle.

    The picture is resized to 256x256 by its nearest pixels, which invents no colours. The inscribed
    disc is cut into rings of equal area, and the corners are one more block.

    Each pixel gets one of 72 codes, ``9 H + 3 S + V``. The hue, rounded to whole degrees, is cut at
    21, 41, 76, 156, 191, 271, 296 and 316. Saturation and value are cut at 0.2 and 0.7. A value
    that is exactly on a cut goes to the higher side.

    Parameters
    ----------
    images : array of uint8, shape (height, width, 3) or (n, height, width, 3)
        One RGB picture, or several. Reverse the last axis of OpenCV's BGR pictures first.
    rings : int, default 3
        How many rings, from 0 to 64. With 0, the whole picture is one block.

    Returns
    -------
    array of float64, shape (rings + 1, 72) or (n, rings + 1, 72)
        The share of each code in each block, from the middle out. Each block sums to 1.

    Raises
    ------
    InputError
        If the pictures are not uint8 RGB, or `rings` is out of range.

    Examples
    --------
    >>> red = np.full((4, 6, 3), (255, 0, 0), np.uint8)
    >>> ring_histograms(red).argmax(axis=1)
    array([8, 8, 8, 8])
    """
    images = checks.numeric_array(images, "images")
    if images.dtype != np.uint8:
        raise InputError(f"images must be uint8, from 0 to 255, not {images.dtype}")
    if images.ndim not in (3, 4) or images.shape[-1] != 3 or 0 in images.shape[-3:]:
        raise InputError(f"images must be RGB, ([n,] height, width, 3), not {images.shape}")
    checks.check_sides(images.shape[-3:-1])
    rings = checks.whole_number(rings, "rings", 0, MOST_RINGS)
    stack = images if images.ndim == 4 else images[None]
    shape = (rings + 1, COLOUR_CODES)
    seconds = len(stack) * _CPU_SECONDS_PER_IMAGE
    size = len(stack) * 12 * shape[0] * shape[1]
    device = choose_device(
        Device.of(images), cpu_seconds=seconds, moved_bytes=stack.size, gpu_bytes=stack.size + size
    )
    require_memory(size, "the histograms", "work in smaller batches", device.home)
    with device:
        if not len(stack):
            return device.home.xp.zeros((0, *shape))
        send = device.xp.asarray
        blocks, sizes = _blocks(rings)
        rows, columns = (send(_nearest(side)) for side in stack.shape[1:3])
        counts = device.backend.colour_counts(
            device.send(stack), rows, columns, send(blocks), rings + 1
        )
        return device.bring(counts.reshape(*images.shape[:-3], *shape) / send(sizes))


@accepts_dlpack
def global_histograms(images: ArrayLike[ArrayT]) -> ArrayT:
    """Describe a picture by the colours of all its pixels, wherever they lie.

    This is `ring_histograms` with no rings.

    Parameters
    ----------
    images : array of uint8, shape (height, width, 3) or (n, height, width, 3)
        One RGB picture, or several. Reverse the last axis of OpenCV's BGR pictures first.

    Returns
    -------
    array of float64, shape (1, 72) or (n, 1, 72)
        The share of the pixels that have each of 72 colour codes.

    Raises
    ------
    InputError
        If the pictures are not uint8 RGB.

    Examples
    --------
    >>> global_histograms(np.zeros((5, 4, 6, 3), np.uint8)).shape
    (5, 1, 72)
    """
    return ring_histograms(images, 0)
