"""Trees of bounding boxes on the CPU. The points of one leaf search together, one to a lane."""

import functools
from typing import Any

import numpy as np

from gpuhaus._backend.cpu import packs
from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.packs import element, fetch, greater, if_below, lesser, put, spread
from gpuhaus._backend.interface import FAN, Array, Forest, Norm
from gpuhaus._backend.threads import for_each

_LEAVES_PER_TASK = 2**10
_MOST_UNROLLED_AXES = 3


@Kernel
def _curve_keys(
    points: Array,
    starts: Array,
    units: Array,
    spread: Array,
    steps: Array,
    set_shift: int,
    cell_shift: int,
    scratch: Array,
    out: Array,
) -> None:
    for owner in range(len(starts) - 1):
        first = starts[owner]
        stop = starts[owner + 1]
        side = 1e-300
        if first == stop:
            continue
        for axis in range(len(units)):
            values = points[axis, first:stop]
            low = high = values[0]
            for i in range(len(values)):
                low = min(low, values[i])
                high = max(high, values[i])
            scratch[axis] = low
            side = max(side, (np.float64(high) - low) * units[axis])
        keys = out[first:stop]
        for i in range(len(keys)):
            keys[i] = 0
        for axis in range(len(units)):
            values = points[axis, first:stop]
            corner = scratch[axis]
            scale = units[axis] / side * (len(spread) - 0.5)
            for i in range(len(keys)):
                cut = min(np.int64((values[i] - corner) * scale), len(spread) - 1)
                keys[i] += element(spread, max(cut, 0)) << axis
        axes = len(units)
        digit = (1 << len(units)) - 1
        for i in range(len(keys)):
            state = 0
            cell = 0
            for shift in range(packs.lowest_bit(len(spread)) * axes - axes, -1, -axes):
                state = element(steps, state & ~digit | keys[i] >> shift & digit)
                cell = cell << axes | state & digit
            keys[i] = (owner << set_shift) + (cell << cell_shift) + i


def curve_keys(
    points: Array, starts: Array, units: Array, curve: tuple[Array, Array], shifts: tuple[int, int]
) -> Array:
    keys = np.empty(points.shape[1], np.int64)
    _curve_keys(points, starts, units, *curve, *shifts, np.empty(len(units)), keys)
    return keys


@Kernel
def _enclose(lows: Array, highs: Array, children: Array, parents: Array, out: Array) -> None:
    for axis in range(len(lows)):
        row = axis * lows.shape[1]
        for owner in range(len(parents) - 1):
            child = children[owner]
            for box in range(parents[owner], parents[owner + 1]):
                low = fetch(lows, row + child, FAN)
                high = fetch(highs, row + child, FAN)
                lanes = packs.lane_numbers(low)
                count = spread(children[owner + 1] - child, low)
                out[0, axis, box] = packs.least(if_below(lanes, count, low, spread(np.inf, low)))
                high = if_below(lanes, count, high, spread(-np.inf, high))
                out[1, axis, box] = packs.greatest(high)
                child += FAN


def enclose(forest: Forest, level: int, count: int) -> None:
    lows, highs = (forest.points,) * 2 if level == 1 else forest.boxes
    _enclose(lows, highs, forest.starts[level - 1], forest.starts[level], forest.boxes)


