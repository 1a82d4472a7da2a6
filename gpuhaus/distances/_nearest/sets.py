"""Point sets of different sizes in one array, and their values as rectangular rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.interface import Backend
from gpuhaus._core import Array, namespace, to_host

_NARROWEST = 32  # sets up to this size share a batch


class PointSets(NamedTuple):
    """Set i is the columns from `starts[i]` to `starts[i + 1]`."""

    points: Array  # (axes, n): int16 for voxels, else float64
    starts: np.ndarray  # on the host
    units: tuple[float, ...]  # what a difference on each axis is multiplied by
    weights: Array | None = None  # float64 (n,)

    @property
    def sizes(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    def followed_by(self, other: "PointSets") -> "PointSets":
        xp = namespace(self.points)
        return PointSets(
            xp.concatenate([self.points, other.points], axis=1),
            np.concatenate([self.starts, other.starts[1:] + self.starts[-1]]),
            self.units,
            None if self.weights is None else xp.concatenate([self.weights, other.weights]),
        )

    def rows(self, values: Array, chosen: np.ndarray, width: int) -> Array:
        """A value for each point, as (chosen sets, width), ending in zeros."""
        xp = namespace(values)
        first, stop = xp.asarray(
            np.array([self.starts[chosen], self.starts[chosen + 1]])[..., None]
        )
        columns = first + xp.arange(width)
        return xp.where(columns < stop, values.take(xp.minimum(columns, stop - 1)), 0)


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Where each of some runs starts, and where the last ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=starts[1:])
    return starts


def batches(sizes: np.ndarray, values: int) -> Iterator[tuple[np.ndarray, int]]:
    """Non-empty sets of like size, with the largest size, about `values` points at a time."""
    order = sizes.argsort(kind="stable")
    rising = sizes[order]
    first = int(rising.searchsorted(1))
    while first < len(order):
        widest = max(3 * int(rising[first]) // 2, _NARROWEST)
        stop = min(int(rising.searchsorted(widest, "right")), first + max(1, values // widest))
        yield order[first:stop], int(rising[stop - 1])
        first = stop


def measured_in_batches(
    backend: Backend, sizes: np.ndarray, values: int, measure: Callable[[np.ndarray, int], Array]
) -> tuple[np.ndarray, np.ndarray]:
    """The non-empty sets, and on the host `measure(sets, width)` of their `batches`.

    The results are joined on their first axis, so that the host waits for the device once.
    """
    found: list[tuple[np.ndarray, Array]] = []
    lots = list(batches(sizes, values))
    backend.for_each(lambda batch: found.append((batch[0], measure(*batch))), lots)
    if len(found) == 1:
        return found[0][0], to_host(found[0][1])
    chosen, results = zip(*found, strict=True)
    return np.concatenate(chosen), to_host(backend.xp.concatenate(results))
