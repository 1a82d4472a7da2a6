"""The mutual-information surface, and counts at one set of thresholds, on the CPU."""

import functools

import numpy as np

from gpuhaus._backend.cpu.floats import bits_of, float_of, fma
from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.interface import Array

_CHUNK = 4096
_TABLE_SIZE = 2**19  # for frames with fewer points, looking n ln n up beats computing it
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_TWO_TO_52 = 2.0**52


@helper
def _as_float(count: int) -> float:
    """A count below 2^52. AVX2 has no instruction for this conversion."""
    return float_of(count | bits_of(_TWO_TO_52)) - _TWO_TO_52


@helper
def _n_log_n(count: int) -> float:
    """n ln n, or 0. Unlike libm's log this vectorises, and information.cu gives the same bits."""
    n = _as_float(count)
    bits = bits_of(n)
    power = np.int64(np.uint64(bits - _ROOT_HALF_BITS) >> np.uint64(52))
    mantissa = float_of(bits - (power << 52))  # within a factor of sqrt(2) of 1
    s = (mantissa - 1) / (mantissa + 1)
    # ln(mantissa) = 2 artanh(s), grouped so that the terms need not wait for each other.
    z = s * s
    z2 = z * z
    z4 = z2 * z2
    early = fma(fma(2 / 7, z, 2 / 5), z2, fma(2 / 3, z, 2.0))
    late = fma(fma(2 / 19, z, 2 / 17), z4, fma(fma(2 / 15, z, 2 / 13), z2, fma(2 / 11, z, 2 / 9)))
    return n * fma(s, fma(late, z4, early), _as_float(power) * 0.6931471805599453)


@helper
def _n_log_n_of_each(counts: Array, out: Array) -> None:
    for i in range(len(counts)):
        out[i] = _n_log_n(counts[i])


@Kernel
def _fill_table(out: Array) -> None:
    for count in range(len(out)):
        out[count] = _n_log_n(count)


@functools.cache
def _table() -> Array:
    table = np.empty(_TABLE_SIZE)
    _fill_table(table)
    return table


@Kernel
def _fill_surfaces(
    tails: Array, table: Array, scratch_counts: Array, scratch: Array, out: Array
) -> None:
    columns = out.shape[2]
    x_only = scratch_counts[0]
    y_only = scratch_counts[1]
    neither = scratch_counts[2]
    of_y = scratch[0]
    of_both = scratch[1]
    of_x_only = scratch[2]
    of_y_only = scratch[3]
    of_neither = scratch[4]
    for frame in range(len(out)):
        n = tails[frame, 0, 0]
        in_y = tails[frame, 0, 1:]
        for j in range(columns):
            of_y[j] = _n_log_n(in_y[j]) + _n_log_n(n - in_y[j]) if 0 < in_y[j] < n else np.inf
        for i in range(out.shape[1]):
            in_x = tails[frame, i + 1, 0]
            both = tails[frame, i + 1, 1:]
            line = out[frame, i]
            if in_x == 0 or in_x == n:
                for j in range(columns):
                    line[j] = 0
            elif i and in_x == tails[frame, i, 0]:  # no point lies between the two thresholds
                above = out[frame, i - 1]
                for j in range(columns):
                    line[j] = above[j]
            else:
                if n < len(table):
                    for j in range(columns):
                        rest = np.uintp(n - in_x - in_y[j] + both[j])
                        line[j] = (table[np.uintp(both[j])] + table[rest]) + (
                            table[np.uintp(in_x - both[j])] + table[np.uintp(in_y[j] - both[j])]
                        )
                else:
                    for j in range(columns):
                        x_only[j] = in_x - both[j]
                        y_only[j] = in_y[j] - both[j]
                        neither[j] = n - in_x - in_y[j] + both[j]
                    _n_log_n_of_each(both, of_both)
                    for k in range(3):
                        _n_log_n_of_each(scratch_counts[k], scratch[2 + k])
                    for j in range(columns):
                        line[j] = (of_both[j] + of_neither[j]) + (of_x_only[j] + of_y_only[j])
                of_x = _n_log_n(in_x) + _n_log_n(n - in_x) - _n_log_n(n)
                share = 1 / n
                for j in range(columns):
                    information = (line[j] - of_x - of_y[j]) * share
                    line[j] = information if information > 0 else 0.0


def information_surfaces(tails: Array) -> Array:
    frames, rows, columns = tails.shape
    surfaces = np.empty((frames, rows - 1, columns - 1))
    _fill_surfaces(
        tails, _table(), np.empty((3, columns - 1), np.int64), np.empty((5, columns - 1)), surfaces
    )
    return surfaces


@Kernel
def _count_patterns(points: Array, thresholds: Array, scratch: Array, out: Array) -> None:
    for start in range(0, points.shape[1], _CHUNK):
        patterns = scratch[: min(_CHUNK, points.shape[1] - start)]
        for i in range(len(patterns)):
            patterns[i] = 0
        for signal in range(len(points)):
            values = points[signal, start:]
            threshold = thresholds[signal]
            for i in range(len(patterns)):
                patterns[i] = patterns[i] + patterns[i] + np.uint8(values[i] >= threshold)
        for pattern in range(len(out)):
            count = np.uint16(0)
            for i in range(len(patterns)):
                count = np.uint16(count + np.uint16(patterns[i] == np.uint8(pattern)))
            out[pattern] += count


def count_patterns(points: Array, thresholds: Array) -> Array:
    counts = np.zeros(2 ** len(points), np.int64)
    _count_patterns(points, thresholds, np.empty(_CHUNK, np.uint8), counts)
    return counts
