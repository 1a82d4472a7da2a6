"""Distances between ring histograms, and each query's nearest."""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from gpuhaus._backend.interface import COLOUR_CODES, FEATURE_LANES
from gpuhaus._core import (
    AnyArray,
    Array,
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    require_memory,
    to_host,
)
from gpuhaus._core.cost_model import choose_device
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.allpairs.top_k import Matches, best_listed, spare_matches
from gpuhaus.errors import InputError

ColourMetric: TypeAlias = Literal["hellinger", "euclidean"]

_CPU_SECONDS_PER_TERM = 1e-10
_FIRST_STRETCH = 256  # of the gallery, where a search may stop early; later ones double
# This relative error, with a hundredth of it as an absolute one, covers a sum of 4,680 terms.
_FLOAT32_SLACK = 1e-3
_LEAST_QUERIES = 48  # for each reading of the gallery


def checked_histograms(values: Any, name: str) -> Array:
    """(n, blocks, 72), none of them negative."""
    array = checks.numeric_array(values, name)
    if array.ndim != 3 or array.shape[2] != COLOUR_CODES or not array.shape[1]:
        hint = f"; for one picture pass {name}[None]" if array.ndim == 2 else ""
        raise InputError(
            f"{name} must be ring histograms, (n, blocks, 72), not {array.shape}{hint}"
        )
    with Device.of(array):
        if array.size and not 0 <= float(array.min()) <= float(array.max()) <= 1:
            raise InputError(f"{name} must hold shares from 0 to 1")
    return array


def _shares(weights: Any, blocks: int) -> np.ndarray:
    if weights is None:
        weights = np.r_[2, np.ones(blocks - 1)]
    values = to_host(checks.numeric_array(weights, "weights"))
    if (
        values.shape != (blocks,)
        or not (np.isfinite(values) & (values >= 0)).all()
        or not values.any()
    ):
        raise InputError(
            f"weights must be {blocks} numbers, one for each block, none negative and not all 0"
        )
    return values / values.sum(dtype=np.float64)


