"""The options of `gpuhaus masks` that decide its numbers."""

import math
import numbers
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from gpuhaus._core import checks
from gpuhaus.distances.labels import checked_ignore
from gpuhaus.distances.options import BothEmpty, Convention, Empty, Options, label_tolerances
from gpuhaus.errors import InputError

# A label's number, a segment's name, a colour as #rrggbb, or several of those joined by +.
Key: TypeAlias = int | str

_SHADES = ("light", "dark")


def key_of(label: Any) -> Key:
    """A label in the one form that tables and stores have."""
    if isinstance(label, list | tuple):
        return "+".join(str(key_of(member)) for member in label)
    if not isinstance(label, str):
        return checked_ignore([label])[0]
    return int(label) if re.fullmatch(r"\s*-?[0-9]+\s*", label) else label.strip()


def folded(key: Key) -> Key:
    """Names pair whatever their letter case."""
    return key.casefold() if isinstance(key, str) else key


def _one_or_several(values: Any) -> Any:
    if isinstance(values, numbers.Real):
        return values
    return values[0] if len(values) == 1 else tuple(values)


@dataclass(frozen=True)
class Settings:
    """The options of ``gpuhaus masks`` that decide its numbers.

    Parameters
    ----------
    labels : tuple, optional
        Numbers, segment names, colours as ``"#ff0000"``, and unions as tuples or as ``"1+2"``.
        By default, all but 0.
    binary : bool, default False
        Take all labels as one mask.
    spacing : tuple of float, optional
        In place of the headers', in the order of the reference's stored axes.
    resample, as_stored : bool, default False
        Move a prediction onto another lattice, or compare the stored values voxel for voxel.
    percentile, tolerance : float or tuple, default 95 and 1
        Several percentiles, or a tolerance for each label in the unit of the spacing.
    convention, empty, both_empty, per_component, boundary_width, lesion_iou
        As in `label_metrics`.
    ignore : tuple, optional
        The reference's void labels. An empty tuple says that there are none.
    foreground : {"light", "dark"}, or two of those, optional
        Which shade of a picture is the shape: for both sides, or for each.
    threshold : float, optional
        Cut probabilities and smoothed masks: the values from this one up are the light ones.
    names : pairs of str and int, optional
        The number that a segment's name or a colour stands for.
    directed : bool, default False
        Also give each direction's distances.

    Raises
    ------
    InputError
        If an option is out of its range, or two contradict each other.

    Examples
    --------
    >>> Settings(labels=(1, (1, 2)), tolerance=(2, 3)).labels
    (1, '1+2')
    """

    labels: tuple[Any, ...] | None = None
    binary: bool = False
    spacing: tuple[float, ...] | None = None
    resample: bool = False
    as_stored: bool = False
    percentile: float | tuple[float, ...] = 95
    tolerance: float | tuple[float, ...] = 1
    convention: Convention = "metrics-reloaded"
    empty: Empty = "inf"
    per_component: bool = False
    both_empty: BothEmpty = "nan"
    ignore: tuple[Key, ...] | None = None
    foreground: str | tuple[str, ...] | None = None
    threshold: float | None = None
    names: tuple[tuple[str, int], ...] | None = None
    directed: bool = False
    boundary_width: float | None = None
    lesion_iou: float | None = None

    def __post_init__(self) -> None:
        plain = {
            "labels": tuple(dict.fromkeys(map(key_of, self.labels or ()))) or None,
            "ignore": None if self.ignore is None else tuple(map(key_of, self.ignore)),
            "percentile": _one_or_several(self.percentile),
            "tolerance": _one_or_several(self.tolerance),
            "names": tuple(dict(self.names or ()).items()) or None,
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        self.options()
        label_tolerances(self.tolerance, self.labels)
        if self.spacing:
            checks.spacings(self.spacing, len(self.spacing))
        if len(self.shades) != 2 or not set(self.shades) <= {*_SHADES, None}:
            raise InputError(
                "--foreground must be light or dark, or one for each side, as in dark,light"
            )
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise InputError(f"--threshold must be a finite number, not {self.threshold}")
        if self.resample and self.as_stored:
            raise InputError("give --resample or --as-stored, not both")
        if self.binary and self.labels:
            raise InputError("--binary makes one label of all, so --labels has no use with it")
        if clash := self.ignored & self.asked:
            raise InputError(f"label {clash.pop()} is in both --labels and --ignore")

    def options(self) -> Options:
        """Those that the metrics take, checked."""
        return Options(
            self.percentile,
            self.convention,
            self.empty,
            self.both_empty,
            self.boundary_width,
            self.lesion_iou,
        )

    @property
    def shades(self) -> tuple[str | None, ...]:
        """The `foreground` of the prediction and of the reference."""
        if self.foreground is None or isinstance(self.foreground, str):
            return self.foreground, self.foreground
        return tuple(self.foreground)

    @property
    def ignored(self) -> set[Key]:
        """The void labels, `folded`."""
        return set(map(folded, self.ignore or ()))

    @property
    def asked(self) -> set[Key]:
        """All that `labels` names, alone or in a union, `folded`."""
        return {member for label in self.labels or () for member in members_of(label)}

    def tolerance_of(self, label: Key) -> float | None:
        """None where there is a list, and it does not reach the label."""
        if not isinstance(self.tolerance, tuple):
            return self.tolerance
        labels = self.labels or range(1, len(self.tolerance) + 1)
        return dict(zip(labels, self.tolerance, strict=True)).get(label)


def members_of(label: Key) -> list[Key]:
    """The `folded` labels of a union, or the one."""
    return [folded(key_of(part)) for part in str(label).split("+")]
