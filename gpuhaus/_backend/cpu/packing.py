"""The CPU's bit layout.

A collection is uint32 (groups, height, width): a word holds one pixel of 32 images. Neighbouring
pixels are then in neighbouring words, so dilation needs no shifts. The first 16 images have the
even bits and the rest the odd ones, so that one mask and one shift give 16 queries two bits each.
"""

import itertools

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel
from gpuhaus._backend.cpu.packs import fetch, lesser, put, spread, widened
from gpuhaus._backend.interface import Array, Geometry
from gpuhaus._backend.threads import for_each

GROUP = 32
_PIXELS_PER_TASK = 2**16  # of each image
_RUN = 2**12  # pixels read from each image in one go: shorter runs defeat the prefetcher
_AT_ONCE = 32  # pixels
_SHORT_ROW = 24


def _packs_transposed(geometry: Geometry) -> bool:
    """Each row costs a start, which a short one does not repay."""
    height, width = geometry.shape
    return width < min(_SHORT_ROW, height)


def as_packed(geometry: Geometry) -> Geometry:
    """The geometry in the orientation that `pack` gives its images."""
    if _packs_transposed(geometry):
        return Geometry(geometry.shape[::-1], geometry.window[::-1], geometry.step[::-1])
    return geometry


@Kernel
def _pack_pixels(masks: Array, start: int, stop: int, out: Array) -> None:
    count, size = masks.shape
    for run in range(start, stop, _RUN):
        for part in range(4 * len(out)):  # a byte of one group's words
            group, byte = divmod(part, 4)
            for ahead in range(run, min(run + _RUN, stop), _AT_ONCE):
                x = min(ahead, stop - _AT_ONCE)
                bits = spread(0, fetch(masks, x, _AT_ONCE))
                for bit in range(7, -1, -1):
                    image = group * GROUP + 4 * byte + bit // 2 + bit % 2 * 16
                    pixels = fetch(masks, min(image, count - 1) * size + x, _AT_ONCE)
                    bits += bits + lesser(pixels, spread(image < count, bits))
                words = fetch(out, group * size + x, _AT_ONCE)
                put(out, group * size + x, words | widened(bits, words) << spread(8 * byte, words))


def pack(masks: Array, geometry: Geometry) -> Array:
    if _packs_transposed(geometry):
        masks = np.ascontiguousarray(masks.swapaxes(1, 2))
    count, height, width = masks.shape
    pixels = masks.reshape(count, -1)
    if height * width < _AT_ONCE:
        pixels = np.pad(pixels, [(0, 0), (0, _AT_ONCE)])
    size = pixels.shape[1]
    bits = np.zeros((-(-count // GROUP), size), np.uint32)
    groups = max(1, _PIXELS_PER_TASK // size)
    parts = -(-size // _PIXELS_PER_TASK)

    def pack_part(task: tuple[int, int]) -> None:
        first, part = task
        images = pixels[first * GROUP : (first + groups) * GROUP]
        start = size * part // parts
        _pack_pixels(images, start, size * (part + 1) // parts, bits[first : first + groups])

    for_each(pack_part, itertools.product(range(0, len(bits), groups), range(parts)))
    return np.ascontiguousarray(bits[:, : height * width]).reshape(-1, height, width)
