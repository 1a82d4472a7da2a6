"""Compute one tile of a store, and keep track of which are there."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuhaus._core import Device
from gpuhaus._core.progress import Advance, ignore, log
from gpuhaus.allpairs.comparison import Comparison, Packed
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.matrices import fill_matrix
from gpuhaus.allpairs.tiling import Tile
from gpuhaus.allpairs.top_k import best_keys, merged
from gpuhaus.allpairs.walking import Walk
from gpuhaus.io.preparing import BadPicture, Preprocessing
from gpuhaus.io.sources import Source
from gpuhaus.jobs import images
from gpuhaus.jobs.inputs import Chunk
from gpuhaus.jobs.plan import LEFT_OUT, Plan, Side
from gpuhaus.jobs.store import Store

_SMALLEST_PIECE = 32


def comparison_of(preprocessing: Preprocessing, options: dict[str, Any]) -> Comparison:
    return Comparison(preprocessing.shape, options["window"], options["step"], options["level"])


class Tiles:
    """The results of an all-pairs store.

    For `top`, a tile leaves a part for each of its two blocks. Once a block has all its parts, they
    are merged and dropped, so the finished store grows only with the number of images.
    """

    def __init__(self, store: Store) -> None:
        options = store.record["options"]
        self.store = store
        self.preprocessing = Preprocessing(**store.record["preprocessing"])
        sides = [Side(**each) for each in store.record["sides"]]
        comparison = comparison_of(self.preprocessing, options)
        self.plan = plan = Plan(comparison, options["keep"], options["top"] or 1, sides)
        self._array = {"top": "parts", "scores": "sums"}.get(plan.keep, plan.keep)
        self._pieces: dict[str, int] = {}  # for a device that ran short, the images a side that fit

    def _chunks(self, tile: Tile) -> list[tuple[int, int]]:
        is_mutual = self.plan.keep == "top" and self.plan.within and not tile.is_diagonal
        return [tile.place, tile.place[::-1]] if is_mutual else [tile.place]

    def pending(self, tiles: list[Tile], *, verify: bool) -> list[Tile]:
        """The tiles that are missing; with `verify`, also those that are damaged."""
        store = self.store
        is_merged = set[int]()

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
        store = self.store
        others = range(self.plan.y.blocks)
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

    def prepare(
        self,
        chunk: Chunk,
        source: Source,
        indices: range,
        skip_bad: bool,
        advance: Advance = ignore,
    ) -> tuple[int, list[str]]:
        """Store a chunk of masks. Returns their number, and a line on each that is left out."""
        rows, faults, lines = images.rows_of(source, indices, self.preprocessing, advance)
        chunk.require_own(self.store, source, indices)  # afterwards, so that what was read is known
        if faults and not skip_bad:
            first, *others = faults.values()
            for index in faults:
                chunk.note_unreadable(self.store, indices.index(index))
            for fault in others:
                log.info(f"error: {fault}")
            raise BadPicture(first)
        images.write_chunk(self.store, chunk.side, chunk.number, rows)
        return len(indices), lines

    def compute(self, tile: Tile, device: Device, check_stop: Callable[[], None]) -> None:
        """Compute a tile and write it. Running out of memory cuts it into smaller pieces."""
        while True:
            piece = self._pieces.get(device.name, max(tile.shape))
            try:
                with device:
                    results = self._results(tile, device, piece, check_stop)
                break
            except MemoryError:
                if piece <= _SMALLEST_PIECE:
                    raise
            piece = self._pieces[device.name] = max(-(-piece // 2), _SMALLEST_PIECE)
            log.info(f"out of memory on {device.name}; going on {piece:,} images at a time")
        for chunk, values in zip(self._chunks(tile), results, strict=True):
            self.store.write(self._array, *chunk, values=values)

    def _packed(self, side: Side, block: int, device: Device) -> Packed:
        bits, left_out = images.read_block(self.store, side, block, self.preprocessing.shape)
        packed = self.plan.comparison.pack(bits, side.name, device)
        return packed._replace(first=block * side.block, left_out=left_out)

    def _results(
        self, tile: Tile, device: Device, piece: int, check_stop: Callable[[], None]
    ) -> list[np.ndarray]:
        """The values of each of its chunks."""
        plan = self.plan
        x = self._packed(plan.x, tile.place[0], device)
        y = None if tile.is_diagonal else self._packed(plan.y, tile.place[1], device)
        walk = Walk(device, plan.comparison, x, y, lambda *_: check_stop(), piece)
        if plan.keep == "top":
            costs = Costs(None, plan.comparison.geometry.depth)
            found = best_keys(walk, plan.k, plan.y.count, costs, both_ways=plan.within)
            return [device.bring(keys)[:, None] for keys in found]
        spec = plan.grids()[self._array]
        matrix = np.empty((*tile.shape, *spec.shape[2:]), spec.dtype)
        fill_matrix(walk, matrix)
        no_result = LEFT_OUT if plan.keep == "scores" else 0
        matrix[x.left_out] = no_result
        matrix[:, walk.other.left_out] = no_result
        return [matrix]
