"""The CPU's bit layout.

An image is cut into 8 horizontal strips, and bit b of byte (r, x) is pixel (r, x) of strip b.
Neighbouring pixels are then in neighbouring bytes on both axes, so dilation needs no shifts.
A collection is (groups, strip height, width, LANES): one SIMD vector holds a byte of each image.
"""

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.lanes import LANES, pointer, skip
from gpuhaus._backend.interface import Array, Geometry
from gpuhaus._backend.threads import for_each

STRIPS = 8
_PIXELS_PER_TASK = 2**21
_RUN_BYTES = 2**12  # read from each strip in one go: shorter runs defeat the prefetcher


def _packs_transposed(shape: tuple[int, ...]) -> bool:
    """Low, wide images would give strips that are mostly margin."""
    return shape[0] < 64 and shape[1] > 2 * shape[0]


def as_packed(geometry: Geometry) -> Geometry:
    """The geometry in the orientation that `pack` gives its images."""
    if _packs_transposed(geometry.shape):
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
def _pack_groups(masks: Array, scratch: Array, out: Array) -> None:
    groups, strip_height, width, _ = out.shape
    rows_at_once = max(1, _RUN_BYTES // width)
    for group in range(groups):
        for top in range(0, strip_height, rows_at_once):
            for lane in range(min(LANES, len(masks) - group * LANES)):
                for row in range(top, min(top + rows_at_once, strip_height)):
                    pack_row(masks[group * LANES + lane], row, strip_height, 0, scratch)
                    source, target = pointer(scratch), skip(pointer(out[group, row]), lane)
                    for x in range(width):
                        target[x * LANES] = source[x]


def pack(masks: Array) -> Array:
    if _packs_transposed(masks.shape[1:]):
        masks = np.ascontiguousarray(masks.swapaxes(1, 2))
    count, height, width = masks.shape
    bits = np.zeros((-(-count // LANES), -(-height // STRIPS), width, LANES), np.uint8)
    groups = max(1, _PIXELS_PER_TASK // (height * width * LANES))

    def pack_from(first: int) -> None:
        part = masks[first * LANES : (first + groups) * LANES]
        _pack_groups(part, np.empty(width, np.uint8), bits[first : first + groups])

    for_each(pack_from, range(0, len(bits), groups))
    return bits
