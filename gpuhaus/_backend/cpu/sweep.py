"""The innermost loop of the all-pairs job: one level of one patch, for many pairs.

For a pair A, B and level k it counts the bits of

    dilate((A & far_B) | (B & far_A), the window shrunk by k)

where `far` marks pixels over k from the foreground. Both passes of the dilation and the count are
fused, so that the arithmetic hides the reading of the gallery.

Down a column the pass is van Herk's: the line is cut into blocks as long as the window, and each
window is a suffix of one block OR a prefix of the next. A small block fits in registers.

Across columns the state is in memory, so columns go two at a time. The two windows that end in a
couple share a core of `wide // 2 - 1` earlier couples, and add parts of the couple before those.
"""

import functools
from typing import Any, NamedTuple

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.lanes import (
    LANES,
    add_to,
    count_bits,
    opaque,
    pointer,
    skip,
    splat,
    stack_vectors,
    vectors,
)
from gpuhaus._backend.cpu.unrolling import repeat
from gpuhaus._backend.interface import Array

FAR_OFFSET = 2**22 + 2**11  # bytes; not a multiple of 4096, at which addresses share cache sets

_TALLEST = 1023
_SUMS_PER_BYTE = 255 // 8
_ROWS_PER_CHECK = 8


class Variant(NamedTuple):
    """What a kernel takes as constant. With `side` and `rows` it is twice as fast."""

    side: int  # of a square window, or 0 for any window
    rows: int  # of output, or 0 for any number
    like_wide: int  # the least width that takes the same branches as the window's, or 0 for any
    masked: bool  # otherwise every row is a sample, and so is every column past the margin
    first_level: bool  # `far` is just the complement of the ink
    at_offset: bool  # `far` is FAR_OFFSET after the ink, which saves four of x86's few registers


@helper
def _apart(planes: Any, i: int, first_level: bool) -> Any:
    ink_a, far_a, ink_b, far_b = planes
    if first_level:
        return splat(ink_a[i]) ^ ink_b[i]
    return (splat(ink_a[i]) & far_b[i]) | (ink_b[i] & splat(far_a[i]))


@helper
def _advance(planes: Any, a: int, b: int) -> Any:
    return skip(planes[0], a), skip(planes[1], a), skip(planes[2], b), skip(planes[3], b)


@helper
def _start_block(t: int, suffix: Any, planes: Any, block: Any, tall: int, first_level: bool) -> Any:
    """From the bottom up, the suffixes of the rows above the first window's last."""
    block[tall - t] = suffix
    return suffix | _apart(planes, tall - 2 - t, first_level) if t + 1 < tall else suffix


@helper
def _close_block(t: int, suffix: Any, block: Any, tall: int) -> Any:
    """From the bottom up, turn a block's rows into suffixes."""
    block[tall - 1 - t] = suffix = suffix | block[tall - 1 - t]
    return suffix


@helper
def _or_slot(t: int, covered: Any, first: Any, stride: int) -> Any:
    return covered | first[t * stride]


