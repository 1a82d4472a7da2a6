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
        The mean of both directions' distances pooled, and the mean of their two means.
    surface_dice : array
        The share of both surfaces that is within the tolerance of the other.
    dice, iou, precision, recall : array
        The overlap of the regions.
    prediction_volume, reference_volume : array
        In the square or cube of the spacing's unit.
    components : dict, or None
        With ``per_component=True``, the metrics of each component of the reference.
    true_positives, false_positives, false_negatives, true_negatives : array of int64
        Voxels, without the ignored ones.
    to_reference, to_prediction : Directed
        From the prediction's surface to the reference's, and the reverse.
    boundary_iou : array, or None
        With `boundary_width`, the IoU of the masks' rims.
    lesions : Lesions, or None
        With `lesion_iou`, how the connected components match.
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
