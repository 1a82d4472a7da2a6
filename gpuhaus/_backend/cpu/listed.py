"""The maps' counts for listed pairs on the CPU.

A vector holds one word from each of 8 images of a query's list. The words are those of `as_words`,
so moving a row by any distance is one shift a word. A plane is (words, pitch) vectors: each word's
rows, then blank ones, then a margin for the next word. All planes lie in one array, `room`, and
each is known by its first vector there, since slices of arrays are slow to compile.
"""

from typing import Any

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.lanes import count_bits, pointer, prefetch
from gpuhaus._backend.cpu.packs import element, fetch, gather, greatest, put, spread
from gpuhaus._backend.cpu.workspace import scratch
from gpuhaus._backend.interface import Array, Geometry
from gpuhaus._backend.threads import for_each

_PAIRS = 8
_PLANES = 5
_WORDS_PER_TASK = 2**24  # over all pairs and levels: about 15 ms
_LINE_WORDS = 8  # in a line of the cache
_PREFETCHED_WORDS = 64


@helper
def _at(room: Array, place: int) -> Any:
    return fetch(room, place * _PAIRS, _PAIRS)


@helper
def _neighbours(room: Array, plane: int, shape: Any, word: int, before: int, after: int) -> Any:
    """A word, and those with the pixels `before` and `after` its own, each with its shift."""
    words, _, pitch = shape
    up = (before - word + words - 1) // words if words > 1 else before
    down = (word + after) // words if words > 1 else after
    left = plane + (word - before + up * words) * pitch
    right = plane + (word + after - down * words) * pitch
    like = _at(room, 0)
    return plane + word * pitch, left, spread(up, like), right, spread(down, like)


@helper
def _widened(room: Array, neighbours: Any, row: int) -> Any:
    here, left, up, right, down = neighbours
    return _at(room, here + row) | _at(room, left + row) << up | _at(room, right + row) >> down


@helper
def _grow(room: Array, plane: int, shape: Any, grown: int) -> None:
    """Dilate by a 3x3 box."""
    words, height, pitch = shape
    for word in range(words):
        neighbours = _neighbours(room, plane, shape, word, 1, 1)
        above = middle = _widened(room, neighbours, 0)
        for row in range(height):
            below = _widened(room, neighbours, row + 1)
            put(room, (grown + word * pitch + row) * _PAIRS, above | middle | below)
            above, middle = middle, below


@helper
def _mark_apart(room: Array, query: Array, level: int, near: int, shape: Any, apart: int) -> bool:
    """The pixels of either image that are not near the other. Returns whether there are any."""
    words, height, pitch = shape
    found = spread(0, _at(room, 0))
    ones = spread(np.uint64(2**64 - 1), found)
    for word in range(words):
        for row in range(height):
            place = word * pitch + row
            ink_a = spread(element(query, word * height + row), found)
            near_a = spread(element(query, (level * words + word) * height + row), found)
            either = ink_a & (_at(room, near + place) ^ ones) | _at(room, place) & (near_a ^ ones)
            put(room, (apart + place) * _PAIRS, either)
            found |= either
    return greatest(found) != 0


@helper
def _dilate_across(room: Array, plane: int, spare: int, shape: Any, before: int, after: int) -> int:
    """Returns the one of the two planes that has the result.

    A pass goes one pixel further than is covered, and no more, so nothing is lost off a row's ends.
    """
    words, height, pitch = shape
    left = right = 0
    while left < before or right < after:
        back = min(left + 1, before - left)
        on = min(right + 1, after - right)
        for word in range(words):
            neighbours = _neighbours(room, plane, shape, word, back, on)
            for row in range(height):
                put(room, (spare + word * pitch + row) * _PAIRS, _widened(room, neighbours, row))
        plane, spare = spare, plane
        left += back
        right += on
    return plane


@helper
def _four_rows(room: Array, place: int, covered: int, last: int) -> Any:
    between = _at(room, place + min(covered, last)) | _at(room, place + min(2 * covered, last))
    return _at(room, place) | between | _at(room, place + last)


@helper
def _count_down(room: Array, top: int, height: int, reach: Any, step: int, sampled: Any) -> Any:
    """Dilate one word's rows in place, and count the bits that are sampled."""
    above, below = reach
    counts = spread(0, sampled)
    for place in range(top - above, top):
        put(room, place * _PAIRS, counts)
    side = above + 1 + below
    covered = 1
    while 4 * covered < side:
        for place in range(top - above, top + height):
            put(room, place * _PAIRS, _four_rows(room, place, covered, 3 * covered))
        covered *= 4
    place = top - above
    while place < top - above + height:
        counts += count_bits(_four_rows(room, place, covered, side - covered) & sampled)
        place += step
    return counts


