"""Counts over grids of thresholds, the information surface, and the searches for its peak."""

import itertools
from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuhaus._core import (
    AnyArray,
    Array,
    ArrayLike,
    ArrayT,
    ScoreT,
    accepts_dlpack,
    checks,
    require_memory,
)
from gpuhaus._core.checks import Axes
from gpuhaus.errors import InputError
from gpuhaus.thresholding import counts as tabling
from gpuhaus.thresholding.counts import Candidates, Tables
from gpuhaus.thresholding.grids import for_each_table
from gpuhaus.thresholding.signals import Frames, Thresholds
from gpuhaus.thresholding.simplex import MOST_SIGNALS, Frame


class Surface(NamedTuple, Generic[ArrayT]):
    """The mutual information at every pair of candidate thresholds.

    With batch axes, those come first in each array.

    Attributes
    ----------
    surface : array of float64, shape (P, Q)
        Entry [i, j] is the mutual information, in nats, at ``thresholds_x[i]`` and
        ``thresholds_y[j]``.
    thresholds_x, thresholds_y : array, shape (P,) and (Q,)
        The candidates for each signal, rising.
    """

    surface: ArrayT
    thresholds_x: ArrayT
    thresholds_y: ArrayT


def _room_for(frames: Frames, shape: tuple[int, ...], dtype: type, what: str) -> Array:
    size = frames.count * int(np.prod(shape)) * 8
    require_memory(size, what, "use fewer thresholds, or fewer frames at once", frames.device.home)
    return frames.device.home.xp.empty((frames.count, *shape), dtype)


@accepts_dlpack
def threshold_counts(
    x: ArrayLike[ArrayT],
    y: ArrayLike[ArrayT],
    thresholds_x: AnyArray,
    thresholds_y: AnyArray,
    *,
    mask: AnyArray | None = None,
    axes: Axes = None,
) -> ArrayT:
    """Count how two signals' detections agree, at every pair of thresholds.

    A value is detected when ``value >= threshold``; scikit-image uses ``>``.

    Parameters
    ----------
    x, y : array
        Two aligned signals of one shape, in which high values mean an event. A point that is NaN in
        either is left out of both.
    thresholds_x, thresholds_y : 1-D array
        The P thresholds for `x` and the Q for `y`. Each has up to 4,096 rising values.
    mask : array, optional
        A binary array that broadcasts to the signals. Only the points in its foreground count.
    axes : sequence of int, optional
        The axes of one frame, all by default. The others are batch axes: each frame is treated by
        itself, and those axes come first in the result.

    Returns
    -------
    array of int64, shape (2, 2, P, Q)
        Entry [u, v, i, j] counts the points with ``(x >= thresholds_x[i]) == u`` and
        ``(y >= thresholds_y[j]) == v``.

    Raises
    ------
    InputError
        If the shapes differ, the thresholds do not rise, or a signal holds integers past 2^53.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> threshold_counts([1, 2, 3], [5, 5, 9], [2], [9])[:, :, 0, 0]
    array([[1, 0],
           [1, 1]])
    """
    grids = (
        tabling.checked_values(thresholds_x, "thresholds_x"),
        tabling.checked_values(thresholds_y, "thresholds_y"),
    )
    frames = Frames({"x": x, "y": y}, mask, axes)
    with frames.device:
        counts = _room_for(frames, (2, 2, *map(len, grids)), np.int64, "the counts")

        def store(part: slice, tables: Tables) -> None:
            tails = frames.device.bring(tables.tails)
            both = tails[:, 1:, 1:]
            in_x = tails[:, 1:, :1]
            in_y = tails[:, :1, 1:]
            counts[part, 1, 1] = both
            counts[part, 1, 0] = in_x - both
            counts[part, 0, 1] = in_y - both
            counts[part, 0, 0] = tails[:, :1, :1] - in_x - counts[part, 0, 1]

        for_each_table(frames, grids, store)
        return counts.reshape(frames.layout.batch + counts.shape[1:])


