"""The inner loop of the all-pairs job: one level of one patch, for many pairs.

For a pair A, B and level k it counts the bits of

    dilate((A & far_B) | (B & far_A), the window shrunk by k)

where `far` marks pixels over k from the foreground. Each pair has one bit of every vector, so its
count is kept as binary digits, a vector for each. Carries wait on stacks, one for every three
digits, until there are eight to add at once.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.packing import GROUP
from gpuhaus._backend.cpu.packs import (
    below,
    element,
    fetch,
    lane_numbers,
    put,
    spread,
    unequal,
    widened,
)
from gpuhaus._backend.cpu.programs import ACROSS, DOWN, STEP_LENGTH, Sweep, program_for
from gpuhaus._backend.cpu.windows import (
    LARGEST_BLOCK,
    MOST_COLUMNS,
    PITCH,
    WORDS,
    count_down,
    count_eights,
    dilate_across,
)
from gpuhaus._backend.cpu.workspace import scratch
from gpuhaus._backend.interface import Array

_STACKS = 6
_LEAST_ADDED = 24  # of a stack's carries at a time
_STACK_SIZE = MOST_COLUMNS * LARGEST_BLOCK // 4 + 2 * _LEAST_ADDED + 2
_DIGITS = 2 + 3 * _STACKS  # enough for the largest patch


@helper
def _at(room: Array, place: int) -> Any:
    return fetch(room, place * WORDS, WORDS)


@helper
def _step_of(program: Array, first: int) -> tuple[int, ...]:
    return (
        element(program, first),
        element(program, first + 1),
        element(program, first + 2),
        element(program, first + 3),
        element(program, first + 4),
        element(program, first + 5),
    )


@helper
def _add_carries(room: Array, digits: int, heights: Array, is_last: bool) -> None:
    """Add each stack's carries to its digits, once it has enough of them."""
    for stack in range(_STACKS):
        height = element(heights, stack)
        if height < _LEAST_ADDED and not is_last:
            break
        bottom = digits + _DIGITS + stack * _STACK_SIZE
        while is_last and height & 7:
            put(room, (bottom + height) * WORDS, spread(0, _at(room, 0)))
            height += 1
        above = bottom + _STACK_SIZE + element(heights, stack + 1)
        count_eights(room, (bottom + (height & 7), digits + 2 + 3 * stack, above), height >> 3)
        heights[np.uintp(stack)] = height & 7
        heights[np.uintp(stack + 1)] += height >> 3
    heights[_STACKS] = 0  # no count needs more digits


@helper
def _counts_of(room: Array, word: int, digits: int, used_digits: int) -> Any:
    """Of the pairs in one word of the digits, in the order of the gallery's images."""
    counts = spread(0, fetch(room, 0, GROUP))
    one = spread(1, counts)
    twice = lane_numbers(counts) << one
    bits = twice & spread(GROUP - 1, counts) | twice >> spread(5, counts)  # as `pack` has them
    for digit in range(used_digits - 1, -1, -1):
        flags = element(room, (digits + digit) * WORDS + word)
        counts += counts + (spread(flags, counts) >> bits & one)
    return counts


