"""What is kept of a walk over all pairs: a whole matrix, or each image's best matches."""

import threading
from collections.abc import Callable

import numpy as np

from gpuhaus._backend.device import Placement, namespace
from gpuhaus._backend.interface import Array
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.comparison import Comparison, Packed, for_each_tile
from gpuhaus.allpairs.costs import Costs


def histograms_of(tails: Array, samples: int) -> Array:
    """uint32 (rows, columns, R + 1), from `count_tails` by level."""
    counts = namespace(tails).empty((*tails.shape[1:], len(tails) + 1), np.uint32)
    counts[..., 0] = samples - tails[0]
    counts[..., 1:-1] = (tails[:-1] - tails[1:]).transpose(1, 2, 0)
    counts[..., -1] = tails[-1]
    return counts


def fill_matrix(
    placement: Placement,
    comparison: Comparison,
    x: Packed,
    y: Packed | None,
    entries: Callable[[Array, int], Array],
    matrix: Array,
    *,
    summed: bool,
    progress: Progress | None,
) -> None:
    """Fill a matrix, where the caller's arrays live, with the `entries` of each tile."""

    def store(rows: slice, columns: slice, tails: Array) -> None:
        tile = placement.bring(entries(tails, comparison.samples))
        matrix[rows, columns] = tile
        if y is None and rows != columns:
            matrix[columns, rows] = tile.swapaxes(0, 1)

    for_each_tile(placement, comparison.geometry, x, y, store, summed=summed, progress=progress)


def smallest_keys(
    placement: Placement,
    comparison: Comparison,
    x: Packed,
    y: Packed | None,
    k: int,
    radix: int,
    costs: Costs,
    *,
    both_ways: bool = False,
    progress: Progress | None,
) -> list[Array]:
    """The k smallest keys, rising, of each image of x; and of y too if `both_ways`.

    A key is a pair's total cost times `radix`, plus the other image's index: one order for scores
    and ties. A spare place holds the largest int64. Without y, no image meets itself.
    """
    backend, merging = placement.backend, threading.Lock()
    sides = [x, y] if both_ways and y is not None else [x]
    heaps = [backend.xp.full((side.size, k), np.iinfo(np.int64).max, np.int64) for side in sides]

    def merge(rows: slice, columns: slice, tails: Array) -> None:
        totals, on_diagonal = costs.totals(tails, comparison.samples), y is None and rows == columns
        with merging:
            backend.keep_smallest(
                heaps[0][rows], totals, columns.start, radix, skip_diagonal=on_diagonal
            )
            if (y is None or both_ways) and not on_diagonal:
                backend.keep_smallest(
                    heaps[-1][columns], totals.T, rows.start, radix, skip_diagonal=False
                )

    def limits(rows: slice, columns: slice) -> Array:
        """A pair past the k-th best so far of each image that it could match is of no use."""
        with merging:
            own = heaps[0][rows, :1] // radix
            return (
                backend.xp.maximum(own, heaps[-1][columns, 0] // radix)
                if y is None or both_ways
                else own
            )

    summed = not costs.is_weighted
    pruning = limits if summed and backend.PRUNES else None
    for_each_tile(
        placement,
        comparison.geometry,
        x,
        y,
        merge,
        summed=summed,
        progress=progress,
        limits=pruning,
    )
    return [backend.xp.sort(each, axis=1) if len(each) else each for each in heaps]
