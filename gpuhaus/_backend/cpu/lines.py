"""One-dimensional window passes on the CPU, along any axis."""

import functools

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel
from gpuhaus._backend.interface import Array, Fold
from gpuhaus._backend.threads import for_each

_CHUNK_BYTES = 2**13  # of the result, kept in the first-level cache while its neighbours go by
_BYTES_PER_TASK = 2**24  # read, over all neighbours
_LONGEST_DIRECT_SUM = 32


@functools.cache
def _fold_kernel(fold: Fold) -> Kernel:
    adds, takes_maxima = fold == Fold.MIN_OF_SUMS, fold == Fold.MIN_OF_MAXIMA
    takes_minima = fold == Fold.MAX_OF_MINIMA
    starts_at_zero = not (adds or takes_maxima)

    def fold_range(
        values: Array, costs: Array, before: int, inner: int, start: int, stop: int, out: Array
    ) -> None:
        """Fill flat elements `start` to `stop`. A row of `values` is a whole (length, inner)."""
        slab, kind = values.shape[1], values.dtype.type
        while start < stop:
            outer, low = divmod(start, slab)
            high = min(low + _CHUNK_BYTES // values.itemsize, slab, low + stop - start)
            target, source = out[outer, low:high], values[outer, low:high]
            for i in range(len(target)):
                target[i] = 0 if starts_at_zero else source[i]
            for d in range(len(costs)):
                offset, cost = (d - before) * inner, costs[d]
                first, last = max(low, -offset), min(high, slab - offset)
                target, source = out[outer, first:], values[outer, first + offset :]
                for i in range(last - first):
                    old, value = target[i], source[i]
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


@Kernel
def _running_sums(values: Array, before: int, after: int, out: Array) -> None:
    """`Fold.SUM` in constant time an element. Unsigned wrap-around on the way cancels out."""
    outer, length, inner = values.shape
    for o in range(outer):
        lines, sums = values[o], out[o]
        for x in range(inner):
            sums[0, x] = 0
        for i in range(min(after + 1, length)):
            for x in range(inner):
                sums[0, x] += lines[i, x]
        total = sums[0, 0]
        for i in range(1, length):
            enters, leaves = values.dtype.type(i + after < length), values.dtype.type(i > before)
            entering, leaving = min(i + after, length - 1), max(i - before - 1, 0)
            if inner == 1:
                total += enters * lines[entering, 0] - leaves * lines[leaving, 0]
                sums[i, 0] = total
            else:
                previous, new, old, target = sums[i - 1], lines[entering], lines[leaving], sums[i]
                for x in range(inner):
                    target[x] = previous[x] + enters * new[x] - leaves * old[x]


def fold_lines(values: Array, costs: Array, before: int, fold: Fold) -> Array:
    result = np.empty_like(values)
    if fold == Fold.SUM and len(costs) > _LONGEST_DIRECT_SUM:
        slabs = max(1, _BYTES_PER_TASK // 8 // values[0].nbytes)
        after = len(costs) - 1 - before
        for_each(
            lambda i: _running_sums(values[i : i + slabs], before, after, result[i : i + slabs]),
            range(0, len(values), slabs),
        )
        return result
    kernel, inner, size = _fold_kernel(fold), values.shape[2], values.size
    source, target = values.reshape(len(values), -1), result.reshape(len(values), -1)
    task = _BYTES_PER_TASK // costs.nbytes
    for_each(
        lambda start: kernel(source, costs, before, inner, start, min(start + task, size), target),
        range(0, size, task),
    )
    return result
