"""Joint counts of two signals on the CPU.

Points go a chunk at a time through vectorised loops that find their cells, and then through one
scalar loop that counts. Real scores pile up in a few cells, where each increment would wait for the
last. A chunk like that gets four counters a cell, taken in turn. Counters are single bytes, to fit
the cache, and carry into an int64.
"""

import threading

import numpy as np

from gpuhaus._backend.cpu.bins import find_bins, method_for
from gpuhaus._backend.cpu.floats import ordinal
from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.lanes import pointer, prefetch, skip
from gpuhaus._backend.cpu.packs import word_at
from gpuhaus._backend.cpu.workspace import scratch
from gpuhaus._backend.interface import Array, Signals, compared_dtype
from gpuhaus._backend.ordinals import NO_VALUE, ranges_from
from gpuhaus._backend.threads import for_each, thread_count

CELLS_PER_TASK = 2**16

_CHUNK = 1024
_WAYS = 4  # so that a cell's counters are one uint32
_SAMPLED = 64  # points of a chunk, to see whether they pile up
_LEAST_POINTS_PER_TASK = 2**19
_MOST_POINTS_PER_TASK = 2**26
_TABLE_PITCH = 264  # not a power of two, so that the tables share no cache sets
_NO_MASK = np.zeros(0, np.uint8)
_ALL_KEPT = np.ones(_CHUNK, np.uint8)


