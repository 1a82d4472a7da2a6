"""Distances to the vectors of an index, which is on the host whatever the device.

Vectors lie in blocks, two coordinates of each at a time, so a query meets a whole block at once.
"""

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel
from gpuhaus._backend.cpu.packs import (
    add_products,
    element,
    fetch,
    float_bits,
    lane_numbers,
    put,
    spread,
)
from gpuhaus._backend.cpu.pointers import items
from gpuhaus._backend.cpu.workspace import aligned, scratch
from gpuhaus._backend.interface import VECTOR_LENGTH, Array

BLOCK = 32
_COUPLES = VECTOR_LENGTH // 2
_SPARE_SQUARE = 2**30  # puts the last block's spare places after any vector
_BLOCKS_AT_ONCE = 256


@Kernel
def _choose_blocks(
    cells: Array, starts: Array, out_last: Array, out_earlier: Array, out_blocks: Array
) -> None:
    """Fill each query's row of blocks, and chain together the entries that have one block."""
    count, wanted = out_blocks.shape
    last = items(out_last)
    earlier = items(out_earlier)
    chosen = items(out_blocks)
    for query in range(count):
        entry = query * wanted
        for rank in range(cells.shape[1]):
            cell = element(cells, query * cells.shape[1] + rank)
            first = element(starts, cell)
            stop = element(starts, cell + 1)
            for block in range(first // BLOCK, -(-stop // BLOCK) if stop > first else 0):
                if last[block] < query * wanted and entry < (query + 1) * wanted:
                    earlier[entry] = last[block]
                    last[block] = entry
                    chosen[entry] = block
                    entry += 1
            if entry == (query + 1) * wanted:
                break


@Kernel
def _measure(
    queries: Array,  # int32: each couple of int16 coordinates, times -2
    own_squares: Array,
    couples: Array,
    squares: Array,
    last: Array,
    earlier: Array,
    place_bits: int,
    out: Array,
) -> None:
    wanted = out.shape[1] // BLOCK
    for block in range(len(last)):  # so that it is read from memory once for all
        entry = element(last, block)
        while entry >= 0:
            query = entry // wanted
            sums = fetch(squares, block * BLOCK, BLOCK)
            sums += spread(element(own_squares, query), sums)
            for couple in range(_COUPLES):
                own = spread(element(queries, query * _COUPLES + couple), sums)
                others = fetch(couples, (block * _COUPLES + couple) * BLOCK, BLOCK)
                sums = add_products(sums, own, others)
            places = lane_numbers(sums) + spread((entry - query * wanted) * BLOCK, sums)
            put(out, entry * BLOCK, float_bits(sums) & spread(-1 << place_bits, sums) | places)
            entry = element(earlier, entry)


def _squares(vectors: Array) -> Array:
    return np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32)


def _least(keys: Array, length: int) -> Array:
    """Of each row, rising. `keys` is overwritten."""
    if length == 1:
        return keys.min(axis=1, keepdims=True)
    if 2 * length < keys.shape[1]:
        keys.partition(length - 1, axis=1)
        keys = keys[:, :length]
    keys.sort(axis=1)
    return keys[:, :length]


class Table:
    """The int16 `vectors[order]`, of which cell i has the rows from `starts[i]` on."""

    def __init__(self, vectors: Array, order: Array, starts: Array) -> None:
        self._starts = starts
        blocks = -(-len(order) // BLOCK)
        room = aligned(4 * blocks * _COUPLES * BLOCK)
        self._couples = room.view(np.int32).reshape(blocks, _COUPLES, BLOCK)
        self._squares = np.full(blocks * BLOCK, _SPARE_SQUARE, np.int32)
        self._squares[: len(order)] = _squares(vectors)[order]
        rows = np.resize(order, (blocks, BLOCK))
        for first in range(0, blocks, _BLOCKS_AT_ONCE):
            part = slice(first, first + _BLOCKS_AT_ONCE)
            self._couples[part] = vectors.view(np.int32)[rows[part]].swapaxes(1, 2)

    def nearest(self, queries: Array, cells: Array, pool: int, length: int) -> Array:
        """(queries, length): the nearest rows, rising, of the first `pool` or so in some cells.

        Each query's row of `cells` has them all, in the order to take them.
        """
        blocks = len(self._couples)
        wanted = min(-(-max(pool, length + BLOCK) // BLOCK), blocks)
        last = np.full(blocks, -1, np.int32)
        earlier, chosen = np.empty((2, len(queries), wanted), np.int32)
        _choose_blocks(cells, self._starts, last, earlier, chosen)
        # A key is a float distance whose lowest bits give way to its place. Integers are
        # partitioned several times quicker than by `argpartition`, and no two are equal.
        keys = scratch("pools", (len(queries), 4 * wanted * BLOCK)).view(np.int32)
        place_bits = (wanted * BLOCK - 1).bit_length()
        doubled = (-2 * queries).view(np.int32)
        own = doubled, _squares(queries)
        _measure(*own, self._couples, self._squares, last, earlier, place_bits, keys)
        places = _least(keys, length) & (2**place_bits - 1)
        if cells.shape[1] == 1:  # its blocks are in order
            return places
        return np.take_along_axis(chosen, places // BLOCK, 1) * BLOCK + places % BLOCK
