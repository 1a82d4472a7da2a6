"""Hausdorff distances between prepared point sets: in pairs, or all against all."""

import threading
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.dispatch import Placement, require_memory, to_host
from gpuhaus._backend.interface import Array, Backend, Norm
from gpuhaus._collection import Progress
from gpuhaus.distances import finders
from gpuhaus.distances.sets import PointSets, batches
from gpuhaus.distances.variants import Variant

_VALUES_PER_TARGET = 2**13  # of a task's; on the CPU that gives 32 targets at a time


class Witnessed(NamedTuple):
    """A classic Hausdorff distance, and the point of each side that attains it."""

    distance: Array
    a: Array  # indices into a mask, -1 if there is no pair; or coordinates, NaN if there is none
    b: Array


def require_matrix(rows: int, columns: int, home: int | None) -> None:
    """Refuse, before any work, an `all_distances` that cannot fit."""
    what = f"the result for {rows:,} x {columns:,} pairs"
    require_memory(
        8 * rows * columns, what, "compare a part of the first collection at a time", home
    )


def paired_distances(
    backend: Backend, sets: PointSets, norm: Norm, variant: Variant, directed: bool
) -> np.ndarray:
    """On the host, the distance from each set of the first half to its like in the second."""
    count, sizes = len(sets.sizes) // 2, sets.sizes
    sources = np.arange(count if directed else 2 * count)
    targets = (sources + count) % (2 * count)
    values = np.where(sizes[sources] + sizes[targets] > 0, np.inf, 0)
    searched = sizes[sources] * (sizes[targets] >= variant.rank)
    if searched.any():
        finder = finders.choose(backend, sets, norm, variant.rank, 1, variant.wanted)

        def measure(batch: tuple[np.ndarray, int]) -> None:
            chosen, width = batch
            rows = finder.paired(chosen, targets[chosen], width)
            values[chosen] = to_host(variant.directed(rows, finder.sets, chosen))

        backend.for_each(measure, batches(searched, backend.VALUES_PER_TASK))
    return values.reshape(-1, count).max(axis=0)


def _farthest(backend: Backend, sets: PointSets, norm: Norm, source: int, target: int) -> Array:
    """The largest distance between two non-empty sets, and the first two points that have it."""
    xp, points, others = backend.xp, sets.of(source), sets.of(target)
    starts = np.cumsum([0, points.shape[1], others.shape[1]])
    both = PointSets(xp.concatenate([points, others], axis=1), starts, sets.units)
    finder, width = finders.TreeFinder(backend, both, norm), points.shape[1]
    pair = np.array([0]), np.array([1])
    (distances,) = finder.paired(*pair, width)
    (partners,) = finder.paired(*pair, width, finder.order.astype(np.float64))
    largest = distances.max()
    first = xp.where(distances == largest, finder.order[:width], width).argmin()
    columns = int(finder.order[first]), int(partners[first])
    return float(largest), [to_host(both.points[:, column]) for column in columns]


def witnessed_distances(
    backend: Backend, sets: PointSets, norm: Norm, directed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The classic `paired_distances`, and the points (2, pairs, axes) that attain them, or NaN."""
    count = len(sets.sizes) // 2
    values = np.where(sets.sizes.reshape(2, count).any(axis=0), np.inf, 0)
    points = np.full((2, count, len(sets.units)), np.nan)
    for pair in np.flatnonzero(sets.sizes.reshape(2, count).all(axis=0)).tolist():
        values[pair], points[:, pair] = _farthest(backend, sets, norm, pair, pair + count)
        if not directed:
            value, ends = _farthest(backend, sets, norm, pair + count, pair)
            if value > values[pair]:
                values[pair], points[:, pair] = value, ends[::-1]
    return values, points


def all_distances(
    placement: Placement,
    sets: PointSets,
    first_count: int | None,
    norm: Norm,
    variant: Variant,
    directed: bool,
    progress: Progress | None,
) -> Array:
    """Where the caller's arrays live, the first sets against the rest, or all against all."""
    backend, sizes, home_xp = placement.backend, sets.sizes, placement.home_xp
    everything = np.arange(len(sizes))
    x, y = (everything,) * 2 if first_count is None else np.split(everything, [first_count])
    matrix = home_xp.zeros((len(x), len(y)))
    for rows, columns in ((sizes[x] == 0, sizes[y] > 0), (sizes[x] > 0, sizes[y] == 0)):
        matrix[
            home_xp.asarray(np.flatnonzero(rows))[:, None], home_xp.asarray(np.flatnonzero(columns))
        ] = np.inf
    if not sizes[x].any() or not sizes[y].any():
        return matrix

    ways = [(x, y, matrix)] + [(y, x, matrix.T)] * (not directed and first_count is not None)
    searches = sum(int(sizes[sources].sum()) * len(targets) for sources, targets, _ in ways)
    finder = finders.choose(
        backend, sets, norm, variant.rank, searches / int(sizes.sum()), variant.wanted
    )
    budget = backend.VALUES_PER_TASK
    # Transforms are large, but each lookup should serve several.
    most = max(1, min(budget // _VALUES_PER_TARGET, 32 * budget // max(finder.held, 1)))
    done, writing = 0, threading.Lock()
    steps = sum(np.count_nonzero(sizes[a]) * np.count_nonzero(sizes[b]) for a, b, _ in ways)
    pairs = len(x) * len(y) if first_count is not None or directed else len(x) * (len(x) - 1) // 2

    def measure(task: tuple[np.ndarray, np.ndarray, int, Array]) -> None:
        sources, targets, first_target, into = task
        lookup, columns = finder.towards(targets), home_xp.asarray(targets - first_target)[:, None]

        def against(batch: tuple[np.ndarray, int]) -> None:
            nonlocal done
            chosen, rows = sources[batch[0]], home_xp.asarray(batch[0])
            tile = placement.bring(variant.directed(lookup(chosen, batch[1]), finder.sets, chosen))
            with writing:
                into[rows, columns] = home_xp.maximum(into[rows, columns], tile)
                if first_count is None and not directed:
                    into[columns, rows] = home_xp.maximum(into[columns, rows], tile)
                done += tile.size
                if progress is not None:
                    progress(int(pairs * done // steps), pairs)

        is_folded = finder.held and variant.wanted != "all"
        backend.for_each(
            against, batches(sizes[sources], budget if is_folded else budget // len(targets))
        )

    tasks = (
        (sources, present[first : first + most], int(targets[0]), into)
        for sources, targets, into in ways
        for present in [targets[sizes[targets] > 0]]
        for first in range(0, len(present), most)
    )
    backend.for_each(measure, tasks)
    return matrix
