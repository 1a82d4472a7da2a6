"""The grid that a count of thresholds stands for.

It is even over a frame's range, unless that crowds the values into a few steps and so hides a
higher peak. Then it follows their ranks, which no outlier can stretch.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from gpuhaus._backend.interface import Backend, Signals
from gpuhaus._core import Array, to_host
from gpuhaus.thresholding import outliers
from gpuhaus.thresholding.counts import (
    MOST_THRESHOLDS,
    TIE,
    Candidates,
    Tables,
    even_grids,
    grid_size,
    tables_over,
)
from gpuhaus.thresholding.signals import Frames

# Given one frame's tables over even grids, and which of the two grids may change, it returns better
# tables or None.
Refiner: TypeAlias = Callable[[Backend, Signals, Tables, np.ndarray], Tables | None]

_LEVELS = np.arange(256.0)
_POINTS_PER_TASK = 2**29
_CROWDED = 16  # times a step's fair share of the points
_SAMPLE = 2**13
_SAMPLE_THRESHOLDS = 128
_LEAST_SAMPLED = 2**17  # points; fewer are as quick to sort
_CLEAR_PEAK = 0.02  # nats, which is far above the sample's noise
_SAMPLE_SLACK = 1.005


def _cuts(backend: Backend, ordered: Array, ranks: np.ndarray) -> np.ndarray:
    """Distinct thresholds, midway between the sorted values at these ranks and those before."""
    ranks = np.clip(np.rint(ranks).astype(np.int64), 1, len(ordered) - 1)
    pairs = ordered.take(backend.xp.asarray(np.stack([ranks - 1, ranks])))
    below, above = to_host(pairs).astype(np.float64)
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    return np.unique(np.where((below < middle) & (middle < above), middle, above))


def _by_rank(backend: Backend, ordered: Array, count: int) -> np.ndarray:
    """Even in the log-odds of the rank, so that rare events get their share."""
    reach = np.log(len(ordered))
    return _cuts(backend, ordered, len(ordered) / (1 + np.exp(np.linspace(reach, -reach, count))))


def _round_peak(
    backend: Backend, ordered: Array, ranked: np.ndarray, peak: float, even: np.ndarray
) -> np.ndarray:
    """A grid of the even one's size: half by rank, and half close round the peak."""
    count = len(even)
    place = int(np.searchsorted(ranked, peak))
    ends = ranked[[max(place - 2, 0), min(place + 2, len(ranked) - 1)]]
    first, last = to_host(
        backend.xp.searchsorted(ordered.astype(np.float64, copy=False), backend.xp.asarray(ends))
    )
    grid = np.r_[
        ranked[place % 2 :: 2],
        _cuts(backend, ordered, np.linspace(first, last, count // 4 - 1)),
        # Ranks would step over a gap between two classes.
        even_grids(np.nan_to_num(ends)[None], count // 4)[0],
    ]
    grid = np.unique(grid)
    spare = np.setdiff1d(even, grid)
    places = np.linspace(0, len(spare) - 1, count - len(grid)).astype(int)
    return np.sort(np.r_[grid, spare[places] if len(spare) else grid[:1].repeat(len(places))])


def _ranked_tables(
    backend: Backend, signals: Signals, even: Tables, is_free: np.ndarray, most: int
) -> tuple[Tables, dict[int, Array]]:
    """A frame's counts over grids by rank, and the sorted signals that those came from."""
    grids = list(even[1:])
    ordered = {}
    for index in np.flatnonzero(is_free).tolist():
        if len(values := outliers.sorted_values(backend, signals, index)) > 1:
            ordered[index] = values
            grids[index] = _by_rank(backend, values, min(grids[index].shape[1], most))[None]
    return tables_over(backend, signals, *grids), ordered


def _sample_agrees(
    backend: Backend, signals: Signals, even: Tables, is_free: np.ndarray, peak: np.ndarray
) -> bool:
    """Whether a sample shows that a clear peak of a large frame is its highest, sparing a sort."""
    points = signals.x.shape[1]
    if points < _LEAST_SAMPLED or peak[2] < _CLEAR_PEAK:
        return False
    if peak[0] == even.grid_x[0, -1] or peak[1] == even.grid_y[0, -1]:  # infinities lie beyond
        return False
    places = backend.xp.asarray(outliers.spread_places(points, _SAMPLE))
    sample = Signals(*(None if each is None else each.take(places, axis=1) for each in signals))
    at_peak = tables_over(backend, sample, peak[None, :1], peak[None, 1:2]).best(backend)[0, 2]
    ranked, _ = _ranked_tables(backend, sample, even, is_free, _SAMPLE_THRESHOLDS)
    return ranked.best(backend)[0, 2] <= _SAMPLE_SLACK * at_peak


def follow_ranks(
    backend: Backend, signals: Signals, even: Tables, is_free: np.ndarray
) -> Tables | None:
    """The `Refiner` of the searches for mutual information."""
    peak = even.best(backend)[0]
    if _sample_agrees(backend, signals, even, is_free, peak):
        return None
    ranked, ordered = _ranked_tables(backend, signals, even, is_free, MOST_THRESHOLDS)
    rough = ranked.best(backend)[0]
    grids = list(even[1:])
    for index, values in ordered.items():
        grid = _round_peak(backend, values, ranked[1 + index][0], rough[index], grids[index][0])
        grids[index] = grid[None]
    fine = tables_over(backend, signals, *grids)
    return fine if fine.best(backend)[0, 2] > peak[2] + TIE else None


def trim_outliers(
    backend: Backend, signals: Signals, even: Tables, is_free: np.ndarray
) -> Tables | None:
    """The `Refiner` of Kapur's threshold, whose histogram must have even bins."""
    grids = list(even[1:])
    for index in np.flatnonzero(is_free).tolist():
        ends = outliers.range_without_outliers(outliers.sorted_values(backend, signals, index))
        grids[index] = even_grids(np.array([ends], np.float64), grids[index].shape[1])
    return tables_over(backend, signals, *grids)


def _is_too_coarse(signal: Array, reached: Array, grids: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Whether each frame's even grid crowds its values into a few steps.

    `reached` counts the frame's points, and then those at or above each threshold.
    """
    count = grids.shape[1]
    with np.errstate(over="ignore"):
        has_every_value = (grids[:, -1] - grids[:, 0] < count) & (dtype.kind != "f")
    if count <= _CROWDED or has_every_value.all():
        return np.zeros(len(grids), bool)
    reached = to_host(reached)
    cells = -np.diff(reached, append=0)
    is_coarse = cells.max(axis=1) * count > _CROWDED * reached[:, 0]
    if dtype.kind == "f":  # the last step cannot part infinity from the greatest finite value
        for frame in np.flatnonzero(~is_coarse & (cells[:, -1] > 1)).tolist():
            is_coarse[frame] = bool((signal[frame] == np.inf).any())
    return is_coarse & ~has_every_value


def tables_of(
    backend: Backend,
    signals: Signals,
    grids: tuple[Candidates, Candidates],
    dtypes: list[np.dtype],
    refine: Refiner = follow_ranks,
) -> Tables:
    """Count some frames over the grids. `dtypes` are the caller's, which say what is 8-bit."""
    count = len(signals.x)
    dtypes = [dtypes[0], dtypes[-1]]
    fixed = {}
    for index, (grid, dtype) in enumerate(zip(grids, dtypes, strict=True)):
        if isinstance(grid, int) and grid == len(_LEVELS) and dtype.itemsize == 1:
            grid = _LEVELS - 128 if dtype.kind == "i" else _LEVELS
        if not isinstance(grid, int):
            fixed[index] = np.broadcast_to(grid, (count, len(grid)))
    if len(fixed) == 2:
        are_levels = signals.x.dtype == signals.y.dtype == np.uint8 and all(
            np.array_equal(grid[0], _LEVELS) for grid in fixed.values()
        )
        if are_levels:
            return Tables(backend.joint_tails(signals, None), fixed[0], fixed[1])
        return tables_over(backend, signals, fixed[0], fixed[1])

    ranges = backend.finite_ranges(signals)
    mask = outliers.without_missing(backend, signals[:2], ranges, signals.mask)
    if mask is not signals.mask:
        signals = signals._replace(mask=mask)
        ranges = backend.finite_ranges(signals)
    values = [
        fixed[index].copy() if index in fixed else even_grids(ranges[:, index], grid_size(grid))
        for index, grid in enumerate(grids)
    ]
    tables = tables_over(backend, signals, *values)
    is_free = np.zeros((count, 2), bool)
    for index, reached in enumerate((tables.tails[:, :, 0], tables.tails[:, 0])):
        if index not in fixed:
            is_free[:, index] = _is_too_coarse(
                signals[index], reached, values[index], dtypes[index]
            )
    for frame in np.flatnonzero(is_free.any(axis=1)).tolist():
        part = slice(frame, frame + 1)
        own = Signals(*(None if each is None else each[part] for each in signals))
        even = Tables(*(each[part] for each in tables))
        if better := refine(backend, own, even, is_free[frame]):
            tables.tails[part], tables.grid_x[part], tables.grid_y[part] = better
    return tables


def for_each_table(
    frames: Frames,
    grids: tuple[Candidates, Candidates],
    consume: Callable[[slice, Tables], None],
    refine: Refiner = follow_ranks,
) -> None:
    """Give `consume` the tables of all the frames, a bounded part at a time, on any thread."""
    backend = frames.device.backend
    cells = (grid_size(grids[0]) + 1) * (grid_size(grids[1]) + 1)
    size = max(1, min(backend.CELLS_PER_TASK // cells, _POINTS_PER_TASK // frames.points))

    def count(first: int) -> None:
        part = slice(first, first + size)
        consume(part, tables_of(backend, frames.pair(part), grids, frames.dtypes, refine))

    backend.for_each(count, range(0, frames.count, size))
