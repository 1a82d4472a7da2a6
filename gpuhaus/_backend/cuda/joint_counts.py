"""Joint counts of two signals on the GPU, every frame in one launch."""

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import THREADS, c_type, is_aligned, launch, launch_each, template
from gpuhaus._backend.interface import Array, Signals
from gpuhaus._backend.ordinals import NO_VALUE, ranges_from

CELLS_PER_TASK = 2**25

_FILE = "joint_counts.cu"
_POINTS_PER_BLOCK = 2**16


def _launch_over_points(
    name: str, signals: Signals, flags: tuple[bool, ...], *args: object
) -> None:
    """Launch a kernel whose parameters are x, y, mask, points, parts, and then `args`."""
    x, y, mask = signals
    frames, points = x.shape
    width = 16 // max(x.itemsize, y.itemsize)
    if points % width or not all(is_aligned(array, 0) for array in signals if array is not None):
        width = 1
    parts = -(-points // _POINTS_PER_BLOCK)
    instance = template(name, c_type(x.dtype), c_type(y.dtype), width, *flags)
    launch(
        _FILE, instance, (frames * parts,), (THREADS,), x, y, mask, np.int64(points), parts, *args
    )


def finite_ranges(signals: Signals) -> Array:
    extremes = cupy.full((len(signals.x), 2, 2), NO_VALUE, np.int64)
    _launch_over_points("finite_ranges", signals, (), extremes)
    return ranges_from(extremes.get(), signals)


def joint_tails(signals: Signals, grids: tuple[Array, Array] | None) -> Array:
    frames = len(signals.x)
    levels = grids is None
    # For levels the kernel ignores the thresholds' values.
    grids = grids or (np.zeros((frames, 256), np.float32),) * 2
    rows, columns = (grid.shape[1] + 1 for grid in grids)
    cells = cupy.zeros((frames, rows, columns), np.uint64)
    thresholds = map(cupy.asarray, grids)
    _launch_over_points("joint_histogram", signals, (levels,), *thresholds, cells, rows, columns)
    launch_each(
        _FILE, "sum_down", frames * columns, cells, np.int64(frames * columns), rows, columns
    )
    launch_each(_FILE, "sum_across", 32 * frames * rows, cells, np.int64(frames * rows), columns)
    return cells.view(np.int64)


def level_counts(values: Array) -> Array:
    levels = np.tile(np.arange(1, 256, dtype=np.float32), (len(values), 1))
    any_value = np.zeros((len(values), 1), np.float32)
    reached = joint_tails(Signals(values, values, None), (levels, any_value))[:, :, 0].get()
    return -np.diff(reached, append=0)
