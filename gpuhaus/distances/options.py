"""The options of the segmentation metrics, checked."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from gpuhaus._core import checks, to_host
from gpuhaus._core.axes import Layout
from gpuhaus.distances.labels import Label, checked_label
from gpuhaus.errors import InputError

Convention: TypeAlias = Literal["metrics-reloaded", "medpy", "deepmind"]
EmptyRule: TypeAlias = Literal["inf", "nan", "diagonal", "raise"]
Empty: TypeAlias = EmptyRule | float
BothEmpty: TypeAlias = Literal["nan", "perfect"]


def _plain(value: Any) -> Any:
    """An array of any device as numbers and lists."""
    return to_host(value).tolist() if hasattr(value, "tolist") else value


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range)


def _percentiles(given: Any) -> list[Any]:
    values = list(given) if _is_list(given) else [given]
    if not values or not all(isinstance(v, numbers.Real) and 0 <= float(v) <= 100 for v in values):
        raise InputError(f"percentile must be from 0 to 100, or a list of those, not {given!r}")
    return values


class Options:
    """The options that are the same for every pair and label."""

    def __init__(
        self,
        percentile: Any,
        convention: Any,
        empty: Any,
        both_empty: Any,
        boundary_width: Any = None,
        lesion_iou: Any = None,
        surface_distances: bool = False,
    ) -> None:
        percentile = _plain(percentile)
        self.shares = np.array(_percentiles(percentile), float) / 100
        self.has_several_percentiles = _is_list(percentile)
        self.convention = checks.one_of(convention, "convention", get_args(Convention))
        if not (empty in get_args(EmptyRule) if isinstance(empty, str) else _is_penalty(empty)):
            raise InputError(
                f"empty must be one of {', '.join(get_args(EmptyRule))}, or a distance of at "
                f"least 0, not {empty!r}"
            )
        self.empty = empty
        rule = checks.one_of(both_empty, "both_empty", get_args(BothEmpty))
        self.distance_of_nothing = 0.0 if rule == "perfect" else math.nan
        self.overlap_of_nothing = 1.0 if rule == "perfect" else math.nan
        self.boundary_width = boundary_width
        if boundary_width is not None:
            self.boundary_width = checks.distance_option(boundary_width, "boundary_width")
            if not self.boundary_width:
                raise InputError("boundary_width must be above 0")
        self.lesion_iou = lesion_iou
        if lesion_iou is not None:
            self.lesion_iou = checks.fraction(lesion_iou, "lesion_iou")
            if self.lesion_iou == 1:
                raise InputError("lesion_iou must be below 1, since a match must exceed it")
        self.keeps_distances = bool(surface_distances)

    def distance_of_a_miss(self, diagonal: float) -> float:
        if isinstance(self.empty, str):
            return {"nan": math.nan, "diagonal": diagonal}.get(self.empty, math.inf)
        return float(self.empty)


def _is_penalty(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and not float(value) < 0


def _numbers(value: Any, name: str) -> np.ndarray:
    value = _plain(value)
    return checks.numeric_array(list(map(_plain, value)) if _is_list(value) else value, name)


def batch_tolerances(tolerance: Any, batch: tuple[int, ...]) -> np.ndarray:
    """(images, 1), from one value or an array that broadcasts to the batch's shape."""
    if not _is_list(_plain(tolerance)):
        value = checks.distance_option(_plain(tolerance), "tolerance")
        return np.full((math.prod(batch), 1), value)
    values = _numbers(tolerance, "tolerance")
    for value in values.ravel().tolist():
        checks.distance_option(value, "tolerance")
    try:
        return np.broadcast_to(values, batch or (1,)).astype(float).reshape(-1, 1)
    except ValueError:
        raise InputError(
            f"tolerance has shape {values.shape}, which does not fit the batch's shape {batch}"
        ) from None


def label_tolerances(tolerance: Any, labels: Sequence[Label] | None) -> float | dict[Label, float]:
    """One value for all, or the value of each label that has one."""
    tolerance = _plain(tolerance)
    if isinstance(tolerance, Mapping):
        pairs = [(checked_label(label), value) for label, value in tolerance.items()]
    elif not _is_list(tolerance):
        return checks.distance_option(tolerance, "tolerance")
    elif labels is None:
        pairs = list(enumerate(tolerance, 1))
    elif len(labels) == len(tolerance):
        pairs = list(zip(labels, tolerance, strict=True))
    else:
        raise InputError(
            f"tolerance needs one value, or one for each of {len(labels)} labels, "
            f"not {len(tolerance)}"
        )
    return {label: checks.distance_option(_plain(value), "tolerance") for label, value in pairs}


def spacing_groups(spacing: Any, layout: Layout) -> list[tuple[Any, np.ndarray | None]]:
    """Each different spacing, with the indices of the images that have it, or None for all."""
    plain = _plain(spacing)
    if not _is_list(plain) or not any(_is_list(_plain(row)) for row in plain):
        return [(spacing, None)]
    try:
        rows = _numbers(spacing, "spacing").astype(float)
    except InputError:
        raise InputError(f"spacing must be rows of equally many numbers, not {spacing!r}") from None
    is_square = rows.shape == (len(rows), len(rows))
    holds_arrays = _is_list(spacing) and any(hasattr(row, "shape") for row in spacing)
    if holds_arrays and is_square and not np.array_equal(rows, rows.T):
        raise InputError(
            "spacing is a list of arrays, which could be one an axis or one a sample. Pass one "
            "(batch, axes) array; for what a DataLoader makes of tuples, torch.stack(spacing, 1)"
        )
    leading = rows.shape[:-1]
    if leading != layout.batch[: len(leading)]:
        raise InputError(
            f"spacing has shape {rows.shape}, and needs a row for each member of a batch of "
            f"shape {layout.batch}"
        )
    distinct, kinds = np.unique(rows.reshape(-1, rows.shape[-1]), axis=0, return_inverse=True)
    if len(distinct) == 1:
        return [(distinct[0].tolist(), None)]
    kinds = kinds.ravel().repeat(math.prod(layout.batch[len(leading) :]))
    return [(row, np.flatnonzero(kinds == kind)) for kind, row in enumerate(distinct.tolist())]
