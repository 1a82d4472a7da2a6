"""Segmentation metrics for masks and for label maps."""

from collections.abc import Iterable, Sequence

import numpy as np

from gpuhaus._core import Array, accepts_dlpack, checks
from gpuhaus._core.axes import layout_of
from gpuhaus._core.checks import Spacing
from gpuhaus.distances.labels import by_component, checked_labels, numbered
from gpuhaus.distances.scoring import NUMBERS, Convention, Empty, MaskMetrics, Scorer
from gpuhaus.distances.voxels import VoxelFrame
from gpuhaus.errors import InputError

_SIDES = "prediction", "reference"


class _Pair:
    """A prediction and a reference, checked and placed."""

    def __init__(
        self,
        prediction: Array,
        reference: Array,
        spacing: Spacing,
        axes: Sequence[int] | None,
        scorer: Scorer,
        per_component: bool,
    ) -> None:
        self._images = list(map(checks.numeric_array, (prediction, reference), _SIDES))
        self._layout = layout_of(tuple(image.shape for image in self._images), axes, (2, 3))
        if 0 in self._layout.shape:
            raise InputError(f"the images have no pixels: shape {self._layout.full}")
        if per_component and self._layout.batch:
            raise InputError("per_component takes one pair at a time, not a batch")
        self.grid, self._scorer = VoxelFrame(self._layout, self._images[0], spacing), scorer
        self.device, self._per_component = self.grid.place(*self._images), per_component

    def stacks(self) -> dict[str, Array]:
        return dict(zip(_SIDES, map(self.grid.stack, self._images), strict=True))

    def table(self, images: list[Array], labels: int | None) -> np.ndarray:
        """On the host, (labels, `NUMBERS`, images)."""
        if not len(images[0]):
            return np.empty((labels or 1, len(NUMBERS), 0))
        table = self._scorer.table(self.grid, self.device, images, labels)
        return table.reshape(len(table), -1, labels or 1).transpose(2, 0, 1)

    def result(self, table: np.ndarray, masks: Iterable[Array], what: str = "") -> MaskMetrics:
        """One label's part of a `table`. Its `masks` are read only if components are wanted."""
        if self._scorer.empty == "raise":
            for side, image in np.argwhere(table[-2:] == 0).tolist():
                where = f" of pair {image}" * bool(self._layout.batch)
                raise InputError(f"the {_SIDES[side]}{where} is empty{what}, and empty is 'raise'")
        numbers = np.ascontiguousarray(table).reshape(len(table), *self._layout.batch)
        metrics = MaskMetrics(*self.device.home.xp.asarray(numbers))
        if not self._per_component or not (masks := list(masks)):
            return metrics
        if not table[-1, 0]:
            return metrics._replace(components={})
        parts = enumerate(self.table(*by_component(self.grid, self.device, *masks)), 1)
        return metrics._replace(
            components={n: self.result(part, (), f" near component {n}{what}") for n, part in parts}
        )


@accepts_dlpack
def mask_metrics(
    prediction: Array,
    reference: Array,
    *,
    spacing: Spacing = None,
    percentile: float = 95,
    tolerance: float = 1.0,
    convention: Convention = "metrics-reloaded",
    empty: Empty = "inf",
    axes: Sequence[int] | None = None,
    per_component: bool = False,
) -> MaskMetrics:
    """Boundary distances and overlaps between a predicted mask and its reference.

    Parameters
    ----------
    prediction, reference : array
        2-D or 3-D binary images. A volume with an axis of length 1 is measured as a 2-D image.
    spacing : float, or one per spatial axis
        The distance between voxels, in array order.
    percentile : float
        From 0 to 100, for ``hd_percentile``.
    tolerance : float
        For ``surface_dice``, in the unit of `spacing`.
    convention : {"metrics-reloaded", "medpy", "deepmind"}
        Whose numbers to give: those of MONAI and Metrics Reloaded, MedPy, or surface-distance.
    empty : {"inf", "nan", "diagonal", "raise"}
        The distances where just one mask is empty; its overlaps are 0. Two empty masks have
        distances 0 and overlaps 1. ``raise`` refuses any empty mask.
    axes : sequence of int
        The spatial axes. The pairs along the others are all measured together.
    per_component : bool
        Also score each connected component of the reference, numbered from 1, against the
        predicted voxels that are nearer to it than to any other.

    Returns
    -------
    MaskMetrics
        Float64 fields, each with the batch's shape.

    References
    ----------
    Maier-Hein, Reinke and others, Metrics Reloaded, Nature Methods 21, 2024.

    Examples
    --------
    >>> reference = np.zeros((9, 9), bool)
    >>> reference[2:6, 2:6] = True
    >>> metrics = mask_metrics(np.roll(reference, 1, axis=1), reference, spacing=(1, 0.5))
    >>> float(metrics.hd), float(metrics.dice)
    (0.5, 0.75)
    """
    scorer = Scorer(percentile, tolerance, convention, empty)
    pair = _Pair(prediction, reference, spacing, axes, scorer, per_component)
    with pair.device:
        masks = [pair.grid.masks(pair.device, each, name) for name, each in pair.stacks().items()]
        return pair.result(pair.table(masks, None)[0], masks)


@accepts_dlpack
def label_metrics(
    prediction: Array,
    reference: Array,
    labels: Iterable[int] | None = None,
    *,
    spacing: Spacing = None,
    percentile: float = 95,
    tolerance: float = 1.0,
    convention: Convention = "metrics-reloaded",
    empty: Empty = "inf",
    axes: Sequence[int] | None = None,
    per_component: bool = False,
) -> dict[int, MaskMetrics]:
    """The `mask_metrics` of each label of two label maps, from one pass over them.

    `labels` are whole numbers. By default they are all but 0 that either map holds, rising.

    Examples
    --------
    >>> metrics = label_metrics([[1, 1, 0, 0]], [[1, 0, 0, 7]])
    >>> {label: float(each.hd) for label, each in metrics.items()}
    {1: 1.0, 7: inf}
    """
    scorer, wanted = Scorer(percentile, tolerance, convention, empty), checked_labels(labels)
    pair = _Pair(prediction, reference, spacing, axes, scorer, per_component)
    with pair.device:
        images, values = numbered(pair.device, pair.stacks(), wanted)
        tables, numbers = pair.table(images, len(values)), {v: i for i, v in enumerate(values)}
        if wanted is None:
            wanted = [values[i] for i in np.flatnonzero(tables[:, -2:].any(axis=(1, 2)))]
        if not wanted and empty == "raise" and labels is None:
            raise InputError("both maps are empty, and empty is 'raise'")
        return {
            label: pair.result(
                tables[numbers[label]],
                (image == numbers[label] + 1 for image in images),
                f" for label {label}",
            )
            for label in wanted
        }
