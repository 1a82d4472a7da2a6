"""How an all-pairs job is cut up. It depends on the job alone, never on who runs it."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from gpuhaus.allpairs.comparison import Comparison
from gpuhaus.allpairs.tiling import Tile, pair_count, tiles
from gpuhaus.allpairs.top_k import checked_k
from gpuhaus.jobs.store import ArraySpec

Keep: TypeAlias = Literal["top", "scores", "histograms"]

LEFT_OUT = -2  # a sum, where either image is blank or was skipped

# On each side: enough blocks to share out, and few enough to keep the files few.
_LEAST_BLOCKS = 8
_MOST_BLOCKS = 64
_WORTHWHILE_PIXELS = 2**32  # compared in a tile: about 0.2 s
_MOST_BLOCK_BYTES = 2**28
_MOST_TILE_BYTES = 2**26
_MOST_CHUNK_BYTES = 2**25
_MOST_CHUNK_IMAGES = 4096
_GROUP = 32


@dataclass(frozen=True)
class Side:
    """One collection, in blocks that meet in tiles, and in smaller chunks that are prepared."""

    name: str
    count: int
    block: int
    chunk: int

    @classmethod
    def cut(cls, name: str, count: int, row_bytes: int, wanted: int) -> "Side":
        most = max(1, min(_MOST_CHUNK_IMAGES, _MOST_CHUNK_BYTES // row_bytes))
        chunks = -(-wanted // most)
        chunk = -(-wanted // chunks)
        return cls(name, count, chunk * chunks, chunk)

    @property
    def blocks(self) -> int:
        return -(-self.count // self.block)

    @property
    def chunks(self) -> int:
        return -(-self.count // self.chunk)

    def in_block(self, block: int) -> range:
        return range(self.count)[block * self.block : (block + 1) * self.block]

    def in_chunk(self, chunk: int) -> range:
        return range(self.count)[chunk * self.chunk : (chunk + 1) * self.chunk]

    def chunks_of(self, block: int) -> range:
        each = self.block // self.chunk
        return range(self.chunks)[block * each : (block + 1) * each]


def _row_bytes(comparison: Comparison) -> int:
    """An image's state, and its mask."""
    return 1 + -(-math.prod(comparison.shape) // 8)


class Plan:
    """`sides` has one collection that meets itself, or two."""

    def __init__(self, comparison: Comparison, keep: Keep, top: int, sides: list[Side]) -> None:
        self.comparison = comparison
        self.keep = keep
        self.sides = sides
        self.x = sides[0]
        self.y = sides[-1]
        self.within = len(sides) == 1
        self.k = checked_k(top, self.y.count, self.within)
        self._columns = None if self.within else self.y.count
        self.pairs = pair_count(self.x.count, self._columns)
        self.row_bytes = _row_bytes(comparison)

    @classmethod
    def make(
        cls, comparison: Comparison, keep: Keep, top: int, counts: list[int], tile: int | None
    ) -> "Plan":
        row_bytes = _row_bytes(comparison)
        depth = comparison.geometry.depth
        top = min(top, counts[-1])
        worthwhile = math.isqrt(_WORTHWHILE_PIXELS // math.prod(comparison.geometry.shape))
        per_pair = {"top": 0, "scores": 8, "histograms": 4 * (depth + 1)}[keep]
        most = min(
            _MOST_BLOCK_BYTES // row_bytes,
            math.isqrt(_MOST_TILE_BYTES // per_pair) if per_pair else _MOST_TILE_BYTES // top,
        )
        sides = []
        for name, count in zip("xy", counts, strict=False):
            wanted = max(min(worthwhile, -(-count // _LEAST_BLOCKS)), -(-count // _MOST_BLOCKS))
            wanted = tile or max(1, min(wanted + -wanted % _GROUP, most))
            sides.append(Side.cut(name, count, row_bytes, min(wanted, count)))
        return cls(comparison, keep, top, sides)

    @property
    def tile_count(self) -> int:
        above = pair_count(self.x.blocks, None if self.within else self.y.blocks)
        return above + self.x.blocks if self.within else above

    def tiles(self) -> list[Tile]:
        """Largest first, so that dealing them out in turn gives even shares."""
        every = tiles(self.x.count, self._columns, self.x.block, self.y.block)
        return sorted(every, key=lambda tile: tile.pairs, reverse=True)

    @property
    def tile_bytes(self) -> int:
        """Roughly, the memory that computing one tile takes."""
        images = self.x.block + self.y.block
        pixels = math.prod(self.comparison.shape)
        matrix = 0 if self.keep == "top" else 3 * _MOST_TILE_BYTES
        return 3 * images * (self.row_bytes + 8 * self.k) + min(images * pixels, 2**26) + matrix

    def grids(self) -> dict[str, ArraySpec]:
        x = self.x
        y = self.y
        values = self.comparison.geometry.depth + 1
        grids = {
            s.name: ArraySpec((s.count, self.row_bytes), (s.chunk, self.row_bytes), np.uint8, 0)
            for s in self.sides
        }
        grids |= {
            f"{s.name}_digests": ArraySpec((s.chunks, 16), (1, 16), np.uint8, 0) for s in self.sides
        }
        if self.keep == "scores":
            return grids | {"sums": ArraySpec((x.count, y.count), (x.block, y.block), np.int64, -1)}
        if self.keep == "histograms":
            shapes = (x.count, y.count, values), (x.block, y.block, values)
            return grids | {"histograms": ArraySpec(*shapes, np.uint32, 2**32 - 1)}
        return grids | {
            "top": ArraySpec((x.count, self.k), (x.block, self.k), np.int64, -1),
            "parts": ArraySpec((x.count, y.blocks, self.k), (x.block, 1, self.k), np.int64, -1),
        }

    def storage(self) -> tuple[int, int]:
        """The most bytes and files, counting only the bits that a value can use."""
        samples = self.comparison.samples
        depth = self.comparison.geometry.depth
        size = sum(s.count for s in self.sides) * self.row_bytes
        files = 2 * sum(s.chunks for s in self.sides)
        if self.keep == "top":
            values = self.x.count * self.k * (self.y.blocks + 1)
            bits = (samples * depth * self.y.count).bit_length()
            files += self.x.blocks * (self.y.blocks + 1)
        else:
            values = self.pairs
            if self.within:  # the tiles on the diagonal are stored whole
                values += self.x.count * self.x.block // 2
            bits = (samples * depth).bit_length()
            if self.keep == "histograms":
                bits = (depth + 1) * samples.bit_length()
            files += self.tile_count
        return size + values * bits // 8 + 4096 * files, files