class Matcher:
    """Two collections as vectors whose plain distance is the weighted one.

    A search in float32 only finds a few candidates, whose distances are then taken in float64.
    """

    def __init__(
        self, x: Array, y: Array, weights: Any, metric: Any, dtype: type = np.float64
    ) -> None:
        if x.shape[1] != y.shape[1]:
            raise InputError(f"the histograms have {x.shape[1]} and {y.shape[1]} blocks")
        self._is_rooted = checks.one_of(metric, "metric", get_args(ColourMetric)) == "hellinger"
        divisor = 2 if self._is_rooted else 1  # so that Hellinger distances end at 1
        self._scales = np.sqrt(_shares(weights, x.shape[1]) / divisor)[:, None]
        size = 8 * (x.size + y.size)
        seconds = x.size * len(y) * _CPU_SECONDS_PER_TERM
        self.device: Device = choose_device(
            Device.of(x, y), cpu_seconds=seconds, moved_bytes=size, gpu_bytes=4 * size + 2**30
        )
        require_memory(3 * size, "the histograms", "search a part at a time", self.device)
        with self.device:
            length = x.shape[1] * COLOUR_CODES
            self.queries = self._vectors(x).reshape(-1, length)
            self.count = len(y)
            self._gallery = self.queries if y is x else self._vectors(y).reshape(-1, length)
            xp = self.device.xp
            whole = len(y) // FEATURE_LANES
            self._groups = xp.zeros((whole + 1, length, FEATURE_LANES), dtype)
            cut = whole * FEATURE_LANES
            self._groups[:-1] = (
                self._gallery[:cut].reshape(whole, FEATURE_LANES, length).swapaxes(1, 2)
            )
            self._groups[-1, :, : len(y) - cut] = self._gallery[cut:].T

    def _vectors(self, histograms: Array) -> Array:
        xp = self.device.xp
        values = self.device.send(histograms).astype(np.float64, copy=False)
        values = xp.sqrt(values) if self._is_rooted else values.copy()
        values *= xp.asarray(self._scales)
        return values

    def distances(self, queries: Array, first: int, stop: int) -> Array:
        """From some of `queries` to a stretch of the gallery that starts at a whole group."""
        backend = self.device.backend
        stop = min(stop, self.count)
        groups = self._groups[first // FEATURE_LANES : -(-stop // FEATURE_LANES)]
        squares = backend.squared_distances(queries.astype(groups.dtype, copy=False), groups)
        return backend.xp.sqrt(squares[:, : stop - first])

    def _row_block(self, rows: range, within: bool, stop_below: float | None) -> Array:
        """Distances, infinite to a query itself and past its first match under `stop_below`."""
        xp = self.device.xp
        queries = self.queries[rows.start : rows.stop]
        going = xp.arange(len(rows))
        first = 0
        stretches = []
        length = self.count if stop_below is None else _FIRST_STRETCH
        while first < self.count and len(going):
            found = self.distances(queries.take(going, axis=0), first, first + length)
            columns = xp.arange(first, first + found.shape[1])
            if within and first < rows.stop and rows.start < first + length:
                found[(going + rows.start)[:, None] == columns] = np.inf
            if stop_below is None:
                return found
            hits = found < stop_below
            stretches.append(xp.full((len(rows), found.shape[1]), np.inf))
            stretches[-1][going] = xp.where(hits.cumsum(axis=1) > hits, np.inf, found)
            going = going[~hits.any(axis=1)]
            first = first + length
            length = 2 * length
        return xp.concatenate(stretches, axis=1)

    def _exactly(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        backend = self.device.backend
        parts = []
        most = backend.VALUES_PER_TASK // self.queries.shape[1]
        for block in blocks(len(rows), most):
            own, others = backend.xp.asarray(np.stack([rows[block], columns[block]]))
            gaps = self.queries[own] - self._gallery[others]
            parts.append(to_host((gaps * gaps).sum(axis=1)))
        return np.sqrt(np.concatenate(parts))

    def nearest(self, k: int, within: bool, stop_below: float | None) -> Matches:
        """As `ColourIndex.search`."""
        backend = self.device.backend
        xp = self.device.xp
        count = len(self.queries)
        require_memory(16 * count * k, f"{count:,} x {k:,} matches", "lower k")
        best = spare_matches((count, k))
        most = max(
            1, min(_LEAST_QUERIES, 2**24 // self.count), backend.VALUES_PER_TASK // self.count
        )

        def keep_best(block: slice) -> None:
            found = self._row_block(range(count)[block], within, stop_below)
            last = min(k, found.shape[1]) - 1
            bar = xp.minimum(xp.partition(found, last, axis=1)[:, last, None], 1e30)  # no infinity
            places = xp.flatnonzero(found <= bar * (1 + _FLOAT32_SLACK) + _FLOAT32_SLACK / 100)
            rows, columns = np.divmod(to_host(places), found.shape[1])
            rows += block.start
            is_rough = stop_below is None
            values = self._exactly(rows, columns) if is_rough else to_host(found.take(places))
            best_listed(rows, columns, values, best)

        with self.device:
            backend.for_each(keep_best, blocks(count, most))
        return Matches(*map(self.device.home.asarray, best))


@accepts_dlpack
def distances(
    x: ArrayLike[ArrayT],
    y: ArrayLike[ArrayT] | None = None,
    *,
    weights: AnyArray | None = None,
    metric: ColourMetric = "hellinger",
) -> ArrayT:
    """Measure the distance between every pair of pictures, from their colour histograms.

    Parameters
    ----------
    x : array, shape (n, blocks, 72)
        The `ring_histograms` of the result's rows.
    y : array, shape (m, blocks, 72), optional
        Those of the result's columns. By default, `x` is compared with itself.
    weights : sequence of float, optional
        A weight for each block, from the middle out. They are scaled to sum to 1. By default the
        middle block counts twice as much as each of the others.
    metric : {"hellinger", "euclidean"}, default "hellinger"
        ``"euclidean"`` is the root of the weighted sum of each block's squared distance, as in the
        paper of Xu and others. ``"hellinger"`` is the same on the square roots of the shares, and
        is scaled to run from 0 to 1.

    Returns
    -------
    array of float64, shape (n, m)
        The distances. Pictures with equal histograms are at 0.

    Raises
    ------
    InputError
        If the arrays are not histograms with equally many blocks, or the weights do not fit them.
    TooLargeError
        If the result would not fit in memory. `ColourIndex.search` keeps only the best matches.

    Examples
    --------
    >>> from gpuhaus.colour import ring_histograms
    >>> red_and_blue = np.uint8([[200, 0, 0], [0, 0, 200]]).reshape(2, 1, 1, 3)
    >>> distances(ring_histograms(red_and_blue)).round(3)
    array([[0., 1.],
           [1., 0.]])
    """
    x = checked_histograms(x, "x")
    y = x if y is None else checked_histograms(y, "y")
    matcher = Matcher(x, y, weights, metric)
    device = matcher.device
    what = f"the result for {len(x):,} x {len(y):,} pairs"
    remedy = "keep the best, with ColourIndex.search"
    require_memory(16 * len(x) * len(y), what, remedy, device.home, device)
    with device:
        if not len(x) * len(y):
            return device.home.xp.zeros((len(x), len(y)))
        return device.bring(matcher.distances(matcher.queries, 0, len(y)))