@accepts_dlpack
def mutual_information_surface(
    x: ArrayLike[ArrayT],
    y: ArrayLike[ArrayT],
    thresholds: Any = 256,
    *,
    mask: AnyArray | None = None,
    axes: Axes = None,
) -> Surface[ArrayT]:
    """Compute the mutual information of two signals' detections, at every pair of thresholds.

    A value is detected when ``value >= threshold``. `gpuhaus.plot.surface` draws the result.

    Parameters
    ----------
    x, y : array
        Two aligned signals of one shape, in which high values mean an event. A point that is NaN in
        either is left out of both.
    thresholds : int, or a pair of ints or arrays, default 256
        The candidates for each signal: how many, or the rising values themselves, up to 4,096. A
        count gives a grid over the signal's range, as in `threshold_mutual_information`.
    mask : array, optional
        A binary array that broadcasts to the signals. Only the points in its foreground count.
    axes : sequence of int, optional
        The axes of one frame, all by default. The others are batch axes: each frame is treated by
        itself, and those axes come first in the result.

    Returns
    -------
    Surface
        The information in nats, as ``surface``, with its ``thresholds_x`` and ``thresholds_y``.

    Raises
    ------
    InputError
        If the shapes differ, the candidates do not rise, or a signal holds integers past 2^53.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> mutual_information_surface([0, 0, 8, 8], [1, 1, 3, 3], 2).surface.round(3)
    array([[0.   , 0.   ],
           [0.   , 0.693]])
    """
    grids = tabling.checked_grids(thresholds)
    frames = Frames({"x": x, "y": y}, mask, axes)
    sizes = tuple(map(tabling.grid_size, grids))
    device = frames.device
    with device:
        surfaces = _room_for(frames, sizes, np.float64, "the surfaces")
        grid_x, grid_y = (np.empty((frames.count, size)) for size in sizes)

        def store(part: slice, tables: Tables) -> None:
            surfaces[part] = device.bring(device.backend.information_surfaces(tables.tails))
            grid_x[part] = tables.grid_x
            grid_y[part] = tables.grid_y

        for_each_table(frames, grids, store)
        surfaces = surfaces.reshape(frames.layout.batch + sizes)
        return Surface(surfaces, frames.thresholds(0, grid_x), frames.thresholds(1, grid_y))


@accepts_dlpack
def threshold_mutual_information(
    x: ArrayLike[ScoreT],
    y: ArrayLike[ScoreT],
    thresholds: Any = 256,
    *,
    method: Literal["full", "simplex"] = "full",
    mask: AnyArray | None = None,
    axes: Axes = None,
) -> Thresholds[ScoreT]:
    """Find the thresholds at which two signals' detections share the most information.

    A value is detected when ``value >= threshold``; scikit-image uses ``>``. The method works best
    when the signals see the same events, and their noise is independent.

    Parameters
    ----------
    x, y : array
        Two aligned signals of one shape, in which high values mean an event. A point that is NaN in
        either is left out of both. Infinities count as the extremes.
    thresholds : int, or a pair of ints or arrays, default 256
        The candidates for each signal: how many, or the rising values themselves, up to 4,096.

        A count gives an even grid over the signal's finite range in each frame, and 256 gives every
        level of an 8-bit signal. Where outliers or a long tail would make that grid miss the peak,
        it follows the ranks of the values instead. With a count, points at which both signals have
        no data, marked by a code such as -9999, are left out.
    method : {"full", "simplex"}, default "full"
        ``"full"`` tries every pair of candidates. ``"simplex"`` then refines the best pair by
        Nelder-Mead, between the candidates. Of pairs within 1e-12 nats of the best, the first wins.
    mask : array, optional
        A binary array that broadcasts to the signals. Only the points in its foreground count.
    axes : sequence of int, optional
        The axes of one frame, all by default. The others are batch axes: each frame is treated by
        itself, and those axes come first in the result.

    Returns
    -------
    Thresholds
        The pair of ``thresholds``, their ``mutual_information`` in nats, and a ``quality`` that is
        1 if the two detections are identical. Near quality 0, the thresholds mean nothing.

    Raises
    ------
    InputError
        If the shapes differ, the candidates do not rise, or a signal holds integers past 2^53.

    References
    ----------
    Ó Conaire, O'Connor, Cooke and Smeaton, "Detection thresholding using mutual information",
    VISAPP 2006.

    Examples
    --------
    >>> found = threshold_mutual_information(np.uint8([3, 1, 9, 8]), np.uint8([20, 30, 70, 90]))
    >>> [float(threshold) for threshold in found.thresholds]
    [4.0, 31.0]
    >>> round(float(found.quality), 3)
    1.0
    """
    grids = tabling.checked_grids(thresholds)
    checks.one_of(method, "method", ("full", "simplex"))
    frames = Frames({"x": x, "y": y}, mask, axes)
    if method == "simplex":
        return _climb_each(frames, grids)
    rows = np.empty((frames.count, 4))

    def store(part: slice, tables: Tables) -> None:
        rows[part] = tables.best(frames.device.backend)

    with frames.device:
        for_each_table(frames, grids, store)
        return frames.result(rows)


