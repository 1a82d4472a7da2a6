"""Segmentation metrics for masks and for label maps."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from gpuhaus._core import AnyArray, Array, ArrayLike, ScoreT, accepts_dlpack
from gpuhaus._core.checks import Axes, Spacing
from gpuhaus.distances.labels import Label, checked_labels, holding, members_of, numbered
from gpuhaus.distances.options import (
    BothEmpty,
    Convention,
    Empty,
    Options,
    batch_tolerances,
    label_tolerances,
)
from gpuhaus.distances.pair import Pair, occupied
from gpuhaus.distances.results import MaskMetrics
from gpuhaus.errors import InputError

Numbers: TypeAlias = float | AnyArray


@accepts_dlpack
def mask_metrics(
    prediction: ArrayLike[ScoreT],
    reference: ArrayLike[ScoreT],
    *,
    spacing: Spacing = None,
    percentile: Numbers = 95,
    tolerance: Numbers = 1.0,
    convention: Convention = "metrics-reloaded",
    empty: Empty = "inf",
    both_empty: BothEmpty = "nan",
    ignore: int | Sequence[int] | None = None,
    axes: Axes = None,
    per_component: bool = False,
    boundary_width: float | None = None,
    lesion_iou: float | None = None,
    surface_distances: bool = False,
) -> MaskMetrics[ScoreT]:
    """Measure the boundary distances and overlaps of a predicted mask and its reference.

    Parameters
    ----------
    prediction, reference : array
        2-D or 3-D binary images. A volume with an axis of length 1 is measured as a 2-D image.
    spacing : float or array, default 1
        The distance between voxels: one number, one for each spatial axis in array order, or a
        row of those for each member of the batch's first axis or axes.
    percentile : float or list of float, default 95
        The percentile of the distances that ``hd_percentile`` gives, from 0 to 100. A list adds a
        last axis to that field.
    tolerance : float or array, default 1
        The largest distance at which ``surface_dice`` counts a point as matched, in the unit of
        `spacing`. An array is broadcast to the batch's shape, so for a (batch, class) batch it can
        give one value for each class.
    convention : {"metrics-reloaded", "medpy", "deepmind"}, default "metrics-reloaded"
        Which tool's definitions to follow. ``"metrics-reloaded"``, as MONAI, measures between
        boundary voxels and takes the larger of the two directions' percentiles. ``"medpy"`` takes
        the percentile of both directions together. ``"deepmind"``, as the surface-distance
        package, measures between voxel corners, weighted by their area.
    empty : {"inf", "nan", "diagonal", "raise"} or float, default "inf"
        The distances to report if just one mask is empty. The overlaps are then 0.
        ``"diagonal"`` is the length of the image's diagonal. ``"raise"`` refuses any empty mask.
    both_empty : {"nan", "perfect"}, default "nan"
        The scores of two empty masks: all NaN, or distances 0 and overlaps 1.
    ignore : int or list of int, optional
        Voxels with such a value in the reference are taken out of both masks.
    axes : sequence of int, optional
        The spatial axes; by default all. The pairs along the others are measured together.
    per_component : bool, default False
        Also score each connected component of the reference, numbered from 1, against the
        predicted voxels that are nearer to it than to any other. This needs a single pair.
    boundary_width : float, optional
        Also give ``boundary_iou``, of the voxels that are nearer than this to their own mask's
        boundary voxels, in the unit of `spacing`.
    lesion_iou : float, optional
        Also give ``lesions``. Two connected components can match if their IoU is above this, so
        0 asks for any overlap.
    surface_distances : bool, default False
        Also give every surface point's distance, in ``to_reference`` and ``to_prediction``.

    Returns
    -------
    MaskMetrics
        Float64 scores and int64 counts, each with the batch's shape.

    Raises
    ------
    InputError
        If a mask is not binary, the images differ in shape, two batches have different numbers of
        axes, or an option is out of its range.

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
    options = Options(
        percentile, convention, empty, both_empty, boundary_width, lesion_iou, surface_distances
    )
    pair = Pair(prediction, reference, spacing, axes, ignore, options, per_component)
    tolerances = batch_tolerances(tolerance, pair.layout.batch)
    with pair.device:
        masks = [pair.grid.masks(pair.device, each, name) for name, each in pair.stacks().items()]
        (metrics,) = pair.results(pair.columns(masks, None, tolerances), [0], [""])
        return pair.with_components(metrics, masks, tolerances.max(initial=0))


