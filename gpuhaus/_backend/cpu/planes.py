"""One patch of some images, a level at a time, in the forms that `windows.dilate_across` reads.

Only the current level's `far` plane exists, so memory does not grow with the number of levels.
"""

import math

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel
from gpuhaus._backend.cpu.pointers import items
from gpuhaus._backend.cpu.windows import LARGEST_BLOCK, WORDS
from gpuhaus._backend.cpu.workspace import scratch
from gpuhaus._backend.interface import Array

_ALL_BITS = 0xFFFFFFFF
_EVEN_BITS = 0x55555555


@Kernel
def _erode(scratch: Array, out: Array) -> None:
    """Erode each `far` plane by 3x3.

    What leaks from the end of one row to the next stays in columns that later windows do not cover.
    """
    groups, _, rows, columns, beside = out.shape
    down = columns * beside
    size = (rows - 2) * down
    planes = items(out)
    between = items(scratch)
    for group in range(groups):
        first = ((2 * group + 1) * rows + 1) * down
        for i in range(size):
            here = first + i
            between[beside + i] = planes[here - down] & planes[here] & planes[here + down]
        for i in range(size):
            planes[first + i] = between[i] & between[beside + i] & between[2 * beside + i]


@Kernel
def _interleave(planes: Array, as_codes: bool, out: Array) -> None:
    groups, _, rows, columns, _ = planes.shape
    size = (rows - 2) * columns
    words = items(planes)
    target = items(out)
    for group in range(groups):
        ink = (2 * group * rows + 1) * columns
        far = ink + rows * columns
        if as_codes:
            for half in range(2):
                for i in range(size):
                    low = words[ink + i] >> half & _EVEN_BITS
                    high = words[far + i] >> half & _EVEN_BITS
                    target[(2 * group + half) * size + i] = low | high << 1
        else:
            for i in range(size):
                pixel = 4 * (group * size + i)
                target[pixel] = target[pixel + 3] = 0
                target[pixel + 1] = words[far + i]
                target[pixel + 2] = words[ink + i]


@Kernel
def _address(planes: Array, count: int, out: Array) -> None:
    _, _, rows, columns, _ = planes.shape
    size = (rows - 2) * columns
    words = items(planes)
    target = items(out)
    for image in range(count):
        bit = 2 * image
        for i in range(columns, columns + size):
            ink = words[i] >> bit & 1
            far = words[rows * columns + i] >> bit & 1
            without_ink = i if far else 0
            vector = rows * columns + i if ink else without_ink
            target[image * size + i - columns] = 4 * WORDS * vector
    for i in range(count * size, len(out)):
        target[i] = 0


@Kernel
def _cut(bits: Array, top: int, left: int, out: Array) -> None:
    """Fill the planes for level 0. Words past the last group repeat it, and are never counted."""
    groups, height, width = bits.shape
    _, _, rows, columns, beside = out.shape
    words = items(bits)
    target = items(out)
    start = max(left, 0)
    length = min(left + columns, width) - start
    size = rows * columns * beside
    for first in range(0, groups, beside):
        ink = 2 * size * (first // beside)
        for i in range(size):
            target[ink + i] = 0
        for row in range(1, rows - 1):
            source = (first * height + top + row - 1) * width + start
            place = ink + (row * columns + start - left) * beside
            if beside == 1:
                for x in range(length):
                    target[place + x] = words[source + x]
            else:
                for x in range(length):
                    for word in range(WORDS):
                        further = min(word, groups - 1 - first) * height * width
                        target[place + WORDS * x + word] = words[source + further + x]
        for i in range(size):
            target[ink + size + i] = ~target[ink + i]


class Planes:
    """Their ink, and the pixels that are still far from it.

    `words` is uint32 (groups, ink and far, rows, columns, groups side by side), with a blank row
    above and below. Columns may be outside the images.
    """

    def __init__(self, name: str, bits: Array, rows: range, columns: range, beside: int) -> None:
        self._name = name
        self._size = len(rows) * len(columns)
        shape = -(-len(bits) // beside), 2, len(rows) + 2, len(columns), beside
        self.words = self._room("planes", *shape)
        self._between = self._room("erosion", (self._size + 2) * beside)
        self._between[:beside] = self._between[-beside:] = _ALL_BITS
        _cut(bits, rows.start, columns.start, self.words)

    def _room(self, use: str, *shape: int) -> Array:
        room = scratch(self._name + use, (4 * math.prod(shape),))
        return room.view(np.uint32).reshape(shape)

    def go_to_next_level(self) -> None:
        _erode(self._between, self.words)

    def _interleaved(self, words_a_pixel: int, as_codes: bool) -> Array:
        pixels = len(self.words) * self._size + LARGEST_BLOCK  # the last row is overrun too
        out = self._room("interleaved", words_a_pixel * pixels)
        _interleave(self.words, as_codes, out)
        return out

    def pixels(self) -> Array:
        """For each group and pixel, the words (0, far, ink, 0)."""
        return self._interleaved(4, as_codes=False)

    def codes(self) -> Array:
        """For each 16 images and pixel, two bits an image: 1 for ink, or 2 for far from it."""
        return self._interleaved(2, as_codes=True)

    def addresses(self, count: int) -> Array:
        """For each of up to 16 images and pixel, where it is apart from a gallery's images.

        That is the int32 byte at which their `words` have that pixel's far, its ink, or a blank.
        """
        out = self._room("addresses", count * self._size + LARGEST_BLOCK).view(np.int32)
        _address(self.words, count, out)
        return out
