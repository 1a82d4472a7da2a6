"""Values far from the rest of a signal: codes for missing data, and true outliers."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from gpuhaus._backend.interface import Backend, Signals
from gpuhaus._core import Array, namespace, to_host
from gpuhaus.thresholding.signals import points_that_count

_HIGHEST_CODE = -999
_LEAST_GAP = 4  # under the other values, in their spans
_MOST_TRIMMED = 1e-3  # of the points or the distinct values, at each end of a signal's core
_SAMPLE = 1024
_NEIGHBOURS = 16
_GOLDEN = (5**0.5 - 1) / 2
_FARTHEST = 16  # from the core, in its own spans


def _is_code(value: float) -> bool:
    """Whether it is one of the numbers that files use for no data."""
    if not -np.inf < value <= _HIGHEST_CODE:
        return False
    is_nines = re.fullmatch(r"-9+(\.9+)?", f"{value:.7g}") is not None
    return is_nines or value <= -1e9 or value in (-32768, -32767)


def _holds_code(backend: Backend, signal: Array, low: float, mask: Array | None) -> Array | None:
    """Where a frame's least value stands apart from values that vary, as a code for no data does.

    A value that is no usual code must be further off, and rarer than the others together.
    """
    counted = points_that_count([signal], mask)
    is_code = signal == signal.dtype.type(low)
    others = counted & ~is_code
    least, most = backend.finite_ranges(Signals(signal, signal, others.view(np.uint8)))[
        0, 0
    ].tolist()
    if _is_code(low) and low / 2 < least < most:
        return is_code
    is_far = 0 < _LEAST_GAP * (most - least) < least - low
    return is_code if is_far and bool(2 * others.sum() > counted.sum()) else None


def without_missing(
    backend: Backend, signals: Sequence[Array], ranges: np.ndarray, mask: Array | None
) -> Array | None:
    """The mask, less the points at which two signals have no data, which would pass for events.

    `ranges` is (frames, signals, least and greatest). The same mask is returned if none is found.
    """
    kept = mask
    lows = ranges[..., 0]
    may_be_code = (lows <= _HIGHEST_CODE) | (lows / 2 < -abs(ranges[..., 1]))
    for frame in np.flatnonzero(may_be_code.sum(axis=1) > 1).tolist():
        part = slice(frame, frame + 1)
        own = None if mask is None else mask[part]
        found = [
            _holds_code(backend, signal[part], low, own)
            for signal, low, may_be in zip(
                signals, lows[frame].tolist(), may_be_code[frame], strict=True
            )
            if may_be
        ]
        if len(codes := [each.view(np.uint8) for each in found if each is not None]) < 2:
            continue
        if kept is mask:
            whole = backend.xp.ones(signals[0].shape, bool) if mask is None else mask != 0
            kept = whole.view(np.uint8)
        assert kept is not None
        kept[part] &= (sum(codes[1:], codes[0]) < 2).view(np.uint8)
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
        low, high = distinct[by_value], distinct[-1 - by_value]
    with np.errstate(over="ignore"):
        reach = _FARTHEST * (high - low)
        near = distinct[(distinct >= low - reach) & (distinct <= high + reach)]
    return near[0], near[-1]