@functools.cache
def sweep_kernel(variant: Variant) -> Kernel:
    side, fixed_rows, like_wide, masked, first_level, at_offset = variant
    block_rows = (side or _TALLEST) + 1

    @helper
    def slide_across(left: Any, right: Any, row: int, rings: Any, wide: int, rows: int) -> Any:
        """Take in a couple of columns, and return the windows that end in them."""
        cores, core_slot, old_left, old_right = rings
        if wide == 1:
            return left, right
        both, core = left | right, splat(0)
        if wide >= 4:
            if side:
                core = repeat(side, wide // 2 - 1, _or_slot, core, (skip(cores, row), rows))
            else:  # van Herk again; the prefix lies before the block
                core = cores[row - rows] | core_slot[row]
                cores[row - rows] |= both
            core_slot[row] = both
        with_old = core | old_right[row]
        old_right[row] = right
        if wide % 2 == 0:
            return with_old | left, core | both
        longer = with_old | old_left[row]
        old_left[row] = left
        return longer | left, with_old | both

    @helper
    def take_row(i: int, state: Any, first_row: int, first_place: int, couple: Any) -> Any:
        """Take in the last row of two windows side by side, and count them."""
        left_prefix, right_prefix, ones, twos = state
        planes, blocks, rings, strips, (tall, wide, rows) = couple
        row, place = first_row + i, first_place + i
        blocks[0][place] = left = _apart(planes[0], tall - 1 + row, first_level)
        blocks[1][place] = right = _apart(planes[1], tall - 1 + row, first_level)
        left_prefix, right_prefix = left_prefix | left, right_prefix | right
        left, right = left_prefix | blocks[0][place + 1], right_prefix | blocks[1][place + 1]
        left, right = slide_across(left, right, row, rings, wide, rows)
        if masked:
            left, right = left & splat(strips[0][row]), right & splat(strips[1][row])
        # A full adder is cheaper than a second count of bits.
        odd = left ^ right
        return (
            left_prefix,
            right_prefix,
            ones ^ odd,
            twos + count_bits((left & right) | (odd & ones)),
        )

    @helper
    def take_run(_: int, state: Any, couple: Any, sink: Any) -> Any:
        """Take in rows up to the end of a block, or to where the byte counts must be checked."""
        row, place, unflushed, left_prefix, right_prefix, ones, twos = state
        blocks, (tall, _, rows) = couple[1], couple[4]
        count = min(1 if side else _SUMS_PER_BYTE, tall - place, rows - row)
        sums = left_prefix, right_prefix, ones, twos
        if side:
            left_prefix, right_prefix, ones, twos = take_row(0, sums, row, place, couple)
        else:
            left_prefix, right_prefix, ones, twos = repeat(
                0, count, take_row, sums, (row, place, couple)
            )
        row, place = row + count, place + count
        if not side or row % _ROWS_PER_CHECK == 0 or row == rows:
            unflushed += _ROWS_PER_CHECK if side else count
            if unflushed + (_ROWS_PER_CHECK if side else tall) > _SUMS_PER_BYTE:
                add_to(sink, twos)
                twos, unflushed = splat(0), 0
        if place == tall and row < rows:
            repeat(side, tall, _close_block, splat(0), (blocks[0], tall))
            repeat(side, tall, _close_block, splat(0), (blocks[1], tall))
            place, left_prefix, right_prefix = 0, splat(0), splat(0)
        return row, place, unflushed, left_prefix, right_prefix, ones, twos

    def sweep(
        query_ink: Array,  # (queries, columns, rows); the last column is empty
        query_far: Array,
        gallery_ink: Array,  # (groups, columns, rows, LANES)
        gallery_far: Array,
        sampled_strips: Array,  # (2, output rows): 0, then a bit for each strip that samples a row
        sampled_columns: Array,  # (couples, 2): whether each column swept ends a sampled window
        corner: tuple[int, int],  # the first row and column to read
        window: tuple[int, int],
        room: Array,  # (queries or 1, groups * LANES): what `out` may reach and still matter
        scratch: Array,  # (3 * (wide // 2), output rows, LANES)
        scratch_counts: Array,  # (2, LANES) uint32: twos, and ones
        out_alive: Array,  # (queries, groups): cleared by an empty level, or lack of room
        out: Array,  # (queries, groups * LANES), added to
    ) -> None:
        tall, wide = (side, side) if side else window
        rows, slots = fixed_rows if fixed_rows else sampled_strips.shape[1], wide // 2
        queries, width, pitch = query_ink.shape
        zero, blocks = splat(0), (stack_vectors(block_rows), stack_vectors(block_rows))
        origins = pointer(query_ink), pointer(query_far), vectors(gallery_ink), vectors(gallery_far)
        if at_offset:
            ink_a, ink_b = origins[0], origins[2]
            origins = ink_a, skip(ink_a, FAR_OFFSET), ink_b, skip(ink_b, FAR_OFFSET // LANES)
        memory, sink = vectors(scratch), pointer(scratch_counts)
        cores, rights = skip(memory, rows), skip(memory, slots * rows)
        shape = tall, like_wide if like_wide else wide, rows

        for pair in range(len(gallery_ink) * queries):
            group, query = divmod(pair, queries)
            if not out_alive[query, group]:
                continue
            corners = _advance(origins, query * width * pitch, group * width * pitch)
            for i in range((2 + wide % 2) * slots * rows):
                memory[i] = zero
            for lane in range(LANES):
                scratch_counts[0, lane] = scratch_counts[1, lane] = 0
            ones, twos, unflushed, core_slot, old_slot = zero, zero, 0, 0, 0

            for index in range(len(sampled_columns)):
                column, sampled = corner[1] + 2 * index, skip(pointer(sampled_columns), 2 * index)
                left = (column if 0 <= column < width else width - 1) * pitch + corner[0]
                right = min(column + 1, width - 1) * pitch + corner[0]
                planes = _advance(corners, left, left), _advance(corners, right, right)
                old = opaque(skip(rights, old_slot * rows))
                rings = opaque(cores), skip(cores, core_slot * rows), skip(old, slots * rows), old
                masks = pointer(sampled_strips)
                strips = skip(masks, sampled[0] * rows), skip(masks, sampled[1] * rows)
                couple = planes, blocks, rings, strips, shape

                repeat(side, tall, _start_block, zero, (planes[0], blocks[0], tall, first_level))
                repeat(side, tall, _start_block, zero, (planes[1], blocks[1], tall, first_level))
                state = 0, 0, unflushed, zero, zero, ones, twos
                if side:
                    state = repeat(fixed_rows, rows, take_run, state, (couple, sink))
                else:
                    while state[0] < rows:
                        state = repeat(1, 1, take_run, state, (couple, sink))
                unflushed, ones, twos = state[2], state[5], state[6]
                if not masked and not sampled[1]:  # still in the margin: forget what was counted
                    ones, twos = zero, zero
                    for lane in range(LANES):
                        scratch_counts[0, lane] = 0

                old_slot = old_slot + 1 if old_slot + 1 < slots else 0
                core_slot = core_slot + 1 if core_slot + 2 < slots else 0
                if not side and core_slot == 0 and slots > 1:
                    for i in range((slots - 2) * rows - 1, -1, -1):
                        cores[i] |= cores[i + rows]
                    for i in range(rows):
                        memory[i] = zero

            add_to(sink, twos)
            add_to(pointer(scratch_counts[1]), count_bits(ones))
            totals, found, matters = out[query, group * LANES :], 0, False
            limits = room[min(query, len(room) - 1), group * LANES :]
            for lane in range(LANES):
                count = 2 * scratch_counts[0, lane] + scratch_counts[1, lane]
                totals[lane] += count
                found |= count
                matters |= totals[lane] <= limits[lane]
            out_alive[query, group] = matters and found != 0

    name = "_".join(str(int(field)) for field in variant)
    for closure in (slide_across, take_row, take_run):
        closure.py_func.__qualname__ += name  # as in `Kernel`, symbols must tell variants apart
    return Kernel(sweep, variant=name)
