"""Counts of colour codes, and distances between feature vectors, on the CPU."""

from typing import Any

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.packs import element, fetch, put, spread, word_at
from gpuhaus._backend.interface import COLOUR_CODES, FEATURE_LANES, Array
from gpuhaus._backend.threads import for_each

_IMAGES_PER_TASK = 16
_COPIES = 4  # of each counter, since neighbouring pixels mostly have one code
_STEPS_PER_TASK = 2**25


@helper
def _code(red: Any, green: Any, blue: Any) -> Any:
    """Every step is cast, so that LLVM keeps it in 16-bit lanes."""
    short = np.int16
    top = max(red, max(green, blue))
    chroma = short(top - min(red, min(green, blue)))
    is_red, is_green = red == top, green == top
    # A hue is its sector's middle plus 60 * lead / chroma; a cut is in half degrees from there.
    lead = short(green - blue) if is_red else short(blue - red) if is_green else short(red - green)
    lead, unit = short(lead * 120), max(chroma, short(1))
    hue = short(7) if is_red else short(2) if is_green else short(4)
    first = short(-89) if is_red or is_green else short(-99)
    second = short(41) if is_red else short(71) if is_green else short(61)
    third = short(81) if is_red else short(127) if is_green else short(111)
    hue = short(hue + short(lead >= short(first * unit)))
    hue = short(hue + short(lead >= short(second * unit)))
    hue = short(short(hue + short(lead >= short(third * unit))) & 7)
    lit = max(top, short(1))
    saturation = short(
        short(short(5 * chroma) >= lit) + short(short(10 * chroma) >= short(7 * lit))
    )
    return short(9 * hue + 3 * saturation + short(top >= 51) + short(top >= 179))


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
    side, channels, short = len(columns), images.shape[3], np.int16
    # A pixel is read with the byte after it, which the last of a row may not have.
    whole = side if channels == 4 else np.searchsorted(columns, images.shape[2] - 1)
    for item in range(len(images)):
        scratch[:] = 0
        for y in range(side):
            row, block = images[item, rows[y]], blocks[y]
            for x in range(whole):
                scratch_words[x] = word_at(row, columns[x] * channels)
            for x in range(whole, side):
                scratch_words[x] = row[-1, 0] + (row[-1, 1] << 8) + (row[-1, 2] << 16)
            for x in range(side):
                word = scratch_words[x]
                code = _code(short(word & 255), short(word >> 8 & 255), short(word >> 16 & 255))
                scratch_cells[x] = short(code + block[x] * COLOUR_CODES) * _COPIES + x % _COPIES
            for x in range(side):
                scratch[scratch_cells[x]] += 1
        for cell in range(out.shape[1]):
            out[item, cell] = scratch[cell * _COPIES : (cell + 1) * _COPIES].sum()


def colour_counts(images: Array, rows: Array, columns: Array, blocks: Array, count: int) -> Array:
    counts = np.empty((len(images), count * COLOUR_CODES), np.uint32)

    def fill(first: int) -> None:
        part, side = slice(first, first + _IMAGES_PER_TASK), len(columns)
        room = np.empty(side, np.uint32), np.empty(side, np.uint16)
        tallies = np.empty(counts.shape[1] * _COPIES, np.uint32)
        _count(images[part], rows, columns, blocks, *room, tallies, counts[part])

    for_each(fill, range(0, len(images), _IMAGES_PER_TASK))
    return counts


@Kernel
def _squared_distances(queries: Array, groups: Array, first: int, stop: int, out: Array) -> None:
    length, width = groups.shape[1], out.shape[1]
    for group in range(first, stop):
        features = groups[group]
        for query in range(len(queries)):
            total = spread(0, fetch(features, 0, FEATURE_LANES))
            for i in range(length):
                own = spread(element(queries, query * length + i), total)
                gap = fetch(features, i * FEATURE_LANES, FEATURE_LANES) - own
                total = total + gap * gap
            put(out, query * width + group * FEATURE_LANES, total)


def squared_distances(queries: Array, groups: Array) -> Array:
    result = np.empty((len(queries), len(groups) * FEATURE_LANES))
    per_task = max(1, _STEPS_PER_TASK // (queries.size * FEATURE_LANES))
    for_each(
        lambda first: _squared_distances(
            queries, groups, first, min(first + per_task, len(groups)), result
        ),
        range(0, len(groups), per_task),
    )
    return result
