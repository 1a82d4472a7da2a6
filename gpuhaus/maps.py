"""Maps of where two binary images differ, and by how much."""

import math

import numpy as np

from gpuhaus._backend.interface import Fold, Geometry
from gpuhaus._core import Array, ArrayLike, ArrayT, Device, accepts_dlpack, checks, require_memory
from gpuhaus._core.axes import Layout, layout_of
from gpuhaus._core.checks import Axes, Metric, PerAxis, Spacing
from gpuhaus._core.cost_model import choose_device
from gpuhaus.distances.transform import place_transforms, zero_outside
from gpuhaus.distances.windowed import axis_costs, capped_distances, fold_axis

_CPU_SECONDS_PER_BYTE = 2e-11  # of a working array, for each pixel of the window's side


@accepts_dlpack
def dissimilarity_map(
    a: ArrayLike[ArrayT],
    b: ArrayLike[ArrayT],
    window: PerAxis = 10,
    *,
    step: PerAxis = 1,
    metric: Metric = "chebyshev",
    spacing: Spacing = None,
    axes: Axes = None,
) -> ArrayT:
    """Map where two binary images differ, by the Hausdorff distance in a window round each pixel.

    Inside the window, each foreground pixel of one image is measured to the nearest foreground
    pixel of the other, or to the ring of pixels just outside the window if that is nearer. The map
    holds the largest of these distances.

    Parameters
    ----------
    a, b : array
        2-D or 3-D binary images of one shape: bool, or numbers with one non-zero value.
    window : int, or one per spatial axis, default 10
        The window's side in pixels, up to 1,023. At the pixel x it starts at ``x - window // 2``.
        It may hang over the image's edge, where there is no foreground.
    step : int, or one per spatial axis, default 1
        Compute the map only at every `step`-th pixel, starting at 0.
    metric : {"chebyshev", "cityblock", "euclidean"}, default "chebyshev"
        How the distance between two pixels is measured. The default is the quickest in 2-D.
    spacing : float, or one per spatial axis, default 1
        The distance between pixels, in array order. It sets the result's unit.
    axes : sequence of int, optional
        The spatial axes, all by default. The others are batch axes, and broadcast. Values for each
        axis go in array order, whatever the order here.

    Returns
    -------
    array, with the images' shape divided by `step` and rounded up
        The map, which is 0 where the images agree throughout the window. It is float64 for the
        Euclidean metric or with `spacing`. Otherwise it has the smallest unsigned type that holds
        its largest possible value, ``ceil(min(window) / 2)`` pixels.

    Raises
    ------
    InputError
        If an image is not binary, the shapes differ, or an option is out of range.
    TooLargeError
        If the result would not fit in memory.

    References
    ----------
    Baudrier, Millon, Nicolier, Seulin and Ruan, The Imaging Science Journal 55, 2007.

    Examples
    --------
    >>> dissimilarity_map([[1, 0, 0, 0, 0]], [[0, 0, 1, 0, 0]], window=5)
    array([[2, 2, 2, 2, 1]], dtype=uint8)
    """
    a, b, layout, geometry = _binary_pair(a, b, window, step, axes)
    checks.norm(metric)
    units = None if spacing is None else checks.spacings(spacing, len(layout.shape))
    costs = axis_costs(geometry, metric, units)
    is_bitwise = metric == "chebyshev" and len(layout.shape) == 2 and costs.is_even
    working = 0.25 if is_bitwise else 4 * costs.dtype.itemsize + 2
    device = _place(a, b, layout, geometry, costs.result_dtype.itemsize, working)
    with device:
        if not layout.size:
            return _no_pixels(device, layout, geometry, costs.result_dtype)
        backend = device.backend
        a = _send(a, device, layout)
        b = _send(b, device, layout)
        if is_bitwise:
            apart = backend.chebyshev_maps(a, b, geometry)
        else:  # where the images differ one distance is 0; elsewhere they do not count
            apart = backend.xp.maximum(
                capped_distances(backend, a, costs), capped_distances(backend, b, costs)
            )
            apart *= ((a != 0) != (b != 0)).view(np.uint8)
            for axis, stride in enumerate(geometry.step):
                apart = fold_axis(
                    backend, apart, axis, *costs.to_frontier[axis], Fold.MAX_OF_MINIMA, stride
                )
        return layout.unstack(device.bring(costs.distances(apart)))


@accepts_dlpack
def adaptive_dissimilarity_map(
    a: ArrayLike[ArrayT],
    b: ArrayLike[ArrayT],
    *,
    metric: Metric = "chebyshev",
    spacing: Spacing = None,
    axes: Axes = None,
) -> ArrayT:
    """Map how far each differing pixel of two binary images is from the other one's foreground.

    This is the local dissimilarity map. Unlike `dissimilarity_map`, it needs no window.

    Parameters
    ----------
    a, b : array
        2-D or 3-D binary images of one shape: bool, or numbers with one non-zero value.
    metric : {"chebyshev", "cityblock", "euclidean"}, default "chebyshev"
        How the distance between two pixels is measured.
    spacing : float, or one per spatial axis, default 1
        The distance between pixels, in array order. It sets the result's unit.
    axes : sequence of int, optional
        The spatial axes, all by default. The others are batch axes, and broadcast. Values for each
        axis go in array order, whatever the order here.

    Returns
    -------
    array of float64, with the images' shape
        The distances. They are 0 where the images agree, and infinite if the other image is empty.

    Raises
    ------
    InputError
        If an image is not binary, the shapes differ, or an option is out of range.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> adaptive_dissimilarity_map([[1, 1, 0, 0, 0]], [[0, 1, 0, 0, 1]])
    array([[1., 0., 0., 0., 3.]])
    """
    a = checks.numeric_array(a, "a")
    b = checks.numeric_array(b, "b")
    layout = layout_of((a.shape, b.shape), axes, (2, 3))
    norm = checks.norm(metric)
    units = checks.spacings(1 if spacing is None else spacing, len(layout.shape))
    device = place_transforms(layout, Device.of(a, b), bytes_per_voxel=22)
    checks.check_binary(a, "a")
    checks.check_binary(b, "b")
    with device:
        if not layout.size:
            return device.home.xp.empty(layout.full, np.float64)
        backend = device.backend
        a = _send(a, device, layout)
        b = _send(b, device, layout)
        # Without a spacing or a root, distances are whole, and float32 holds them exactly.
        dtype = np.dtype(np.float32 if spacing is None and metric != "euclidean" else np.float64)
        apart, to_b = (backend.distance_transform(each, units, norm, dtype) for each in (a, b))
        backend.xp.maximum(apart, to_b, out=apart)
        zero_outside(apart, (a | b) != 0)
        return layout.unstack(device.bring(apart.astype(np.float64, copy=False)))


