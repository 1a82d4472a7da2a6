"""Distance transforms and boundaries, as whole images."""

import math
from collections.abc import Callable
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import DTypeLike

from gpuhaus._backend.interface import Norm
from gpuhaus._core import (
    Array,
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    require_memory,
)
from gpuhaus._core.axes import Layout, layout_of
from gpuhaus._core.checks import Axes, Metric, Spacing
from gpuhaus._core.cost_model import choose_device
from gpuhaus.errors import InputError

TRANSFORM_SECONDS = 2e-9  # on one CPU thread, for each voxel and axis
_FLOAT32_SPACINGS = 1e-12, 1e12  # whose squared distances are normal float32 numbers
_EXACT_UNIT_BITS = 36  # of a float64's 53; three sides' steps take the rest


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


class Transform:
    """The checked arguments of one transform of an image or a batch."""

    def __init__(
        self, image: Any, name: str, metric: Metric, spacing: Spacing, axes: Axes, dtype: Any
    ) -> None:
        self.image = checks.numeric_array(image, name)
        self.layout = layout_of((self.image.shape,), axes, (2, 3))
        self.norm = checks.norm(metric)
        self.units = checks.spacings(1 if spacing is None else spacing, len(self.layout.shape))
        if dtype not in (np.float32, np.float64, "float32", "float64", "f4", "f8", float):
            raise InputError(f"dtype must be float32 or float64, not {dtype!r}")
        self.dtype = self.working = np.dtype(dtype)
        least, most = _FLOAT32_SPACINGS
        # Rounded city-block sums tie, and a wrong tie far from a site would show close to it.
        self.has_rounded_ties = spacing is not None and self.norm == Norm.CITYBLOCK
        if self.has_rounded_ties or min(self.units) < least or max(self.units) > most:
            self.working = np.dtype(np.float64)

    def place(self, bytes_per_voxel: int) -> Device:
        return place_transforms(self.layout, Device.of(self.image), bytes_per_voxel)

    def no_voxels(self, device: Device) -> Array:
        return device.home.xp.empty(self.layout.full, self.dtype)

    def result(self, device: Device, distances: Array) -> Array:
        return self.layout.unstack(device.bring(distances.astype(self.dtype, copy=False)))

    def to_other_labels(
        self, device: Device, as_labels: Callable[[Array], Array], *, signed: bool
    ) -> Array:
        """The backend's `label_transform`, of the unsigned labels that the image stands for."""
        with device:
            if not self.layout.size:
                return self.no_voxels(device)
            stack = self.layout.stack(self.image)
            # Volume files are read in Fortran order, and copying one takes half as long as this.
            order = list(range(stack.ndim))
            if not stack.flags.c_contiguous and stack[0].flags.f_contiguous:
                order[1:] = order[:0:-1]
            units = tuple(self.units[axis - 1] for axis in order[1:])
            labels = as_labels(device.send(stack.transpose(order)))
            found = device.backend.label_transform(labels, units, self.norm, self.working, signed)
            found = device.bring(found.astype(self.dtype, copy=False))
            return self.layout.unstack(found.transpose(order))


def as_two_labels(mask: Array) -> Array:
    """A binary array as uint8 0 and 1. A bool's own byte may hold any value."""
    return (checks.as_mask(mask) != 0).view(np.uint8)


def zero_outside(distances: Array, mask: Array) -> None:
    """Multiplying is quicker than choosing, and as integers an infinity times 0 is 0."""
    bits = distances.view(f"i{distances.itemsize}")
    bits *= mask.view(np.int8)


def _summing_exactly(units: tuple[float, ...]) -> tuple[float, ...]:
    """Round the units until all city-block sums are exact, so every device sees the same ties."""
    least = 2.0 ** (math.frexp(max(units))[1] - _EXACT_UNIT_BITS)
    return tuple(max(round(unit / least), 1) * least for unit in units)


