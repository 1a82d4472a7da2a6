"""Nelder-Mead over unquantised thresholds, with exact counts that seldom need all the data."""

import functools
import math
import operator
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.interface import Backend, Signals, compared_dtype
from gpuhaus._core import Array, to_host
from gpuhaus.thresholding import outliers
from gpuhaus.thresholding.counts import TIE, Candidates, Tables
from gpuhaus.thresholding.grids import Refiner, follow_ranks, tables_of
from gpuhaus.thresholding.signals import Frames, entropy, in_type_of, points_that_count, quality

MOST_SIGNALS = 8

_FEW_POINTS = 2**13  # fewer than this are not worth sifting
_LEAST_UNIT = np.finfo(float).smallest_subnormal
_RESTART_SIZE = 8  # units
_TOLERANCE = 0.25  # of a unit: the simplex has converged when it is this small


class _Box(NamedTuple):
    """A box of thresholds, the points whose pattern can change in it, and the others' counts."""

    low: np.ndarray
    high: np.ndarray
    points: Array
    settled: np.ndarray


class Frame:
    """One frame of some signals, which can be scored at any thresholds.

    Two 8-bit signals are looked up in their table. Otherwise, as the simplex closes in, only the
    points with a value near its thresholds are kept to be counted again.
    """

    def __init__(self, frames: Frames, index: int, grids: tuple[Candidates, Candidates]) -> None:
        self._grids = grids
        self._backend = frames.device.backend
        self._dtypes = frames.dtypes
        part = slice(index, index + 1)
        self._signals = [frames.signal(i, part) for i in range(len(frames.names))]
        self._mask = frames.mask(part)
        self.whole = np.array([dtype.kind != "f" for dtype in frames.dtypes])
        self._in_bytes = [signal.itemsize for signal in self._signals] == [1, 1]
        self._recent: list[np.ndarray] = []
        self.points_counted = 0  # known after the first `tables` or `score`
        if not self._in_bytes and any(isinstance(grid, int) for grid in grids):
            ranges = self._ranges[None]
            mask = outliers.without_missing(self._backend, self._signals, ranges, self._mask)
            if mask is not self._mask:
                self._mask = mask
                del self._ranges, self._kept

    def tables(self, first: int = 0, second: int = 1, refine: Refiner = follow_ranks) -> Tables:
        """The counts of two of the signals over the grids."""
        pair = Signals(self._signals[first], self._signals[second], self._kept)
        dtypes = [self._dtypes[first], self._dtypes[second]]
        tables = tables_of(self._backend, pair, self._grids, dtypes, refine)
        self.points_counted = int(tables.tails[0, 0, 0])
        return tables

    @functools.cached_property
    def _kept(self) -> Array | None:
        """The mask, less the NaNs that a pair's own primitives would not see."""
        if len(self._signals) <= 2:
            return self._mask
        return points_that_count(self._signals, self._mask).view(np.uint8)

    @functools.cached_property
    def _ranges(self) -> np.ndarray:
        """Each signal's least and greatest finite value."""
        pairs = [(0, 1)] + [(i, i) for i in range(2, len(self._signals))]
        found = [
            self._backend.finite_ranges(Signals(self._signals[i], self._signals[j], self._kept))[0]
            for i, j in pairs
        ]
        return np.concatenate([found[0], *(each[:1] for each in found[1:])])

    @functools.cached_property
    def units(self) -> np.ndarray:
        """For each signal, a 255th of its finite range, and at least 1 for integers."""
        if self._in_bytes:
            return np.ones(2)
        low, high = self._ranges.T
        return np.maximum(np.where(high > low, high / 255 - low / 255, 1), self.whole).clip(
            _LEAST_UNIT
        )

    @functools.cached_property
    def _levels(self) -> Tables:
        pair = Signals(self._signals[0], self._signals[1], self._mask)
        tables = tables_of(self._backend, pair, (256, 256), self._dtypes)
        return tables._replace(tails=np.pad(to_host(tables.tails[0]), (0, 1)))

    @functools.cached_property
    def _boxes(self) -> list[_Box]:
        xp = self._backend.xp
        count = len(self._signals)
        dtype = np.result_type(*(compared_dtype(signal.dtype) for signal in self._signals))
        points = xp.concatenate([signal.astype(dtype, copy=False) for signal in self._signals])
        if not bool((kept := points_that_count(self._signals, self._mask)[0]).all()):
            points = _selected(self._backend, points, kept)
        return [
            _Box(
                np.full(count, -np.inf),
                np.full(count, np.inf),
                points,
                np.zeros(2**count, np.int64),
            )
        ]

    def _count(self, points: Array, thresholds: np.ndarray) -> Array:
        return (
            self._backend.count_patterns(points, in_type_of(thresholds, points.dtype))
            if points.size
            else 0
        )

    def counts(self, thresholds: np.ndarray) -> np.ndarray:
        """The points with each pattern of detections, the first signal being the highest bit."""
        if self._in_bytes:
            tails, *grids = self._levels
            i, j = (
                np.searchsorted(grid[0], t) + 1 for grid, t in zip(grids, thresholds, strict=True)
            )
            both = tails[i, j]
            in_x = tails[i, 0]
            in_y = tails[0, j]
            return np.array([tails[0, 0] - in_x - in_y + both, in_y - both, in_x - both, both])
        boxes = self._boxes
        while ((thresholds < boxes[-1].low) | (thresholds > boxes[-1].high)).any():
            boxes.pop()
        counts = boxes[-1].settled + self._count(boxes[-1].points, thresholds)
        self._recent = [*self._recent[-2 * len(thresholds) :], thresholds]
        if len(self._recent) > len(thresholds) and boxes[-1].points.shape[1] > _FEW_POINTS:
            self._narrow(thresholds, counts)
        return counts

    def _narrow(self, thresholds: np.ndarray, counts: np.ndarray) -> None:
        """Add a box round the recent thresholds, if it is much smaller than the present one."""
        box = self._boxes[-1]
        low = np.min(self._recent, axis=0)
        high = np.max(self._recent, axis=0)
        margin = 2 * (high - low) + _TOLERANCE * self.units
        low = np.maximum(low - margin, box.low)
        high = np.minimum(high + margin, box.high)
        if not (high - low <= np.minimum(box.high - box.low, 255 * self.units) / 4).all():
            return
        lows, highs = (in_type_of(bound, box.points.dtype) for bound in (low, high))
        near = [
            (values >= a) & (values < b)
            for values, a, b in zip(box.points, lows, highs, strict=True)
        ]
        points = _selected(self._backend, box.points, functools.reduce(operator.or_, near))
        self._boxes.append(_Box(low, high, points, counts - self._count(points, thresholds)))

    def score(self, thresholds: np.ndarray) -> np.ndarray:
        """The thresholds, followed by their total correlation and quality."""
        counts = self.counts(thresholds)
        information = _total_correlation(counts)
        self.points_counted = int(counts.sum())
        return np.r_[
            thresholds, information, quality(information, counts[-1], counts.sum(), len(thresholds))
        ]

    @np.errstate(over="ignore", invalid="ignore")  # near the ends of float64, steps are infinite
    def climb(self, start: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, int]:
        """The `score` at the top of the hill that `start` is on, and the iterations taken."""
        from scipy.optimize import minimize

        if not self._in_bytes:  # outliers would stretch a unit past all the other values
            near = np.array(list(map(outliers.step_near, self._signals, start)))
            self.units = np.maximum(np.fmin(self.units, near), self.whole).clip(_LEAST_UNIT)
        size = np.maximum(size, self.units)
        # An infinite threshold cannot move, and stays as it is.
        origin = np.where(np.isfinite(start), start, 0)
        free = np.isfinite(start)

        def at(offset: np.ndarray) -> np.ndarray:
            return np.where(free, origin + offset * self.units, start)

        def cost(offset: np.ndarray) -> int:
            return -round(_total_correlation(self.counts(at(offset))) / TIE)

        # The surface is a staircase, on whose steps a small simplex stalls; so it is run twice.
        offset = np.zeros(len(start))
        iterations = 0
        for edges in (size / self.units, np.full(len(start), _RESTART_SIZE)):
            simplex = offset + np.vstack([np.zeros(len(start)), np.diag(edges)])
            options = {"initial_simplex": simplex, "xatol": _TOLERANCE, "fatol": math.inf}
            found = minimize(cost, offset, method="Nelder-Mead", options=options)
            offset = found.x
            iterations = iterations + found.nit
        best = at(offset)
        return self.score(np.where(self.whole, np.ceil(best), best) + 0.0), iterations


def _selected(backend: Backend, points: Array, kept: Array) -> Array:
    return backend.xp.ascontiguousarray(points.take(backend.xp.flatnonzero(kept), axis=1))


@functools.cache
def _pattern_bits(patterns: int) -> np.ndarray:
    return np.arange(patterns)[:, None] >> np.arange(patterns.bit_length() - 1) & 1


def _total_correlation(counts: np.ndarray) -> float:
    """The sum of the signals' entropies less their joint entropy."""
    points = max(counts.sum(), 1)
    detected = counts @ _pattern_bits(len(counts))
    if np.count_nonzero(detected % points) < 2:  # constant maps share nothing, exactly
        return 0.0
    apart = entropy(np.concatenate([detected, points - detected]) / points)
    return max(float(apart - entropy(counts / points)), 0.0)
