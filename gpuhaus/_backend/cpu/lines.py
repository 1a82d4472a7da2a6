"""One-dimensional window passes on the CPU, along any axis."""

import functools

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.interface import Array, Fold, Geometry
from gpuhaus._backend.threads import for_each

_CHUNK_BYTES = 2**13  # of the result, kept in the first-level cache while its neighbours go by
_BYTES_PER_TASK = 2**24  # read, over all neighbours
_PIXELS_PER_TASK = 2**20


@functools.cache
def _fold_kernel(fold: Fold) -> Kernel:
    adds = fold == Fold.MIN_OF_SUMS
    takes_maxima = fold == Fold.MIN_OF_MAXIMA
    takes_minima = fold == Fold.MAX_OF_MINIMA
    starts_at_zero = not (adds or takes_maxima)

    def fold_range(
        values: Array, costs: Array, before: int, inner: int, start: int, stop: int, out: Array
    ) -> None:
        """Fill flat elements `start` to `stop`. A row of `values` is a whole (length, inner)."""
        slab = values.shape[1]
        kind = values.dtype.type
        while start < stop:
            outer, low = divmod(start, slab)
            high = min(low + _CHUNK_BYTES // values.itemsize, slab, low + stop - start)
            target = out[outer, low:high]
            source = values[outer, low:high]
            for i in range(len(target)):
                target[i] = 0 if starts_at_zero else source[i]
            for d in range(len(costs)):
                offset = (d - before) * inner
                cost = costs[d]
                first = max(low, -offset)
                last = min(high, slab - offset)
                target = out[outer, first:]
                source = values[outer, first + offset :]
                for i in range(last - first):
                    old = target[i]
                    value = source[i]
                    if adds:
                        value = kind(value + cost)
                        target[i] = value if value < old else old
                    elif takes_maxima:
                        value = value if value > cost else cost
                        target[i] = value if value < old else old
                    elif takes_minima:
                        value = value if value < cost else cost
                        target[i] = value if value > old else old
                    else:
                        target[i] = old + value
            start += high - low

    return Kernel(fold_range, variant=fold.name)


def fold_lines(values: Array, costs: Array, before: int, fold: Fold) -> Array:
    result = np.empty_like(values)
    kernel = _fold_kernel(fold)
    inner = values.shape[2]
    size = values.size
    source = values.reshape(len(values), -1)
    target = result.reshape(source.shape)
    task = _BYTES_PER_TASK // costs.nbytes
    for_each(
        lambda start: kernel(source, costs, before, inner, start, min(start + task, size), target),
        range(0, size, task),
    )
    return result


@helper
def _add(first: Array, second: Array, count: int, out: Array) -> None:
    for x in range(count):
        out[x] = first[x] + second[x]


@Kernel
def _count_differences(
    a: Array,
    b: Array,
    top: int,
    bottom: int,
    reach: tuple[int, int, int, int],
    scratch: Array,
    out: Array,
) -> None:
    """Sums run down the columns. Across, the window is made of stretches that double in length."""
    above, below, before, after = reach
    _, height, width = a.shape
    kind = out.dtype.type
    columns = scratch[0, before:]
    for item in range(len(a)):
        scratch[0] = 0
        for y in range(top - above - below, bottom):
            for row, sign in ((y + below, kind(1)), (y - above - 1, kind(-1))):
                if max(top - above, 0) <= row < height:
                    first = a[item, row]
                    second = b[item, row]
                    for x in range(width):
                        columns[x] += sign if (first[x] != 0) != (second[x] != 0) else kind(0)
            if y < top:
                continue
            target = out[item, y]
            sums = scratch[0]
            length = 1
            covered = 0
            turn = 0
            for x in range(width):
                target[x] = 0
            while True:
                if (before + 1 + after) & length:
                    stretch = sums[covered:]
                    covered = covered + length
                    for x in range(width):
                        target[x] += stretch[x]
                if covered > before + after:
                    break
                _add(sums, sums[length:], len(sums) - length, scratch[1 + turn])
                sums = scratch[1 + turn]
                length = 2 * length
                turn = 1 - turn


def difference_counts(a: Array, b: Array, geometry: Geometry, dtype: np.dtype) -> Array:
    result = np.empty(a.shape, dtype)
    count, height, width = a.shape
    reach = *geometry.reach(0, 0), *geometry.reach(1, 0)
    room = 3, width + reach[2] + reach[3]
    if a.size <= _PIXELS_PER_TASK:
        _count_differences(a, b, 0, height, reach, np.empty(room, dtype), result)
        return result
    items = max(1, _PIXELS_PER_TASK // (height * width))
    rows = max(_PIXELS_PER_TASK // width, 8 * reach[0])
    bands = -(-height // rows)

    def fill(task: int) -> None:
        part = slice(task // bands * items, (task // bands + 1) * items)
        top = task % bands * rows
        bottom = min(top + rows, height)
        _count_differences(
            a[part], b[part], top, bottom, reach, np.empty(room, dtype), result[part]
        )

    for_each(fill, range(-(-count // items) * bands))
    return result