@helper
def _take(room: Array, images: Array, chosen: Array, first: int, shape: Any) -> None:
    """Fill the first plane with the images from `chosen[first]` on."""
    words, height, pitch = shape
    starts = fetch(chosen, first, _PAIRS)
    starts *= spread(words * height, starts)
    for word in range(words):
        for row in range(height):
            put(room, (word * pitch + row) * _PAIRS, gather(images, starts, word * height + row))


@helper
def _keep_first_lane(room: Array, plane: int, shape: Any, query: Array, level: int) -> None:
    words, height, pitch = shape
    for word in range(words):
        for row in range(height):
            place = np.uintp((level * words + word) * height + row)
            query[place] = element(room, (plane + word * pitch + row) * _PAIRS)


@Kernel
def _count_listed(
    x: Array,
    y: Array,
    listed: Array,  # a row has a vector of the query's index, its list, and a spare vector
    shape: Any,  # of a plane: words, height and pitch
    reaches: Array,  # (levels, 4): above, below, before and after
    sampled: Array,
    step: int,
    scratch_query: Array,  # flat (levels, words, height): the query, dilated by each level
    scratch: Array,
    out: Array,  # (queries, levels, the list's length in whole vectors), zeros
) -> None:
    words, height, pitch = shape
    queries, levels, length = out.shape
    size = words * pitch
    for query in range(queries):
        for group in range(-1, length // _PAIRS):  # the first is the query itself
            first = query * listed.shape[1] + (group + 1) * _PAIRS
            _take(scratch, x if group < 0 else y, listed, first, shape)
            for lane in range(_PAIRS):
                later = element(listed, first + _PAIRS + lane) * words * height
                for word in range(0, min(words * height, _PREFETCHED_WORDS), _LINE_WORDS):
                    prefetch(pointer(y), 8 * (later + word))
            near = 0
            for level in range(levels):
                if level:
                    grown = (1 + level % 2) * size
                    _grow(scratch, near, shape, grown)
                    near = grown
                if group < 0:
                    _keep_first_lane(scratch, near, shape, scratch_query, level)
                    continue
                if not _mark_apart(scratch, scratch_query, level, near, shape, 3 * size):
                    break
                above, below = reaches[level, 0], reaches[level, 1]
                before, after = reaches[level, 2], reaches[level, 3]
                apart = _dilate_across(scratch, 3 * size, 4 * size, shape, before, after)
                counts = spread(0, _at(scratch, 0))
                for word in range(words):
                    mask = spread(element(sampled, word), counts)
                    top = apart + word * pitch
                    counts += _count_down(scratch, top, height, (above, below), step, mask)
                put(out, (query * levels + level) * length + group * _PAIRS, counts)


def listed_tails(x: Array, y: Array, listed: Array, geometry: Geometry, *, summed: bool) -> Array:
    _, words, height = x.shape
    queries, length = listed.shape
    levels = geometry.depth
    reaches = np.array([geometry.reach(0, k) + geometry.reach(1, k) for k in range(levels)])
    pitch = height + 2 * (sum(geometry.reach(0, 0)) + 1)
    settings = (words, height, pitch), reaches, geometry.sampled_words, geometry.step[0]
    tails = np.empty((1 if summed else levels, queries, length), np.int64)
    each = max(1, _WORDS_PER_TASK // ((length + 2 * _PAIRS) * words * height * levels))

    def count(first: int) -> None:
        part = slice(first, first + each)
        lists = np.pad(listed[part], [(0, 0), (_PAIRS, -length % _PAIRS + _PAIRS)], "edge")
        lists[:, :_PAIRS] = np.arange(len(lists))[:, None]
        room = scratch("listed planes", (_PLANES * words * pitch * _PAIRS * 8,)).view(np.uint64)
        room.fill(0)
        query = scratch("listed query", (levels * words * height * 8,)).view(np.uint64)
        found = np.zeros((len(lists), levels, lists.shape[1] - 2 * _PAIRS), np.uint64)
        _count_listed(x[part], y, lists, *settings, query, room, found)
        by_level = found[..., :length].swapaxes(0, 1)
        tails[:, part] = by_level.sum(axis=0) if summed else by_level

    for_each(count, range(0, queries, each))
    return tails
