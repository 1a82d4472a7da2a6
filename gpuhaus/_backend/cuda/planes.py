"""The two layouts of a collection's bits on the GPU, which bits.cuh and strips.cu describe."""

from typing import NamedTuple

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import launch_each
from gpuhaus._backend.interface import Array, Geometry

LANES = 32
STRIP_PIXELS = 64


def pack(masks: Array, geometry: Geometry) -> Array:
    count, height, width = masks.shape
    planes = cupy.empty((-(-count // LANES), height, -(-width // 32), LANES), np.uint32)
    sizes = np.int64(planes.size), np.int64(count), height, width
    launch_each("planes.cu", "pack", planes.size, masks, planes, *sizes)
    return planes


class Strips(NamedTuple):
    """How images are cut."""

    across: int
    length: int  # in rows, with the blank ones at the end
    overlap: int  # in columns

    @classmethod
    def of(cls, shape: tuple[int, ...], tall: int, wide: int) -> "Strips":
        """For a window, and those that later levels shrink it to."""
        overlap = wide - 1
        across = max(1, -(-(shape[1] - overlap) // (STRIP_PIXELS - overlap)))
        return cls(across, shape[0] + (tall - 1) // 2 + tall - 1, overlap)


class Level(NamedTuple):
    """Some images, and their dilation by one level. They are planes until they are cut."""

    ink: Array
    near: Array
    is_cut: bool = False

    def grown(self) -> "Level":
        """The next level."""
        near = cupy.empty(self.near.shape, np.uint32)
        if self.is_cut:
            rows = near.size // 2
            sizes = np.int64(rows), near.shape[2]
            launch_each("strips.cu", "grow_strips", rows, self.near, near, *sizes)
        else:
            words = near.size
            launch_each(
                "planes.cu", "grow", words, self.near, near, np.int64(words), *near.shape[1:3]
            )
        return Level(self.ink, near, self.is_cut)

    def cut(self, strips: Strips) -> "Level":
        """The same level as strips."""
        ink = _cut(self.ink, strips)
        near = ink if self.near is self.ink else _cut(self.near, strips)
        return Level(ink, near, is_cut=True)


def _cut(planes: Array, strips: Strips) -> Array:
    groups, height, words, _ = planes.shape
    result = cupy.empty((groups, strips.across, strips.length, LANES, 2), np.uint32)
    rows = result.size // 2
    sizes = np.int64(rows), strips.across, strips.length, height, words, strips.overlap
    launch_each("strips.cu", "cut_strips", rows, planes, result, *sizes)
    return result
