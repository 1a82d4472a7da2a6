"""Values far from the rest of a signal: codes for missing data, and true outliers."""

import functools
import operator
import re
from collections.abc import Sequence

import numpy as np

from gpuhaus._backend.interface import Backend, Signals
from gpuhaus._core import Array, namespace, to_host
from gpuhaus.thresholding.signals import points_that_count

_HIGHEST_CODE = -999
_LOW_CODES = (-999.25, -32767, -32768)  # besides nines, and what is vast
# A sensor saturates at 32767 or 65535, so those are data.
_HIGH_CODES = (9999, 99_999, 999_999, 9_999_999, 2**31 - 1, 2**32 - 1)
_LEAST_VAST = 1e19  # NumPy fills with 1e20, and netCDF with 9.97e36
_MOST_PEELED = 4  # values, at each end of a signal
_LEAST_GAP = 4  # under the other values, in their spans
_MOST_TRIMMED = 1e-3  # of the points or the distinct values, at each end of a signal's core
_SAMPLE = 1024
_NEIGHBOURS = 16
_GOLDEN = (5**0.5 - 1) / 2
_FARTHEST = 16  # from the core, in its own spans


def _is_low_code(value: float) -> bool:
    """Whether it is one of the negative numbers that files use for no data."""
    if not -np.inf < value <= _HIGHEST_CODE:
        return False
    is_nines = re.fullmatch(r"-9+(\.9+)?", f"{value:.7g}") is not None
    return is_nines or value <= -1e9 or value in _LOW_CODES


def _may_be_low_code(lows: Array, highs: Array) -> Array:
    return (lows <= _HIGHEST_CODE) | (lows / 2 < -abs(highs))


def _is_high_code(values: Array) -> Array:
    return (values >= _LEAST_VAST) | np.isin(values, _HIGH_CODES)


def _equals(signal: Array, value: float) -> Array:
    return signal == signal.dtype.type(value)


def _coded_points(
    backend: Backend, signal: Array, low: float, high: float, mask: Array | None
) -> Array:
    """Where one frame holds a code for no data, which stands apart from values that vary.

    Values that stand apart are peeled off one at a time, since one may hide another. One that is no
    usual code must be further off, and rarer than the others together.
    """
    rest = points_that_count([signal], mask)
    coded = backend.xp.zeros(rest.shape, bool)

    def without(value: float) -> tuple[Array, float, float]:
        others = rest & ~_equals(signal, value)
        ranges = backend.finite_ranges(Signals(signal, signal, others.view(np.uint8)))
        return others, *ranges[0, 0].tolist()

    for _ in range(_MOST_PEELED):
        if not _is_high_code(high):
            break
        others, least, most = without(high)
        if not least < most < high / 2:
            break
        coded |= rest & ~others
        rest = others
        high = most
    for _ in range(_MOST_PEELED):
        if not _may_be_low_code(low, high):
            break
        others, least, most = without(low)
        if not low / 2 < least < most:
            break
        is_far = _LEAST_GAP * (most - least) < least - low
        if _is_low_code(low) or (is_far and bool(2 * others.sum() > rest.sum())):
            coded |= rest & ~others
        rest = others
        low = least
    return coded


def _filled_points(signal: Array, low: float, high: float, region: Array) -> Array:
    """Where a signal has its least or greatest value, if that fills most of a region."""
    at_low = region & _equals(signal, low)
    at_high = region & _equals(signal, high)
    half = region.sum() / 2
    return (at_low & (at_low.sum() > half)) | (at_high & (at_high.sum() > half))


def without_missing(
    backend: Backend, signals: Sequence[Array], ranges: np.ndarray, mask: Array | None
) -> Array | None:
    """The mask, less the points at which two signals have no data, which would pass for events.

    One of them must hold a code. The other may be filled with its least or greatest value instead,
    as a picture's black border is. `ranges` is (frames, signals, least and greatest). The same mask
    is returned if no such point is found.
    """
    kept = mask
    may_hold_code = _may_be_low_code(ranges[..., 0], ranges[..., 1]) | _is_high_code(ranges[..., 1])
    for frame in np.flatnonzero(may_hold_code.any(axis=1)).tolist():
        part = slice(frame, frame + 1)
        own = None if mask is None else mask[part]
        ends = [
            (signal[part], low, high)
            for signal, (low, high) in zip(signals, ranges[frame].tolist(), strict=True)
        ]
        coded = [_coded_points(backend, *each, own) for each in ends]
        has_code = functools.reduce(operator.or_, coded)
        if not bool(has_code.any()):
            continue
        blanks = sum(
            (is_code | _filled_points(*each, has_code)).view(np.uint8)
            for is_code, each in zip(coded, ends, strict=True)
        )
        if not bool((is_missing := has_code & (blanks > 1)).any()):
            continue
        if kept is mask:
            whole = backend.xp.ones(signals[0].shape, bool) if mask is None else mask != 0
            kept = whole.view(np.uint8)
        assert kept is not None
        kept[part] &= (~is_missing).view(np.uint8)
    return kept


@functools.lru_cache(4)
def spread_places(points: int, count: int) -> np.ndarray:
    """A sample of indices. Steps of the golden ratio fall in line with no picture's width."""
    if points <= count:
        return np.arange(points)
    return np.sort((np.arange(count) * _GOLDEN % 1 * points).astype(np.int64))


def step_near(signal: Array, value: float) -> float:
    """How far it is from a value to a few others of one frame's signal, whatever lies far off."""
    places = namespace(signal).asarray(spread_places(signal.shape[1], _SAMPLE))
    sample = np.unique(to_host(signal.take(places, axis=1)).astype(np.float64))
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.sort(abs(sample[np.isfinite(sample) & (sample != value)] - value))
    return gaps[_NEIGHBOURS] if len(gaps) > _NEIGHBOURS else np.inf


def sorted_values(backend: Backend, signals: Signals, index: int) -> Array:
    """One signal of one frame, at the points that count."""
    kept = points_that_count(signals[:2], signals.mask)
    values = (signals.x, signals.y)[index]
    return backend.xp.sort(values[0] if bool(kept.all()) else values[kept])


def range_without_outliers(ordered: Array) -> tuple[float, float]:
    """The least and the greatest of sorted values, but for a few that are far from the rest."""
    values = to_host(ordered).astype(np.float64)
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if len(distinct) < 4:
        return (values[0], values[-1]) if len(values) else (0, 0)
    by_value = max(int(_MOST_TRIMMED * len(distinct)), 1)
    by_point = int(_MOST_TRIMMED * len(values))
    low = max(distinct[by_value], values[by_point])
    high = min(distinct[-1 - by_value], values[-1 - by_point])
    if low >= high:  # nearly every point has one value
        low = distinct[by_value]
        high = distinct[-1 - by_value]
    with np.errstate(over="ignore"):
        reach = _FARTHEST * (high - low)
        near = distinct[(distinct >= low - reach) & (distinct <= high + reach)]
    return near[0], near[-1]
