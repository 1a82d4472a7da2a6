"""The distance from each voxel to another label, for all labels in one transform on the CPU.

On a line, a site beyond the end of a voxel's run of equal labels is never nearer than that end. So
a pass need not know the labels: it is the plain one, and its costs are then capped by the way to
the run's end.
"""

from typing import Any

import numpy as np

from gpuhaus._backend.cpu.envelope import NO_SITE
from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.transform import for_each_part, pass_columns, pass_rows, sweep_first_axis
from gpuhaus._backend.cpu.workspace import scratch
from gpuhaus._backend.interface import Array, Norm


@Kernel
def _count_run_gaps(labels: Array, signed: bool, first: int, stop: int, out: Array) -> None:
    """Steps along axis 1 to another label, for some columns of (n, length, inner)."""
    length = labels.shape[1]
    one = np.uint16(1)
    for item in range(len(labels)):
        row = labels[item, 0, first:stop]
        gap = out[item, 0, first:stop]
        for x in range(len(gap)):
            gap[x] = NO_SITE if signed | (row[x] != 0) else 0
        for y in range(1, length):
            before = row
            row = labels[item, y, first:stop]
            last = gap
            gap = out[item, y, first:stop]
            for x in range(len(gap)):
                further = np.uint16(last[x] + one)
                further = further if row[x] == before[x] else one
                gap[x] = further if signed | (row[x] != 0) else np.uint16(0)
        for y in range(length - 2, -1, -1):
            before = row
            row = labels[item, y, first:stop]
            last = gap
            gap = out[item, y, first:stop]
            for x in range(len(gap)):
                further = np.uint16(last[x] + one)
                gap[x] = min(gap[x], further if row[x] == before[x] else one)


@helper
def _capped(value: Any, gap: Any, unit: Any, squares: bool, like: Array) -> Any:
    length = like.dtype.type(np.int32(gap)) * unit
    cost = length * length if squares else length
    return cost if (gap < NO_SITE) & (cost < value) else value


@Kernel
def _cap(gaps: Array, units: Array, squares: bool, out: Array) -> None:
    """Lower flat costs to those of their gaps along the middle axis."""
    unit = units[1]
    for i in range(len(out)):
        out[i] = _capped(out[i], gaps[i], unit, squares, out)


@Kernel
def _finish_rows(labels: Array, units: Array, signed: bool, scratch: Array, out: Array) -> None:
    """Cap the distances of (n, length) rows by the ends of their runs, and give them signs."""
    length = labels.shape[1]
    unit = units[-1]
    for index in range(len(labels)):
        row = labels[index]
        target = out[index]
        first = row[0]
        is_mixed = False
        for x in range(length):
            is_mixed |= row[x] != first
        if is_mixed:
            # The two ways share a loop, since each step waits for the one before.
            ahead = scratch[0]
            behind = scratch[1]
            forwards = backwards = np.int64(NO_SITE)
            ahead[0] = behind[length - 1] = NO_SITE
            for x in range(1, length):
                here = np.uint64(x)
                back = np.uint64(length - 1 - x)
                forwards = (forwards & -np.int64(row[here] == row[np.uint64(x - 1)])) + 1
                backwards = (backwards & -np.int64(row[back] == row[np.uint64(length - x)])) + 1
                ahead[here] = forwards
                behind[back] = backwards
            for x in range(length):
                target[x] = _capped(target[x], min(ahead[x], behind[x]), unit, False, out)
        if signed and (is_mixed or first):
            for x in range(length):
                target[x] *= out.dtype.type(-1 if row[x] else 1)


def label_transform(
    labels: Array, units: tuple[float, ...], norm: Norm, dtype: np.dtype, signed: bool
) -> Array:
    is_volume = len(units) == 3
    steps = np.array(units, dtype)
    width = labels.shape[-1]
    result = np.zeros(labels.shape, dtype)

    def count_gaps(part: Array, first: int, stop: int, out: Array) -> None:
        _count_run_gaps(part, signed, first, stop, out)

    def finish(part: Array, gaps: Array, out: Array) -> None:
        if is_volume:
            pass_columns(gaps, units, norm, out)
            count_gaps(part, 0, width, gaps)
            _cap(gaps.ravel(), steps, norm == Norm.EUCLIDEAN, out.ravel())
        pass_rows(out if is_volume else gaps, units, norm, out)
        room = scratch("run gaps", (2, 2 * width)).view(np.uint16)
        _finish_rows(part.reshape(-1, width), steps, signed, room, out.reshape(-1, width))

    for_each_part(finish, labels, sweep_first_axis(count_gaps, labels), result)
    return result
