"""Aligned signals checked and laid out as frames of points, and what a search says of them."""

import math
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from gpuhaus._backend.interface import Signals
from gpuhaus._core import (
    Array,
    ArrayLike,
    ArrayT,
    Device,
    ScoreT,
    accepts_dlpack,
    checks,
    namespace,
)
from gpuhaus._core.axes import Layout, layout_of
from gpuhaus._core.checks import Axes
from gpuhaus._core.cost_model import choose_device
from gpuhaus._core.dlpack import results_are_32_bit
from gpuhaus.errors import InputError

_CPU_SECONDS_PER_POINT = 1.5e-9
_CPU_SECONDS_PER_FRAME = 5e-4
_GPU_WORKING_BYTES = 2**30
_FLOAT32_WHOLE = 2**24  # below this, float32 holds every integer


class Thresholds(NamedTuple, Generic[ScoreT]):
    """The thresholds that a search found, and how good they are.

    With batch axes, each number is an array of the batch's shape.

    Attributes
    ----------
    thresholds : tuple
        A threshold for each signal. A value is detected when ``value >= threshold``.
    mutual_information : float64
        What the detections share, in nats. For three or more signals, their total correlation.
    quality : float64
        The information divided by the entropy of the share of points that every signal detects, or
        0 if that entropy is 0. Identical detections give 1, and unrelated ones about 0.
    """

    thresholds: tuple[ScoreT, ...]
    mutual_information: ScoreT
    quality: ScoreT


def entropy(shares: Array) -> Array:
    """In nats, over the last axis of a host array."""
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=-1)


def quality(information: Array, detected: Array, points: Array, signals: int = 2) -> Array:
    """The information, as a share of what identical maps with `detected` points would have."""
    share = detected / np.maximum(points, 1)
    most = (signals - 1) * entropy(np.stack([share, 1 - share], axis=-1))
    return np.where(most > 0, information / np.where(most > 0, most, 1), 0.0)


def in_type_of(thresholds: Array, dtype: np.dtype) -> Array:
    """Round float64 host thresholds up to a narrower float type, so that `>=` is unchanged."""
    if dtype == np.float64:
        return thresholds
    with np.errstate(over="ignore", under="ignore"):
        nearest = thresholds.astype(dtype)
        return np.where(nearest < thresholds, np.nextafter(nearest, dtype.type(np.inf)), nearest)


@accepts_dlpack
def detect(signal: ArrayLike[ArrayT], threshold: Any) -> ArrayT:
    """Mark the values that are at or above a threshold, exactly as the searches do.

    A plain ``signal >= threshold`` can differ, because it rounds a Python float to the type of a
    float32 signal.

    Parameters
    ----------
    signal : array
        The values to test. NaN is never detected.
    threshold : float or array
        One number, or an array with as many axes as the signal that broadcasts to it.

    Returns
    -------
    array of bool
        True where the signal is detected.

    Raises
    ------
    InputError
        If the threshold is an array with another number of axes.

    Examples
    --------
    >>> detect([1, 4, 9], 4)
    array([False,  True,  True])
    """
    signal = checks.numeric_array(signal, "signal")
    threshold = checks.numeric_array(threshold, "threshold")
    if (axes := threshold.ndim) not in (0, signal.ndim):
        raise InputError(
            f"the threshold has {axes} axes and the signal {signal.ndim}; "
            "for one threshold a frame, pass threshold[:, None, None]"
        )
    with Device.of(signal):
        return signal >= namespace(signal).asarray(threshold, np.float64)


def points_that_count(signals: Sequence[Array], mask: Array | None) -> Array:
    """Where the mask keeps a point and no signal is NaN."""
    kept = signals[0] == signals[0] if mask is None else mask != 0
    for signal in signals:
        kept &= signal == signal
    return kept


