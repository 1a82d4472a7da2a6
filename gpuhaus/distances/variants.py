"""The seven ways from a set's nearest-point distances to one directed value."""

from typing import Any, Literal, TypeAlias

import numpy as np

from gpuhaus._core import Array, checks, namespace
from gpuhaus.distances._nearest.finders import Wanted
from gpuhaus.distances._nearest.sets import PointSets
from gpuhaus.errors import InputError

VariantName: TypeAlias = Literal[
    "classic", "partial", "modified", "weighted", "trimmed", "censored", "doubly_modified"
]

OPTIONS = {
    "classic": (),
    "partial": ("fraction",),
    "modified": (),
    "weighted": ("weights",),
    "trimmed": ("fraction",),
    "censored": ("fraction", "neighbour"),
    "doubly_modified": ("radius", "penalty"),
}
_IN_ORDER = "fraction", "weights", "neighbour", "radius", "penalty"
_DEFAULT_FRACTION = 0.95
_DEFAULT_NEIGHBOUR = 2
_FURTHEST_NEIGHBOUR = 1024


def _ranked(rows: Array, ranks: np.ndarray) -> Array:
    """From rows (..., n, width), the entry at each of `ranks` (..., n)."""
    columns = namespace(rows).asarray(np.arange(ranks.shape[-1]) * rows.shape[-1] + ranks)
    return rows.reshape(*rows.shape[:-2], -1).take(columns, axis=-1)


class Variant:
    """A variant with its options. An option of another variant is refused."""

    def __init__(self, name: Any, *values: Any, **options: Any) -> None:
        self.name = checks.one_of(name, "variant", OPTIONS)
        given = checks.given(**dict(zip(_IN_ORDER, values, strict=False)), **options)
        if misplaced := given.keys() - OPTIONS[name]:
            option = min(misplaced)
            users = " or ".join(each for each, taken in OPTIONS.items() if option in taken)
            raise InputError(f"{option} has no use with {name}; it belongs to {users}")
        for option in ("weights", "radius"):
            if option in OPTIONS[name] and option not in given:
                raise InputError(f"{name} needs {option}")
        self._fraction = checks.fraction(given.get("fraction", _DEFAULT_FRACTION), "fraction")
        if not self._fraction:
            raise InputError("fraction must be above 0")
        neighbour = given.get("neighbour", _DEFAULT_NEIGHBOUR if name == "censored" else 1)
        self.rank = checks.whole_number(neighbour, "neighbour", 1, _FURTHEST_NEIGHBOUR)
        self._radius = checks.distance_option(given.get("radius", 0), "radius")
        self._penalty = checks.distance_option(given.get("penalty", self._radius), "penalty")

    def check_witness(self, witness: bool) -> None:
        if witness and self.name != "classic":
            raise InputError(f"only the classic distance has a witness, not {self.name}")

    @property
    def wanted(self) -> Wanted:
        """What the search must keep of each set's distances."""
        if self.name == "classic":
            return "largest"
        return "sum" if self.name == "modified" else "all"

    def directed(self, rows: Array, sets: PointSets, sources: np.ndarray) -> Array:
        """Reduce the last axis of distances (..., sources, width), whose rows end in zeros."""
        xp = namespace(rows)
        sizes = sets.sizes[sources]
        width = rows.shape[-1]
        if self.name == "classic":
            return rows.max(axis=-1)
        if self.name == "weighted":
            weights = sets.rows(sets.weights, sources, width)
            if not (totals := weights.sum(axis=-1)).all():
                raise InputError("the weights of a set's points are all 0")
            return (rows * weights).sum(axis=-1) / totals
        if self.name == "doubly_modified":
            rows = xp.where(rows <= self._radius, rows, self._penalty)
        if "fraction" not in OPTIONS[self.name]:
            return rows.sum(axis=-1) / xp.asarray(sizes)
        # As a float, 0.07 * 100 is just above 7.
        kept = np.ceil(self._fraction * sizes * (1 - 1e-15)).astype(np.int64)
        rows = xp.sort(rows, axis=-1)
        last = width - sizes + kept - 1
        if self.name != "trimmed":
            return _ranked(rows, last)
        return (rows * (xp.arange(width) <= xp.asarray(last[:, None]))).sum(-1) / xp.asarray(kept)
