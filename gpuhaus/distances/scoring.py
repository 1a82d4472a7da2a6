"""The surface distances and overlaps of many pairs of masks, from one search for each."""

import math

import numpy as np

from gpuhaus._backend.interface import Backend, Norm, Outline
from gpuhaus._core import Array, Device, namespace, to_host
from gpuhaus.distances._nearest import finders
from gpuhaus.distances._nearest.sets import PointSets, measured_in_batches
from gpuhaus.distances.options import Options
from gpuhaus.distances.results import DIRECTIONS, Columns
from gpuhaus.distances.voxels import VoxelFrame

SPACING_SLACK = 1e-6  # headers keep spacings as float32
_AREA_SLACK = 1e-11  # a running sum's rounding must not decide an exact tie


def overlaps(parts: np.ndarray, wholes: np.ndarray, present: np.ndarray, absent: float) -> Array:
    """`parts / wholes`, or 0 where the whole is 0, or `absent` where both masks are empty."""
    return np.where(present, parts / np.maximum(wholes, 1), absent)


def _counted(predicted: Array, actual: Array, shared: Array, absent: float) -> Columns:
    total = predicted + actual
    parts = np.array([2 * shared, shared, shared, shared])
    wholes = np.array([total, total - shared, predicted, actual])
    dice, iou, precision, recall = overlaps(parts, wholes, total > 0, absent)
    return {
        "dice": dice,
        "iou": iou,
        "precision": precision,
        "recall": recall,
        "true_positives": shared,
        "false_positives": predicted - shared,
        "false_negatives": actual - shared,
    }


def _percentiles(rows: Array, counts: np.ndarray, shares: np.ndarray) -> Array:
    """(rows, shares), interpolated between the last `counts` values of each sorted row."""
    xp = namespace(rows)
    width = rows.shape[1]
    place = (counts[:, None] - 1) * shares
    below = np.floor(place).astype(np.int64)
    ranks = np.minimum(width - counts[:, None] + below + np.arange(2)[:, None, None], width - 1)
    low, high = rows.take(xp.asarray(ranks + np.arange(len(rows))[:, None] * width))
    return low + (high - low) * xp.asarray(place - below)


