"""One case, from its two files to its numbers."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpuhaus._core import checks
from gpuhaus._core.axes import layout_of
from gpuhaus.distances import label_metrics, mask_metrics
from gpuhaus.distances.labels import holding
from gpuhaus.distances.results import MaskMetrics
from gpuhaus.distances.voxels import VoxelFrame
from gpuhaus.errors import InputError
from gpuhaus.evaluation import grids
from gpuhaus.evaluation.cases import Case
from gpuhaus.evaluation.columns import columns_of, number_at
from gpuhaus.evaluation.numbering import Paired
from gpuhaus.evaluation.outcomes import Findings, Outcome
from gpuhaus.evaluation.pairing import paired
from gpuhaus.evaluation.settings import Key, Settings
from gpuhaus.evaluation.sides import SIDES, read_sides
from gpuhaus.io.volumes import Volume


class Overlay(NamedTuple):
    """A case's labels on one grid."""

    maps: Paired
    corner: np.ndarray  # the reference's indices of the first voxel

    def _holding(self, side: int, numbers: Any) -> np.ndarray:
        layers = self.maps.layers[side]
        return functools.reduce(operator.or_, (holding(layer, numbers) for layer in layers))

    def void(self) -> np.ndarray:
        return self._holding(1, self.maps.ignored)

    def masks(self, label: Key) -> list[np.ndarray]:
        """The prediction's and the reference's."""
        masks = [self._holding(side, self.maps.labels[label]) for side in (0, 1)]
        return [mask & ~self.void() for mask in masks] if self.maps.ignored else masks


Inspector: TypeAlias = Callable[[Outcome, Overlay], None]  # called with each sound outcome


def _spacing(
    prediction: Volume, reference: Volume, is_reversed: bool, settings: Settings
) -> tuple[tuple[float, ...], str]:
    axes = reference.labels.ndim
    if settings.spacing:
        given = settings.spacing[0] if len(settings.spacing) == 1 else settings.spacing
        return checks.spacings(given, axes, "--spacing"), "as given"
    if is_reversed and prediction.spacing:
        prediction = prediction._replace(spacing=prediction.spacing[::-1], affine=None)
    source = reference if reference.spacing else prediction
    for volume in [source] if settings.as_stored else [source, prediction]:
        if fault := grids.header_faults(volume):
            raise InputError(f"a header cannot be trusted: {fault}; mend it, or give --spacing")
    return (*(source.spacing or ()), 1.0, 1.0, 1.0)[:axes], source.unit


def _metrics(
    overlay: Overlay, settings: Settings, spacing: tuple[float, ...], diagonal: float
) -> Iterator[tuple[Key, MaskMetrics[Any]]]:
    options: dict[str, Any] = {
        "spacing": spacing,
        "percentile": settings.percentile,
        "convention": settings.convention,
        "empty": settings.options().distance_of_a_miss(diagonal),
        "both_empty": settings.both_empty,
        "per_component": settings.per_component,
        "boundary_width": settings.boundary_width,
        "lesion_iou": settings.lesion_iou,
    }
    (predicted, actual), labels, ignored, _ = overlay.maps
    tolerances = {}
    for label in labels:
        if (tolerance := settings.tolerance_of(label)) is None:
            raise InputError(f"--tolerance has no value for label {label}; list the --labels too")
        tolerances[label] = tolerance
    numbers = {label: own[0] if len(own) == 1 else own for label, own in labels.items()}
    if len(predicted) > 1 or len(actual) > 1 or len(set(numbers.values())) < len(numbers):
        for label, tolerance in tolerances.items():
            yield label, mask_metrics(*overlay.masks(label), tolerance=tolerance, **options)
    elif labels:
        options["tolerance"] = list(tolerances.values())
        found = label_metrics(predicted[0], actual[0], numbers.values(), ignore=ignored, **options)
        yield from zip(labels, found.values(), strict=True)


def _refuse_empty_masks(rows: list[list[Any]], columns: list[str]) -> None:
    if not rows:
        raise InputError("both maps are empty, and empty is 'raise'")
    for label, component, *numbers in rows:
        for side in SIDES:
            if not numbers[columns.index(f"{side}_volume")]:
                near = f" near component {component}" if component else ""
                raise InputError(
                    f"the {side} is empty{near} for label {label}, and empty is 'raise'"
                )


def _score(case: Case, settings: Settings, inspect: Inspector | None) -> Outcome:
    files = case.predictions, case.references
    for side, own in zip(SIDES, files, strict=True):
        if len(own) != 1:
            listed = " and ".join(file.name for file in own)
            raise InputError(f"it has several {side}s: {listed}" if own else f"it has no {side}")
    sides = read_sides([own[0] for own in files], settings)
    found = Findings()
    maps = paired(sides, settings, found)
    predictions, references = (
        [side.volume._replace(labels=layer, is_layered=False) for layer in layers]
        for side, layers in zip(sides, maps.layers, strict=True)
    )
    parts = [
        grids.on_reference_lattice(each, references[0], settings.resample, settings.as_stored)
        for each in predictions
    ]
    notes = parts[0].notes
    spacing, unit = _spacing(predictions[0], references[0], grids.AXES_REVERSED in notes, settings)
    parts += [grids.Placed.at_the_origin(each.labels) for each in references]
    whole = layout_of((grids.union_shape(parts),), None, (2, 3))
    # A picture shows the whole slice, and the label 0 fills it.
    parts = grids.overlaid(parts, crop=inspect is None and 0 not in settings.asked)
    layers = [each.labels for each in parts]
    maps = maps._replace(layers=[layers[: len(predictions)], layers[len(predictions) :]])
    overlay = Overlay(maps, parts[0].corner)

    columns = columns_of(settings)
    diagonal = VoxelFrame(whole, None, spacing).diagonal
    rows = [
        [label, number, *(number_at(each, path) for path in columns.values())]
        for label, metrics in _metrics(overlay, settings, spacing, diagonal)
        for number, each in ({0: metrics} | (metrics.components or {})).items()
    ]
    if settings.empty == "raise":
        _refuse_empty_masks(rows, list(columns))
    outcome = Outcome(
        case.name,
        note="; ".join([*notes, *found.notes]),
        spacing=list(spacing),
        unit=unit,
        is_binary=maps.is_binary,
        rows=rows,
        columns=list(columns),
        doubts=found.doubts,
        evidence=found.evidence,
        numbering=found.numbering,
    )
    if inspect is not None:
        inspect(outcome, overlay)
    return outcome


def score_case(case: Case, settings: Settings, inspect: Inspector | None = None) -> Outcome:
    """A case that cannot be scored says why in its outcome."""
    try:
        return _score(case, settings, inspect)
    except (InputError, MemoryError) as error:
        return Outcome(case.name, error=str(error) or "out of memory")