@accepts_dlpack
def difference_map(
    a: ArrayLike[ArrayT],
    b: ArrayLike[ArrayT],
    window: PerAxis = 10,
    *,
    step: PerAxis = 1,
    axes: Axes = None,
) -> ArrayT:
    """Count the pixels that differ between two binary images, in a window round each pixel.

    Parameters
    ----------
    a, b : array
        2-D or 3-D binary images of one shape: bool, or numbers with one non-zero value.
    window : int, or one per spatial axis, default 10
        The window's side in pixels, up to 1,023. At the pixel x it starts at ``x - window // 2``.
        It may hang over the image's edge, where there is no foreground.
    step : int, or one per spatial axis, default 1
        Compute the map only at every `step`-th pixel, starting at 0.
    axes : sequence of int, optional
        The spatial axes, all by default. The others are batch axes, and broadcast. Values for each
        axis go in array order, whatever the order here.

    Returns
    -------
    array, with the images' shape divided by `step` and rounded up
        The counts, in the smallest unsigned type that holds the number of pixels in the window.

    Raises
    ------
    InputError
        If an image is not binary, the shapes differ, or an option is out of range.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> difference_map([[1, 0, 0, 0, 0]], [[0, 0, 1, 0, 0]], window=3)
    array([[1, 2, 1, 1, 0]], dtype=uint8)
    """
    a, b, layout, geometry = _binary_pair(a, b, window, step, axes)
    dtype = np.min_scalar_type(math.prod(geometry.window))
    device = _place(a, b, layout, geometry, dtype.itemsize, 2 * dtype.itemsize + 1)
    with device:
        if not layout.size:
            return _no_pixels(device, layout, geometry, dtype)
        backend = device.backend
        a = _send(a, device, layout)
        b = _send(b, device, layout)
        if len(layout.shape) == 2:
            counts = backend.difference_counts(a, b, geometry, dtype)
        else:
            plane = checks.geometry(layout.shape[1:], geometry.window[1:], 1)
            planes = a.reshape(-1, *plane.shape), b.reshape(-1, *plane.shape)
            counts = backend.difference_counts(*planes, plane, dtype).reshape(a.shape)
        down, across = geometry.step[-2:]
        if down > 1 or across > 1:
            counts = backend.xp.ascontiguousarray(counts[..., ::down, ::across])
        if len(layout.shape) == 3:
            before, after = geometry.reach(0, 0)
            ones = np.ones(before + 1 + after, dtype)
            counts = fold_axis(backend, counts, 0, ones, before, Fold.SUM, geometry.step[0])
        return layout.unstack(device.bring(counts))


def _binary_pair(
    a: Array, b: Array, window: PerAxis, step: PerAxis, axes: Axes
) -> tuple[Array, Array, Layout, Geometry]:
    a = checks.numeric_array(a, "a")
    b = checks.numeric_array(b, "b")
    layout = layout_of((a.shape, b.shape), axes, (2, 3))
    return a, b, layout, checks.geometry(layout.shape, window, step)


def _place(
    a: Array, b: Array, layout: Layout, geometry: Geometry, itemsize: int, bytes_per_pixel: float
) -> Device:
    """Choose a device, and make the checks that cost time once the job is known to fit."""
    result = layout.count * math.prod(geometry.samples) * itemsize
    working = int(layout.size * bytes_per_pixel)
    moved = 2 * layout.size + result
    device = choose_device(
        Device.of(a, b),
        cpu_seconds=working * sum(geometry.window) * _CPU_SECONDS_PER_BYTE,
        moved_bytes=moved,
        gpu_bytes=moved + 8 * working,
    )
    copies = 0  # an image that is broadcast over a batch gets copied
    for image in (a, b):
        if image.size < layout.size:
            copies += layout.size
    remedy = "work in smaller batches, or compare collections with gpuhaus.Gallery"
    require_memory(result + working + copies, "the maps", remedy, device)
    require_memory(result, "the maps", remedy, device.home)
    checks.check_binary(a, "a")
    checks.check_binary(b, "b")
    return device


def _send(image: Array, device: Device, layout: Layout) -> Array:
    return device.send(layout.stack(checks.as_mask(image)))


def _no_pixels(device: Device, layout: Layout, geometry: Geometry, dtype: np.dtype) -> Array:
    return layout.unstack(device.home.xp.empty((layout.count, *geometry.samples), dtype))
