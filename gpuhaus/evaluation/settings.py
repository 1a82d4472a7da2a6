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
    """A label in the form that is compared, so that names pair whatever their letter case."""
    return key.casefold() if isinstance(key, str) else key


def _one_or_several(values: Any) -> Any:
    if isinstance(values, numbers.Real):
        return values
    return values[0] if len(values) == 1 else tuple(values)


@dataclass(frozen=True)
class Settings:
    """How a data set's files are read and scored: the options of ``gpuhaus masks``.

    Parameters
    ----------
    labels : tuple, optional
        What to score: numbers, segment names, colours such as ``"#ff0000"``, and unions such as
        ``(1, 2)`` or ``"1+2"``. By default, every label but 0.
    binary : bool, default False
        Merge all the labels of each file into one mask.
    spacing : tuple of float, optional
        The distance between voxels, in the order of the reference's stored axes. By default it
        comes from the headers.
    resample : bool, default False
        If a prediction is on another grid, move it onto its reference's by nearest neighbour.
    as_stored : bool, default False
        Compare the stored values voxel for voxel, whatever the prediction's header says.
    percentile : float or tuple of float, default 95
        The percentile of the distances that ``hd_percentile`` gives. Several add a column each.
    tolerance : float or tuple of float, default 1
        The largest distance at which ``surface_dice`` counts a point as matched, in the unit of the
        spacing. A tuple has a value for each of `labels`, or else for the labels 1, 2 and so on.
    convention : {"metrics-reloaded", "medpy", "deepmind"}, default "metrics-reloaded"
        Which tool's definitions of the surface and the percentile to follow: MONAI and Metrics
        Reloaded, MedPy, or DeepMind's surface-distance.
    empty : {"inf", "nan", "diagonal", "raise"} or float, default "inf"
        The distances to report for a label that just one file has. ``"diagonal"`` is the length of
        the image's diagonal, and ``"raise"`` fails the case.
    per_component : bool, default False
        Also score each connected component of each reference.
    both_empty : {"nan", "perfect"}, default "nan"
        The scores of a label that neither file has: all NaN, or distances 0 and overlaps 1.
    ignore : tuple, optional
        Labels of the reference that mark voxels not to be scored. By default, a case fails if it
        seems to have one, such as 255 among small labels. An empty tuple says that there is none.
    foreground : {"light", "dark"}, or a tuple of two, optional
        Whether the shapes in pictures are light or dark. A tuple gives the prediction's shade and
        then the reference's. By default, a case fails if its shapes seem to be dark.
    threshold : float, optional
        Make masks of probabilities and smoothed masks: values from this one up become light.
    names : tuple of (str, int), optional
        The number that each segment's name or colour stands for.
    directed : bool, default False
        Also give the distances of each direction.
    boundary_width : float, optional
        Also give ``boundary_iou``, of the voxels that are nearer than this to their own mask's
        boundary, in the unit of the spacing.
    lesion_iou : float, optional
        Also give lesion-wise scores. Two connected components can match if their IoU is above this.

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
        """Check the options that are passed on to the metrics.

        Returns
        -------
        object
            Those options, in the form that the scoring code takes.
        """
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
        """The set of labels in ``ignore``, with names in lower case."""
        return set(map(folded, self.ignore or ()))

    @property
    def asked(self) -> set[Key]:
        """The set of labels in ``labels``, alone or in a union, with names in lower case."""
        return {member for label in self.labels or () for member in members_of(label)}

    def tolerance_of(self, label: Key) -> float | None:
        """Look up the tolerance of one label.

        Parameters
        ----------
        label : int or str
            A label, as it stands in ``labels``.

        Returns
        -------
        float or None
            The tolerance, or None if there are several and none is for this label.
        """
        if not isinstance(self.tolerance, tuple):
            return self.tolerance
        labels = self.labels or range(1, len(self.tolerance) + 1)
        return dict(zip(labels, self.tolerance, strict=True)).get(label)


def members_of(label: Key) -> list[Key]:
    """The `folded` labels of a union, or the one."""
    return [folded(key_of(part)) for part in str(label).split("+")]
