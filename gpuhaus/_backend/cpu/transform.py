"""The exact distance transform on the CPU.

The first axis is two sweeps. On each later one, a position's best site on its line never moves
left as the position moves right. So sites are found by bisection for one anchor in each block of
positions, and a block then tries, in all its lanes at once, only those between its two anchors'.
"""

import functools
from typing import Any

import numpy as np

from gpuhaus._backend.cpu import packs
from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.packs import element, fetch, lesser, put, spread
from gpuhaus._backend.cpu.workspace import scratch
from gpuhaus._backend.interface import FEATURE_LANES, Array, Norm
from gpuhaus._backend.threads import for_each

_NO_SITE = 2**15  # a gap of this or more; with a side's length added it still fits uint16
_PIXELS_PER_TASK = 2**19
_SCAN = 8
_MARGIN = 64  # of infinities on either side of a line, at least a block
_NEAR = 12  # up to this distance, trying every offset beats finding anchors
_STRIP = 16  # columns turned into lines at once


@Kernel
def _count_gaps(masks: Array, first: int, stop: int, out: Array) -> None:
    """Steps along axis 1 to the nearest foreground, for some columns of (n, length, inner)."""
    length, one = masks.shape[1], np.uint16(1)
    for item in range(len(masks)):
        mask, gap = masks[item, 0, first:stop], out[item, 0, first:stop]
        for x in range(len(gap)):
            gap[x] = 0 if mask[x] else _NO_SITE
        for y in range(1, length):
            mask, last, gap = masks[item, y, first:stop], gap, out[item, y, first:stop]
            for x in range(len(gap)):
                further = np.uint16(last[x] + one)
                gap[x] = np.uint16(0) if mask[x] else further
        for y in range(length - 2, -1, -1):
            last, gap = gap, out[item, y, first:stop]
            for x in range(len(gap)):
                gap[x] = min(gap[x], np.uint16(last[x] + one))