class _Surfaces:
    """The predictions' point sets and then the references', and the distances between them."""

    def __init__(self, sets: PointSets, tolerances: np.ndarray, options: Options) -> None:
        self._sets = sets
        self._tolerances = tolerances
        self._options = options
        self._measured: dict[int, tuple[np.ndarray, np.ndarray | None]] = {}

    def _by_count(self, rows: Array, sources: np.ndarray, limits: np.ndarray) -> list[Array]:
        """For each row: the largest distance, the distances' sum, the points within the tolerance,
        all points, and the percentiles; then any that are pooled with the other direction."""
        xp = namespace(rows)
        sizes = self._sets.sizes[sources]
        limits, totals = xp.asarray(np.stack([limits * (1 + SPACING_SLACK), sizes])[..., None])
        far = (rows > limits).sum(axis=1, keepdims=True)
        sums = rows.sum(axis=1, keepdims=True)
        rows.sort(axis=1)
        if self._options.keeps_distances:
            for source, row, size in zip(sources, to_host(rows), sizes, strict=True):
                self._measured[source] = row[-size:].copy(), None
        found = [rows[:, -1:], sums, totals - far, totals]
        found.append(_percentiles(rows, sizes, self._options.shares))
        if self._options.convention == "medpy":
            both = xp.sort(rows.reshape(len(rows) // 2, -1), axis=1)
            pooled = _percentiles(both, sizes[::2] + sizes[1::2], self._options.shares)
            found.append(xp.stack([pooled, pooled], axis=1).reshape(len(rows), -1))
        return found

    def _by_area(
        self, rows: Array, areas: Array, sources: np.ndarray, limits: np.ndarray
    ) -> list[Array]:
        """As `_by_count`, with each corner counting for its area."""
        xp = namespace(rows)
        if self._options.keeps_distances:
            for source, row, own in zip(sources, to_host(rows), to_host(areas), strict=True):
                size = self._sets.starts[source + 1] - self._sets.starts[source]
                self._measured[source] = row[:size].copy(), own[:size].copy()
        offsets = xp.arange(len(rows))[:, None] * rows.shape[1]
        order = rows.argsort(axis=1) + offsets
        rows = rows.take(order)
        areas = areas.take(order)
        running = areas.cumsum(axis=1)
        found = [
            rows[:, -1:],
            (rows * areas).sum(axis=1, keepdims=True),
            (areas * (rows <= xp.asarray(limits[:, None]))).sum(axis=1, keepdims=True),
            areas.sum(axis=1, keepdims=True),
        ]
        for share in self._options.shares.tolist():
            short = (running < running[:, -1:] * (share * (1 - _AREA_SLACK))) | (running == 0)
            found.append(rows.take(offsets + short.sum(axis=1, keepdims=True)))
        return found

    def _search(self, backend: Backend, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs that have two surfaces, and their figures as (pairs, direction, figures)."""
        finder = finders.choose(backend, self._sets, Norm.EUCLIDEAN, 1, 1)

        def measure(pairs: np.ndarray, width: int) -> Array:
            ends = np.stack([pairs, pairs + len(widths)], axis=1)
            sources = ends.ravel()
            rows = finder.paired(sources, ends[:, ::-1].ravel(), width)
            limits = self._tolerances[pairs].repeat(2)
            if finder.sets.weights is None:
                found = self._by_count(rows, sources, limits)
            else:
                areas = finder.sets.rows(finder.sets.weights, sources, width)
                found = self._by_area(rows, areas, sources, limits)
            return backend.xp.concatenate(found, axis=1)

        pairs, found = measured_in_batches(backend, widths, backend.VALUES_PER_TASK // 2, measure)
        return pairs, found.reshape(len(pairs), 2, -1)

    def columns(self, backend: Backend, miss: float) -> Columns:
        options = self._options
        sizes = self._sets.sizes.reshape(2, -1)
        present = sizes[0] + sizes[1] > 0
        count = len(options.shares)
        # On the first axis: the undirected value, then the value of each direction.
        distances = np.empty((3, len(present), 2 + count))
        distances[:] = np.where(present, miss, options.distance_of_nothing)[:, None]
        within = np.empty((3, len(present)))
        within[:] = np.where(present, 0, options.overlap_of_nothing)
        masd = distances[0, :, 0].copy()
        if (widths := sizes.max(axis=0) * sizes.all(axis=0)).any():
            pairs, found = self._search(backend, widths)
            largest, sums, near, totals = found.T[:4]
            distances[1:, pairs, 0] = largest
            distances[1:, pairs, 1] = sums / totals
            distances[1:, pairs, 2:] = found[..., 4 : 4 + count].swapaxes(0, 1)
            within[1:, pairs] = near / totals
            distances[0, pairs, 0] = largest.max(axis=0)
            distances[0, pairs, 1] = sums.sum(axis=0) / totals.sum(axis=0)
            distances[0, pairs, 2:] = found[..., -count:].max(axis=1)
            within[0, pairs] = near.sum(axis=0) / totals.sum(axis=0)
            masd[pairs] = (sums / totals).sum(axis=0) / 2
        percentiles = distances[..., 2:] if options.has_several_percentiles else distances[..., 2]
        columns = {
            "hd": distances[0, :, 0],
            "hd_percentile": percentiles[0],
            "assd": distances[0, :, 1],
            "masd": masd,
            "surface_dice": within[0],
        }
        for row, direction in enumerate(DIRECTIONS, 1):
            columns[f"{direction}.hd"] = distances[row, :, 0]
            columns[f"{direction}.hd_percentile"] = percentiles[row]
            columns[f"{direction}.asd"] = distances[row, :, 1]
            columns[f"{direction}.within_tolerance"] = within[row]
        return columns

    def raw_columns(self) -> Columns:
        """After `columns`, each surface's distances in rising order, and their areas."""
        sets = self._sets
        weights = None if sets.weights is None else to_host(sets.weights)
        distances, areas = np.empty((2, len(sets.sizes)), object)
        for source, size in enumerate(sets.sizes):
            own, weight = self._measured.get(source, (np.full(size, np.inf), None))
            if weights is not None:
                if weight is None:
                    weight = weights[sets.starts[source] : sets.starts[source + 1]]
                order = np.lexsort((weight, own))
                own = own[order]
                areas[source] = weight[order] * (math.prod(sets.units) / min(sets.units))
            distances[source] = own
        raw = {"distances": distances} | ({} if weights is None else {"areas": areas})
        return {
            f"{direction}.{name}": values.reshape(2, -1)[side]
            for name, values in raw.items()
            for side, direction in enumerate(DIRECTIONS)
        }


def scored(
    grid: VoxelFrame,
    device: Device,
    images: list[Array],
    labels: int | None,
    tolerances: np.ndarray,
    options: Options,
) -> Columns:
    """The columns of a stack of predictions and one of references, with tolerances to broadcast."""
    shape = len(images[0]), labels or 1
    kind = Outline.CORNERS if options.convention == "deepmind" else Outline.BOUNDARY
    if len(images[0]):
        first, counts = grid.points(device, images[0], images[1], labels, kind)
        second, others = grid.points(device, images[1], None, labels, kind)
        sets = first.followed_by(second)
        del first, second
    else:
        counts = others = np.zeros((0, 2), np.int64)
        sets = PointSets(np.zeros((len(grid.shape), 0)), np.zeros(1, np.int64), grid.units)
    predicted, shared = counts.T
    actual = others[:, 0]
    surfaces = _Surfaces(sets, (np.zeros(shape) + tolerances).ravel(), options)
    columns = surfaces.columns(device.backend, options.distance_of_a_miss(grid.diagonal))
    columns |= _counted(predicted, actual, shared, options.overlap_of_nothing)
    columns["true_negatives"] = math.prod(grid.shape) - (predicted + actual - shared)
    columns["prediction_volume"] = math.prod(grid.units) * predicted
    columns["reference_volume"] = math.prod(grid.units) * actual
    if options.keeps_distances:
        columns |= surfaces.raw_columns()
    return {name: values.reshape(shape + values.shape[1:]) for name, values in columns.items()}
