"""Callers' coordinates and weights, checked and made into point sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhaus._core import HOST, Array, Device, checks, namespace, require_memory
from gpuhaus._core.cost_model import choose_device
from gpuhaus.distances._nearest.finders import SEARCH_SECONDS
from gpuhaus.distances._nearest.sets import PointSets, starts_of
from gpuhaus.errors import InputError

_LARGEST_COORDINATE = 1e150  # so that squares are finite


def checked_points(values: Any, name: str) -> Array:
    """An (n, d) array. An empty list is a set with no points."""
    points = checks.numeric_array(values, name)
    if points.shape != (0,) and (points.ndim != 2 or not points.shape[1]):
        raise InputError(f"{name} must have shape (points, coordinates), not {points.shape}")
    if points.dtype.kind == "b":
        raise InputError(f"{name} holds bools, not coordinates; for masks use hausdorff_distance")
    return points


def checked_collection(sets: Any, name: str) -> list[Array]:
    """A sequence of (n, d) arrays."""
    if not isinstance(sets, Sequence) and getattr(sets, "ndim", 0) != 3:
        raise InputError(f"{name} must be a list of point sets, each (points, coordinates)")
    return [checked_points(each, f"{name}[{index}]") for index, each in enumerate(sets)]


def weights_of_both(weights: Any, needs_second: bool) -> tuple[Any, Any]:
    """Weights for each side, from a tuple of two or from the first side's alone."""
    first, second = weights if isinstance(weights, tuple) and len(weights) == 2 else (weights, None)
    if first is None or (second is None and needs_second):
        raise InputError("weights must be a tuple with those of each side, unless directed=True")
    return first, second


def weights_of_sets(weights: Any, count: int) -> list[Any]:
    """An array for each set of a collection, or None for each."""
    if weights is not None and (not hasattr(weights, "__len__") or len(weights) != count):
        raise InputError("weights must have one array for each point set")
    return [None] * count if weights is None else list(weights)


def check_weights(weights: Array) -> None:
    if not weights.size:
        return
    if not 0 <= float(weights.min()) <= float(weights.max()) <= _LARGEST_COORDINATE:
        raise InputError("weights must be finite numbers of at least 0")


def _joined(device: Device, arrays: list[Array]) -> Array:
    return device.send(namespace(arrays[0]).concatenate(arrays).astype(np.float64, copy=False).T)


def place_points(arrays: list[Array], searches: float, result_bytes: int) -> Device:
    """Choose the device for a job in which each point is measured against `searches` sets."""
    size = 8 * sum(each.size for each in arrays)
    home = Device.of(*arrays) if arrays else HOST
    seconds = sum(map(len, arrays)) * searches * SEARCH_SECONDS
    device = choose_device(
        home, cpu_seconds=seconds, moved_bytes=size + result_bytes, gpu_bytes=8 * size
    )
    require_memory(4 * size, "the point sets", "work in smaller batches", device)
    return device


def point_sets(device: Device, arrays: list[Array], weights: list[Any] | None) -> PointSets:
    """`weights` has an array for each set, or None where they are not needed."""
    widths = sorted({each.shape[1] for each in arrays if each.ndim == 2}) or [1]
    if len(widths) > 1:
        raise InputError(
            f"the points have {widths[0]} coordinates in one set, {widths[1]} in another"
        )
    arrays = [each.reshape(-1, widths[0]) for each in arrays]
    points = _joined(device, arrays)
    if points.size and not max(-float(points.min()), float(points.max())) <= _LARGEST_COORDINATE:
        raise InputError(f"coordinates must be numbers within ±{_LARGEST_COORDINATE:g}, not NaN")
    sets = PointSets(
        points, starts_of(np.array([len(each) for each in arrays])), (1.0,) * widths[0]
    )
    if weights is None:
        return sets
    checked = []
    for given, each in zip(weights, arrays, strict=True):
        own = device.home.xp.ones(len(each)) if given is None else given
        checked.append(checks.numeric_array(own, "weights"))
        Device.of(checked[-1], each)
        if checked[-1].shape != (len(each),):
            raise InputError(
                f"a set of {len(each)} points has weights of shape {checked[-1].shape}"
            )
    joined = _joined(device, checked)
    check_weights(joined)
    return sets._replace(weights=joined)
