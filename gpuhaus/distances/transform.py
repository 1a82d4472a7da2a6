"""Distance transforms and boundaries, as whole images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhaus._backend.interface import Norm
from gpuhaus._core import Array, Device, accepts_dlpack, checks, namespace, require_memory
from gpuhaus._core.axes import Layout, layout_of
from gpuhaus._core.checks import Metric, Spacing
from gpuhaus._core.cost_model import choose_device
from gpuhaus.errors import InputError

TRANSFORM_SECONDS = 2e-9  # on one CPU thread, for each voxel and axis
_FLOAT32_SPACINGS = 1e-12, 1e12  # whose squared distances are normal float32 numbers


def place_transforms(layout: Layout, home: Device, bytes_per_voxel: int) -> Device:
    """Choose a device, and refuse what cannot fit."""
    size = layout.size * bytes_per_voxel
    device = choose_device(
        home,
        cpu_seconds=layout.size * len(layout.shape) * TRANSFORM_SECONDS,
        moved_bytes=9 * layout.size,
        gpu_bytes=2 * size,
    )
    require_memory(size, "the distances", "work in smaller batches", home)
    if device.gpu is not None:
        require_memory(2 * size, "the distances", "work in smaller batches", device)
    return device


@accepts_dlpack
def distance_to_foreground(
    mask: Array,
    *,
    metric: Metric = "euclidean",
    spacing: Spacing = None,
    axes: Sequence[int] | None = None,
    dtype: Any = np.float64,
) -> Array:
    """The exact distance from every pixel to the nearest foreground pixel.

    It equals SciPy's transform of ``~mask``, except that an empty mask gives infinity.

    Parameters
    ----------
    mask : array
        A 2-D or 3-D binary image.
    metric, spacing, axes
        As in `dissimilarity_map`.
    dtype : float64 or float32

    Examples
    --------
    >>> distance_to_foreground([[1, 0, 0], [0, 0, 0]], spacing=(3, 2))
    array([[0.        , 2.        , 4.        ],
           [3.        , 3.60555128, 5.        ]])
    """
    mask = checks.numeric_array(mask, "mask")
    layout, norm = layout_of((mask.shape,), axes, (2, 3)), checks.norm(metric)
    units = checks.spacings(1 if spacing is None else spacing, len(layout.shape))
    if dtype not in (np.float32, np.float64, "float32", "float64", "f4", "f8", float):
        raise InputError(f"dtype must be float32 or float64, not {dtype!r}")
    working = dtype = np.dtype(dtype)
    least, most = _FLOAT32_SPACINGS
    # Rounded city-block sums tie, and a wrong tie far from the foreground would show close to it.
    if spacing is not None and (norm == Norm.CITYBLOCK or min(units) < least or max(units) > most):
        working = np.dtype(np.float64)
    device = place_transforms(layout, Device.of(mask), working.itemsize + 3)
    checks.check_binary(mask, "mask")
    with device:
        if not layout.size:
            return device.home.xp.empty(layout.full, dtype)
        masks = device.send(layout.stack(checks.as_mask(mask)))
        distances = device.backend.distance_transform(masks, units, norm, working)
        return layout.unstack(device.bring(distances.astype(dtype, copy=False)))


def measured_axes(shape: tuple[int, ...]) -> list[int]:
    """The spatial axes that count: a volume one voxel thick is the 2-D image that it holds."""
    flat = shape.index(1) if len(shape) == 3 and 1 in shape else None
    return [axis for axis in range(len(shape)) if axis != flat]


@accepts_dlpack
def boundary(mask: Array, *, axes: Sequence[int] | None = None) -> Array:
    """The foreground pixels that have a background pixel, or the array's edge, on a face.

    A 3-D mask with an axis of length 1 is taken as the 2-D image that it is.

    Examples
    --------
    >>> boundary(np.ones((3, 4), bool)).astype(int)
    array([[1, 1, 1, 1],
           [1, 0, 0, 1],
           [1, 1, 1, 1]])
    """
    mask = checks.numeric_array(mask, "mask")
    layout = layout_of((mask.shape,), axes, (2, 3))
    require_memory(2 * layout.size, "the boundary", "work in smaller batches", Device.of(mask))
    checks.check_binary(mask, "mask")
    with Device.of(mask):
        xp, kept = namespace(mask), measured_axes(layout.shape)
        edge = xp.ascontiguousarray(layout.stack(checks.as_mask(mask))) != 0
        # Neighbours are taken in the flat array, and then the array's own faces are put right.
        flat, inner = edge.ravel(), xp.ones(edge.size, bool)
        for step in (math.prod(layout.shape[axis + 1 :]) or 1 for axis in kept):
            inner[step:] &= flat[:-step]
            inner[:-step] &= flat[step:]
        for axis in kept:
            faces = inner.reshape(edge.shape).swapaxes(0, axis + 1)
            faces[:1] = faces[-1:] = False
        xp.greater(flat, inner, out=flat)
        return layout.unstack(edge)