def _with_indices(job: Transform) -> tuple[Array, Array]:
    layout = job.layout
    second_transform = 8 if job.has_rounded_ties else 0
    device = job.place(11 + 4 * len(layout.shape) + second_transform)
    checks.check_binary(job.image, "mask")
    with device:
        if not layout.size:
            shape = len(layout.shape), *layout.full
            return job.no_voxels(device), device.home.xp.empty(shape, np.int32)
        masks = device.send(layout.stack(checks.as_mask(job.image)))
        if job.has_rounded_ties:
            _, indices = device.backend.nearest_sites(masks, _summing_exactly(job.units), job.norm)
            distances = device.backend.distance_transform(masks, job.units, job.norm, job.working)
        else:
            distances, indices = device.backend.nearest_sites(masks, job.units, job.norm)
        return job.result(device, distances), layout.unstack_each(device.bring(indices))


@overload
def distance_to_foreground(
    mask: ArrayLike[ArrayT],
    *,
    metric: Metric = "euclidean",
    spacing: Spacing = None,
    axes: Axes = None,
    dtype: DTypeLike = np.float64,
    return_indices: Literal[False] = False,
) -> ArrayT: ...


@overload
def distance_to_foreground(
    mask: ArrayLike[ArrayT],
    *,
    metric: Metric = "euclidean",
    spacing: Spacing = None,
    axes: Axes = None,
    dtype: DTypeLike = np.float64,
    return_indices: Literal[True],
) -> tuple[ArrayT, ArrayT]: ...


@accepts_dlpack
def distance_to_foreground(
    mask: ArrayLike[Any],
    *,
    metric: Metric = "euclidean",
    spacing: Spacing = None,
    axes: Axes = None,
    dtype: DTypeLike = np.float64,
    return_indices: bool = False,
) -> Any:
    """Measure the exact distance from every pixel to the nearest foreground pixel.

    It equals SciPy's transform of ``~mask``, except that an empty mask gives infinity.

    Parameters
    ----------
    mask : array
        A 2-D or 3-D binary image: bool, or numbers with one non-zero value.
    metric : {"euclidean", "cityblock", "chebyshev"}, default "euclidean"
        How the distance between two pixels is measured.
    spacing : float, or one per spatial axis, default 1
        The distance between pixels, in array order. It sets the result's unit.
    axes : sequence of int, optional
        The spatial axes, all by default. The others are batch axes.
    dtype : {float64, float32}, default float64
        The type of the distances.
    return_indices : bool, default False
        Also say which foreground pixel is the nearest.

    Returns
    -------
    distances : array of `dtype`, with the mask's shape
        In the unit of `spacing`, between pixel centres. They are 0 on the foreground.
    indices : array of int32, shape ``(spatial axes, *mask.shape)``
        Only with `return_indices`: the nearest pixel's index on each spatial axis, or -1 if the
        mask is empty. Of Euclidean ties, the one with the lowest index on the last axis is taken,
        and then on the axis before, as SciPy does.

    Raises
    ------
    InputError
        If the mask is not binary, or not 2-D or 3-D, or an option is out of range.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> distance_to_foreground([[1, 0, 0], [0, 0, 0]], spacing=(3, 2))
    array([[0.        , 2.        , 4.        ],
           [3.        , 3.60555128, 5.        ]])

    Grow labels into the background:

    >>> labels = np.array([[5, 0, 0, 0, 0, 7]])
    >>> distances, indices = distance_to_foreground(labels > 0, return_indices=True)
    >>> labels[tuple(indices)]
    array([[5, 5, 5, 7, 7, 7]])
    """
    job = Transform(mask, "mask", metric, spacing, axes, dtype)
    if return_indices:
        return _with_indices(job)
    device = job.place(job.working.itemsize + 3)
    checks.check_binary(job.image, "mask")
    with device:
        if not job.layout.size:
            return job.no_voxels(device)
        masks = device.send(job.layout.stack(checks.as_mask(job.image)))
        distances = device.backend.distance_transform(masks, job.units, job.norm, job.working)
        return job.result(device, distances)


