"""Arguments checked and put in one form, with errors that name the cause."""

import functools
import math
import numbers
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, SupportsFloat, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from gpuhaus._backend.device import Device, namespace
from gpuhaus._backend.interface import Array, Geometry, Norm
from gpuhaus._core.arrays import AnyArray
from gpuhaus.errors import InputError

LONGEST_SIDE = 32_767
LARGEST_WINDOW = 1_023
MOST_LEVELS = 32

PerAxis: TypeAlias = int | Sequence[int]
Axes: TypeAlias = Sequence[int] | NDArray[np.integer] | None
Spacing: TypeAlias = SupportsFloat | AnyArray | None
Metric: TypeAlias = Literal["chebyshev", "cityblock", "euclidean"]

_NORMS = {name: Norm[name.upper()] for name in get_args(Metric)}
_VALUES_PER_CHECK = 2**22
_VALUES_PER_GPU_CHECK = 2**27


def numeric_array(values: Any, name: str) -> Array:
    """A NumPy or CuPy array of real numbers or bools, without a copy where it is one already."""
    if type(values) is not np.ndarray and namespace(values) is np:
        if isinstance(values, np.ma.MaskedArray):
            raise InputError(f"{name} is a masked array; choose values for it with {name}.filled()")
        if isinstance(values, list | tuple):
            shapes = list(dict.fromkeys(part.shape for part in values if hasattr(part, "shape")))
            if len(shapes) > 1:
                raise InputError(
                    f"{name} holds images of different shapes, {shapes[0]} and {shapes[1]}; "
                    "bring them to one size first"
                )
        try:
            values = np.asarray(values)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} is not an array: {error}") from error
    if values.dtype.kind not in "buif" or values.dtype.itemsize > 8:
        raise InputError(
            f"{name} must hold bools, integers or floats of up to 64 bits, not {values.dtype}"
        )
    return values


def length(values: Any, name: str) -> int:
    """How many entries a sequence has."""
    try:
        return len(values)
    except TypeError:
        raise InputError(
            f"{name} must be a sequence or an array of frames, not {values!r}"
        ) from None


def check_binary(array: Array, name: str) -> None:
    """Refuse an array with NaN or with more than one non-zero value."""
    if array.dtype.kind == "b" or not array.size:
        return
    most = _VALUES_PER_CHECK if namespace(array) is np else _VALUES_PER_GPU_CHECK
    rows = max(1, most * len(array) // array.size)
    parts = [array[start : start + rows] for start in range(0, len(array), rows)]

    def strays(part: Array, foreground: Array) -> Array:
        return (part != 0) & (part != foreground)

    with Device.of(array):
        for extreme in (array.max, array.min):
            value = extreme()
            # Joined on the device, so that the host waits once however many parts there are.
            if not functools.reduce(operator.or_, (strays(part, value).any() for part in parts)):
                return
        first = _first_where(parts, lambda part: part != 0)
        other = _first_where(parts, lambda part: strays(part, array.dtype.type(first)))
    if math.isnan(first) or math.isnan(other):
        raise InputError(f"{name} holds NaN; replace it, or pass a mask: {name} > 0")
    raise InputError(
        f"{name} is not binary: it holds both {first:g} and {other:g}. Threshold "
        f"grey levels or probabilities ({name} > t), or pick one label ({name} == k)"
    )


def _first_where(parts: list[Array], test: Callable[[Array], Array]) -> Any:
    return next(values[0].item() for part in parts if len(values := part[test(part)]))


def as_mask(array: Array) -> Array:
    """A binary array as uint8 in which non-zero is foreground."""
    if array.dtype.itemsize > 1:
        array = array != 0
    return array.view(np.uint8)


def as_bools(array: Array) -> Array:
    """A binary array for logic. NumPy takes any non-zero byte as true, but CuPy needs 0 or 1."""
    mask = as_mask(array)
    return mask.view(bool) if namespace(mask) is np else mask != 0


def check_sides(shape: Sequence[int]) -> None:
    """Refuse an image past the size limit."""
    if max(shape) > LONGEST_SIDE:
        raise InputError(
            f"an image of shape {tuple(shape)} is past the limit of {LONGEST_SIDE:,} pixels a side"
        )


def whole_number(value: Any, name: str, least: int, most: int | None = None) -> int:
    """An integer in a range."""
    is_whole = type(value) is int or isinstance(value, np.integer)
    if not is_whole or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {allowed}, not {value!r}")
    return int(value)


def given(**options: Any) -> dict[str, Any]:
    """The options that are not None, so that defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    """One of some names."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def norm(metric: Any) -> Norm:
    """A metric's name as the primitives know it."""
    return _NORMS[one_of(metric, "metric", _NORMS)]


def fraction(value: Any, name: str) -> float:
    """A number from 0 to 1."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be from 0 to 1, not {value!r}")
    return float(
        str(value) if isinstance(value, np.floating) else value
    )  # keeps float32's 0.3 at 0.3


def distance_option(value: Any, name: str) -> float:
    """A finite number that is not negative."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(value)


def per_axis(value: Any, name: str, axes: int) -> Sequence[Any]:
    """One value for each axis."""
    if isinstance(value, namespace(value).ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return (value,) * axes
    if len(value) != axes:
        raise InputError(
            f"{name} needs one value, or one for each of {axes} spatial axes, not {len(value)}"
        )
    return value


def whole_per_axis(value: Any, name: str, axes: int, most: int | None) -> tuple[int, ...]:
    """A positive integer for each axis."""
    if type(value) is int:
        return (whole_number(value, name, 1, most),) * axes
    return tuple(whole_number(each, name, 1, most) for each in per_axis(value, name, axes))


def plain_per_axis(value: Any, name: str, most: int | None = None) -> PerAxis:
    """A 2-D window or step in one form: a number if both axes agree, else a tuple."""
    down, across = whole_per_axis(value, name, 2, most)
    return down if down == across else (down, across)


def depth_of(window: PerAxis) -> int:
    """R, the largest value of a Chebyshev map."""
    return (int(np.min(window)) + 1) // 2


def geometry(shape: tuple[int, ...], window: Any, step: Any) -> Geometry:
    """A window and a step over images of one shape."""
    if type(window) is type(step) is int:
        return _known_geometry(shape, window, step)
    return _checked_geometry(shape, window, step)


def _checked_geometry(shape: tuple[int, ...], window: Any, step: Any) -> Geometry:
    windows = whole_per_axis(window, "window", len(shape), LARGEST_WINDOW)
    steps = whole_per_axis(step, "step", len(shape), None)
    if max(steps) > LONGEST_SIDE:  # all such steps give the same samples, and some would overflow
        steps = tuple(min(each, LONGEST_SIDE) for each in steps)
    return _shared_geometry(shape, windows, steps)


# For a small image, checking these and deriving the rest takes longer than computing on it.
_shared_geometry = functools.lru_cache(maxsize=256)(Geometry)
_known_geometry = functools.lru_cache(maxsize=256)(_checked_geometry)


def spacings(spacing: Any, axes: int, name: str = "spacing") -> tuple[float, ...]:
    """The distance between pixels on each spatial axis, in a range that is safe to square."""
    if type(spacing) in (int, float) and 1e-100 <= spacing <= 1e100:
        return (float(spacing),) * axes
    values = per_axis(spacing, name, axes)
    if not all(isinstance(v, numbers.Real) and 1e-100 <= float(v) <= 1e100 for v in values):
        raise InputError(f"{name} must be positive, from 1e-100 to 1e100, not {spacing!r}")
    return tuple(float(value) for value in values)
