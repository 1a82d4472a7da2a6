"""The morphological median pyramid of Baudrier et al. (2007), equation 7."""

import numpy as np

from gpuhaus._backend.interface import detail_dtype
from gpuhaus._core import Array, ArrayLike, ArrayT, Device, accepts_dlpack, checks, require_memory
from gpuhaus._core.axes import Layout, layout_of
from gpuhaus._core.checks import Axes
from gpuhaus._core.cost_model import choose_device

_CPU_SECONDS_PER_BYTE = 1e-10


@accepts_dlpack
def median_pyramid(image: ArrayLike[ArrayT], levels: int, *, axes: Axes = None) -> list[ArrayT]:
    """Halve an image's resolution several times, by a median that keeps its edges sharp.

    Each block ``[[p, q], [r, s]]`` becomes the median of ``(p, p, q, r, s)``, or NaN if it holds
    one. An odd side repeats its last row or column.

    Parameters
    ----------
    image : array
        A 2-D image of bools, integers or floats.
    levels : int
        How many times to halve it, from 0 to 32.
    axes : sequence of int, optional
        The two spatial axes, which a 2-D image need not name. The others are batch axes.

    Returns
    -------
    list of arrays
        ``levels + 1`` images of the input's dtype. The first is the input.

    Raises
    ------
    InputError
        If there are not exactly two spatial axes, or `levels` is out of range.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> median_pyramid([[9, 2], [5, 1]], 1)[1]
    array([[5]])
    """
    levels = checks.whole_number(levels, "levels", 0, checks.MOST_LEVELS)
    image, layout, device = _place(image, axes, result_share=1 / 3)
    pyramid = [image]
    with device:
        stack = _send(image, layout, device)
        for _ in range(levels):
            stack = device.backend.median_step(stack) if stack.size else stack[:, ::2, ::2]
            pyramid.append(_bring(stack, image, layout, device))
    return pyramid


@accepts_dlpack
def median_details(image: ArrayLike[ArrayT], *, axes: Axes = None) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Compute the details that one halving of `median_pyramid` leaves out.

    Parameters
    ----------
    image : array
        A 2-D image of bools, integers or floats.
    axes : sequence of int, optional
        The two spatial axes, which a 2-D image need not name. The others are batch axes.

    Returns
    -------
    vertical, horizontal, diagonal : array, with half the image's sides, rounded up
        ``|p - q|``, ``|p - r|`` and ``|p - s|`` for each block ``[[p, q], [r, s]]``. They have the
        image's dtype, except that signed integers give the unsigned type, which cannot overflow.

    Raises
    ------
    InputError
        If there are not exactly two spatial axes.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> [detail.item() for detail in median_details([[9, 2], [5, 1]])]
    [7, 4, 8]
    """
    image, layout, device = _place(image, axes, result_share=3 / 4)
    with device:
        stack = _send(image, layout, device)
        if stack.size:
            details = device.backend.median_details(stack)
        else:
            details = [stack[:, ::2, ::2].astype(detail_dtype(stack.dtype))] * 3
        vertical, horizontal, diagonal = (_bring(d, image, layout, device) for d in details)
    return vertical, horizontal, diagonal


def _place(image: Array, axes: Axes, result_share: float) -> tuple[Array, Layout, Device]:
    image = checks.numeric_array(image, "image")
    layout = layout_of((image.shape,), axes, (2,))
    size = image.nbytes
    device = choose_device(
        Device.of(image),
        cpu_seconds=size * _CPU_SECONDS_PER_BYTE,
        moved_bytes=2 * size,
        gpu_bytes=2 * size,
    )
    require_memory(int(size * result_share), "the result", "work in batches", device.home)
    return image, layout, device


def _is_half(image: Array) -> bool:
    """Neither Numba nor plain CUDA C has float16, so it is computed as float32."""
    return image.dtype.char == "e"


def _send(image: Array, layout: Layout, device: Device) -> Array:
    stack = device.send(layout.stack(image))
    return stack.astype(np.float32) if _is_half(image) else stack


def _bring(stack: Array, image: Array, layout: Layout, device: Device) -> Array:
    return layout.unstack(device.bring(stack.astype(np.float16) if _is_half(image) else stack))