@functools.cache
def _kernels(norm: Norm, block: int) -> tuple[Kernel, Kernel]:
    squares, takes_maxima = norm == Norm.EUCLIDEAN, norm == Norm.CHEBYSHEV

    @helper
    def join(a: Any, b: Any) -> Any:
        return packs.greater(a, b) if takes_maxima else a + b

    @helper
    def gap_cost(gap: Any, unit: Any, like: Array) -> Any:
        length = like.dtype.type(np.int32(gap)) * unit
        cost = length * length if squares else length
        return cost if gap < _NO_SITE else like.dtype.type(np.inf)

    @helper
    def best_site(line: Array, costs: Array, x: int, low: int, high: int) -> Any:
        """The leftmost of the best sites for x, from `low` to `high`."""
        origin = len(costs) // 2 - x
        best = join(fetch(line, _MARGIN + low, _SCAN), fetch(costs, origin + low, _SCAN))
        sites = where = packs.lane_numbers(best)
        for site in range(low + _SCAN, high + 1, _SCAN):
            sites = sites + spread(_SCAN, sites)
            value = join(fetch(line, _MARGIN + site, _SCAN), fetch(costs, origin + site, _SCAN))
            where, best = packs.if_below(value, best, sites, where), lesser(value, best)
        where = packs.if_below(spread(packs.least(best), best), best, spread(1e9, best), where)
        return min(low + np.int64(packs.least(where)), high)

    @helper
    def reach(cost: Any, per_unit: Any) -> Any:
        """No site further off than this can match a cost."""
        return np.int64(min((np.sqrt(cost) if squares else cost) * per_unit, 1e6) * 1.00001)

    @helper
    def pass_over(
        line: Array, length: int, costs: Array, unit: Any, anchors: Array, out: Array, final: bool
    ) -> None:
        """Write whole blocks of `out`. `costs` has offset 0 in its middle."""
        blocks, middle, per_unit = -(-length // block), len(costs) // 2, 1 / unit
        anchors[0], anchors[blocks], anchored = 0, length - 1, False
        for index in range(blocks):
            x = index * block
            best = fetch(line, _MARGIN + x, block)
            # Lanes past the end are infinite, and need nothing.
            inside = packs.lane_numbers(best), spread(length - x, best)
            worst = packs.greatest(packs.if_below(inside[0], inside[1], best, spread(0, best)))
            if worst <= element(costs, middle + _NEAR):
                for offset in range(1, reach(worst, per_unit) + 1):
                    left = fetch(line, _MARGIN + x - offset, block)
                    nearer = lesser(left, fetch(line, _MARGIN + x + offset, block))
                    best = lesser(join(nearer, spread(element(costs, middle + offset), best)), best)
            else:
                if not anchored:
                    anchored, step = True, 1
                    while 2 * step < blocks:
                        step *= 2
                    while step:
                        for each in range(step, blocks, 2 * step):
                            low = element(anchors, each - step)
                            high, at = element(anchors, min(each + step, blocks)), each * block
                            if low <= at <= high:
                                far = reach(element(line, _MARGIN + at), per_unit)
                                low, high = max(low, at - far), min(high, at + far)
                            anchors[each] = best_site(line, costs, at, low, high)
                        step //= 2
                for site in range(element(anchors, index), element(anchors, index + 1) + 1):
                    height = spread(element(line, _MARGIN + site), best)
                    best = lesser(join(fetch(costs, middle + x - site, block), height), best)
            best = packs.root(best) if squares and final else best
            if x + block <= len(out):
                put(out, x, best)
            else:
                put(line, _MARGIN + length + _MARGIN, best)
                for i in range(length - x):
                    out[x + i] = line[_MARGIN + length + _MARGIN + i]

    def rows(
        values: Array, units: Array, costs: Array, scratch: Array, scratch_2: Array, out: Array
    ) -> None:
        """The last pass, over (n, length) gaps or costs. `values` may be `out`."""
        length, line = out.shape[1], scratch[_MARGIN:]
        scratch[:] = np.inf
        for row in range(len(out)):
            source = values[row]
            if values.itemsize == 2:
                for x in range(length):
                    line[x] = gap_cost(source[x], units[0], out)
            else:
                for x in range(length):
                    line[x] = source[x]
            pass_over(scratch, length, costs, units[-1], scratch_2, out[row], True)

    def columns(
        gaps: Array, units: Array, costs: Array, scratch: Array, scratch_2: Array, out: Array
    ) -> None:
        """The middle pass of a volume, along axis 1 of (n, length, width) gaps."""
        count, length, width = out.shape
        lines, results = scratch[0], scratch[1]
        lines[:] = np.inf
        for plane in range(count):
            for left in range(0, width, _STRIP):
                strip = min(_STRIP, width - left)
                for y in range(length):
                    source = gaps[plane, y, left:]
                    for i in range(strip):
                        lines[i, np.uint64(_MARGIN + y)] = gap_cost(source[i], units[0], out)
                for i in range(strip):
                    pass_over(lines[i], length, costs, units[1], scratch_2, results[i], False)
                for y in range(length):
                    target = out[plane, y, left:]
                    for i in range(strip):
                        target[i] = results[i, y]

    variant = f"{norm.name}_{block}"
    return Kernel(rows, variant), Kernel(columns, variant)


@functools.lru_cache(maxsize=16)
def _costs(length: int, unit: float, norm: Norm, dtype: np.dtype) -> Array:
    lengths = np.abs(np.arange(-length - _MARGIN, length + _MARGIN + 1, dtype=dtype)) * unit
    return lengths * lengths if norm == Norm.EUCLIDEAN else lengths


def distance_transform(
    masks: Array, units: tuple[float, ...], norm: Norm, dtype: np.dtype
) -> Array:
    gaps, result = np.empty(masks.shape, np.uint16), np.empty(masks.shape, dtype)
    stacks = [each.reshape(*masks.shape[:2], -1) for each in (masks, gaps)]
    count, length, inner = stacks[0].shape
    items, span = max(1, _PIXELS_PER_TASK // masks[0].size), max(2048, _PIXELS_PER_TASK // length)
    spans = -(-inner // span)

    def count_gaps(task: int) -> None:
        part, first = slice(task // spans * items, (task // spans + 1) * items), task % spans * span
        _count_gaps(stacks[0][part], first, first + span, stacks[1][part])

    for_each(count_gaps, range(-(-count // items) * spans))

    rows, columns = _kernels(norm, 128 // dtype.itemsize)
    is_volume, steps = masks.ndim == 4, np.array(units, dtype)
    sources, targets = (each.reshape(-1, *masks.shape[2:]) for each in (gaps, result))
    width, per_task = masks.shape[-1], max(1, _PIXELS_PER_TASK // sources[0].size)

    def run(kernel: Kernel, axis: int, lines: tuple[int, ...], values: Array, out: Array) -> None:
        side = masks.shape[axis]
        # An odd number of cache lines, so that the lines of a strip do not evict each other.
        room = scratch(
            "lines", (*lines, ((side + 3 * _MARGIN) * dtype.itemsize // 64 + 1 | 1) * 64)
        )
        anchors = scratch("anchors", (side // 4 * 8 + 16,)).view(np.int64)
        kernel(
            values, steps, _costs(side, units[axis], norm, dtype), room.view(dtype), anchors, out
        )

    def finish(first: int) -> None:
        values, out = sources[first : first + per_task], targets[first : first + per_task]
        if is_volume:
            run(columns, -2, (2, _STRIP), values, out)
            values = out = out.reshape(-1, width)
        run(rows, -1, (), values, out)

    for_each(finish, range(0, len(sources), per_task))
    return result


@Kernel
def _fold_rows(table: Array, rows: Array, spans: Array, largest: bool, out: Array) -> None:
    width = table.shape[1]
    for column in range(0, width, FEATURE_LANES):
        for span in range(len(out)):
            total = spread(0, fetch(table, 0, FEATURE_LANES))
            for index in range(spans[0, span], spans[1, span]):
                values = fetch(table, element(rows, index) * width + column, FEATURE_LANES)
                total = packs.greater(total, values) if largest else total + values
            put(out, span * width + column, total)


def fold_rows(table: Array, rows: Array, spans: Array, largest: bool) -> Array:
    result = np.empty((spans.shape[1], table.shape[1]))
    _fold_rows(table, rows, spans, largest, result)
    return result
