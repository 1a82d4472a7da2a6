"""Search through an index: each query is scored exactly, but only against a short list.

The index is on the host. The lists are scored on the search's device.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuhaus._backend.interface import VECTOR_LENGTH, as_words
from gpuhaus._backend.threads import for_each
from gpuhaus._core import HOST, Array, Device, checks, require_memory, to_host
from gpuhaus._core.bits import Bits, packed_rows
from gpuhaus._core.progress import Advance, ignore
from gpuhaus.allpairs.cells import Cells
from gpuhaus.allpairs.comparison import Comparison
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.descriptors import Describer, only_our_threads
from gpuhaus.allpairs.tiling import blocks
from gpuhaus.allpairs.top_k import NO_MATCH

_PIXELS_PER_PART = 2**21
_COUNTS_AT_ONCE = 2**21
_QUERY_BYTES_AT_ONCE = 2**26


class Effort(NamedTuple):
    """What is spent on each query."""

    pool: int  # vectors looked at
    length: int  # of its list: the nearest of those, which are scored


def reduced(images: Array, name: str, comparison: Comparison) -> Bits:
    """A checked collection from any device as bits on the host, at the comparison's level."""
    if isinstance(images, Bits) and not comparison.level:
        return Bits(to_host(images.rows), comparison.shape)
    shape = comparison.geometry.shape
    size = len(images), -(-math.prod(shape) // 8)
    require_memory(math.prod(size), f"{name}, packed,", "use a higher level")
    rows = np.empty(size, np.uint8)
    with Device.of(images) as home:
        for part in blocks(
            len(images), max(1, 8 * _PIXELS_PER_PART // math.prod(images.shape[1:]))
        ):
            masks = home.send(checks.as_mask(images[part]))
            for _ in range(comparison.level):
                masks = home.backend.median_step(masks)
            rows[part] = to_host(packed_rows(masks))
    return Bits(rows, shape)


def _words(images: Bits) -> np.ndarray:
    count, height, width = images.shape
    words = np.empty((count, -(-width // 64), height), np.uint64)

    def fill(part: slice) -> None:
        words[part] = as_words(images[part])

    for_each(fill, blocks(count, max(1, _PIXELS_PER_PART // (height * width))))
    return words


class Queries(NamedTuple):
    """Images that an `Index` has described."""

    images: Bits
    vectors: np.ndarray
    cells: np.ndarray
    selves: np.ndarray  # each one's index in the gallery, which is no match for it; or -1

    def subset(self, rows: np.ndarray) -> "Queries":
        return Queries(self.images.subset(rows), *(each[rows] for each in self[1:]))


class Index:
    """An index of `reduced` images. The same images always give the same index."""

    def __init__(self, images: Bits, comparison: Comparison, device: Device) -> None:
        self.geometry = comparison.geometry
        self.device = device
        self.size = len(images)
        height, width = self.geometry.shape
        each = 8 * height * -(-width // 64) + 4 * VECTOR_LENGTH
        remedy = "use a higher level, or the exact search with a store"
        require_memory(self.size * each, "the index", remedy, HOST, device)
        with only_our_threads():
            self._describer = Describer(images, self.geometry)
            vectors = self._describer.vectors(images)
            self._cells = Cells(vectors)
        self.own = Queries(images, vectors, self._cells.own_cells, np.arange(self.size))
        with device:
            self._words = device.send(_words(images))
            device.wait()  # another stream may read it next

    def described(self, images: Bits) -> Queries:
        """Queries from another collection, which are `reduced` too."""
        with only_our_threads():
            vectors = self._describer.vectors(images)
            return Queries(images, vectors, self._cells.cells_of(vectors), np.full(len(images), -1))

    def listed_keys(self, queries: Queries, effort: Effort, costs: Costs) -> Array:
        """On the device, the key of each query with each image of its list, nearest first."""
        device = self.device
        with only_our_threads():
            lists = self._cells.nearest(queries.vectors, *effort)
        listed = device.send(lists)
        words = device.send(_words(queries.images))
        tails = device.backend.listed_tails(
            words, self._words, listed, self.geometry, summed=not costs.is_weighted
        )
        keys = costs.totals(tails) * self.size + listed
        return device.xp.where(listed == device.send(queries.selves)[:, None], NO_MATCH, keys)

    def parts(self, queries: Queries, effort: Effort, costs: Costs) -> list[np.ndarray]:
        """The queries' rows, in sets small enough for `listed_keys`, with cells kept together."""
        counts = effort.length * (self.geometry.depth if costs.is_weighted else 1)
        most = min(_COUNTS_AT_ONCE // counts, _QUERY_BYTES_AT_ONCE // self._words[0].nbytes)
        order = np.argsort(queries.cells, kind="stable")
        return [order[part] for part in blocks(len(order), max(1, most))]

    def best_keys(
        self, queries: Queries, effort: Effort, k: int, costs: Costs, advance: Advance = ignore
    ) -> np.ndarray:
        """As `top_k.best_keys`, on the host. `advance` is told of the queries that are done."""
        best = np.empty((len(queries.images), k), np.int64)
        with self.device as device, only_our_threads():
            for rows in self.parts(queries, effort, costs):
                keys = self.listed_keys(queries.subset(rows), effort, costs)
                best[rows] = to_host(device.xp.sort(keys, axis=1)[:, :k])
                advance(len(rows))
        return best
