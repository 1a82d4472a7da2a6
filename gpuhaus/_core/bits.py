"""A collection held at one bit a pixel."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhaus._backend.device import Device, namespace
from gpuhaus._backend.interface import Array
from gpuhaus._core import checks
from gpuhaus._core.memory import require_memory

_PIXELS_PER_PART = 2**26


def packed_rows(masks: Array) -> Array:
    """The `Bits.rows` of binary (n, height, width) masks."""
    pixels = checks.as_mask(masks).reshape(len(masks), math.prod(masks.shape[1:]))
    if (xp := namespace(masks)) is np:
        return np.packbits(pixels, axis=1)
    whole_bytes = xp.zeros((len(pixels), pixels.shape[1] + -pixels.shape[1] % 8), np.uint8)
    whole_bytes[:, : pixels.shape[1]] = pixels  # CuPy packs only flat arrays
    return xp.packbits(whole_bytes.ravel()).reshape(len(pixels), whole_bytes.shape[1] // 8)


class Bits:
    """Reads like a bool (n, height, width) array, and unpacks only the images asked for."""

    dtype = np.dtype(bool)
    ndim = 3

    def __init__(self, rows: Array, shape: Sequence[int]) -> None:
        self.rows = rows  # uint8 (n, bytes): each image in C order, its first pixel the highest bit
        self.shape = (len(rows), *shape)
        self.size = math.prod(self.shape)
        self.gpu = Device.of(rows).gpu

    @classmethod
    def of(cls, masks: Array) -> "Bits":
        """Binary masks, packed on their own device."""
        if isinstance(masks, Bits):
            return masks
        pixels = math.prod(masks.shape[1:])
        each = max(1, _PIXELS_PER_PART // pixels)
        with Device.of(masks) as device:
            require_memory(masks.size // 8, "the images, packed,", "use a store", device)
            rows = device.xp.empty((len(masks), -(-pixels // 8)), np.uint8)
            for first in range(0, len(masks), each):
                rows[first : first + each] = packed_rows(masks[first : first + each])
        return cls(rows, masks.shape[1:])

    @classmethod
    def joined(cls, parts: Sequence["Bits"]) -> "Bits":
        with Device.of(*parts) as device:
            return cls(device.xp.concatenate([each.rows for each in parts]), parts[0].shape[1:])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Array:
        first, *rest = index if isinstance(index, tuple) and index else (index,)
        if isinstance(first, int | np.integer) and not isinstance(first, bool):
            return self.subset(slice(first, first + 1 or None)).unpacked()[0, *rest]
        if isinstance(first, list):
            first = np.asarray(first, None if first else np.intp)
        if isinstance(first, slice) or (getattr(first, "ndim", 0) == 1 and not rest):
            return self.subset(first).unpacked()[:, *rest]
        return self.unpacked()[index]

    def unpacked(self) -> Array:
        with Device(self.gpu) as device:
            pixels = device.xp.unpackbits(self.rows.ravel()).reshape(
                len(self), 8 * self.rows.shape[1]
            )
            return pixels[:, : math.prod(self.shape[1:])].reshape(self.shape).view(bool)

    def subset(self, index: Any) -> "Bits":
        """Some of the images, still packed."""
        with Device(self.gpu) as device:
            if isinstance(index, list):
                index = device.xp.asarray(index, np.intp)
            return Bits(self.rows[index], self.shape[1:])

    def blank(self) -> np.ndarray:
        """For each image, whether it is all background or all foreground."""
        full = np.packbits(np.ones(math.prod(self.shape[1:]), bool))
        whole_bytes = self.rows[:, :-1].min(axis=1, initial=255) == 255
        return ~self.rows.any(axis=1) | (whole_bytes & (self.rows[:, -1] == full[-1]))
