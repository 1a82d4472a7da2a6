"""Grids of thresholds, and the tables of counts over them."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpuhaus._backend.interface import Backend, Signals, compared_dtype
from gpuhaus._core import Array, checks, to_host
from gpuhaus.errors import InputError
from gpuhaus.thresholding.signals import in_type_of, quality

MOST_THRESHOLDS = 4096
TIE = 1e-12

Candidates: TypeAlias = int | np.ndarray  # a number of steps, or the thresholds themselves


def _is_count(grid: Any) -> bool:
    return np.isscalar(grid) or getattr(grid, "ndim", 1) == 0


def checked_grid(grid: Any, name: str) -> Candidates:
    """A count, or increasing values as float64 on the host."""
    if _is_count(grid):
        return checks.whole_number(
            grid.item() if hasattr(grid, "item") else grid, name, 2, MOST_THRESHOLDS
        )
    return checked_values(grid, name)


def checked_values(values: Any, name: str) -> np.ndarray:
    """Increasing values as float64 on the host."""
    values = to_host(checks.numeric_array(values, name)).astype(np.float64)
    if values.ndim != 1 or not 1 <= len(values) <= MOST_THRESHOLDS:
        raise InputError(
            f"{name} must be a 1-D array of 1 to {MOST_THRESHOLDS:,} thresholds, "
            f"not shape {values.shape}"
        )
    if np.isnan(values).any():
        raise InputError(f"{name} holds NaN")
    if len(wrong := np.flatnonzero(values[1:] <= values[:-1])):
        before, after = values[wrong[0] : wrong[0] + 2]
        raise InputError(
            f"{name} must be increasing, but {after} follows {before}; sort it with numpy.unique"
        )
    return values


def checked_grids(thresholds: Any) -> tuple[Candidates, Candidates]:
    """The `thresholds` argument as one grid for each of two signals."""
    if _is_count(thresholds):
        count = checked_grid(thresholds, "thresholds")
        return count, count
    if (
        not hasattr(thresholds, "__len__")
        or len(thresholds) != 2
        or getattr(thresholds, "ndim", 2) == 1
    ):
        raise InputError(
            "thresholds must be a count, or a pair: one array or count for each signal, "
            "as in (grid, grid)"
        )
    for_x = checked_grid(thresholds[0], "thresholds[0]")
    for_y = checked_grid(thresholds[1], "thresholds[1]")
    return for_x, for_y


def grid_size(grid: Candidates) -> int:
    """The number of thresholds."""
    return grid if isinstance(grid, int) else len(grid)


@np.errstate(over="ignore")
def even_grids(ranges: np.ndarray, count: int) -> np.ndarray:
    """`numpy.linspace` over each (low, high). A signal with no finite value gets zeros."""
    low, high = np.where(ranges[:, :1] <= ranges[:, 1:], ranges, 0).T[..., None]
    scale = np.where(np.maximum(-low, high) > 1e300, 4, 1)  # so that high - low cannot overflow
    grids = (np.arange(count) * ((high / scale - low / scale) / (count - 1)) + low / scale) * scale
    grids[:, -1:] = high
    return np.minimum(grids, high)


class Tables(NamedTuple):
    """For some frames: `Backend.joint_tails`, and the host grids (frames, size) that it is over."""

    tails: Array
    grid_x: np.ndarray
    grid_y: np.ndarray

    def best(self, backend: Backend) -> np.ndarray:
        """Each frame's thresholds, information and quality at the first maximum of its surface."""
        # The row first, then the column, so that only one pass is over the whole surface.
        xp = backend.xp
        tails = self.tails
        surfaces = backend.information_surfaces(tails)
        frames = xp.arange(len(tails))
        row_maxima = surfaces.max(axis=2)
        enough = row_maxima.max(axis=1, keepdims=True) - TIE
        i = (row_maxima >= enough).argmax(axis=1)
        j = (surfaces[frames, i] >= enough).argmax(axis=1)
        information = to_host(surfaces[frames, i, j])
        i, j, both, points = to_host(xp.stack([i, j, tails[frames, i + 1, j + 1], tails[:, 0, 0]]))
        frames = np.arange(len(tails))
        chosen = self.grid_x[frames, i], self.grid_y[frames, j]
        return np.stack([*chosen, information, quality(information, both, points)], axis=1)


def tables_over(backend: Backend, signals: Signals, *grids: np.ndarray) -> Tables:
    """Count some frames over two host grids, each (frames, size)."""
    rounded_x, rounded_y = (
        np.ascontiguousarray(in_type_of(grid, compared_dtype(signal.dtype)))
        for grid, signal in zip(grids, signals[:2], strict=True)
    )
    return Tables(backend.joint_tails(signals, (rounded_x, rounded_y)), *grids)