class _LabelMaps:
    """A pair whose labels are numbered, from which single labels and unions are scored."""

    def __init__(self, pair: Pair, wanted: list[Label] | None, tolerance: Any) -> None:
        members = None if wanted is None else [n for label in wanted for n in members_of(label)]
        if clash := set(members or ()) & set(pair.ignored):
            raise InputError(f"label {min(clash)} is both scored and ignored")
        self._pair = pair
        self._tolerances = label_tolerances(tolerance, wanted)
        self._images, self._values = numbered(pair.device, pair.stacks(), members)
        if 0 in self._values:
            self._images = pair.without_void(self._images)
        self._places = {value: place for place, value in enumerate(self._values)}

    def _tolerance(self, label: Label) -> float:
        if not isinstance(self._tolerances, dict):
            return self._tolerances
        if label not in self._tolerances:
            raise InputError(f"tolerance has no value for label {label}")
        return self._tolerances[label]

    def _masks(self, label: Label) -> Iterable[Array]:
        numbers = [self._places[member] + 1 for member in members_of(label)]
        return (holding(image, numbers).view(np.uint8) for image in self._images)

    def singles(self, labels: list[int] | None) -> dict[Label, MaskMetrics[Any]]:
        """Some labels, or all that either map has, from one pass."""
        pair = self._pair
        if isinstance(self._tolerances, dict):
            tolerances = np.array([[self._tolerances.get(value, 0.0) for value in self._values]])
        else:
            tolerances = np.array([[self._tolerances]])
        chosen = None if labels is None else [self._places[label] for label in labels]
        columns = pair.columns(self._images, len(self._values), tolerances, chosen)
        if chosen is None:
            chosen = [n for n in occupied(columns) if self._values[n] not in pair.ignored]
        labels = [self._values[place] for place in chosen]
        titles = [f" for label {label}" for label in labels]
        results = pair.results(columns, chosen, titles)
        return {
            label: pair.with_components(metrics, self._masks(label), self._tolerance(label), title)
            for label, metrics, title in zip(labels, results, titles, strict=True)
        }

    def union(self, label: Label) -> MaskMetrics[Any]:
        pair = self._pair
        masks = list(self._masks(label))
        tolerance = self._tolerance(label)
        title = f" for label {label}"
        (metrics,) = pair.results(pair.columns(masks, None, np.array([[tolerance]])), [0], [title])
        return pair.with_components(metrics, masks, tolerance, title)


@accepts_dlpack
def label_metrics(
    prediction: ArrayLike[ScoreT],
    reference: ArrayLike[ScoreT],
    labels: Iterable[int | Sequence[int]] | None = None,
    *,
    spacing: Spacing = None,
    percentile: Numbers = 95,
    tolerance: Numbers | Mapping[Any, float] = 1.0,
    convention: Convention = "metrics-reloaded",
    empty: Empty = "inf",
    both_empty: BothEmpty = "nan",
    ignore: int | Sequence[int] | None = None,
    axes: Axes = None,
    per_component: bool = False,
    boundary_width: float | None = None,
    lesion_iou: float | None = None,
    surface_distances: bool = False,
) -> dict[Any, MaskMetrics[ScoreT]]:
    """Measure the boundary distances and overlaps of each label of two label maps, in one pass.

    Parameters
    ----------
    prediction, reference : array
        2-D or 3-D images of whole numbers.
    labels : list of int or tuple, optional
        The labels to score. A tuple is the union of its labels. By default, every label of either
        map is scored, in rising order, except 0 and the ignored ones.
    spacing : float or array, default 1
        The distance between voxels: one number, one for each spatial axis in array order, or a
        row of those for each member of the batch's first axis or axes.
    percentile : float or list of float, default 95
        The percentile of the distances that ``hd_percentile`` gives, from 0 to 100. A list adds a
        last axis to that field.
    tolerance : float, list or dict, default 1
        The largest distance at which ``surface_dice`` counts a point as matched, in the unit of
        `spacing`. Give one value, ``{label: value}``, or a value for each of `labels`. Without
        `labels`, a list is for the labels 1, 2 and so on.
    convention : {"metrics-reloaded", "medpy", "deepmind"}, default "metrics-reloaded"
        Which tool's definitions to follow. ``"metrics-reloaded"``, as MONAI, measures between
        boundary voxels and takes the larger of the two directions' percentiles. ``"medpy"`` takes
        the percentile of both directions together. ``"deepmind"``, as the surface-distance
        package, measures between voxel corners, weighted by their area.
    empty : {"inf", "nan", "diagonal", "raise"} or float, default "inf"
        The distances to report for a label that just one map has. Its overlaps are 0.
        ``"diagonal"`` is the length of the image's diagonal. ``"raise"`` refuses any empty mask.
    both_empty : {"nan", "perfect"}, default "nan"
        The scores of a label that neither map has: all NaN, or distances 0 and overlaps 1.
    ignore : int or list of int, optional
        Voxels with such a label in the reference are taken out of both maps.
    axes : sequence of int, optional
        The spatial axes; by default all. The pairs along the others are measured together.
    per_component : bool, default False
        Also score each connected component of each label of the reference, against the predicted
        voxels that are nearer to it than to any other. This needs a single pair.
    boundary_width : float, optional
        Also give ``boundary_iou``, of the voxels that are nearer than this to their own label's
        boundary voxels, in the unit of `spacing`.
    lesion_iou : float, optional
        Also give ``lesions``, matching the connected components whose IoU is above this.
    surface_distances : bool, default False
        Also give every surface point's distance, in ``to_reference`` and ``to_prediction``.

    Returns
    -------
    dict
        The `MaskMetrics` of each label or union, in the order of `labels`.

    Raises
    ------
    InputError
        If a map holds a number that is not whole, the images differ in shape, two batches have
        different numbers of axes, a label has no tolerance, or an option is out of its range.

    Examples
    --------
    >>> metrics = label_metrics([[1, 1, 0, 0]], [[1, 0, 0, 7]], [1, 7, (1, 7)])
    >>> {label: float(each.hd) for label, each in metrics.items()}
    {1: 1.0, 7: inf, (1, 7): 2.0}
    """
    options = Options(
        percentile, convention, empty, both_empty, boundary_width, lesion_iou, surface_distances
    )
    wanted = checked_labels(labels)
    pair = Pair(prediction, reference, spacing, axes, ignore, options, per_component)
    with pair.device:
        maps = _LabelMaps(pair, wanted, tolerance)
        if wanted is None:
            found = maps.singles(None)
            if not found and empty == "raise":
                raise InputError("both maps are empty, and empty is 'raise'")
            return found
        singles = [label for label in wanted if isinstance(label, int)]
        found = maps.singles(singles) if singles else {}
        return {label: found[label] if label in found else maps.union(label) for label in wanted}