@Kernel
def _run(
    queries: Array,
    gallery: Array,
    program: Array,
    tasks: Array,
    sizes: tuple[int, int, int, int, int],
    limits: Array,  # like `out`, or empty: what it may reach and still matter
    scratch: Array,  # uint32: the program's vectors, then the digits, then the stacks
    scratch_heights: Array,  # of the stacks
    out_alive: Array,  # for each task: cleared by an empty level, or by the limits
    out: Array,  # added to
) -> None:
    width, column_step, digits, used_digits, between_words = sizes
    for task in range(len(out_alive)):
        if not out_alive[np.uintp(task)]:
            continue
        for digit in range(_DIGITS):
            put(scratch, (digits + digit) * WORDS, spread(0, _at(scratch, 0)))
        for step in range(len(program)):
            kind, a, b, c, d, e = _step_of(program, step * STEP_LENGTH)
            if kind == ACROSS:
                places = element(tasks, 4 * task), element(tasks, 4 * task + 1), a, b
                dilate_across(queries, gallery, scratch, places, (c, d, e, width))
            elif kind == DOWN:
                top = digits + _DIGITS + scratch_heights[0]
                scratch_heights[0] += count_down(
                    scratch, (a, b, c, digits, top), (d, e, column_step)
                )
            else:
                for x in range(e):
                    merged = _at(scratch, a + x) | _at(scratch, b + x) | _at(scratch, c + x)
                    put(scratch, (d + x) * WORDS, merged)
            _add_carries(scratch, digits, scratch_heights, step == len(program) - 1)

        found = 0
        within_limits = 0 if len(limits) else 1
        for word in range(element(tasks, 4 * task + 3)):
            counts = _counts_of(scratch, word, digits, used_digits)
            found |= unequal(counts, spread(0, counts))
            place = element(tasks, 4 * task + 2) + word * between_words
            totals = fetch(out, place, GROUP)
            totals += widened(counts, totals)
            put(out, place, totals)
            if len(limits):  # the comparison is unsigned, and a limit of -1 leaves a pair out
                within_limits |= below(totals, fetch(limits, place, GROUP) + spread(1, totals))
        out_alive[np.uintp(task)] = found != 0 and within_limits != 0


class Tasks(NamedTuple):
    """The vectors of pairs that make up a tile."""

    # int64 (tasks, 4): the first bytes of its queries and of its gallery images, the place of its
    # first count, and how many of its words hold pairs
    table: Array
    between_words: int  # the places from one word's counts to the next's
    alive: Array  # bool (tasks,)


def _tasks(columns: list[Any], between_words: int, wanted: Array) -> Tasks:
    table = np.stack(np.broadcast_arrays(*columns), axis=-1)[wanted]
    return Tasks(table, between_words, np.ones(len(table), bool))


def tasks_by_codes(rows: int, groups: int, pixels: int, upper: bool) -> Tasks:
    """Eight queries by one group each, for planes of so many pixels."""
    group = np.arange(groups)[:, None]
    query = np.arange(0, rows, WORDS)
    query_byte = 4 * pixels * (query // 16) + query % 16 // 4
    place = (query * groups + group) * GROUP
    wanted = (query < (group + 1) * GROUP) | (not upper)
    columns = [query_byte, 16 * pixels * group, place, np.minimum(rows - query, WORDS)]
    return _tasks(columns, groups * GROUP, wanted)


def tasks_by_addresses(rows: int, groups: int, pixels: int, bytes_of_eight: int) -> Tasks:
    """One query by eight groups each."""
    group = np.arange(0, groups, WORDS)[:, None]
    query = np.arange(rows)
    place = (query * groups + group) * GROUP
    gallery_byte = bytes_of_eight * (group // WORDS)
    columns = [4 * pixels * query, gallery_byte, place, np.minimum(groups - group, WORDS)]
    return _tasks(columns, GROUP, place >= 0)


def count_level(
    queries: Array, gallery: Array, sweep: Sweep, tasks: Tasks, limits: Array, out: Array
) -> None:
    """Add the counts of the living tasks to `out`. The images are as `dilate_across` takes them."""
    program, size = program_for(sweep)
    vectors = size + _DIGITS + (_STACKS + 1) * _STACK_SIZE
    room = scratch("sweep", (vectors, 4 * WORDS)).view(np.uint32)
    room[:PITCH] = room[PITCH - 1 : size : PITCH] = 0  # the first row, and the last column
    used_digits = math.prod(sweep.shape).bit_length()
    sizes = sweep.planes[1], sweep.step[1], size, used_digits, tasks.between_words
    heights = np.zeros(_STACKS + 1, np.int64)
    _run(queries, gallery, program, tasks.table, sizes, limits, room, heights, tasks.alive, out)