@accepts_dlpack
def signed_distance(
    mask: ArrayLike[ArrayT],
    *,
    metric: Metric = "euclidean",
    spacing: Spacing = None,
    axes: Axes = None,
    dtype: DTypeLike = np.float64,
) -> ArrayT:
    """Measure each pixel's distance to a mask's edge: positive outside, and negative inside.

    Outside, it is the distance to the nearest foreground pixel. Inside, it is minus the distance to
    the nearest background pixel. So none is 0. The array's edge is not background.

    Parameters
    ----------
    mask : array
        A 2-D or 3-D binary image: bool, or numbers with one non-zero value.
    metric : {"euclidean", "cityblock", "chebyshev"}, default "euclidean"
        How the distance between two pixels is measured.
    spacing : float, or one per spatial axis, default 1
        The distance between pixels, in array order. It sets the result's unit.
    axes : sequence of int, optional
        The spatial axes, all by default. The others are batch axes.
    dtype : {float64, float32}, default float64
        The result's type.

    Returns
    -------
    array of `dtype`, with the mask's shape
        In the unit of `spacing`. An empty mask gives infinity, and a full one minus infinity.

    Raises
    ------
    InputError
        If the mask is not binary, or not 2-D or 3-D, or an option is out of range.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> signed_distance([[0, 0, 1, 1, 1, 0]])
    array([[ 2.,  1., -1., -2., -1.,  1.]])
    """
    job = Transform(mask, "mask", metric, spacing, axes, dtype)
    device = job.place(job.working.itemsize + 5)
    checks.check_binary(job.image, "mask")
    return job.to_other_labels(device, as_two_labels, signed=True)


def measured_axes(shape: tuple[int, ...]) -> list[int]:
    """The spatial axes that count: a volume one voxel thick is the 2-D image that it holds."""
    flat = shape.index(1) if len(shape) == 3 and 1 in shape else None
    return [axis for axis in range(len(shape)) if axis != flat]


@accepts_dlpack
def boundary(mask: ArrayLike[ArrayT], *, axes: Axes = None) -> ArrayT:
    """Find the foreground pixels that have a background pixel, or the array's edge, on a face.

    Parameters
    ----------
    mask : array
        A 2-D or 3-D binary image. One with an axis of length 1 is taken as the 2-D image it holds.
    axes : sequence of int, optional
        The spatial axes, all by default. The others are batch axes.

    Returns
    -------
    array of bool, with the mask's shape
        True on the boundary.

    Raises
    ------
    InputError
        If the mask is not binary, or not 2-D or 3-D.

    Examples
    --------
    >>> boundary(np.ones((3, 4), bool)).astype(int)
    array([[1, 1, 1, 1],
           [1, 0, 0, 1],
           [1, 1, 1, 1]])
    """
    mask = checks.numeric_array(mask, "mask")
    layout = layout_of((mask.shape,), axes, (2, 3))
    device = Device.of(mask)
    require_memory(2 * layout.size, "the boundary", "work in smaller batches", device)
    checks.check_binary(mask, "mask")
    with device:
        xp = device.xp
        ink = xp.ascontiguousarray(layout.stack(checks.as_bools(mask)))
        if not layout.size:
            return layout.unstack(ink)
        # Neighbours are taken in the flat array, and then the array's own faces are put right.
        measured = [axis + 1 for axis in measured_axes(layout.shape)]
        row = ink.shape[measured[-1]]
        flat = ink.ravel()
        inner = xp.empty(flat.size, bool)
        # One diagonal pair is the pixels above and to the right, and another those left and below.
        pairs = flat[: -row - 1] & flat[row + 1 :]
        count = max(len(pairs) - row + 1, 0)
        xp.minimum(pairs[:count], pairs[row - 1 :], out=inner[row : row + count])
        if len(measured) == 3:
            plane = row * ink.shape[2]
            inner[plane:] &= flat[:-plane]
            inner[:-plane] &= flat[plane:]
        inner = inner.reshape(ink.shape)
        for axis in measured:
            inner.swapaxes(0, axis)[:: max(ink.shape[axis] - 1, 1)] = False
        return layout.unstack(xp.greater(ink, inner, out=inner))