@accepts_dlpack
def threshold_total_correlation(
    signals: Sequence[ArrayLike[ScoreT]] | NDArray[Any],
    thresholds: int = 256,
    *,
    mask: AnyArray | None = None,
    axes: Axes = None,
) -> Thresholds[ScoreT]:
    """Find thresholds for up to eight signals, at which their detections agree the most.

    It maximises the total correlation: the sum of the detections' entropies, less their joint
    entropy. Each signal starts from a full search with its best partner. Nelder-Mead then moves
    all the thresholds together. A value is detected when ``value >= threshold``.

    Parameters
    ----------
    signals : sequence of arrays
        From 2 to 8 aligned signals of one shape, in which high values mean an event. A point that
        is NaN in one is left out of all.
    thresholds : int, default 256
        How many candidates each signal has in the first searches, from 2 to 4,096.
    mask : array, optional
        A binary array that broadcasts to the signals. Only the points in its foreground count.
    axes : sequence of int, optional
        The axes of one frame, all by default. The others are batch axes: each frame is treated by
        itself, and those axes come first in the result.

    Returns
    -------
    Thresholds
        A threshold for each signal. ``mutual_information`` holds the total correlation in nats, and
        ``quality`` is 1 if all the detections are identical.

    Raises
    ------
    InputError
        If there are too few or too many signals, or their shapes differ.

    Examples
    --------
    >>> x = np.uint8([3, 1, 9, 8])
    >>> found = threshold_total_correlation([x, x + 10, x + 20])
    >>> (x >= found.thresholds[0]).tolist()
    [False, False, True, True]
    """
    count = checks.whole_number(thresholds, "thresholds", 2, tabling.MOST_THRESHOLDS)
    if not 2 <= len(signals) <= MOST_SIGNALS:
        raise InputError(f"there must be 2 to {MOST_SIGNALS} signals, not {len(signals)}")
    named = {f"signals[{index}]": signal for index, signal in enumerate(signals)}
    return _climb_each(Frames(named, mask, axes), (count, count))


@np.errstate(over="ignore")
def _spacing_at(grid: np.ndarray, threshold: float) -> float:
    """The distance from a threshold to the nearest other on its grid, or 0."""
    others = grid[np.isfinite(grid) & (grid != threshold)]
    return np.abs(others - threshold).min() if len(others) and np.isfinite(threshold) else 0


def _climb_each(frames: Frames, grids: tuple[Candidates, Candidates]) -> Thresholds[Any]:
    backend = frames.device.backend
    count = len(frames.names)
    rows = np.empty((frames.count, count + 2))

    def climb(index: int) -> None:
        frame = Frame(frames, index, grids)
        start = np.zeros(count)
        size = np.zeros(count)
        most = np.full(count, -1.0)
        for pair in itertools.combinations(range(count), 2):
            tables = frame.tables(*pair)
            *chosen, information, _ = tables.best(backend)[0]
            for signal, threshold, grid in zip(pair, chosen, tables[1:], strict=True):
                if information > most[signal]:
                    start[signal] = threshold
                    size[signal] = _spacing_at(grid[0], threshold)
                    most[signal] = information
        rows[index] = frame.climb(start, size)[0]

    with frames.device:
        backend.for_each(climb, range(frames.count))
        return frames.result(rows)
