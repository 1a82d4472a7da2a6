"""The walk over all pairs of packed collections, in tiles of bounded size."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuhaus._backend.interface import Geometry
from gpuhaus._core import Array, Device
from gpuhaus._core.progress import Counter, Progress
from gpuhaus.allpairs.comparison import Comparison, Packed
from gpuhaus.allpairs.tiling import Tile, pair_count, tiles

_LEAST_PIXELS_TO_COMPILE_FOR = 2**33  # over all pairs: about half a second

_walked: set[tuple[int | None, Geometry]] = set()


@dataclass(frozen=True)
class Walk:
    """Every pair of x and y; or, where y is None, each pair within x once."""

    device: Device
    comparison: Comparison
    x: Packed
    y: Packed | None
    progress: Progress | None = None
    longest_side: int = sys.maxsize  # of a tile, for a device that is short of memory

    @property
    def other(self) -> Packed:
        return self.x if self.y is None else self.y

    def _repays_compiling(self) -> bool:
        """Code for one window takes seconds to make. A small job gets it only if it recurs."""
        kind = self.device.gpu, self.comparison.geometry
        pixels = self.x.size * self.other.size * math.prod(self.comparison.geometry.shape)
        repays = kind in _walked or pixels >= _LEAST_PIXELS_TO_COMPILE_FOR
        _walked.add(kind)
        return repays

    def for_each(
        self,
        consume: Callable[[Tile, Array], None],
        *,
        summed: bool,
        limits: Callable[[Tile], Array] | None = None,
    ) -> None:
        """Give `consume` each tile with its `count_tails`, perhaps on several threads at once.

        A tile on the diagonal is filled in by symmetry. `limits` gives, for a tile's pairs, the
        sums past which the exact sum is not needed.
        """
        backend = self.device.backend
        geometry = self.comparison.geometry
        lanes = backend.LANES
        if not self.x.size or not self.other.size:
            return
        # Columns fill the lanes, so the many go there.
        is_turned = self.other.size < min(self.x.size, lanes)
        x, y = (self.other, self.x) if is_turned else (self.x, self.other)
        shape = backend.tile_shape(geometry, x.size, y.size, 1 if summed else geometry.depth)
        height, width = (min(side, max(self.longest_side // lanes, 1) * lanes) for side in shape)
        columns = None if self.y is None else y.size
        counter = Counter(self.progress, pair_count(x.size, columns))
        special = self._repays_compiling()

        def groups(side: Packed, images: slice) -> Array:
            return side.bits[images.start // lanes : -(-images.stop // lanes)]

        def compute(tile: Tile) -> None:
            rows, columns = tile.shape
            x_bits = groups(x, tile.rows)
            y_bits = groups(y, tile.columns)
            asked = Tile(tile.place[::-1], tile.columns, tile.rows) if is_turned else tile
            room = None
            if limits is not None and summed and backend.PRUNES:
                room = self.device.xp.full((rows, len(y_bits) * lanes), -1, np.int64)
                used = room[:, :columns].T if is_turned else room[:, :columns]
                used[...] = limits(asked)
            options = {"summed": summed, "upper": tile.is_diagonal, "special": special}
            tails = backend.count_tails(x_bits, y_bits, rows, geometry, limits=room, **options)
            tails = tails[..., :columns]
            if tile.is_diagonal:
                tails = self.device.xp.maximum(tails, tails.swapaxes(1, 2))
            consume(asked, tails.swapaxes(1, 2) if is_turned else tails)
            if self.progress is not None:
                self.device.wait()  # so that progress is work done
                counter.add(tile.pairs)

        backend.for_each(compute, tiles(x.size, columns, height, width))
