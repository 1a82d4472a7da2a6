"""Hausdorff distances between prepared point sets: in pairs, or all against all."""

import threading
from collections.abc import Iterator
from typing import Generic, NamedTuple

import numpy as np

from gpuhaus._backend.interface import Backend, Norm
from gpuhaus._core import Array, Device, ScoreT, require_memory
from gpuhaus._core.progress import Counter, Progress
from gpuhaus.allpairs.tiling import blocks, pair_count
from gpuhaus.distances._nearest import finders
from gpuhaus.distances._nearest.sets import PointSets, batches, measured_in_batches
from gpuhaus.distances.variants import Variant

_VALUES_PER_TARGET = 2**13  # a target's share of a task, so the CPU takes 32 targets at a time


class Witnessed(NamedTuple, Generic[ScoreT]):
    """A classic Hausdorff distance, with the two points that are that far apart.

    Attributes
    ----------
    distance : float64, or an array of them with the batch's shape
        The Hausdorff distance.
    a, b : array, with a last axis of coordinates
        The point of the first set and the point of the second. For masks they are int64 indices,
        which are -1 if a mask is empty. For point sets they are coordinates, or NaN if a set is.
    """

    distance: ScoreT
    a: ScoreT
    b: ScoreT


def require_matrix(rows: int, columns: int, home: Device) -> None:
    """Refuse, before any work, an `all_distances` that cannot fit."""
    what = f"the result for {rows:,} x {columns:,} pairs"
    require_memory(
        8 * rows * columns, what, "compare a part of the first collection at a time", home
    )


