"""Read an all-pairs store, a part at a time."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpuhaus._core import HOST, require_memory
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.allpairs.top_k import Matches, TopK, checked_k, matches_of
from gpuhaus.errors import InputError, UnfinishedError
from gpuhaus.io import output
from gpuhaus.io.archive import write_npy_header
from gpuhaus.io.matches import format_of, sparse_graph, write_matches
from gpuhaus.jobs import images, shortlists
from gpuhaus.jobs.plan import LEFT_OUT, Side
from gpuhaus.jobs.results import Tiles
from gpuhaus.jobs.status import Status, status_of
from gpuhaus.jobs.store import Store

_STRIP_BYTES = 2**28
_ALL = slice(None)


def _span(index: Any, side: Side) -> range:
    if not isinstance(index, slice) or index.step not in (None, 1):
        raise InputError(f"rows and columns must be slices without a step, not {index!r}")
    return range(side.count)[index]


def _overlaps(span: range, side: Side) -> Iterator[tuple[int, slice, slice]]:
    """Each block that a span meets, with their common part counted from the block and the span."""
    for block in range(span.start // side.block, -(-span.stop // side.block) if span else 0):
        own = side.in_block(block)
        first, stop = max(own.start, span.start), min(own.stop, span.stop)
        yield (
            block,
            slice(first - own.start, stop - own.start),
            slice(first - span.start, stop - span.start),
        )


class Run:
    """The results of `run_pairs`. Every read refuses a run that is unfinished or damaged.

    Attributes
    ----------
    shape : (queries, gallery images)
    options : dict
        As they were given.
    preprocessing, decisions
        The automatic choices, and why they were made.
    """

    def __init__(self, store: Store) -> None:
        if store.record["options"]["command"] != "pairs":
            raise InputError(f"{store.path} holds mask metrics; read it with gpuhaus export")
        self._store, self._tiles = store, Tiles(store)
        self._plan, self._is_whole = self._tiles.plan, False
        self.shape, self.keep = (self._plan.x.count, self._plan.y.count), self._plan.keep
        self.options, self.decisions = store.record["options"], store.record["decisions"]
        self.preprocessing = self._tiles.preprocessing

    @functools.cached_property
    def query_names(self) -> Sequence[str]:
        return images.names_in(self._store, self._plan.x)

    @functools.cached_property
    def gallery_names(self) -> Sequence[str]:
        return self.query_names if self._plan.within else images.names_in(self._store, self._plan.y)

    def status(self, *, verify: bool = False) -> Status:
        """With `verify`, every result is read, and a damaged tile counts as left to do."""
        plan = self._plan
        if (decision := shortlists.decision_in(self._store)) and decision.sample:
            missing = shortlists.pending(self._tiles, range(plan.x.blocks), verify=verify)
            left = [shortlists.pairs_of(plan, block) for block in missing]
        else:
            left = [tile.pairs for tile in self._tiles.pending(plan.tiles(), verify=verify)]
        if decision is None and not left:  # only the record of the recall is damaged
            left = [0]
        return status_of(self._store, plan.pairs, left, verify)

    @property
    def recall(self) -> float | None:
        """The measured share of the true matches: 1 if exact, and None until it is measured."""
        decision = shortlists.decision_in(self._store)
        return None if decision is None else decision.recall

    def left_out(self) -> dict[str, list[str]]:
        """The names of the images so far found to be ``blank``, and of those ``skipped``."""
        found: dict[str, list[str]] = {"blank": [], "skipped": []}
        for side, names in zip(
            self._plan.sides, (self.query_names, self.gallery_names), strict=False
        ):
            for chunk in range(side.chunks):
                if (rows := self._store.read(side.name, chunk)) is not None:
                    for place in np.flatnonzero(rows[:, 0] != images.State.USABLE).tolist():
                        found[images.State(rows[place, 0]).name.lower()].append(
                            names[side.in_chunk(chunk)[place]]
                        )
        return found

    def _unit_count(self) -> int:
        decision = shortlists.decision_in(self._store)
        return self._plan.x.blocks if decision and decision.sample else self._plan.tile_count

    def require_finished(self) -> None:
        if not self._is_whole and not (status := self.status()).finished:
            raise UnfinishedError(
                f"{self._store.path} is unfinished, with {status.tiles_left:,} of "
                f"{self._unit_count():,} tiles left; run the command that started it again"
            )
        self._is_whole = True

    def _require_tile(self, values: np.ndarray | None) -> np.ndarray:
        if values is None:
            raise UnfinishedError(
                f"{self._store.path} has a damaged tile; run the command that started it again"
            )
        return values

    def _matrix(self, rows: slice, columns: slice) -> np.ndarray:
        plan, name = self._plan, "sums" if self.keep == "scores" else "histograms"
        if self.keep == "top":
            raise InputError(f"{self._store.path} keeps only the top matches")
        self.require_finished()
        down, across, grid = _span(rows, plan.x), _span(columns, plan.y), plan.grids()[name]
        shape = len(down), len(across), *grid.shape[2:]
        require_memory(16 * int(np.prod(shape)), "that part of the run", "read fewer rows at once")
        matrix = np.empty(shape, grid.dtype)
        for i, from_rows, to_rows in _overlaps(down, plan.x):
            for j, from_columns, to_columns in _overlaps(across, plan.y):
                is_mirrored = plan.within and j < i
                tile = self._require_tile(
                    self._store.read(name, *((j, i) if is_mirrored else (i, j)))
                )
                matrix[to_rows, to_columns] = (tile.swapaxes(0, 1) if is_mirrored else tile)[
                    from_rows, from_columns
                ]
        return matrix

    def _sums(self, rows: slice, columns: slice) -> np.ndarray:
        matrix = self._matrix(rows, columns)
        if self.keep == "scores":
            return matrix
        return np.where(matrix.any(axis=2), matrix @ np.arange(matrix.shape[2]), LEFT_OUT)

    def histograms(self, rows: slice = _ALL, columns: slice = _ALL) -> np.ndarray:
        """As `pairwise_histograms`, with zeros where an image was left out."""
        if self.keep != "histograms":
            raise InputError(f"{self._store.path} keeps {self.keep}, not histograms")
        return self._matrix(rows, columns)

    def scores(self, rows: slice = _ALL, columns: slice = _ALL) -> np.ndarray:
        """As `pairwise_distances`, with infinity where an image was left out."""
        sums = self._sums(rows, columns)
        return np.where(sums == LEFT_OUT, np.inf, sums / self._plan.comparison.samples)

    def strips(self, k: int, rows: slice = _ALL) -> Iterator[slice]:
        """Rows in runs whose k best matches are few enough to hold at once."""
        plan, most = self._plan, max(1, _STRIP_BYTES // (8 * k))
        for block, part, _ in _overlaps(_span(rows, plan.x), plan.x):
            own = plan.x.in_block(block)[part]
            yield from (slice(first, min(first + most, own.stop)) for first in own[::most])

    def column_blocks(self) -> list[slice]:
        """With `strips`, the parts of the matrix that are each read in one go."""
        return blocks(self._plan.y.count, self._plan.y.block)

    def _keys(self, rows: slice, k: int) -> np.ndarray:
        if self.keep == "top":
            ((block, part, _),) = _overlaps(_span(rows, self._plan.x), self._plan.x)
            return self._require_tile(self._tiles.top_of(block))[part, :k]
        own = np.arange(rows.start, rows.stop)[:, None]
        top = TopK(HOST, len(own), k, self.shape[1])
        for columns in self.column_blocks():
            sums = self._sums(rows, columns)
            is_itself = (own == np.arange(columns.start, columns.stop)) & self._plan.within
            top.offer(
                _ALL, np.where((sums == LEFT_OUT) | is_itself, top.no_match, sums), columns.start
            )
        return top.keys()

    def checked_k(self, k: int | None) -> int:
        """The matches that `top` gives for each query."""
        most = self._plan.k if self.keep == "top" else self.shape[1]
        found = checked_k(most if k is None else k, self.shape[1], self._plan.within)
        if found > most:
            raise InputError(
                f"{self._store.path} keeps only {most} matches for each query, not {k}"
            )
        return found

    def top(self, k: int | None = None, rows: slice = _ALL) -> Matches:
        """As `Gallery.search`, by default with all that is kept. A spare place holds inf and -1."""
        self.require_finished()
        k = self.checked_k(k)
        count = len(_span(rows, self._plan.x))
        require_memory(40 * count * k, f"{count:,} x {k:,} matches", "read fewer rows at once")
        keys = [np.empty((0, k), np.int64), *(self._keys(each, k) for each in self.strips(k, rows))]
        costs = Costs(None, 1, self._plan.comparison.samples)
        matches = matches_of(np.concatenate(keys), self.shape[1], costs)
        matches.recall = self.recall or 1.0
        return matches

    def neighbour_graph(self, k: int | None = None) -> Any:
        """A SciPy CSR matrix of each query's best scores, best first. A score of 0 is stored."""
        return sparse_graph(self.top(k), self.shape[1])

    def export(self, path: output.Destination, k: int | None = None) -> None:
        """Write the `top` matches as `gpuhaus.io.write_matches` does, a strip at a time.

        Without `k`, a ``.npy`` file of a run that keeps every pair gets the whole matrix.
        """
        self.require_finished()
        if path is None or k or self.keep == "top" or format_of(path) != ".npy":
            strips = (self.top(k, rows) for rows in self.strips(self.checked_k(k)))
            write_matches(path, strips, self.query_names, self.gallery_names)
            return
        read = self.scores if self.keep == "scores" else self.histograms
        entry = read(slice(1), slice(1))
        with output.binary_file(path) as file:
            write_npy_header(file, self.shape + entry.shape[2:], entry.dtype)
            start = file.tell()
            for rows, columns in itertools.product(self.strips(1), self.column_blocks()):
                for row, values in enumerate(read(rows, columns), rows.start):
                    file.seek(start + (row * self.shape[1] + columns.start) * entry.nbytes)
                    file.write(values.tobytes())

    def export_names(self, path: output.Destination) -> None:
        """Write the name of each row and column, as CSV."""
        sides = {"row": self.query_names, "column": self.gallery_names}
        rows = ((axis, i, output.as_text(n)) for axis in sides for i, n in enumerate(sides[axis]))
        output.write_table(path, ["axis", "index", "name"], rows)


def open_run(store: str | os.PathLike[str]) -> Run:
    """Open a store for reading. No result is loaded until it is asked for."""
    return Run(Store(store))
