"""The points that stand for masks and labels, found 64 voxels at a time as bits."""

import functools
import math
from typing import Any

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper, simplified_helper
from gpuhaus._backend.cpu.packs import (
    bit_count,
    element,
    fetch,
    lesser,
    lowest_bit,
    spread,
    unequal,
)
from gpuhaus._backend.cpu.workspace import scratch
from gpuhaus._backend.interface import PATTERN_BITS, Array, Outline
from gpuhaus._backend.threads import for_each

_RUN = 64
_VOXELS_PER_TASK = 2**22
_KEYS_PER_CALL = 2**19  # more than the longest row can give


@helper
def _first_lanes(count: int) -> int:
    return -1 if count >= _RUN else (1 << max(count, 0)) - 1


@helper
def _is_blank(run: Any) -> Any:
    return not unequal(run, spread(0, run))


@functools.cache
def _kernel(kind: Outline, binary: bool) -> Kernel:
    corners = kind == Outline.CORNERS
    boundary = kind == Outline.BOUNDARY

    @simplified_helper
    def run_at(flat: Array, index: int, spare: Array) -> Any:
        """The labels from an index on, which may hang over either end of the array."""
        if 0 <= index <= len(flat) - _RUN:
            run = fetch(flat, index, _RUN)
        else:
            for lane in range(_RUN):
                spare[lane] = element(flat, index + lane) if 0 <= index + lane < len(flat) else 0
            run = fetch(spare, 0, _RUN)
        return lesser(run, spread(1, run)) if binary else run

    @helper
    def label_at(flat: Array, index: int) -> Any:
        value = np.int64(element(flat, index))
        return min(value, 1) if binary else value

    def outline_rows(
        flat: Array,
        others: Array,
        sizes: Array,
        row: int,
        stop: int,
        scratch: Array,
        out_counts: Array,
        out: Array,
    ) -> tuple[int, int]:
        """Write keys until `out` may overflow. Returns the next row, and the number of keys."""
        depth, height, width, thick, labels, first_item = sizes[:6]
        y_shift, z_shift, owner_shift = sizes[6:]
        rows = height + corners
        planes = depth + corners * thick
        item = row // rows // planes
        z = row // rows % planes
        y = row % rows
        plane = height * width
        found = 0
        while row < stop and found + 8 * (width + 1) <= len(out):
            start = ((item * depth + z) * height + y) * width
            if not corners:
                at = start
                end = min(stop * width, len(flat) - _RUN)
                while at < end and _is_blank(fetch(flat, at, _RUN)):
                    at += _RUN
                if at >= start + width:
                    row = min(at // width, stop)
                    item = row // rows // planes
                    z = row // rows % planes
                    y = row % rows
                    continue
            base = (item * labels - 1 << owner_shift) + (z << z_shift) + (y << y_shift)
            for x in range(0, width + corners, _RUN):
                at = start + x
                run = run_at(flat, start + x, scratch)
                zero = spread(0, run)
                inside = _first_lanes(width - x)
                chosen = unequal(run, zero) & inside if z < depth and y < height else 0
                left = chosen
                if left:
                    alike = ~unequal(run, run_at(others, at, scratch)) if len(others) else 0
                    while left:
                        label = label_at(flat, at + lowest_bit(left))
                        same = left & ~unequal(run, spread(label, run))
                        owner = (item - first_item) * labels + label - 1
                        out_counts[owner, 0] += bit_count(same)
                        out_counts[owner, 1] += bit_count(same & alike)
                        left ^= same
                if boundary and chosen and 0 < y < height - 1 and thick <= z < depth - thick:
                    edge = (x == 0) | ~_first_lanes(width - x - 1)
                    for step in (1, width, plane * thick):
                        edge |= unequal(run, run_at(flat, at - step, scratch))
                        edge |= unequal(run, run_at(flat, at + step, scratch))
                    chosen &= edge
                if corners:
                    some = 0
                    uneven = 0
                    for voxel in range(8 if thick else 4):
                        back = thick & ~(voxel >> 2)
                        up = 1 & ~(voxel >> 1)
                        before = 1 & ~voxel
                        present = 0
                        if 0 <= z - back < depth and 0 <= y - up < height:
                            other = run_at(flat, at - back * plane - up * width - before, scratch)
                            present = _first_lanes(width - x + before) & ~(before & (x == 0))
                            some |= present & unequal(other, zero)
                            uneven |= unequal(other, run)
                        uneven |= ~present
                    chosen = some & uneven
                while chosen:
                    lane = lowest_bit(chosen)
                    chosen &= chosen - 1
                    key = base + (x + lane << PATTERN_BITS)
                    if not corners:
                        out[found] = key + (label_at(flat, at + lane) << owner_shift)
                        found += 1
                        continue
                    first = found
                    for voxel in range(8 if thick else 4):
                        back = thick & ~(voxel >> 2)
                        up = 1 & ~(voxel >> 1)
                        before = 1 & ~voxel
                        within = 0 <= z - back < depth and 0 <= y - up < height
                        if within and 0 <= x + lane - before < width:
                            label = label_at(flat, at + lane - back * plane - up * width - before)
                            if label:
                                own = key + (label << owner_shift)
                                slot = first
                                while slot < found and (out[slot] ^ own) >> PATTERN_BITS:
                                    slot += 1
                                out[slot] = (own if slot == found else out[slot]) | 1 << voxel
                                found += slot == found
            row = row + 1
            y = y + 1
            if y == rows:
                y = 0
                z = z + 1
                if z == planes:
                    z = 0
                    item = item + 1
        return row, found

    return Kernel(outline_rows, variant=f"{kind.name}_{binary}")


def outline_keys(
    images: Array, others: Array | None, labels: int | None, kind: Outline
) -> tuple[Array, Array]:
    kernel = _kernel(kind, labels is None)
    each = labels or 1
    flat = images.reshape(-1)
    depth, height, width = (1, *images.shape[1:])[-3:]
    others = flat[:0] if others is None else others.reshape(-1)
    y_shift = PATTERN_BITS + width.bit_length()
    z_shift = y_shift + height.bit_length()
    is_volume = images.ndim == 4
    owner_shift = z_shift + depth.bit_length() if is_volume else z_shift
    shifts = y_shift, z_shift, owner_shift
    rows_each = math.prod(side + (kind == Outline.CORNERS) for side in images.shape[1:-1])
    rows = len(images) * rows_each
    per_task = max(1, _VOXELS_PER_TASK // max(width, _RUN))
    parts: dict[int, Array] = {}
    tallies: list[tuple[int, Array]] = []

    def find(row: int) -> None:
        stop = min(row + per_task, rows)
        first = row // rows_each
        sizes = np.array([depth, height, width, is_volume, each, first, *shifts])
        counts = np.zeros((((stop - 1) // rows_each + 1 - first) * each, 2), np.int64)
        spare = scratch("run", (_RUN * flat.itemsize,)).view(flat.dtype)
        room = scratch("keys", (8 * _KEYS_PER_CALL,)).view(np.int64)
        while row < stop:
            row, found = kernel(flat, others, sizes, row, stop, spare, counts, room)
            parts[row] = room[:found].copy()
        tallies.append((first * each, counts))

    for_each(find, range(0, rows, per_task))
    keys = np.concatenate([parts.pop(row) for row in sorted(parts)])
    if each > 1:
        keys.sort()
    totals = np.zeros((len(images) * each, 2), np.int64)
    for first, counts in tallies:
        totals[first : first + len(counts)] += counts
    return keys, totals