@functools.cache
def _search_kernel(norm: Norm, known_axes: int, scaled: bool, ranked: bool, tagged: bool) -> Kernel:
    squares = norm == Norm.EUCLIDEAN
    takes_maxima = norm == Norm.CHEBYSHEV

    @helper
    def cost(difference: Any, unit: float) -> Any:
        length = difference * spread(unit, difference) if scaled else difference
        return length * length if squares else packs.magnitude(length)

    @helper
    def join(total: Any, part: Any) -> Any:
        return greater(total, part) if takes_maxima else total + part

    @helper
    def between(low: Any, high: Any, other_low: Any, other_high: Any, unit: float) -> Any:
        return cost(greater(greater(other_low - high, low - other_high), spread(0, low)), unit)

    @helper
    def may_improve(bound: Any, best: Any) -> int:
        return packs.at_most(bound, best) if tagged else packs.below(bound, best)

    def search(
        points: Array,
        boxes: Array,
        starts: Array,
        units: Array,
        pairs: Array,
        tags: Array,
        largest_only: bool,
        first_task: int,
        stop_task: int,
        scratch_bounds: Array,
        scratch_path: Array,
        scratch_ranks: Array,
        out: Array,
    ) -> None:
        """A task is one leaf's worth of one row of `out`."""
        axes = known_axes or len(units)
        width = out.shape[1]
        point_row = points.shape[1]
        box_row = boxes.shape[2]
        to_highs = axes * box_row
        leaves = -(-width // FAN)
        lanes = packs.lane_numbers(fetch(points, 0, FAN))
        zero = spread(0, lanes)
        infinity = spread(np.inf, lanes)
        floor = -1.0  # a distance that its row is known to reach
        for task in range(first_task, stop_task):
            job, leaf = divmod(task, leaves)
            floor = floor if leaf else -1.0
            source = pairs[0, job]
            target = pairs[1, job]
            query = starts[0, source] + leaf * FAN
            count = min(starts[0, source + 1] - query, FAN)
            if count <= 0:
                continue
            own = starts[1, source] + leaf
            # Spare lanes start below any distance, so they never ask for a box.
            best = if_below(lanes, spread(count, lanes), infinity, spread(-1, lanes))
            worst = np.inf
            tag = zero
            if ranked:
                for place in range(len(scratch_ranks)):
                    put(scratch_ranks, place * FAN, best)
            top = 1
            while starts[top, target + 1] - starts[top, target] > FAN:
                top += 1
            level = top
            opening = True
            scratch_path[level] = 0
            while level <= top:
                group = starts[level, target] + scratch_path[level]
                if opening:
                    bounds = zero
                    for axis in range(axes):
                        at = axis * box_row + group
                        mine = axis * box_row + own
                        low = spread(element(boxes, mine), zero)
                        high = spread(element(boxes, mine + to_highs), zero)
                        lows = fetch(boxes, at, FAN)
                        highs = fetch(boxes, at + to_highs, FAN)
                        bounds = join(bounds, between(low, high, lows, highs, element(units, axis)))
                    present = spread(starts[level, target + 1] - group, zero)
                    bounds = if_below(lanes, present, bounds, infinity)
                    opening = False
                else:
                    bounds = fetch(scratch_bounds, level * FAN, FAN)
                nearest = packs.least(bounds)
                if nearest == np.inf or (nearest > worst if tagged else nearest >= worst):
                    level += 1
                    continue
                child = packs.lowest_bit(packs.at_most(bounds, spread(nearest, zero)))
                elsewhere = packs.magnitude(lanes - spread(child, zero))
                put(scratch_bounds, level * FAN, if_below(zero, elsewhere, bounds, infinity))

                bound = zero
                for axis in range(axes):
                    at = axis * box_row + group + child
                    xs = fetch(points, axis * point_row + query, FAN)
                    low = spread(element(boxes, at), zero)
                    high = spread(element(boxes, at + to_highs), zero)
                    bound = join(bound, between(xs, xs, low, high, element(units, axis)))
                if not may_improve(bound, best):
                    continue
                below = (scratch_path[level] + child) * FAN
                if level > 1:
                    level = level - 1
                    opening = True
                    scratch_path[level] = below
                    continue

                first = starts[0, target] + below
                for site in range(first, min(first + FAN, starts[0, target + 1])):
                    apart = fetch(points, query, FAN) - spread(element(points, site), zero)
                    distance = cost(apart, element(units, 0))
                    for axis in range(1, axes):
                        xs = fetch(points, axis * point_row + query, FAN)
                        apart = xs - spread(element(points, axis * point_row + site), zero)
                        distance = join(distance, cost(apart, element(units, axis)))
                    if tagged:
                        other = spread(element(tags, site), zero)
                        kept = if_below(best, distance, tag, lesser(tag, other))
                        tag = if_below(distance, best, other, kept)
                    if not ranked:
                        best = lesser(best, distance)
                    elif may_improve(distance, best):
                        for place in range(len(scratch_ranks)):
                            held = fetch(scratch_ranks, place * FAN, FAN)
                            best = lesser(held, distance)
                            distance = greater(held, distance)
                            put(scratch_ranks, place * FAN, best)
                best = if_below(best, spread(floor, zero), spread(-1, zero), best)
                worst = packs.greatest(best)

            floor = max(floor, worst) if largest_only else floor
            best = greater(best, zero)
            if tagged:
                put(scratch_bounds, 0, tag)
            else:
                put(scratch_bounds, 0, packs.root(best) if squares else best)
            results = out[job, leaf * FAN :]
            for lane in range(count):
                results[lane] = scratch_bounds[0, lane]

    return Kernel(search, variant=f"{norm.name}_{known_axes}_{scaled}_{ranked}_{tagged}")


def nearest(
    forest: Forest,
    pairs: Array,
    width: int,
    norm: Norm,
    rank: int,
    tags: Array | None,
    largest_only: bool,
) -> Array:
    axes = len(forest.units)
    levels = len(forest.starts)
    known_axes = axes if 1 < axes <= _MOST_UNROLLED_AXES else 0
    is_scaled = set(forest.units.tolist()) != {1}
    kernel = _search_kernel(norm, known_axes, is_scaled, rank > 1, tags is not None)
    result = np.zeros((pairs.shape[1], width))
    tasks = len(result) * -(-width // FAN)
    per_task = max(1, _LEAVES_PER_TASK // rank // (1 if known_axes else axes))

    def search(first: int) -> None:
        room = np.empty((levels, FAN)), np.empty(levels, np.int64), np.empty((rank, FAN))
        given = forest.units if tags is None else tags
        kernel(
            *forest, pairs, given, largest_only, first, min(first + per_task, tasks), *room, result
        )

    for_each(search, range(0, tasks, per_task))
    return result
