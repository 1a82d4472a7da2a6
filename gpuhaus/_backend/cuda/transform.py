"""The exact distance transform on the GPU."""

import math

import cupy
import numpy as np

from gpuhaus._backend.cuda.launch import c_type, launch_each, template
from gpuhaus._backend.interface import Array, Norm

_BRANCHES = 8  # as in transform.cu
_PARTS = 8  # threads that share a long search
_BUSY_THREADS = 2**18  # enough to fill a card


def _lines(shape: tuple[int, ...], axis: int) -> tuple[int, np.int64]:
    """The length of an axis, and the stride along it."""
    return shape[axis], np.int64(math.prod(shape[axis + 1 :]))


def _pass_over(
    values: Array,
    axis: int,
    unit: np.floating,
    norm: Norm,
    *,
    is_final: bool = False,
    sites: Array | None = None,
) -> Array:
    """Costs of the unit's dtype, from a mask or from the costs over earlier axes."""
    length, inner = _lines(values.shape, axis)
    lines = values.size // length
    widest = 1
    while widest * _BRANCHES * 2 < length:
        widest *= _BRANCHES
    anchors = cupy.empty(lines * (-(-(length - 1) // _BRANCHES) + 1), np.uint16)
    out = cupy.empty(values.shape, unit.dtype)
    types = c_type(values.dtype), c_type(unit.dtype), norm.name
    stride = widest
    while stride:
        threads = lines * (-(-(length - 1) // stride) + 1)
        parts = _PARTS if stride > _BRANCHES and threads < _BUSY_THREADS else 1
        launch_each(
            *("transform.cu", template("best_sites", *types, parts), threads * parts),
            *(values, anchors, out, sites, np.int64(threads)),
            *(length, inner, stride, widest, unit, is_final),
        )
        stride //= _BRANCHES
    return out


def distance_transform(
    masks: Array, units: tuple[float, ...], norm: Norm, dtype: np.dtype
) -> Array:
    values = masks
    for axis, unit in enumerate(units, 1):
        values = _pass_over(values, axis, dtype.type(unit), norm, is_final=axis == len(units))
    return values


def nearest_sites(masks: Array, units: tuple[float, ...], norm: Norm) -> tuple[Array, Array]:
    axes = len(units)
    sites = cupy.empty((axes, *masks.shape), np.uint16)
    values = masks
    for axis, unit in enumerate(map(np.float64, units), 1):
        values = _pass_over(values, axis, unit, norm, is_final=axis == axes, sites=sites[axis - 1])
    indices = cupy.empty(sites.shape, np.int32)
    launch_each(
        *("transform.cu", "trace_sites", masks.size),
        *(sites, values, indices, np.int64(masks.size), axes, *(1, *masks.shape[1:])[-3:]),
    )
    return values, indices


def label_transform(
    labels: Array, units: tuple[float, ...], norm: Norm, dtype: np.dtype, signed: bool
) -> Array:
    """Plain passes, each capped by the way to the end of the voxel's run, as on the CPU."""
    size = np.int64(labels.size)
    labelled = labels if labels.itemsize == 1 else (labels != 0).view(np.uint8)
    ends = cupy.empty(labels.shape, np.uint8)
    costs = cupy.empty(labels.shape, dtype)
    for axis, unit in enumerate(map(dtype.type, units), 1):
        if axis > 1:
            costs = _pass_over(costs, axis, unit, norm)
        launch_each(
            *("transform.cu", template("run_ends", c_type(labels.dtype)), labels.size),
            *(labels, ends, size, *_lines(labels.shape, axis)),
        )
        steps = _pass_over(ends, axis, np.float32(1), Norm.CITYBLOCK)
        launch_each(
            *("transform.cu", template("cap_by_runs", c_type(dtype), norm.name), labels.size),
            *(steps, labelled, costs, size, unit, axis == 1, axis == len(units), signed),
        )
    return costs


def fold_rows(table: Array, rows: Array, spans: Array, largest: bool) -> Array:
    result = cupy.empty((spans.shape[1], table.shape[1]), np.float64)
    sizes = map(np.int64, result.shape)
    launch_each(
        "transform.cu", "fold_rows", result.size, table, rows, spans, result, *sizes, largest
    )
    return result