def _spans(points: int, least: int) -> range:
    share = (
        min(max(-(-points // thread_count()), least), _MOST_POINTS_PER_TASK)
        if points > least
        else points
    )
    return range(0, points, share)


@helper
def _widen(values: Array, other: Array, mask: Array, like: Array, out: Array) -> None:
    kind = like.dtype.type
    low, high = top, bottom = ordinal(kind(np.inf)), ordinal(kind(-np.inf))
    for i in range(len(values)):
        value = kind(values[i])
        finite = (abs(value) < kind(np.inf)) & (other[i] == other[i]) & (mask[i] != 0)
        low = min(low, ordinal(value if finite else kind(np.inf)))
        high = max(high, ordinal(value if finite else kind(-np.inf)))
    if low != top and high != bottom:
        out[0] = min(out[0], low)
        out[1] = min(out[1], -high)


@Kernel
def _find_extremes(
    x: Array, y: Array, mask: Array, like_x: Array, like_y: Array, out: Array
) -> None:
    for start in range(0, len(x), _CHUNK):
        part = slice(start, start + _CHUNK)
        kept = mask[part] if len(mask) else _ALL_KEPT
        _widen(x[part], y[part], kept, like_x, out[0])
        _widen(y[part], x[part], kept, like_y, out[1])


def _part(signals: Signals, frame: int, start: int, span: int) -> tuple[Array, Array, Array]:
    x, y, mask = signals
    part = slice(start, start + span)
    return x[frame, part], y[frame, part], _NO_MASK if mask is None else mask[frame, part]


def finite_ranges(signals: Signals) -> Array:
    frames, points = signals.x.shape
    spans = _spans(points, _LEAST_POINTS_PER_TASK)
    extremes = np.full((frames, len(spans), 2, 2), NO_VALUE)
    likes = [np.empty(0, compared_dtype(signal.dtype)) for signal in signals[:2]]

    def find(task: int) -> None:
        frame, index = divmod(task, len(spans))
        _find_extremes(
            *_part(signals, frame, spans[index], spans.step), *likes, extremes[frame, index]
        )

    for_each(find, range(frames * len(spans)))
    return ranges_from(extremes.min(axis=1), signals)


@helper
def _increment(cells: Array, counters: Array, ways: int, xs: Array, ys: Array, out: Array) -> None:
    """Count in one-byte counters, `ways` to a cell, while the chunk after xs and ys is fetched."""
    for i in range(0, _CHUNK, 16):
        prefetch(pointer(xs), (_CHUNK + i) * xs.itemsize)
        prefetch(pointer(ys), (_CHUNK + i) * ys.itemsize)
        for turn in range(16):
            cell = cells[np.uintp(i + turn)]
            counter = skip(pointer(counters), cell * ways + turn % ways)
            counter[0] = count = np.uint8(counter[0] + 1)
            if count == 0:
                out[cell] += 256


@Kernel
def _histogram(
    x: Array,
    y: Array,
    mask: Array,
    grid_x: Array,
    grid_y: Array,
    levels: bool,  # the signals are bytes, and the grids their 256 levels
    scratch_bins: Array,
    scratch: Array,
    out: Array,  # flat, with one more cell for the points that do not count
) -> None:
    method_x, method_y = (0, 0) if levels else (method_for(grid_x), method_for(grid_y))
    columns = np.uint32(len(grid_y) + 1)
    nowhere = np.uint32(len(out) - 1)
    cells = scratch_bins[0]
    bins_y = scratch_bins[1]
    piled = scratch[: _WAYS * len(out)]
    spread = scratch[_WAYS * len(out) :]
    for i in range(len(scratch)):
        scratch[i] = 0
    for start in range(0, len(x), _CHUNK):
        part = slice(start, start + _CHUNK)
        xs = x[part]
        ys = y[part]
        kept = mask[part]
        if levels:
            for i in range(len(xs)):
                cells[i] = np.uint32(xs[i]) * 257 + np.uint32(ys[i]) + 258
        else:
            find_bins(xs, grid_x, method_x, cells)
            find_bins(ys, grid_y, method_y, bins_y)
            for i in range(len(xs)):
                cell = np.uint32(cells[i] * columns + bins_y[i])
                cells[i] = cell if (xs[i] == xs[i]) & (ys[i] == ys[i]) else nowhere
        for i in range(len(kept)):
            cells[i] = cells[i] if kept[i] else nowhere
        for i in range(len(xs), _CHUNK):
            cells[i] = nowhere
        repeats = 0
        for i in range(_SAMPLED):
            repeats += cells[i] == cells[i + 1]
        if repeats > _SAMPLED // 16:
            _increment(cells, piled, _WAYS, xs, ys, out)
        else:
            _increment(cells, spread, 1, xs, ys, out)
    for i in range(len(out)):
        four = word_at(piled, _WAYS * i)
        twos = (four & 0x00FF00FF) + (four >> 8 & 0x00FF00FF)
        out[i] += (twos & 0xFFFF) + (twos >> 16) + spread[i]


@Kernel
def _integrate(out: Array) -> None:
    rows, columns = out.shape
    for i in range(rows - 1, -1, -1):
        line = out[i]
        total = 0
        for back in range(columns):
            at = np.uintp(columns - 1 - back)
            total += line[at]
            line[at] = total
        if i + 1 < rows:
            below = out[i + 1]
            for j in range(columns):
                line[j] += below[j]


def joint_tails(signals: Signals, grids: tuple[Array, Array] | None) -> Array:
    frames, points = signals.x.shape
    levels = grids is None
    grids = grids or (np.empty((frames, 256), np.float32),) * 2
    rows, columns = (grid.shape[1] + 1 for grid in grids)
    size = rows * columns
    adding = threading.Lock()
    spans = _spans(points, max(_LEAST_POINTS_PER_TASK, 4 * size))
    tails = np.zeros(frames * size + 1, np.int64)

    for frame in range(frames):
        # The spare cell is the next frame's first, so it is cleared after each.
        total = tails[frame * size : (frame + 1) * size + 1]

        def count(start: int, frame: int = frame, total: Array = total) -> None:
            cells = total if len(spans) == 1 else np.zeros(size + 1, np.int64)
            room = (
                np.empty((2, _CHUNK), np.uint32),
                scratch("counters", ((_WAYS + 1) * (size + 1),)),
            )
            part = _part(signals, frame, start, spans.step)
            _histogram(*part, grids[0][frame], grids[1][frame], levels, *room, cells)
            if cells is not total:
                with adding:
                    np.add(total, cells, out=total)

        for_each(count, spans)
        total[-1] = 0
        _integrate(total[:-1].reshape(rows, columns))
    return tails[:-1].reshape(frames, rows, columns)


@Kernel
def _count_levels(values: Array, scratch: Array, out: Array) -> None:
    """Four points go at once, each to its own table, so that equal ones need not wait."""
    points = values.shape[1]
    for frame in range(len(values)):
        for i in range(len(scratch)):
            scratch[i] = 0
        for i in range(frame * points, (frame + 1) * points - 3, 4):
            four = np.int64(word_at(values, i))
            for way in range(4):
                scratch[np.uintp((four >> 8 * way & 255) + way * _TABLE_PITCH)] += 1
        for i in range(points - points % 4, points):
            scratch[values[frame, i]] += 1
        for level in range(256):
            out[frame, level] = 0
            for way in range(4):
                out[frame, level] += scratch[way * _TABLE_PITCH + level]


def level_counts(values: Array) -> Array:
    counts = np.empty((len(values), 256), np.int64)
    _count_levels(values, np.empty(4 * _TABLE_PITCH, np.int64), counts)
    return counts
