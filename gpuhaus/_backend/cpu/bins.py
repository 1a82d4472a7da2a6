"""How many thresholds each value reaches, by the quickest way that is exact for a grid.

Both estimates never fall as the value rises. So trying them at the thresholds themselves proves
what they give for every value between.
"""

from typing import Any

import numpy as np

from gpuhaus._backend.cpu.floats import fma
from gpuhaus._backend.cpu.jit import helper
from gpuhaus._backend.interface import Array

_COMPUTED, _COMPARED, _SEARCHED = range(3)
_NUDGE = 1e-11  # of a step: above float64's rounding, and far below the gaps between float32s


@helper
def _line(grid: Array, lead: float) -> Any:
    """The grid's ends, and the line that gives `lead` at the first and rises by 1 for each step."""
    scale = (len(grid) - 1) / (np.float64(grid[-1]) - grid[0])
    return grid[0], grid[-1], scale, lead - grid[0] * scale


@helper
def _estimate(value: float, line: Any) -> Any:
    """The line's height, rounded down; 0 before the grid, and for NaN."""
    low, high, scale, offset = line
    place = fma(value if value < high else high, scale, offset)
    return np.int32(place if value >= low else 0.0)


@helper
def method_for(grid: Array) -> int:
    """The `method` to give `find_bins`."""
    nearest = _line(grid, 0.5)
    reached = _line(grid, 1 + _NUDGE)
    method = _COMPUTED
    if not (0 < nearest[2] < np.inf and abs(nearest[3]) < 1e15):
        return _SEARCHED
    for i in range(len(grid)):
        if _estimate(grid[i], nearest) != i:
            return _SEARCHED
        before = np.nextafter(grid[i], grid.dtype.type(-np.inf))
        if _estimate(before, reached) != i or _estimate(grid[i], reached) != i + 1:
            method = _COMPARED
    return method


@helper
def find_bins(values: Array, grid: Array, method: int, out: Array) -> None:
    """Fill uint32 `out` with each value's number of thresholds at or below it."""
    kind = grid.dtype.type
    if method != _SEARCHED:
        line = _line(grid, 1 + _NUDGE if method == _COMPUTED else 0.5)
        for i in range(len(values)):
            out[i] = _estimate(kind(values[i]), line)
        if method == _COMPARED:  # only the nearest threshold is in doubt
            for i in range(len(values)):
                out[i] += np.uint32(kind(values[i]) >= grid[out[i]])
    else:  # a binary search with no branch to mispredict
        for i in range(len(values)):
            out[i] = 0
        left = len(grid)
        while left:
            half = np.uint32(max(left // 2, 1))
            for i in range(len(values)):
                out[i] += half * np.uint32(kind(values[i]) >= grid[np.uint32(out[i] + half - 1)])
            left -= int(half)
