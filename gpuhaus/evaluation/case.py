"""One case, from its two files to its numbers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from gpuhaus import _checks
from gpuhaus.distances import label_metrics
from gpuhaus.distances.scoring import NUMBERS, Convention, Empty, Scorer
from gpuhaus.errors import InputError
from gpuhaus.io import grids
from gpuhaus.io.cases import Case
from gpuhaus.io.volumes import read_volume

_WHITES = (255, 65535)
_MOST_LABELS_WITH_WHITE = 16


@dataclass(frozen=True)
class Settings:
    """The options of `gpuhaus masks` that decide its numbers."""

    labels: tuple[int, ...] | None
    binary: bool
    spacing: tuple[float, ...] | None
    resample: bool
    percentile: float
    tolerance: float
    convention: Convention
    empty: Empty
    per_component: bool

    def __post_init__(self) -> None:
        Scorer(self.percentile, self.tolerance, self.convention, self.empty)
        if self.spacing:
            _checks.spacings(self.spacing, len(self.spacing))
        if self.binary and self.labels:
            raise InputError("--binary makes one label of all, so --labels has no use with it")


@dataclass
class Outcome:
    """A case's result, in types that JSON keeps."""

    name: str
    error: str = ""
    note: str = ""
    spacing: list[float] = field(default_factory=list)
    unit: str = ""
    rows: list[list[Any]] = field(default_factory=list)  # label, component or 0, then `NUMBERS`


# Called with a sound outcome, and the prediction's and the reference's labels.
Inspector: TypeAlias = Callable[[Outcome, np.ndarray, np.ndarray], None]


def _as_one_mask(maps: list[np.ndarray], settings: Settings) -> list[np.ndarray]:
    """Black and white is label 1, so that a 0/255 picture can meet a 0/1 array."""
    if settings.binary:
        return [each != 0 for each in maps]
    tops = [int(each.max()) for each in maps]
    if not set(tops) & set(_WHITES) or set(settings.labels or ()) - {1}:
        return maps
    values = [np.unique(each[each != 0]).tolist() for each in maps]
    if all(len(each) <= 1 and set(each) <= {1, *_WHITES} for each in values):
        return [each != 0 for each in maps]
    for side, top, own in zip(("prediction", "reference"), tops, values, strict=True):
        # Instances are numbered without gaps; the edge of a resized mask has scattered greys.
        is_grey = len(own) > _MOST_LABELS_WITH_WHITE and (own[-2] > len(own) or len(own) == top)
        if top in _WHITES and is_grey and not settings.labels:
            raise InputError(
                f"the {side} has {len(own)} grey levels up to white, as probabilities or a "
                "smoothed mask have; threshold it, or name its --labels"
            )
    return maps


def _score(case: Case, settings: Settings, inspect: Inspector | None) -> Outcome:
    for side, files in (("prediction", case.predictions), ("reference", case.references)):
        if len(files) != 1:
            listed = " and ".join(file.name for file in files)
            raise InputError(f"it has several {side}s: {listed}" if files else f"it has no {side}")
    prediction, reference = read_volume(case.predictions[0]), read_volume(case.references[0])
    moved, note = grids.on_reference_grid(prediction, reference, settings.resample)
    source, axes = reference if reference.spacing else prediction, moved.ndim
    if settings.spacing:
        given = settings.spacing[0] if len(settings.spacing) == 1 else settings.spacing
        spacing, unit = _checks.spacings(given, axes, "--spacing"), "as given"
    elif fault := grids.header_faults(source):
        raise InputError(f"the header cannot be trusted: {fault}; mend it, or give --spacing")
    else:
        spacing, unit = (*(source.spacing or ()), 1.0, 1.0, 1.0)[:axes], source.unit

    maps = _as_one_mask([moved, reference.labels], settings)
    metrics = label_metrics(
        maps[0],
        maps[1],
        settings.labels,
        spacing=spacing,
        percentile=settings.percentile,
        tolerance=settings.tolerance,
        convention=settings.convention,
        empty=settings.empty,
        per_component=settings.per_component,
    )
    if not metrics and settings.empty == "raise":
        raise InputError("both masks are empty, and empty is 'raise'")
    rows = [
        [label, number, *(float(getattr(each, name)) for name in NUMBERS)]
        for label, whole in metrics.items()
        for number, each in ({0: whole} | (whole.components or {})).items()
    ]
    outcome = Outcome(case.name, "", note, list(spacing), unit, rows)
    if inspect is not None:
        inspect(outcome, *maps)
    return outcome


def score_case(case: Case, settings: Settings, inspect: Inspector | None = None) -> Outcome:
    """A case that cannot be scored says why in its outcome."""
    try:
        return _score(case, settings, inspect)
    except (InputError, MemoryError) as error:
        return Outcome(case.name, error=str(error) or "out of memory")
