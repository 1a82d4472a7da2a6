"""Put the tiles of a finished all-pairs store together, as parts of its matrix or as top keys."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuhaus._core import HOST, require_memory
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.allpairs.top_k import TopK
from gpuhaus.errors import InputError, UnfinishedError
from gpuhaus.jobs.plan import LEFT_OUT, Side
from gpuhaus.jobs.results import Tiles


def span_of(index: Any, side: Side) -> range:
    """The images that a caller's slice stands for."""
    if not isinstance(index, slice) or index.step not in (None, 1):
        raise InputError(f"rows and columns must be slices without a step, not {index!r}")
    return range(side.count)[index]


def overlaps(span: range, side: Side) -> Iterator[tuple[int, slice, slice]]:
    """Each block that a span meets, with their common part counted from the block and the span."""
    for block in range(span.start // side.block, -(-span.stop // side.block) if span else 0):
        own = side.in_block(block)
        first = max(own.start, span.start)
        stop = min(own.stop, span.stop)
        yield (
            block,
            slice(first - own.start, stop - own.start),
            slice(first - span.start, stop - span.start),
        )


def _require_tile(tiles: Tiles, values: np.ndarray | None) -> np.ndarray:
    if values is None:
        raise UnfinishedError(
            f"{tiles.store.path} has a damaged tile; run the command that started it again"
        )
    return values


def read_matrix(tiles: Tiles, rows: slice, columns: slice) -> np.ndarray:
    """Part of what a store keeps for every pair: the sums of the maps, or their histograms."""
    plan = tiles.plan
    name = "sums" if plan.keep == "scores" else "histograms"
    down = span_of(rows, plan.x)
    across = span_of(columns, plan.y)
    grid = plan.grids()[name]
    shape = len(down), len(across), *grid.shape[2:]
    require_memory(16 * int(np.prod(shape)), "that part of the run", "read fewer rows at once")
    matrix = np.empty(shape, grid.dtype)
    for i, from_rows, to_rows in overlaps(down, plan.x):
        for j, from_columns, to_columns in overlaps(across, plan.y):
            if plan.within and j < i:  # only the tiles above the diagonal are stored
                tile = _require_tile(tiles, tiles.store.read(name, j, i)).swapaxes(0, 1)
            else:
                tile = _require_tile(tiles, tiles.store.read(name, i, j))
            matrix[to_rows, to_columns] = tile[from_rows, from_columns]
    return matrix


def read_sums(tiles: Tiles, rows: slice, columns: slice) -> np.ndarray:
    """The sum of each pair's map, or `LEFT_OUT`."""
    matrix = read_matrix(tiles, rows, columns)
    if tiles.plan.keep == "scores":
        return matrix
    return np.where(matrix.any(axis=2), matrix @ np.arange(matrix.shape[2]), LEFT_OUT)


def read_keys(tiles: Tiles, rows: slice, k: int) -> np.ndarray:
    """The k best keys of some queries, which must all be in one block."""
    plan = tiles.plan
    if plan.keep == "top":
        ((block, part, _),) = overlaps(span_of(rows, plan.x), plan.x)
        return _require_tile(tiles, tiles.top_of(block))[part, :k]
    own = np.arange(rows.start, rows.stop)[:, None]
    top = TopK(HOST, len(own), k, plan.y.count)
    for columns in blocks(plan.y.count, plan.y.block):
        sums = read_sums(tiles, rows, columns)
        is_itself = (own == np.arange(columns.start, columns.stop)) & plan.within
        totals = np.where((sums == LEFT_OUT) | is_itself, top.no_match, sums)
        top.offer(slice(None), totals, columns.start)
    return top.keys()
