"""Counts of colour codes, and distances between feature vectors, on the CPU."""

import functools
from typing import Any

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, simplified_helper
from gpuhaus._backend.cpu.lanes import LANES
from gpuhaus._backend.cpu.packs import add_square, element, fetch, put, spread, word_at
from gpuhaus._backend.interface import COLOUR_CODES, FEATURE_LANES, Array
from gpuhaus._backend.threads import for_each

_IMAGES_PER_TASK = 16
_COPIES = 4  # of each counter, since neighbouring pixels mostly have one code
_STEPS_PER_TASK = 2**25


@simplified_helper
def _by_sector(masks: Any, if_red: Any, if_green: Any, if_blue: Any) -> Any:
    return np.int16(masks[0] & if_red | masks[1] & if_green | masks[2] & if_blue)


@simplified_helper
def _code(red: Any, green: Any, blue: Any) -> Any:
    """Every step is cast, so that LLVM keeps it in 16-bit lanes."""
    short = np.int16
    top = max(red, max(green, blue))
    chroma = short(top - min(red, min(green, blue)))
    # Masks of all ones, where a conditional would compile to a branch.
    is_red = short(-short(red == top))
    is_green = short(short(-short(green == top)) & ~is_red)
    masks = is_red, is_green, short(~(is_red | is_green))
    # A hue is its sector's middle plus 60 * lead / chroma; a cut is in half degrees from there.
    lead = short(_by_sector(masks, green - blue, blue - red, red - green) * 120)
    hue = _by_sector(masks, 7, 2, 4)
    unit = max(chroma, short(1))
    hue = short(hue + short(lead >= short(_by_sector(masks, -89, -89, -99) * unit)))
    hue = short(hue + short(lead >= short(_by_sector(masks, 41, 71, 61) * unit)))
    hue = short(short(hue + short(lead >= short(_by_sector(masks, 81, 127, 111) * unit))) & 7)
    lit = max(top, short(1))
    saturation = short(
        short(short(5 * chroma) >= lit) + short(short(10 * chroma) >= short(7 * lit))
    )
    return short(9 * hue + 3 * saturation + short(top >= short(51)) + short(top >= short(179)))


@Kernel
def _count(
    images: Array,
    rows: Array,
    columns: Array,
    blocks: Array,
    scratch_words: Array,
    scratch_cells: Array,
    scratch: Array,
    out: Array,
) -> None:
    side = len(columns)
    channels = 3
    reds = scratch_cells[0]
    greens = scratch_cells[1]
    blues = scratch_cells[2]
    cells = scratch_cells[3]
    # A pixel is read with the byte after it, which the last of a row may not have.
    whole = side
    while whole and columns[whole - 1] == images.shape[2] - 1:
        whole -= 1
    for item in range(len(images)):
        for counter in range(len(scratch)):
            scratch[counter] = 0
        for y in range(side):
            row = images[item, rows[y]]
            block = blocks[y]
            for x in range(whole):
                scratch_words[x] = word_at(row, columns[x] * channels)
            for x in range(whole, side):
                scratch_words[x] = row[-1, 0] + (row[-1, 1] << 8) + (row[-1, 2] << 16)
            for x in range(side):
                word = scratch_words[x]
                reds[x] = word & 255
                greens[x] = word >> 8 & 255
                blues[x] = word >> 16 & 255
            for x in range(side):
                code = _code(reds[x], greens[x], blues[x])
                cells[x] = (code + block[x] * COLOUR_CODES) * _COPIES + (x & _COPIES - 1)
            for x in range(side):
                scratch[np.uint16(cells[x])] += 1
        for cell in range(out.shape[1]):
            out[item, cell] = 0
            for copy in range(_COPIES):
                out[item, cell] += scratch[cell * _COPIES + copy]


def colour_counts(images: Array, rows: Array, columns: Array, blocks: Array, count: int) -> Array:
    counts = np.empty((len(images), count * COLOUR_CODES), np.uint32)

    def fill(first: int) -> None:
        part = slice(first, first + _IMAGES_PER_TASK)
        side = len(columns)
        room = np.empty(side, np.uint32), np.empty((4, side), np.int16)
        tallies = np.empty(counts.shape[1] * _COPIES, np.uint32)
        _count(images[part], rows, columns, blocks, *room, tallies, counts[part])

    for_each(fill, range(0, len(images), _IMAGES_PER_TASK))
    return counts


@functools.cache
def _distance_kernel(lanes: int) -> Kernel:
    def squared_distances(queries: Array, groups: Array, first: int, stop: int, out: Array) -> None:
        """Three queries share each load. Past the last query, the last is done again."""
        count, length = queries.shape
        width = out.shape[1]
        for column in range(first * FEATURE_LANES, stop * FEATURE_LANES, lanes):
            features = groups[column // FEATURE_LANES]
            lane = column % FEATURE_LANES
            for a in range(0, count, 3):
                b = min(a + 1, count - 1)
                c = min(a + 2, count - 1)
                to_a = to_b = to_c = spread(0, fetch(features, 0, lanes))
                for i in range(length):
                    value = fetch(features, i * FEATURE_LANES + lane, lanes)
                    to_a = add_square(to_a, value - spread(element(queries, a * length + i), value))
                    to_b = add_square(to_b, value - spread(element(queries, b * length + i), value))
                    to_c = add_square(to_c, value - spread(element(queries, c * length + i), value))
                put(out, a * width + column, to_a)
                put(out, b * width + column, to_b)
                put(out, c * width + column, to_c)

    return Kernel(squared_distances, variant=str(lanes))


def squared_distances(queries: Array, groups: Array) -> Array:
    result = np.empty((len(queries), len(groups) * FEATURE_LANES), queries.dtype)
    kernel = _distance_kernel(min(2 * LANES // queries.itemsize, FEATURE_LANES))
    per_task = max(1, _STEPS_PER_TASK // (queries.size * FEATURE_LANES))
    for_each(
        lambda first: kernel(queries, groups, first, min(first + per_task, len(groups)), result),
        range(0, len(groups), per_task),
    )
    return result
