"""Read an all-pairs store, a part at a time."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpuhaus._core import require_memory
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.allpairs.top_k import Matches, checked_k, matches_of
from gpuhaus.errors import InputError, UnfinishedError
from gpuhaus.io import output
from gpuhaus.io.archive import write_npy_header
from gpuhaus.io.matches import format_of, sparse_graph, write_matches
from gpuhaus.jobs import images, shortlists
from gpuhaus.jobs.assembling import overlaps, read_keys, read_matrix, read_sums, span_of
from gpuhaus.jobs.plan import LEFT_OUT
from gpuhaus.jobs.results import Tiles
from gpuhaus.jobs.status import Status, status_of
from gpuhaus.jobs.store import Store

_STRIP_BYTES = 2**28
_ALL = slice(None)


class Run:
    """The results in a store of `run_pairs`, which are read only when they are asked for.

    `run_pairs` and `open_run` return it. Reading results from a store that is unfinished or
    damaged raises `gpuhaus.UnfinishedError`.

    Attributes
    ----------
    shape : (int, int)
        The numbers of queries and of gallery images.
    keep : {"top", "scores", "histograms"}
        What the store holds.
    options : dict
        The options that the run was started with.
    preprocessing : Preprocessing
        How its pictures were made into masks.
    decisions : list of str
        A sentence for each automatic choice, with its reason.

    Examples
    --------
    >>> import tempfile
    >>> import gpuhaus as gh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     run = gh.jobs.run_pairs(gh.synthetic.prints(4), store=folder, keep="scores")
    ...     run.status().finished, run.scores(rows=slice(2)).shape, run.top(1).indices.ravel()
    (True, (2, 4), array([1, 0, 3, 2]))
    """

    def __init__(self, store: Store) -> None:
        if store.record["options"]["command"] != "pairs":
            raise InputError(f"{store.path} holds mask metrics; read it with gpuhaus export")
        self._store = store
        self._tiles = Tiles(store)
        self._plan = self._tiles.plan
        self._is_whole = False
        self.shape = self._plan.x.count, self._plan.y.count
        self.keep = self._plan.keep
        self.options = store.record["options"]
        self.decisions = store.record["decisions"]
        self.preprocessing = self._tiles.preprocessing

    def __repr__(self) -> str:
        queries, gallery = self.shape
        return (
            f"<Run of {queries:,} x {gallery:,} images, keeping {self.keep}, in {self._store.path}>"
        )

    @functools.cached_property
    def query_names(self) -> Sequence[str]:
        """The name of each query, by its row."""
        return images.names_in(self._store, self._plan.x)

    @functools.cached_property
    def gallery_names(self) -> Sequence[str]:
        """The name of each gallery image, by its column or index."""
        return self.query_names if self._plan.within else images.names_in(self._store, self._plan.y)

    def status(self, *, verify: bool = False) -> Status:
        """Find how far the run has got.

        Parameters
        ----------
        verify : bool, default False
            Read every result and test its checksum. A damaged tile then counts as left to do.

        Returns
        -------
        Status
            The pairs that are done, the rate, and the time that is left.
        """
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
        """Name the images that match nothing, among those that were read so far.

        Returns
        -------
        dict of str to list of str
            Under "blank", the names of the blank images. Under "skipped", the unreadable ones.
        """
        found: dict[str, list[str]] = {"blank": [], "skipped": []}
        both_names = self.query_names, self.gallery_names
        for side, names in zip(self._plan.sides, both_names, strict=False):
            for chunk in range(side.chunks):
                if (rows := self._store.read(side.name, chunk)) is not None:
                    for place in np.flatnonzero(rows[:, 0] != images.State.USABLE).tolist():
                        why = images.State(rows[place, 0]).name.lower()
                        found[why].append(names[side.in_chunk(chunk)[place]])
        return found

    def _unit_count(self) -> int:
        decision = shortlists.decision_in(self._store)
        return self._plan.x.blocks if decision and decision.sample else self._plan.tile_count

    def require_finished(self) -> None:
        """Refuse a run that still has tiles to compute.

        Raises
        ------
        UnfinishedError
            If a tile is missing.
        """
        if not self._is_whole and not (status := self.status()).finished:
            raise UnfinishedError(
                f"{self._store.path} is unfinished, with {status.tiles_left:,} of "
                f"{self._unit_count():,} tiles left; run the command that started it again"
            )
        self._is_whole = True

    def histograms(self, rows: slice = _ALL, columns: slice = _ALL) -> np.ndarray:
        """Read the histograms of some pairs' dissimilarity maps.

        Parameters
        ----------
        rows, columns : slice, optional
            The queries and the gallery images to read, without a step. By default all.

        Returns
        -------
        array of uint32, shape (rows, columns, bins)
            Entry k counts the points where the map is k pixels. All are 0 if an image was left out.

        Raises
        ------
        InputError
            If the store does not keep histograms.
        UnfinishedError
            If the run is unfinished or damaged.
        TooLargeError
            If that much does not fit in memory.
        """
        if self.keep != "histograms":
            raise InputError(f"{self._store.path} keeps {self.keep}, not histograms")
        self.require_finished()
        return read_matrix(self._tiles, rows, columns)

    def scores(self, rows: slice = _ALL, columns: slice = _ALL) -> np.ndarray:
        """Read the scores of some pairs, from a store that keeps scores or histograms.

        Parameters
        ----------
        rows, columns : slice, optional
            The queries and the gallery images to read, without a step. By default all.

        Returns
        -------
        array of float64, shape (rows, columns)
            The mean of each pair's dissimilarity map, in pixels; inf if either image was left out.

        Raises
        ------
        InputError
            If the store keeps only the top matches.
        UnfinishedError
            If the run is unfinished or damaged.
        TooLargeError
            If that much does not fit in memory.
        """
        if self.keep == "top":
            raise InputError(f"{self._store.path} keeps only the top matches")
        self.require_finished()
        sums = read_sums(self._tiles, rows, columns)
        return np.where(sums == LEFT_OUT, np.inf, sums / self._plan.comparison.samples)

    def strips(self, k: int, rows: slice = _ALL) -> Iterator[slice]:
        """Cut the queries into strips, to read a large run a part at a time.

        Parameters
        ----------
        k : int
            How many matches will be read for each query. A strip's scores take at most 256 MiB.
        rows : slice, optional
            The queries to cut up, without a step. By default all.

        Yields
        ------
        slice
            The `rows` to give to `top`, `scores` or `histograms`.
        """
        plan = self._plan
        most = max(1, _STRIP_BYTES // (8 * k))
        for block, part, _ in overlaps(span_of(rows, plan.x), plan.x):
            own = plan.x.in_block(block)[part]
            yield from (slice(first, min(first + most, own.stop)) for first in own[::most])

    def column_blocks(self) -> list[slice]:
        """Cut the gallery images into the blocks in which they are stored.

        Returns
        -------
        list of slice
            The `columns` to give to `scores` or `histograms`.
        """
        return blocks(self._plan.y.count, self._plan.y.block)

    def checked_k(self, k: int | None) -> int:
        """Find how many matches `top` would give for each query.

        Parameters
        ----------
        k : int or None
            How many are asked for. None stands for all that the store keeps.

        Returns
        -------
        int
            That number, or the number of possible matches if it is lower.

        Raises
        ------
        InputError
            If the store keeps fewer than `k` matches.
        """
        most = self._plan.k if self.keep == "top" else self.shape[1]
        found = checked_k(most if k is None else k, self.shape[1], self._plan.within)
        if found > most:
            raise InputError(
                f"{self._store.path} keeps only {most} matches for each query, not {k}"
            )
        return found

    def top(self, k: int | None = None, rows: slice = _ALL) -> Matches:
        """Read each query's best matches.

        Parameters
        ----------
        k : int, optional
            How many matches for each query. By default all that the store keeps.
        rows : slice, optional
            The queries to read, without a step. By default all.

        Returns
        -------
        scores : array of float64, shape (rows, k)
            The mean of the dissimilarity map, in pixels, lowest first; inf where there is no match.
        indices : array of int64, shape (rows, k)
            The matches' places in `gallery_names`; -1 where there is no match.

        Raises
        ------
        InputError
            If the store keeps fewer than `k` matches.
        UnfinishedError
            If the run is unfinished or damaged.
        TooLargeError
            If that much does not fit in memory.
        """
        self.require_finished()
        k = self.checked_k(k)
        count = len(span_of(rows, self._plan.x))
        require_memory(40 * count * k, f"{count:,} x {k:,} matches", "read fewer rows at once")
        keys = [np.empty((0, k), np.int64)]
        keys += [read_keys(self._tiles, strip, k) for strip in self.strips(k, rows)]
        costs = Costs(None, 1, self._plan.comparison.samples)
        matches = matches_of(np.concatenate(keys), self.shape[1], costs)
        matches.recall = self.recall or 1.0
        return matches

    def neighbour_graph(self, k: int | None = None) -> Any:
        """Read each query's best matches as a sparse graph, such as scikit-learn takes.

        Parameters
        ----------
        k : int, optional
            How many matches for each query. By default all that the store keeps.

        Returns
        -------
        scipy.sparse.csr_matrix, shape (queries, images)
            Each row's scores are stored best first. A score of 0 is stored like any other.

        Raises
        ------
        InputError
            If the store keeps fewer than `k` matches.
        UnfinishedError
            If the run is unfinished or damaged.
        """
        return sparse_graph(self.top(k), self.shape[1])

    def export(self, path: output.Destination, k: int | None = None) -> None:
        """Write each query's best matches to a file, as ``gpuhaus export`` does.

        Parameters
        ----------
        path : path or None
            ``.npy`` gives records of score and index, and ``.npz`` a SciPy sparse matrix. Any other
            suffix gives a CSV table of query, rank, match and score. None writes that to stdout.
        k : int, optional
            How many matches for each query. By default all that the store keeps. Without it, a
            ``.npy`` file of a store that keeps every pair gets the whole matrix.

        Raises
        ------
        InputError
            If the store keeps fewer than `k` matches, or the path cannot be written.
        UnfinishedError
            If the run is unfinished or damaged.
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
        """Write a CSV table of axis, index and name, for each row and each column of the results.

        Parameters
        ----------
        path : path or None
            The file to write, or None for stdout.
        """
        sides = {"row": self.query_names, "column": self.gallery_names}
        rows = ((axis, i, output.as_text(n)) for axis in sides for i, n in enumerate(sides[axis]))
        output.write_table(path, ["axis", "index", "name"], rows)


def open_run(store: str | os.PathLike[str]) -> Run:
    """Open the store of an all-pairs run for reading. No result is loaded until it is asked for.

    Parameters
    ----------
    store : path
        The folder that `run_pairs` or ``gpuhaus pairs --store`` made. It may be unfinished.

    Returns
    -------
    Run
        A reader of its state and its results.

    Raises
    ------
    InputError
        If the folder is not such a store, or its description is damaged.

    Examples
    --------
    >>> import tempfile
    >>> import gpuhaus as gh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = gh.jobs.run_pairs(gh.synthetic.prints(4), store=folder, top=1)
    ...     gh.jobs.open_run(folder).shape
    (4, 4)
    """
    return Run(Store(store))
