"""Compute one tile of a store, and keep track of which are there."""

import itertools
import logging
from collections.abc import Callable

import numpy as np

from gpuhaus._backend.device import Placement, to_host
from gpuhaus._core.bits import Bits
from gpuhaus.allpairs.comparison import Comparison, Packed
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.top_k import fill_matrix, histograms_of, smallest_keys
from gpuhaus.io.preparing import Preprocessing
from gpuhaus.jobs import images
from gpuhaus.jobs.plan import LEFT_OUT, NO_MATCH, Plan, Side, Tile
from gpuhaus.jobs.store import Store

_log = logging.getLogger("gpuhaus")

_SMALLEST_PIECE = 32


def merged(keys: list[np.ndarray], k: int) -> np.ndarray:
    """Each row's k smallest keys, rising."""
    return np.sort(np.concatenate(keys, axis=1), axis=1)[:, :k]


class Tiles:
    """The results of an all-pairs store.

    For `top`, a tile leaves a part for each of its two blocks. Once a block has all its parts, they
    are merged and dropped, so the finished store grows only with the number of images.
    """

    def __init__(self, store: Store) -> None:
        options, self.store = store.record["options"], store
        self.preprocessing = Preprocessing(**store.record["preprocessing"])
        comparison = Comparison(
            self.preprocessing.shape, options["window"], options["step"], options["level"]
        )
        self.plan = plan = Plan(
            comparison,
            options["keep"],
            options["top"] or 1,
            [Side(**each) for each in store.record["sides"]],
        )
        self._array = {"top": "parts", "scores": "sums"}.get(plan.keep, plan.keep)
        self._pieces: dict[str, int] = {}  # for a device that ran short, the images a side that fit

    def _chunks(self, tile: Tile) -> set[Tile]:
        return {tile, tile[::-1]} if self.plan.keep == "top" and self.plan.within else {tile}

    def pending(self, tiles: list[Tile], *, verify: bool) -> list[Tile]:
        """Those that are missing, or with `verify` damaged."""
        store, is_merged = self.store, set[int]()

        def has_top(block: int, verify: bool) -> bool:
            if (
                block not in is_merged
                and self.plan.keep == "top"
                and store.has("top", block, verify=verify)
            ):
                is_merged.add(block)
            return block in is_merged

        def has(i: int, j: int) -> bool:
            # In this order, since another process drops the parts only after it has merged them.
            return (
                i in is_merged or store.has(self._array, i, j, verify=verify) or has_top(i, verify)
            )

        return [tile for tile in tiles if not all(itertools.starmap(has, self._chunks(tile)))]

    def top_of(self, block: int) -> np.ndarray | None:
        """A block's best keys, if it is complete."""
        if (keys := self.store.read("top", block)) is not None:
            return keys
        keys = np.empty((len(self.plan.x.in_block(block)), 0), np.int64)
        for other in range(self.plan.y.blocks):
            if (part := self.store.read("parts", block, other)) is None:
                return self.store.read("top", block)
            keys = merged([keys, part[:, 0]], self.plan.k)
        return keys

    def merge(self) -> None:
        """Merge every block that is complete."""
        store, others = self.store, range(self.plan.y.blocks)
        for block in range(self.plan.x.blocks if self.plan.keep == "top" else 0):
            if not store.has("top", block, verify=True):
                if not all(store.has("parts", block, other) for other in others):
                    continue
                if (keys := self.top_of(block)) is None:  # so that the run shows as unfinished
                    for other in others:
                        if not store.has("parts", block, other, verify=True):
                            store.discard("parts", block, other)
                    continue
                store.write("top", block, values=keys)
            for other in others:
                store.discard("parts", block, other)

    def compute(self, tile: Tile, placement: Placement, check_stop: Callable[[], None]) -> None:
        """Compute a tile and write it. Running out of memory cuts it into smaller pieces."""
        plan, shape = self.plan, self.preprocessing.shape
        x = images.read_block(self.store, plan.x, tile[0], shape)
        y = (
            x
            if plan.within and tile[0] == tile[1]
            else images.read_block(self.store, plan.y, tile[1], shape)
        )
        while True:
            piece = self._pieces.get(placement.name, max(plan.x.block, plan.y.block))
            try:
                with placement.active():
                    results = _TileJob(plan, tile, placement, check_stop).run(x, y, piece)
                break
            except MemoryError:
                if piece <= _SMALLEST_PIECE:
                    raise
            piece = self._pieces[placement.name] = max(-(-piece // 2), _SMALLEST_PIECE)
            _log.info(f"out of memory on {placement.name}; going on {piece:,} images at a time")
        for chunk, values in results.items():
            self.store.write(self._array, *chunk, values=values)


class _TileJob:
    def __init__(
        self, plan: Plan, tile: Tile, placement: Placement, check_stop: Callable[[], None]
    ) -> None:
        self._plan, self._tile, self._placement = plan, tile, placement
        self._progress = lambda *_: check_stop()
        self._rows, self._columns = plan.x.in_block(tile[0]), plan.y.in_block(tile[1])
        shape, self._is_diagonal = (
            (len(self._rows), len(self._columns)),
            plan.within and tile[0] == tile[1],
        )
        if plan.keep == "scores":
            self._results = {tile: np.full(shape, LEFT_OUT)}
        elif plan.keep == "histograms":
            self._results = {
                tile: np.zeros((*shape, plan.comparison.geometry.depth + 1), np.uint32)
            }
        else:
            sides = zip([tile, tile[::-1]][: 1 + plan.within], shape, strict=False)
            self._results = {chunk: np.full((count, 1, plan.k), NO_MATCH) for chunk, count in sides}

    def run(
        self, x: tuple[Bits, np.ndarray], y: tuple[Bits, np.ndarray], piece: int
    ) -> dict[Tile, np.ndarray]:
        pack = self._plan.comparison.pack
        for top in range(0, len(x[1]), piece):
            rows = slice(top, top + piece)
            first = pack(x[0].subset(rows), "x", self._placement)
            for left in range(top * self._is_diagonal, len(y[1]), piece):
                columns, is_self = slice(left, left + piece), self._is_diagonal and left == top
                second = None if is_self else pack(y[0].subset(columns), "y", self._placement)
                fill = self._fill_top if self._plan.keep == "top" else self._fill_matrix
                fill(first, second, x[1][rows], y[1][columns])
        return self._results

    def _fill_matrix(
        self, first: Packed, second: Packed | None, rows: np.ndarray, columns: np.ndarray
    ) -> None:
        out, summed = self._results[self._tile], self._plan.keep == "scores"
        matrix = np.empty((len(rows), len(columns), *out.shape[2:]), out.dtype)
        entries = (lambda tails, _: tails[0]) if summed else histograms_of
        fill_matrix(
            self._placement,
            self._plan.comparison,
            first,
            second,
            entries,
            matrix,
            summed=summed,
            progress=self._progress,
        )
        if matrix.shape == out.shape:
            out[:] = matrix
            return
        out[np.ix_(rows, columns)] = matrix
        if self._is_diagonal:
            out[np.ix_(columns, rows)] = matrix.swapaxes(0, 1)

    def _fill_top(
        self, first: Packed, second: Packed | None, rows: np.ndarray, columns: np.ndarray
    ) -> None:
        plan, radix = self._plan, max(len(rows), len(columns))
        costs, k = Costs(None, plan.comparison.geometry.depth), min(plan.k, radix)
        found = smallest_keys(
            self._placement,
            plan.comparison,
            first,
            second,
            k,
            radix,
            costs,
            both_ways=plan.within,
            progress=self._progress,
        )
        ways = (
            (self._tile, rows, columns + self._columns.start),
            (self._tile[::-1], columns, rows + self._rows.start),
        )
        for local, (chunk, own, others) in zip(map(to_host, found), ways, strict=False):
            sums, places = np.divmod(local, radix)
            keys = np.where(
                local == NO_MATCH, NO_MATCH, sums * plan.y.count + others.take(places, mode="clip")
            )
            out = self._results[chunk][:, 0]
            out[own] = merged([out[own], keys], plan.k)
