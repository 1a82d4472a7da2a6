"""The CPU's bit layout.

An image is cut into 8 horizontal strips, and bit b of byte (r, x) is pixel (r, x) of strip b.
Neighbouring pixels are then in neighbouring bytes on both axes, so dilation needs no shifts.
A collection is (groups, strip height, width, LANES): one SIMD vector holds a byte of each image.
"""

import itertools

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.lanes import LANES, pointer, skip
from gpuhaus._backend.interface import Array, Geometry
from gpuhaus._backend.threads import for_each

STRIPS = 8
_PIXELS_PER_TASK = 2**21
_RUN_BYTES = 2**13  # read from each strip in one go: shorter runs defeat the prefetcher


def _packs_transposed(geometry: Geometry) -> bool:
    """Low, wide images would give strips that are mostly the window's margin."""
    (height, width), (tall, wide) = geometry.shape, geometry.window
    return height < STRIPS * max(8, 1.5 * tall) and width * tall > 1.5 * height * wide


def as_packed(geometry: Geometry) -> Geometry:
    """The geometry in the orientation that `pack` gives its images."""
    if _packs_transposed(geometry):
        return Geometry(geometry.shape[::-1], geometry.window[::-1], geometry.step[::-1])
    return geometry


@helper
def pack_row(mask: Array, row: int, strip_height: int, first: int, out: Array) -> None:
    """Fill `out` from column `first` of rows `row`, `row + strip_height`, ...; 0 off the mask."""
    for x in range(len(out)):
        out[x] = 0
    for strip in range(STRIPS):
        y = row + strip * strip_height
        if 0 <= y < len(mask):
            pixels, bit = mask[y, first:], np.uint8(1 << strip)
            for x in range(len(out)):
                out[x] |= bit if pixels[x] else np.uint8(0)


@Kernel
def _pack_rows(masks: Array, top: int, bottom: int, scratch: Array, out: Array) -> None:
    _, strip_height, width, _ = out.shape
    for image in range(len(masks)):
        group, lane = divmod(image, LANES)
        for row in range(top, bottom):
            pack_row(masks[image], row, strip_height, 0, scratch)
            source, target = pointer(scratch), skip(pointer(out[group, row]), lane)
            for x in range(width):
                target[x * LANES] = source[x]


def pack(masks: Array, geometry: Geometry) -> Array:
    if _packs_transposed(geometry):
        masks = np.ascontiguousarray(masks.swapaxes(1, 2))
    count, height, width = masks.shape
    strip_height = -(-height // STRIPS)
    bits = np.zeros((-(-count // LANES), strip_height, width, LANES), np.uint8)
    rows = min(max(1, _RUN_BYTES // width), strip_height)
    groups = max(1, _PIXELS_PER_TASK // (STRIPS * rows * width * LANES))

    def pack_part(corner: tuple[int, int]) -> None:
        first, top = corner
        part, out = masks[first * LANES : (first + groups) * LANES], bits[first : first + groups]
        _pack_rows(part, top, min(top + rows, strip_height), np.empty(width, np.uint8), out)

    for_each(
        pack_part, itertools.product(range(0, len(bits), groups), range(0, strip_height, rows))
    )
    return bits
