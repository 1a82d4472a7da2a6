"""The steps that count one level of one patch, planned here so that one kernel serves any window.

Steps work on rows of vectors. Rows that have been dilated across go into two bands in turn, each as
tall as the window. A tall window's bands are cut into blocks, and the windows that start in one
block share a core: the OR of all the other blocks, which is put together from each block's total.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.cpu.windows import LARGEST_BLOCK, PITCH

# A step is its kind and five numbers. Places are counted in vectors.
ACROSS = 0  # first pixel, target, width, windows, rows
MERGE = 1  # three sources, target, length
DOWN = 2  # rows left, core, rows entered, windows in a column, columns
STEP_LENGTH = 6

_ZEROS = 0  # the place of a row that is never written
_CORE = PITCH
_TOTALS = 2 * PITCH


class Sweep(NamedTuple):
    """A level's windows over a patch's planes, which have every column that they cover."""

    planes: tuple[int, int]  # rows and columns
    corner: tuple[int, int]  # of the first window, which may start above the planes
    window: tuple[int, int]
    shape: tuple[int, int]  # the windows down and across
    step: tuple[int, ...]  # between those that count


class _Program:
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._columns = sweep.shape[1]
        tall, wide = sweep.window
        count = -(-tall // LARGEST_BLOCK)
        self._blocks = [range(tall * i // count, tall * (i + 1) // count) for i in range(count)]
        self._bands = _TOTALS + count * PITCH
        self._line = self._bands + 2 * tall * PITCH
        self.size = self._line + self._columns + wide + LARGEST_BLOCK
        self.steps: list[tuple[int, ...]] = []

    def _place(self, row: int) -> int:
        return self._bands + row % (2 * self._sweep.window[0]) * PITCH

    def _merge(self, sources: Sequence[int], target: int, length: int) -> None:
        self.steps.append((MERGE, *[*sources, sources[0], sources[0]][:3], target, length))
        for first in range(3, len(sources), 2):
            self._merge([target, *sources[first : first + 2]], target, length)

    def _dilate_wide_row(self, pixel: int, target: int) -> None:
        """By one block, and then in passes that each reach three times as far."""
        wide = self._sweep.window[1]
        covered = LARGEST_BLOCK
        self.steps.append((ACROSS, pixel, self._line, covered, self._columns + wide - covered, 1))
        while covered < wide:
            last = min(2 * covered, wide - covered)
            sources = [self._line + offset for offset in (0, min(covered, last), last)]
            covered += last
            length = self._columns + wide - covered
            self._merge(sources, target if covered == wide else self._line, length)

    def _dilate_rows(self, rows: range) -> None:
        height, width = self._sweep.planes
        top, left = self._sweep.corner
        wide = self._sweep.window[1]
        inside = range(max(rows.start, -top), min(rows.stop, height - top))
        for row in rows:
            pixel = (top + row) * width + left
            if row not in inside:
                self._merge([_ZEROS], self._place(row), self._columns)
            elif wide > LARGEST_BLOCK:
                self._dilate_wide_row(pixel, self._place(row))
            elif row == inside.start:
                step = ACROSS, pixel, self._place(row), wide, self._columns, len(inside)
                self.steps.append(step)

    def _count(self, tops: range, block: range, other_totals: list[int]) -> None:
        """The windows with these top rows, which are part of a block."""
        tall = self._sweep.window[0]
        shared = [*range(tops[-1], block.stop), *range(block.start + tall, tops.start + tall)]
        core, *others = [*map(self._place, shared), *other_totals]
        if others:
            self._merge([core, *others], _CORE, self._columns)
            core = _CORE
        places = self._place(tops.start), core, self._place(tops.start + tall)
        self.steps.append((DOWN, *places, len(tops), self._columns))

    def plan(self) -> None:
        tall = self._sweep.window[0]
        height = self._sweep.shape[0]
        step = self._sweep.step[0]
        totals = [_TOTALS + i * PITCH for i in range(len(self._blocks))]
        for band in range(-tall, height, tall):
            for total, rows in zip(totals, self._blocks, strict=True):
                block = range(band + rows.start, band + rows.stop)
                entered = range(block.start + tall, min(block.stop, height - 1) + tall)
                self._dilate_rows(entered)
                tops = range(max(block.start + -block.start % step, 0), min(block.stop, height))
                others = [each for each in totals if each != total]
                for top in tops[::step] if step > 1 else tops[:1]:
                    self._count(range(top, top + 1) if step > 1 else tops, block, others)
                if others and block.stop < height:
                    self._merge(list(map(self._place, entered)), total, self._columns)


@functools.lru_cache(256)
def program_for(sweep: Sweep) -> tuple[np.ndarray, int]:
    """int64 (steps, STEP_LENGTH), and how many vectors they use."""
    program = _Program(sweep)
    program.plan()
    return np.array(program.steps, np.int64), program.size