def _directions(sets: PointSets, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each source, the set that it is measured against, and its distance if either is empty."""
    sizes = sets.sizes
    count = len(sizes) // 2
    sources = np.arange(count if directed else 2 * count)
    targets = (sources + count) % (2 * count)
    return targets, np.where(sizes[sources] + sizes[targets] > 0, np.inf, 0)


def paired_distances(
    backend: Backend, sets: PointSets, norm: Norm, variant: Variant, directed: bool
) -> np.ndarray:
    """On the host, the distance between set i of the first half and set i of the second."""
    targets, values = _directions(sets, directed)
    sizes = sets.sizes
    searched = sizes[: len(targets)] * (sizes[targets] >= variant.rank)
    if searched.any():
        finder = finders.choose(backend, sets, norm, variant.rank, 1, variant.wanted)

        def measure(chosen: np.ndarray, width: int) -> Array:
            rows = finder.paired(chosen, targets[chosen], width)
            return variant.directed(rows, finder.sets, chosen)

        chosen, found = measured_in_batches(backend, searched, backend.VALUES_PER_TASK, measure)
        values[chosen] = found
    return values.reshape(-1, len(sizes) // 2).max(axis=0)


def witnessed_distances(
    backend: Backend, sets: PointSets, norm: Norm, directed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The classic `paired_distances`, and the points (2, pairs, axes) that attain them, or NaN."""
    xp = backend.xp
    count = len(sets.sizes) // 2
    targets, values = _directions(sets, directed)
    ends = np.full((len(targets), 2, len(sets.units)), np.nan)
    searched = sets.sizes[: len(targets)] * (sets.sizes[targets] > 0)
    if searched.any():
        finder = finders.TreeFinder(backend, sets, norm)
        tags = finder.order.astype(np.float64)
        earliness = len(tags) - finder.order  # at least 1, so it beats the rows' padding of 0

        def measure(chosen: np.ndarray, width: int) -> Array:
            """Each set's distance, its first farthest point, and that one's first nearest."""
            distances = finder.paired(chosen, targets[chosen], width)
            partners = finder.paired(chosen, targets[chosen], width, tags)
            largest = distances.max(axis=1, keepdims=True)
            farthest = sets.rows(earliness, chosen, width) * (distances == largest)
            places = farthest.argmax(axis=1) + xp.arange(len(chosen)) * width
            columns = len(tags) - farthest.take(places), partners.take(places).astype(np.int64)
            points = [sets.points.take(each, axis=1).T for each in columns]
            return xp.concatenate([largest, *points], axis=1)

        chosen, found = measured_in_batches(backend, searched, backend.VALUES_PER_TASK, measure)
        values[chosen] = found[:, 0]
        ends[chosen] = found[:, 1:].reshape(len(chosen), 2, -1)
    ends[count:] = ends[count:, ::-1]
    winners = values.reshape(-1, count).argmax(axis=0) * count + np.arange(count)
    return values[winners], ends[winners].swapaxes(0, 1)


def all_distances(
    device: Device,
    sets: PointSets,
    first_count: int | None,
    norm: Norm,
    variant: Variant,
    directed: bool,
    progress: Progress | None,
) -> Array:
    """The matrix of the first `first_count` sets against the rest, or of all against all.

    It is returned on the device of the caller's arrays.
    """
    backend = device.backend
    sizes = sets.sizes
    home_xp = device.home.xp
    everything = np.arange(len(sizes))
    x = y = everything
    if first_count is not None:
        x, y = np.split(everything, [first_count])
    matrix = home_xp.zeros((len(x), len(y)))
    # An empty set is infinitely far from any set that has points.
    for in_x, in_y in ((sizes[x] == 0, sizes[y] > 0), (sizes[x] > 0, sizes[y] == 0)):
        rows = home_xp.asarray(np.flatnonzero(in_x))
        columns = home_xp.asarray(np.flatnonzero(in_y))
        matrix[rows[:, None], columns] = np.inf
    if not sizes[x].any() or not sizes[y].any():
        return matrix

    ways = [(x, y, matrix)]
    if not directed and first_count is not None:
        ways.append((y, x, matrix.T))
    searches = sum(int(sizes[sources].sum()) * len(targets) for sources, targets, _ in ways)
    finder = finders.choose(
        backend, sets, norm, variant.rank, searches / int(sizes.sum()), variant.wanted
    )
    budget = backend.VALUES_PER_TASK
    # Transforms are large, but each lookup should serve several.
    most = max(1, min(budget // _VALUES_PER_TARGET, 32 * budget // max(finder.held, 1)))
    writing = threading.Lock()
    steps = sum(np.count_nonzero(sizes[a]) * np.count_nonzero(sizes[b]) for a, b, _ in ways)
    pairs = pair_count(len(x), len(y) if first_count is not None or directed else None)

    def report_in_pairs(steps_done: int, _: int) -> None:
        if progress is not None:
            progress(int(pairs * steps_done // steps), pairs)

    counter = Counter(None if progress is None else report_in_pairs, 0)

    def measure(task: tuple[np.ndarray, np.ndarray, int, Array]) -> None:
        sources, targets, first_target, into = task
        lookup = finder.towards(targets)
        columns = home_xp.asarray(targets - first_target)[:, None]

        def against(batch: tuple[np.ndarray, int]) -> None:
            members, width = batch
            chosen = sources[members]
            rows = home_xp.asarray(members)
            tile = device.bring(variant.directed(lookup(chosen, width), finder.sets, chosen))
            with writing:
                into[rows, columns] = home_xp.maximum(into[rows, columns], tile)
                if first_count is None and not directed:
                    into[columns, rows] = home_xp.maximum(into[columns, rows], tile)
            counter.add(tile.size)

        is_folded = finder.held and variant.wanted != "all"
        backend.for_each(
            against, batches(sizes[sources], budget if is_folded else budget // len(targets))
        )

    def tasks() -> Iterator[tuple[np.ndarray, np.ndarray, int, Array]]:
        for sources, targets, into in ways:
            present = targets[sizes[targets] > 0]
            for block in blocks(len(present), most):
                yield sources, present[block], int(targets[0]), into

    backend.for_each(measure, tasks())
    return matrix
