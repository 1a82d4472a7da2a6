"""A collection held on the host at one bit a pixel."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


class Bits:
    """Reads like a bool (n, height, width) array that is indexed on its first axis."""

    dtype, ndim = np.dtype(bool), 3

    def __init__(self, rows: np.ndarray, shape: Sequence[int]) -> None:
        self.rows = rows  # uint8 (n, bytes): each image in C order, its first pixel the highest bit
        self.shape = (len(rows), *shape)
        self.size = math.prod(self.shape)

    @classmethod
    def of(cls, masks: np.ndarray) -> "Bits":
        pixels = masks.reshape(len(masks), math.prod(masks.shape[1:]))
        return cls(
            np.packbits(pixels if pixels.itemsize == 1 else pixels != 0, axis=1), masks.shape[1:]
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> np.ndarray:
        pixels = np.unpackbits(self.rows[index], axis=-1, count=math.prod(self.shape[1:]))
        return pixels.view(bool).reshape(*pixels.shape[:-1], *self.shape[1:])

    def subset(self, index: Any) -> "Bits":
        """Some of the images, still packed."""
        return Bits(self.rows[index], self.shape[1:])

    def blank(self) -> np.ndarray:
        """For each image, whether it is all background or all foreground."""
        full = np.packbits(np.ones(math.prod(self.shape[1:]), bool))
        whole_bytes = self.rows[:, :-1].min(axis=1, initial=255) == 255
        return ~self.rows.any(axis=1) | (whole_bytes & (self.rows[:, -1] == full[-1]))
