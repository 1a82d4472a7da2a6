"""What is kept of every pair: a whole matrix, or a sparse one of the close pairs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhaus._core import (
    Array,
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    namespace,
    require_memory,
    to_host,
)
from gpuhaus._core.checks import PerAxis
from gpuhaus._core.progress import Counter, Progress
from gpuhaus.allpairs.comparison import Comparison, checked_stacks
from gpuhaus.allpairs.tiling import Tile
from gpuhaus.allpairs.walking import Walk


def _histograms_of(tails: Array, samples: int) -> Array:
    """uint32 (rows, columns, R + 1), from `count_tails` by level."""
    counts = namespace(tails).empty((*tails.shape[1:], len(tails) + 1), np.uint32)
    counts[..., 0] = samples - tails[0]
    counts[..., 1:-1] = (tails[:-1] - tails[1:]).transpose(1, 2, 0)
    counts[..., -1] = tails[-1]
    return counts


def fill_matrix(walk: Walk, matrix: Array) -> None:
    """Fill a 3-D matrix with histograms, a 2-D one of floats with means, or else with sums."""
    samples = walk.comparison.samples

    def store(tile: Tile, tails: Array) -> None:
        if matrix.ndim == 3:
            values = _histograms_of(tails, samples)
        else:
            values = tails[0] / samples if matrix.dtype.kind == "f" else tails[0]
        values = walk.device.bring(values)
        matrix[tile.rows, tile.columns] = values
        if walk.y is None and not tile.is_diagonal:
            matrix[tile.columns, tile.rows] = values.swapaxes(0, 1)

    walk.for_each(store, summed=matrix.ndim == 2)


def close_pairs(walk: Walk, score: float) -> Any:
    """A SciPy CSR matrix of the map means that are at most `score`. No image meets itself."""
    from scipy.sparse import coo_matrix

    xp = walk.device.xp
    samples = walk.comparison.samples
    limit = int(min(score, walk.comparison.geometry.depth) * samples) + 1
    while limit / samples > score:  # so that a score which a search gave is within itself
        limit -= 1
    found = [np.empty((3, 0), np.int64)]
    held = Counter(lambda pairs, _: require_memory(64 * pairs, "the close pairs", "lower score"), 0)

    def keep(tile: Tile, tails: Array) -> None:
        places = xp.flatnonzero(tails[0] <= limit)
        rows, columns = np.divmod(to_host(places), tile.shape[1])
        sums = to_host(tails[0].take(places))
        entries = np.stack([sums, rows + tile.rows.start, columns + tile.columns.start])
        found.append(entries[:, rows != columns] if tile.is_diagonal else entries)
        if walk.y is None and not tile.is_diagonal:
            found.append(entries[[0, 2, 1]])
        held.add(len(sums))

    walk.for_each(keep, summed=True, limits=lambda _: limit)
    sums, rows, columns = np.concatenate(found, axis=1)
    return coo_matrix((sums / samples, (rows, columns)), (walk.x.size, walk.other.size)).tocsr()


def matrix_of(
    x: Array, y: Array | None, comparison: Comparison, progress: Progress | None, *, summed: bool
) -> Array:
    """The map means, or the histograms, of checked stacks."""
    other = x if y is None else y
    home = Device.of(x, other)
    n = len(x)
    m = len(other)
    shape = (n, m) if summed else (n, m, comparison.geometry.depth + 1)
    dtype = np.dtype(np.float64 if summed else np.uint32)
    size = math.prod(shape) * dtype.itemsize
    remedy = "keep only each image's best matches, with gpuhaus.Gallery(...).search(k=...)"
    require_memory(size, f"the result for {n:,} x {m:,} pairs", remedy, home)
    images, pairs = (n, n * n // 2) if y is None else (n + m, n * m)
    with comparison.choose_device(home, images, pairs, size) as device:
        packed_x = comparison.pack(x, "x", device)
        packed_y = None if y is None else comparison.pack(y, "y", device)
        matrix = home.xp.empty(shape, dtype)
        fill_matrix(Walk(device, comparison, packed_x, packed_y, progress), matrix)
    return matrix


@accepts_dlpack
def pairwise_histograms(
    x: ArrayLike[ArrayT],
    y: ArrayLike[ArrayT] | None = None,
    *,
    window: PerAxis = 10,
    step: PerAxis = 1,
    level: int = 0,
    progress: Progress | None = None,
) -> ArrayT:
    """Count the values in the Chebyshev `dissimilarity_map` of every pair, without storing a map.

    Parameters
    ----------
    x : array, shape (n, height, width)
        Binary images.
    y : array, shape (m, height, width), optional
        The images to compare them with. By default `x` itself, and then each pair is computed once.
    window : int or (height, width), default 10
        The side of the map's window, in pixels of `level`.
    step : int or (down, across), default 1
        The distance between the pixels at which the map is taken.
    level : int, default 0
        How many times to halve the images first, as `median_pyramid` does.
    progress : callable, optional
        Called with (pairs done, pairs in all), by one thread at a time.

    Returns
    -------
    array of uint32, shape (n, m, R + 1)
        Entry ``[i, j, k]`` counts the points at which the map of ``x[i]`` and ``y[j]`` is k pixels.
        R is the map's largest value: half of the window's shorter side, rounded up.

    Raises
    ------
    InputError
        If the images are not binary or differ in shape, or a setting is out of range.
    TooLargeError
        If the result would not fit in memory. `Gallery.search` keeps only the best matches.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> gh.pairwise_histograms([[[1, 0, 0, 0, 0]]], [[[0, 0, 1, 0, 0]]], window=5)
    array([[[0, 1, 4, 0]]], dtype=uint32)
    """
    x, y = checked_stacks(x, y)
    return matrix_of(x, y, Comparison(x.shape[1:], window, step, level), progress, summed=False)


def without_rows(matrix: Any, rows: Sequence[int]) -> Any:
    """A CSR matrix with nothing stored in some rows. Its other zeros stay stored."""
    entries = matrix.tocoo()
    kept = ~np.isin(entries.row, rows)
    return type(matrix)((entries.data[kept], (entries.row[kept], entries.col[kept])), matrix.shape)
