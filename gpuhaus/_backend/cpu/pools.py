"""Distances to the vectors of an index, which is on the host whatever the device."""

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel
from gpuhaus._backend.cpu.packs import fetch, sum_of_squares
from gpuhaus._backend.cpu.workspace import aligned, scratch
from gpuhaus._backend.interface import VECTOR_LENGTH, Array


@Kernel
def _measure(
    queries: Array,
    cells: Array,
    vectors: Array,
    starts: Array,
    scratch_places: Array,  # (cells, n): where a cell comes in a query's pool; at first, past it
    out_distances: Array,
    out_rows: Array,
) -> None:
    count, pool = out_rows.shape
    for query in range(count):
        place = rank = 0
        while place < pool:
            cell = cells[query, rank]
            scratch_places[cell, query] = place
            place += starts[cell + 1] - starts[cell]
            rank += 1
    for cell in range(len(scratch_places)):  # so that it is read from memory once for all
        first, stop = starts[cell], starts[cell + 1]
        for query in range(count):
            place = scratch_places[cell, query]
            if place == pool:
                continue
            own = fetch(queries, query * VECTOR_LENGTH, VECTOR_LENGTH)
            for row in range(first, min(stop, first + pool - place)):
                gaps = own - fetch(vectors, row * VECTOR_LENGTH, VECTOR_LENGTH)
                out_distances[query, np.uintp(place + row - first)] = sum_of_squares(gaps)
                out_rows[query, np.uintp(place + row - first)] = row


def in_order(vectors: Array, order: Array) -> Array:
    """`vectors[order]`, laid out for `measure_pools`."""
    room = aligned(vectors.nbytes).view(np.int16).reshape(vectors.shape)
    return vectors.take(order, axis=0, out=room, mode="clip")  # which needs no second copy


def measure_pools(
    queries: Array, cells: Array, vectors: Array, starts: Array, pool: int
) -> tuple[Array, Array]:
    """From each query to the first `pool` vectors of its row of cells, which has them all.

    Vectors are int16, and cell i has the rows from `starts[i]` on. The results are (queries, pool):
    float32 squared distances, and the rows that they are to. They last until the next call.
    """
    places = np.full(cells.shape[::-1], pool, np.int32)
    distances, rows = scratch("pools", (2, len(queries), 4 * pool)).view(np.uint32)
    _measure(queries, cells, vectors, starts, places, distances.view(np.float32), rows)
    return distances.view(np.float32), rows
