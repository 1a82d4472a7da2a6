"""One line of a distance transform on the CPU: each position's cheapest site on the line.

A position's best site never moves left as the position moves right. So sites are found by bisection
for one anchor in each block of positions, and a block then tries, in all its lanes at once, only
those between its two anchors'.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._backend.cpu import packs
from gpuhaus._backend.cpu.jit import helper
from gpuhaus._backend.cpu.packs import element, fetch, if_below, lesser, put, spread
from gpuhaus._backend.interface import Array, Norm

NO_SITE = 2**15  # a gap of this or more; with a side's length added it still fits uint16
MARGIN = 64  # of infinities on either side of a line, at least a block
STRIP = 16  # columns turned into lines at once
_SCAN = 8
_NEAR = 12  # up to this distance, trying every offset beats finding anchors


class LinePasses(NamedTuple):
    """Helpers for one norm and block. A line starts `MARGIN` into its array."""

    gap_cost: Any
    least_costs: Any
    best_sites: Any


def block_for(dtype: np.dtype) -> int:
    """The positions that are worked on at once."""
    return 128 // dtype.itemsize


@functools.lru_cache(maxsize=16)
def offset_costs(length: int, unit: float, norm: Norm, dtype: np.dtype) -> Array:
    """The cost of each offset along a line, with offset 0 in the middle."""
    lengths = np.abs(np.arange(-length - MARGIN, length + MARGIN + 1, dtype=dtype)) * unit
    return lengths * lengths if norm == Norm.EUCLIDEAN else lengths


def line_room(lines: tuple[int, ...], length: int, dtype: np.dtype) -> tuple[Array, Array]:
    """Scratch for some lines with their margins, and for one line's anchors."""
    # An odd number of cache lines, so that the lines of a strip do not evict each other.
    size = ((length + 3 * MARGIN) * dtype.itemsize // 64 + 1 | 1) * 64 // dtype.itemsize
    return np.empty((*lines, size), dtype), np.empty(length // 4 + 2, np.int64)


@functools.cache
def line_passes(norm: Norm, block: int) -> LinePasses:
    squares = norm == Norm.EUCLIDEAN
    takes_maxima = norm == Norm.CHEBYSHEV

    @helper
    def join(a: Any, b: Any) -> Any:
        return packs.greater(a, b) if takes_maxima else a + b

    @helper
    def gap_cost(gap: Any, unit: Any, like: Array) -> Any:
        length = like.dtype.type(np.int32(gap)) * unit
        cost = length * length if squares else length
        return cost if gap < NO_SITE else like.dtype.type(np.inf)

    @helper
    def best_site(line: Array, costs: Array, x: int, low: int, high: int) -> Any:
        """The leftmost of the best sites for x, from `low` to `high`."""
        origin = len(costs) // 2 - x
        best = join(fetch(line, MARGIN + low, _SCAN), fetch(costs, origin + low, _SCAN))
        sites = where = packs.lane_numbers(best)
        for site in range(low + _SCAN, high + 1, _SCAN):
            sites = sites + spread(_SCAN, sites)
            value = join(fetch(line, MARGIN + site, _SCAN), fetch(costs, origin + site, _SCAN))
            where = if_below(value, best, sites, where)
            best = lesser(value, best)
        where = if_below(spread(packs.least(best), best), best, spread(1e9, best), where)
        return min(low + np.int64(packs.least(where)), high)

    @helper
    def reach(cost: Any, per_unit: Any) -> Any:
        """No site further off than this can match a cost."""
        return np.int64(min((np.sqrt(cost) if squares else cost) * per_unit, 1e6) * 1.00001)

    @helper
    def find_anchors(line: Array, length: int, costs: Array, per_unit: Any, anchors: Array) -> None:
        """Bounds on the sites of each block, which lie from its anchor to the next one's."""
        blocks = -(-length // block)
        anchors[0] = 0
        anchors[blocks] = length - 1
        step = 1
        while 2 * step < blocks:
            step *= 2
        while step:
            for each in range(step, blocks, 2 * step):
                low = element(anchors, each - step)
                high = element(anchors, min(each + step, blocks))
                at = each * block
                if low <= at <= high:
                    far = reach(element(line, MARGIN + at), per_unit)
                    low = max(low, at - far)
                    high = min(high, at + far)
                anchors[each] = best_site(line, costs, at, low, high)
            step //= 2

    @helper
    def highest(heights: Any, count: int) -> Any:
        """The highest of a block's first `count` lanes. The others lie past the line's end."""
        lanes = packs.lane_numbers(heights)
        return packs.greatest(if_below(lanes, spread(count, heights), heights, spread(0, heights)))

    @helper
    def least_costs(
        line: Array, length: int, costs: Array, unit: Any, anchors: Array, out: Array, final: bool
    ) -> None:
        """Write whole blocks of `out`, as far as it reaches."""
        middle = len(costs) // 2
        per_unit = 1 / unit
        anchored = False
        for index in range(-(-length // block)):
            x = index * block
            best = fetch(line, MARGIN + x, block)
            worst = highest(best, length - x)
            if worst <= element(costs, middle + _NEAR):
                for offset in range(1, reach(worst, per_unit) + 1):
                    left = fetch(line, MARGIN + x - offset, block)
                    nearer = lesser(left, fetch(line, MARGIN + x + offset, block))
                    best = lesser(join(nearer, spread(element(costs, middle + offset), best)), best)
            else:
                if not anchored:
                    find_anchors(line, length, costs, per_unit, anchors)
                    anchored = True
                for site in range(element(anchors, index), element(anchors, index + 1) + 1):
                    height = spread(element(line, MARGIN + site), best)
                    best = lesser(join(fetch(costs, middle + x - site, block), height), best)
            best = packs.root(best) if squares and final else best
            if x + block <= len(out):
                put(out, x, best)
            else:
                put(line, MARGIN + length + MARGIN, best)
                for i in range(length - x):
                    out[x + i] = line[MARGIN + length + MARGIN + i]

    @helper
    def best_sites(
        line: Array, length: int, costs: Array, unit: Any, anchors: Array, out: Array, sites: Array
    ) -> None:
        """Write whole blocks of costs, and of the leftmost sites that give them."""
        middle = len(costs) // 2
        per_unit = 1 / unit
        anchored = False
        for index in range(-(-length // block)):
            x = index * block
            own = fetch(line, MARGIN + x, block)
            worst = highest(own, length - x)
            best = spread(np.inf, own)
            where = spread(0, own)
            if worst <= element(costs, middle + _NEAR):
                far = reach(worst, per_unit)
                for offset in range(-far, far + 1):
                    cost = spread(element(costs, middle + offset), own)
                    value = join(fetch(line, MARGIN + x + offset, block), cost)
                    where = if_below(value, best, spread(x + offset, own), where)
                    best = lesser(value, best)
                where = where + packs.lane_numbers(own)
            else:
                if not anchored:
                    find_anchors(line, length, costs, per_unit, anchors)
                    anchored = True
                for site in range(element(anchors, index), element(anchors, index + 1) + 1):
                    height = element(line, MARGIN + site)
                    if height < np.inf:
                        value = join(fetch(costs, middle + x - site, block), spread(height, own))
                        where = if_below(value, best, spread(site, own), where)
                        best = lesser(value, best)
            put(out, x, best)
            put(sites, x, where)

    return LinePasses(gap_cost, least_costs, best_sites)
