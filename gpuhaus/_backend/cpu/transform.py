"""The exact distance transform on the CPU.

The first axis is two sweeps. Each later one is a pass over its lines, a few planes at a time.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuhaus._backend.cpu import packs
from gpuhaus._backend.cpu.envelope import (
    MARGIN,
    NO_SITE,
    STRIP,
    block_for,
    line_passes,
    line_room,
    offset_costs,
)
from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.packs import element, fetch, put, spread
from gpuhaus._backend.interface import FEATURE_LANES, Array, Norm
from gpuhaus._backend.threads import for_each

_PIXELS_PER_TASK = 2**19


@Kernel
def _count_gaps(masks: Array, first: int, stop: int, out: Array) -> None:
    """Steps along axis 1 to the nearest foreground, for some columns of (n, length, inner)."""
    length = masks.shape[1]
    one = np.uint16(1)
    for item in range(len(masks)):
        mask = masks[item, 0, first:stop]
        gap = out[item, 0, first:stop]
        for x in range(len(gap)):
            gap[x] = 0 if mask[x] else NO_SITE
        for y in range(1, length):
            mask = masks[item, y, first:stop]
            last = gap
            gap = out[item, y, first:stop]
            for x in range(len(gap)):
                further = np.uint16(last[x] + one)
                gap[x] = np.uint16(0) if mask[x] else further
        for y in range(length - 2, -1, -1):
            last = gap
            gap = out[item, y, first:stop]
            for x in range(len(gap)):
                gap[x] = min(gap[x], np.uint16(last[x] + one))


@helper
def _has_no_gap(gaps: Array, start: int, count: int) -> bool:
    """Whether up to a strip of flat gaps are all 0."""
    if count == STRIP:
        return packs.greatest(fetch(gaps, start, STRIP)) == 0
    total = 0
    for i in range(count):
        total |= element(gaps, start + i)
    return total == 0


@functools.cache
def _kernels(norm: Norm, block: int) -> tuple[Kernel, Kernel]:
    gap_cost, least_costs, _ = line_passes(norm, block)

    def rows(
        values: Array, units: Array, costs: Array, scratch: Array, scratch_2: Array, out: Array
    ) -> None:
        """The last pass, over (n, length) gaps or costs. `values` may be `out`."""
        length = out.shape[1]
        line = scratch[MARGIN:]
        scratch[:] = np.inf
        for row in range(len(out)):
            source = values[row]
            if values.itemsize == 2:
                for x in range(length):
                    line[x] = gap_cost(source[x], units[0], out)
            else:
                has_cost = False
                for x in range(length):
                    line[x] = source[x]
                    has_cost |= source[x] != 0
                if not has_cost:
                    continue
            least_costs(scratch, length, costs, units[-1], scratch_2, out[row], True)

    def columns(
        gaps: Array, units: Array, costs: Array, scratch: Array, scratch_2: Array, out: Array
    ) -> None:
        """The middle pass of a volume, along axis 1 of (n, length, width) gaps, into zeros."""
        count, length, width = out.shape
        lines = scratch[0]
        results = scratch[1]
        lines[:] = np.inf
        for plane in range(count):
            for left in range(0, width, STRIP):
                strip = min(STRIP, width - left)
                # One row of sites at either end hides whatever lies beyond it.
                corner = plane * length * width + left
                top = 0
                bottom = length
                while top < length and _has_no_gap(gaps, corner + top * width, strip):
                    top += 1
                if top == length:
                    continue
                while _has_no_gap(gaps, corner + (bottom - 1) * width, strip):
                    bottom -= 1
                top = max(top - 1, 0)
                bottom = min(bottom + 1, length)
                for y in range(top, bottom):
                    source = gaps[plane, y, left:]
                    for i in range(strip):
                        lines[i, np.uint64(MARGIN + y)] = gap_cost(source[i], units[0], out)
                for i in range(strip):
                    line = lines[i, top:]
                    least_costs(line, bottom - top, costs, units[1], scratch_2, results[i], False)
                for y in range(bottom - top):
                    target = out[plane, top + y, left:]
                    for i in range(strip):
                        target[i] = results[i, y]

    variant = f"{norm.name}_{block}"
    return Kernel(rows, variant), Kernel(columns, variant)


def sweep_first_axis(kernel: Callable[[Array, int, int, Array], Any], images: Array) -> Array:
    """uint16 like (n, ...) images, from a kernel that fills some columns of (n, length, inner)."""
    result = np.empty(images.shape, np.uint16)
    source = images.reshape(*images.shape[:2], -1)
    target = result.reshape(source.shape)
    count, length, inner = source.shape
    if images.size <= _PIXELS_PER_TASK:
        kernel(source, 0, inner, target)
        return result
    items = max(1, _PIXELS_PER_TASK // (length * inner))
    span = max(2048, _PIXELS_PER_TASK // length)
    spans = -(-inner // span)

    def sweep(task: int) -> None:
        part = slice(task // spans * items, (task // spans + 1) * items)
        first = task % spans * span
        kernel(source[part], first, first + span, target[part])

    for_each(sweep, range(-(-count // items) * spans))
    return result


def for_each_part(work: Callable[..., None], *arrays: Array) -> None:
    """Give `work` the same few planes of (n, ...) volumes, or rows of (n, ...) images."""
    stacks = [each.reshape(-1, *each.shape[2:]) for each in arrays]
    if stacks[0].size <= _PIXELS_PER_TASK:
        work(*stacks)
        return
    count = max(1, _PIXELS_PER_TASK // stacks[0][0].size)
    for_each(
        lambda first: work(*(each[first : first + count] for each in stacks)),
        range(0, len(stacks[0]), count),
    )


def pass_columns(gaps: Array, units: tuple[float, ...], norm: Norm, out: Array) -> None:
    """Costs over a volume's first two axes, from some planes' gaps, into zeros."""
    _, columns = _kernels(norm, block_for(out.dtype))
    length = out.shape[1]
    costs = offset_costs(length, units[1], norm, out.dtype)
    room = line_room((2, STRIP), length, out.dtype)
    columns(gaps, np.array(units, out.dtype), costs, *room, out)


def pass_rows(values: Array, units: tuple[float, ...], norm: Norm, out: Array) -> None:
    """Distances from an image's gaps, or from a volume's costs, which are `out` itself."""
    dtype = out.dtype
    rows, _ = _kernels(norm, block_for(dtype))
    length = out.shape[-1]
    costs = offset_costs(length, units[-1], norm, dtype)
    room = line_room((), length, dtype)
    rows(values.reshape(-1, length), np.array(units, dtype), costs, *room, out.reshape(-1, length))


def distance_transform(
    masks: Array, units: tuple[float, ...], norm: Norm, dtype: np.dtype
) -> Array:
    is_volume = len(units) == 3
    result = np.empty(masks.shape, dtype)

    def finish(gaps: Array, out: Array) -> None:
        if is_volume:
            out.fill(0)
            pass_columns(gaps, units, norm, out)
        pass_rows(out if is_volume else gaps, units, norm, out)

    for_each_part(finish, sweep_first_axis(_count_gaps, masks), result)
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
