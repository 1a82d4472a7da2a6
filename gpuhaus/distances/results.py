"""What the segmentation metrics return."""

from collections import defaultdict
from typing import Any, Generic, NamedTuple, TypeAlias

import numpy as np

from gpuhaus._core import ScoreT

# On the host, each figure by its name, as (images, labels) or (images, labels, percentiles).
# A field of a part is named as in "lesions.found". Raw distances are arrays of arrays.
Columns: TypeAlias = dict[str, np.ndarray]


class Directed(NamedTuple, Generic[ScoreT]):
    """The distances from the points of one surface to the other, in the unit of the spacing.

    Attributes
    ----------
    hd, hd_percentile, asd : array
        The largest distance, the percentile and the mean.
    within_tolerance : array
        The share of the surface that is within the tolerance of the other.
    distances : array, or None
        With ``surface_distances=True``, every point's distance, rising; infinite if the other mask
        is empty. A batch gives nested lists of these arrays.
    areas : array, or None
        Under ``deepmind``, the area that each of those points stands for.
    """

    hd: ScoreT
    hd_percentile: ScoreT
    asd: ScoreT
    within_tolerance: ScoreT
    distances: Any = None
    areas: Any = None


class Lesions(NamedTuple, Generic[ScoreT]):
    """The connected components of two masks, matched one to one.

    Attributes
    ----------
    found, missed, invented : array of int64
        The matched pairs, the reference's other lesions, and the prediction's other lesions.
    precision, recall, f1 : array
        From those counts.
    dice : array
        The mean Dice of all lesions, in which a missed or invented one counts as 0.
    panoptic_quality : array
        `f1` times the mean IoU of the matched pairs.
    """

    found: ScoreT
    missed: ScoreT
    invented: ScoreT
    precision: ScoreT
    recall: ScoreT
    f1: ScoreT
    dice: ScoreT
    panoptic_quality: ScoreT


class MaskMetrics(NamedTuple, Generic[ScoreT]):
    """The scores of a prediction. Each array has the batch's shape.

    Attributes
    ----------
    hd, hd_percentile : array
        The largest distance between the surfaces, and its percentile, in the unit of the spacing.
        Several percentiles add a last axis.
    assd, masd : array
        The mean of the distances of both directions together, and the mean of the two
        directions' means.
    surface_dice : array
        The share of both surfaces that is within the tolerance of the other.
    dice, iou, precision, recall : array
        How well the regions overlap, from 0 to 1.
    prediction_volume, reference_volume : array
        The area or volume of each mask, in the square or cube of the spacing's unit.
    components : dict, or None
        With ``per_component=True``, the `MaskMetrics` of each of the reference's components,
        by its number from 1.
    true_positives, false_positives, false_negatives, true_negatives : array of int64
        Counts of voxels. Ignored voxels are in none of them.
    to_reference, to_prediction : named tuple
        The figures from the prediction's surface to the reference's, and the reverse. Each has
        ``hd``, ``hd_percentile``, ``asd`` (the mean distance) and ``within_tolerance`` (a share of
        the surface). With ``surface_distances=True``, ``distances`` has every surface point's
        distance in rising order, and under ``"deepmind"``, ``areas`` has each point's area. For a
        batch those two are nested lists of arrays.
    boundary_iou : array, or None
        With ``boundary_width``, the IoU of the voxels that are near their own mask's boundary.
    lesions : named tuple, or None
        With ``lesion_iou``, how the connected components match one to one. ``found`` counts the
        matched pairs, ``missed`` the reference's other lesions, and ``invented`` the prediction's.
        ``precision``, ``recall`` and ``f1`` follow from those counts. ``dice`` is the mean Dice of
        all lesions, with 0 for an unmatched one. ``panoptic_quality`` is ``f1`` times the mean IoU
        of the matched pairs.
    """

    hd: ScoreT
    hd_percentile: ScoreT
    assd: ScoreT
    masd: ScoreT
    surface_dice: ScoreT
    dice: ScoreT
    iou: ScoreT
    prediction_volume: ScoreT
    reference_volume: ScoreT
    components: dict[int, "MaskMetrics[ScoreT]"] | None
    precision: ScoreT
    recall: ScoreT
    true_positives: ScoreT
    false_positives: ScoreT
    false_negatives: ScoreT
    true_negatives: ScoreT
    to_reference: Directed[ScoreT]
    to_prediction: Directed[ScoreT]
    boundary_iou: ScoreT | None = None
    lesions: Lesions[ScoreT] | None = None


SCORES = MaskMetrics._fields[:7]
DIRECTIONS = "to_reference", "to_prediction"
_PARTS = {"to_reference": Directed, "to_prediction": Directed, "lesions": Lesions}


def _nested(arrays: np.ndarray, xp: Any) -> Any:
    """An array of host arrays, as nested lists of the caller's arrays."""
    if arrays.dtype != object:
        return xp.asarray(arrays)
    return [_nested(each, xp) for each in arrays]


def _by_label(columns: Columns, chosen: list[int], batch: tuple[int, ...], xp: Any) -> Any:
    """Each column as (chosen labels, *batch, ...). Those of one kind go to a GPU together."""
    kinds = defaultdict(list)
    for name, column in columns.items():
        kinds[column.dtype, column.shape[2:]].append(name)
    moved: dict[str, Any] = {}
    for (dtype, tail), names in kinds.items():
        block = np.array([columns[name] for name in names]).swapaxes(1, 2).take(chosen, axis=1)
        block = block.reshape(len(names), len(chosen), *batch, *tail)
        on_device = _nested(block, xp) if dtype.hasobject else xp.asarray(block)
        moved.update(zip(names, on_device, strict=True))
    return moved


def results_of(
    columns: Columns, chosen: list[int], batch: tuple[int, ...], xp: Any
) -> list[MaskMetrics[Any]]:
    """The metrics of some of the columns' labels, as arrays of `xp`."""
    parts: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, values in _by_label(columns, chosen, batch, xp).items():
        part, _, field = name.rpartition(".")
        parts[part][field] = values
    whole = parts.pop("")

    def one(index: int) -> MaskMetrics[Any]:
        fields = {name: values[index] for name, values in whole.items()}
        for part, own in parts.items():
            fields[part] = _PARTS[part](**{name: values[index] for name, values in own.items()})
        return MaskMetrics(**fields, components=None)

    return [one(index) for index in range(len(chosen))]
