"""Every segmentation metric of many pairs of masks, from one search for each."""

import numbers
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from gpuhaus._backend.interface import Backend, Norm, Outline
from gpuhaus._core import Array, Device, checks, namespace
from gpuhaus.distances._nearest import finders
from gpuhaus.distances._nearest.sets import PointSets, measured_in_batches
from gpuhaus.distances.voxels import VoxelFrame
from gpuhaus.errors import InputError

Convention: TypeAlias = Literal["metrics-reloaded", "medpy", "deepmind"]
Empty: TypeAlias = Literal["inf", "nan", "diagonal", "raise"]

_TOLERANCE_SLACK = 1e-6  # headers keep spacings as float32
_AREA_SLACK = 1e-11  # a running sum's rounding must not decide an exact tie


class MaskMetrics(NamedTuple):
    """Distances are in the unit of the spacing, and volumes in its square or cube."""

    hd: Array
    hd_percentile: Array
    assd: Array
    masd: Array
    surface_dice: Array
    dice: Array
    iou: Array
    prediction_volume: Array
    reference_volume: Array
    components: dict[int, "MaskMetrics"] | None = None


SCORES = MaskMetrics._fields[:7]
NUMBERS = MaskMetrics._fields[:9]


class Scorer:
    """The options of `mask_metrics`, checked."""

    def __init__(self, percentile: Any, tolerance: Any, convention: Any, empty: Any) -> None:
        if not isinstance(percentile, numbers.Real) or not 0 <= float(percentile) <= 100:
            raise InputError(f"percentile must be from 0 to 100, not {percentile!r}")
        self._share = float(percentile) / 100
        self._tolerance = checks.distance_option(tolerance, "tolerance")
        self._convention = checks.one_of(convention, "convention", get_args(Convention))
        self.empty = checks.one_of(empty, "empty", get_args(Empty))

    def table(
        self, grid: VoxelFrame, device: Device, images: list[Array], labels: int | None
    ) -> np.ndarray:
        """On the host, the `NUMBERS` of each image and label of a prediction and a reference."""
        kind = Outline.CORNERS if self._convention == "deepmind" else Outline.BOUNDARY
        first, counts = grid.points(device, images[0], images[1], labels, kind)
        second, others = grid.points(device, images[1], None, labels, kind)
        sets = first.followed_by(second)
        del first, second
        (predicted, shared), actual = counts.T, others[:, 0]
        table, total = np.empty((len(NUMBERS), len(counts))), predicted + actual
        missed = {"nan": np.nan, "diagonal": grid.diagonal}.get(self.empty, np.inf)
        table[:4], table[4:7] = np.where(total, missed, 0), total == 0
        np.divide(2 * shared, total, out=table[5], where=total > 0)
        np.divide(shared, total - shared, out=table[6], where=total > 0)
        table[7:] = np.prod(grid.units) * np.stack([predicted, actual])
        if (predicted * (actual > 0)).any():
            self._fill_distances(device.backend, sets, table)
        return table

    def _fill_distances(self, backend: Backend, sets: PointSets, table: np.ndarray) -> None:
        finder = finders.choose(backend, sets, Norm.EUCLIDEAN, 1, 1)
        sizes = sets.sizes.reshape(2, -1)
        summarise = self._by_count if sets.weights is None else self._by_area

        def measure(pairs: np.ndarray, width: int) -> Array:
            sources = np.stack([pairs, pairs + sizes.shape[1]], axis=1)
            rows = finder.paired(sources.ravel(), sources[:, ::-1].ravel(), width)
            return backend.xp.stack(summarise(rows, finder.sets, sources), axis=1)

        widths = sizes.max(axis=0) * sizes.all(axis=0)
        pairs, found = measured_in_batches(backend, widths, backend.VALUES_PER_TASK // 2, measure)
        largest, percentile, sums, near, totals = found.T.reshape(5, -1, 2)
        table[:5, pairs] = (
            largest.max(axis=1),
            percentile.max(axis=1),
            sums.sum(axis=1) / totals.sum(axis=1),
            (sums / totals).mean(axis=1),
            near.sum(axis=1) / totals.sum(axis=1),
        )

    def _by_count(self, rows: Array, sets: PointSets, sources: np.ndarray) -> list[Array]:
        """For each row: the largest distance, the percentile, the distances' sum, the points within
        the tolerance, and all points."""
        xp, sizes = namespace(rows), sets.sizes[sources]
        far = (rows > self._tolerance * (1 + _TOLERANCE_SLACK)).sum(axis=1)
        largest, sums = rows.max(axis=1), rows.sum(axis=1)
        # MedPy ranks both directions together.
        counts = sizes.sum(axis=1) if self._convention == "medpy" else sizes.ravel()
        rows = rows.reshape(len(counts), -1)
        rows.sort(axis=1)
        place = (counts - 1) * self._share
        below, width = np.floor(place).astype(np.int64), rows.shape[1]
        ranks = np.minimum(width - counts + below + np.arange(2)[:, None], width - 1)
        ranks += np.arange(len(rows)) * width
        each = sizes.size // len(rows)
        low, high = rows.take(xp.asarray(ranks.repeat(each, axis=1)))
        share, totals = xp.asarray(np.stack([(place - below).repeat(each), sizes.ravel()]))
        return [largest, low + (high - low) * share, sums, totals - far, totals]

    def _by_area(self, rows: Array, sets: PointSets, sources: np.ndarray) -> list[Array]:
        """As `_by_count`, with each corner counting for its area."""
        xp, width = namespace(rows), rows.shape[1]
        offsets = xp.arange(len(rows)) * width
        order = rows.argsort(axis=1) + offsets[:, None]
        rows, areas = rows.take(order), sets.rows(sets.weights, sources.ravel(), width).take(order)
        running = areas.cumsum(axis=1)
        short = (running < running[:, -1:] * (self._share * (1 - _AREA_SLACK))) | (running == 0)
        return [
            rows[:, -1],
            rows.take(offsets + short.sum(axis=1)),
            (rows * areas).sum(axis=1),
            (areas * (rows <= self._tolerance)).sum(axis=1),
            areas.sum(axis=1),
        ]