def _computable(signal: Array, name: str) -> Array:
    """The same values in a type that the primitives take."""
    dtype = signal.dtype
    if dtype.kind == "b":
        return (signal.view(np.uint8) != 0).view(np.uint8)
    if dtype.kind == "f":
        return signal.astype(np.float32) if dtype.itemsize == 2 else signal
    if dtype.itemsize < 8:
        return signal
    if max(signal.max().item(), -signal.min().item()) > 2**53:
        raise InputError(
            f"{name} holds integers past 2^53, which no float64 threshold can tell apart"
        )
    return signal.astype(np.float64)


def checked_mask(mask: Array | None, layout: Layout) -> Array | None:
    """A binary array that broadcasts to the signals, or None."""
    if mask is None:
        return None
    mask = checks.numeric_array(mask, "mask")
    sides = zip(mask.shape[::-1], layout.full[::-1], strict=False)
    if mask.ndim > len(layout.full) or any(own not in (1, whole) for own, whole in sides):
        raise InputError(f"the mask's shape {mask.shape} does not fit the signals' {layout.full}")
    checks.check_binary(mask.reshape(1) if not mask.ndim else mask, "mask")
    return mask


class Frames:
    """Signals of one shape, as (frames, points), and the device that they are computed on."""

    def __init__(self, signals: dict[str, Array], mask: Array | None, axes: Axes) -> None:
        self.names = list(signals)
        self._is_narrowed = results_are_32_bit()
        arrays = [checks.numeric_array(signal, name) for name, signal in signals.items()]
        self.layout = layout = layout_of(tuple(array.shape for array in arrays), axes, None)
        self.count = layout.count
        self.points = math.prod(layout.shape)
        if not layout.size:
            raise InputError(f"the signals have no points: shape {arrays[0].shape}")
        mask = checked_mask(mask, layout)
        self.dtypes = [array.dtype for array in arrays]
        size = layout.size * (1 + sum(dtype.itemsize for dtype in self.dtypes))
        self.device = choose_device(
            Device.of(*arrays, *([] if mask is None else [mask])),
            cpu_seconds=layout.size * _CPU_SECONDS_PER_POINT + self.count * _CPU_SECONDS_PER_FRAME,
            moved_bytes=size,
            gpu_bytes=size + _GPU_WORKING_BYTES,
        )
        with self.device:
            flat = self.count, self.points
            self._stacks = [layout.stack(array).reshape(flat) for array in arrays]
            self._mask = None if mask is None else layout.stack(checks.as_mask(mask)).reshape(flat)

    def signal(self, index: int, part: slice) -> Array:
        """Some frames of one signal, on the computing device."""
        return _computable(self.device.send(self._stacks[index][part]), self.names[index])

    def mask(self, part: slice) -> Array | None:
        """Some frames of the mask, on the computing device."""
        return None if self._mask is None else self.device.send(self._mask[part])

    def pair(self, part: slice) -> Signals:
        """Some frames of the first and last signals, and of the mask."""
        first = self.signal(0, part)
        return Signals(
            first, self.signal(-1, part) if len(self.names) > 1 else first, self.mask(part)
        )

    def unbatched(self, values: Array) -> Array:
        """Host values, the first axis counting frames, as the caller's kind of array and batch."""
        return self.device.home.xp.asarray(values).reshape(self.layout.batch + values.shape[1:])[()]

    def thresholds(self, index: int, values: np.ndarray) -> Array:
        """`unbatched` for a signal's thresholds, in a type that the caller's library will keep."""
        dtype = self.dtypes[index]
        if self._is_narrowed and dtype.itemsize <= 4:
            is_large = dtype.kind in "iu" and abs(values).max() >= _FLOAT32_WHOLE
            if is_large and np.isfinite(values).all():
                limits = np.iinfo(dtype)
                values = np.ceil(values).clip(limits.min, limits.max).astype(dtype)
            else:
                values = in_type_of(values, np.dtype(np.float32))
        return self.unbatched(values)

    def result(self, rows: np.ndarray) -> Thresholds[Any]:
        """The result from each frame's thresholds, information and quality."""
        columns = [column.copy() for column in rows.T]
        thresholds = [self.thresholds(index, each) for index, each in enumerate(columns[:-2])]
        information, score = map(self.unbatched, columns[-2:])
        return Thresholds(tuple(thresholds), information, score)
