"""One case, from its two files to its numbers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from gpuhaus._core import checks
from gpuhaus._core.progress import log
from gpuhaus.distances import label_metrics
from gpuhaus.distances.options import Convention, Options
from gpuhaus.distances.options import EmptyRule as Empty
from gpuhaus.distances.results import MaskMetrics
from gpuhaus.errors import InputError
from gpuhaus.evaluation import grids
from gpuhaus.evaluation.cases import Case
from gpuhaus.io.volumes import read_volume

NUMBERS = MaskMetrics._fields[:9]
_WHITES = (255, 65535)
_LEAST_WHITE = 200
_MOST_GREY_LABELS = 16


@dataclass(frozen=True)
class Settings:
    """The options of `gpuhaus masks` that decide its numbers."""

    labels: tuple[int, ...] | None = None
    binary: bool = False
    spacing: tuple[float, ...] | None = None
    resample: bool = False
    as_stored: bool = False
    percentile: float = 95
    tolerance: float = 1
    convention: Convention = "metrics-reloaded"
    empty: Empty = "inf"
    per_component: bool = False

    def __post_init__(self) -> None:
        Options(self.percentile, self.convention, self.empty, "perfect")
        if self.spacing:
            checks.spacings(self.spacing, len(self.spacing))
        if self.resample and self.as_stored:
            raise InputError("give --resample or --as-stored, not both")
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
    is_binary: bool = False  # both files hold at most 0 and one value that may stand for true
    rows: list[list[Any]] = field(default_factory=list)  # label, component or 0, then `NUMBERS`


# Called with a sound outcome, and the prediction's and the reference's labels.
Inspector: TypeAlias = Callable[[Outcome, np.ndarray, np.ndarray], None]


def _comparable(maps: list[np.ndarray], settings: Settings) -> tuple[list[np.ndarray], bool]:
    """The maps, and whether they are binary. Then a 0/255 picture can meet a 0/1 array."""
    tops = [int(each.max()) for each in maps]
    if max(tops) >= _LEAST_WHITE and not set(settings.labels or ()) - {1}:
        values = [np.unique(each[each != 0]).tolist() for each in maps]
        for side, top, own in zip(("prediction", "reference"), tops, values, strict=True):
            # Instances are numbered without gaps; a resized mask's edge has scattered greys.
            is_grey = len(own) > _MOST_GREY_LABELS and (own[-2] > len(own) or len(own) == 255)
            if is_grey and (_LEAST_WHITE <= top <= 255 or top in _WHITES):
                raise InputError(
                    f"the {side} has {len(own)} grey levels, as probabilities or a smoothed "
                    "mask have; threshold it, or name its --labels"
                )
        if not settings.binary and all(
            len(own) < 2 and set(own) <= {1, *_WHITES} for own in values
        ):
            label = np.uint16(1 if settings.labels else tops[1] or tops[0])
            return [(each != 0) * label for each in maps], True
    if settings.binary:
        return [each != 0 for each in maps], True
    return maps, max(tops) <= 1 and min(each.min() for each in maps) >= 0 and not settings.labels


def _score(case: Case, settings: Settings, inspect: Inspector | None) -> Outcome:
    for side, files in (("prediction", case.predictions), ("reference", case.references)):
        if len(files) != 1:
            listed = " and ".join(file.name for file in files)
            raise InputError(f"it has several {side}s: {listed}" if files else f"it has no {side}")
    prediction, reference = read_volume(case.predictions[0]), read_volume(case.references[0])
    moved, note = grids.on_reference_grid(
        prediction, reference, settings.resample, settings.as_stored
    )
    if note == "axes reversed" and prediction.spacing:
        prediction = prediction._replace(spacing=prediction.spacing[::-1], affine=None)
    source, axes = reference if reference.spacing else prediction, moved.ndim
    if settings.spacing:
        given = settings.spacing[0] if len(settings.spacing) == 1 else settings.spacing
        spacing, unit = checks.spacings(given, axes, "--spacing"), "as given"
    elif fault := grids.header_faults(source) or (
        "" if settings.as_stored else grids.header_faults(prediction)
    ):
        raise InputError(f"a header cannot be trusted: {fault}; mend it, or give --spacing")
    else:
        spacing, unit = (*(source.spacing or ()), 1.0, 1.0, 1.0)[:axes], source.unit

    maps, is_binary = _comparable([moved, reference.labels], settings)
    metrics = label_metrics(
        maps[0],
        maps[1],
        settings.labels,
        spacing=spacing,
        percentile=settings.percentile,
        tolerance=settings.tolerance,
        convention=settings.convention,
        empty=settings.empty,
        both_empty="perfect",
        per_component=settings.per_component,
    )
    rows = [
        [label, number, *(float(getattr(each, name)) for name in NUMBERS)]
        for label, whole in metrics.items()
        for number, each in ({0: whole} | (whole.components or {})).items()
    ]
    outcome = Outcome(case.name, "", note, list(spacing), unit, is_binary, rows)
    if inspect is not None:
        inspect(outcome, *maps)
    return outcome


def score_case(case: Case, settings: Settings, inspect: Inspector | None = None) -> Outcome:
    """A case that cannot be scored says why in its outcome."""
    try:
        return _score(case, settings, inspect)
    except (InputError, MemoryError) as error:
        return Outcome(case.name, error=str(error) or "out of memory")


def logged(outcome: Outcome) -> Outcome:
    """Say at once that a case has failed, since the others may take long."""
    if outcome.error:
        log.info(f"error: case {outcome.name}: {outcome.error}")
    return outcome
