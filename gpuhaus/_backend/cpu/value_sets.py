"""Hausdorff distances between sets of numbers on the CPU.

Nodes of like degree share a pack, and every value meets every other. Large sets are merged instead.
"""

import numpy as np

from gpuhaus._backend.cpu.jit import Kernel, helper
from gpuhaus._backend.cpu.packs import element, fetch, greater, lesser, magnitude, put, spread
from gpuhaus._backend.cpu.workspace import aligned, scratch
from gpuhaus._backend.interface import Array, ValueSets
from gpuhaus._backend.threads import for_each

_NODES = 16
_LARGEST_PACKED = 48  # values in the smaller of two sets
_STEPS_PER_TASK = 2**24


@helper
def _directed(values: Array, sites: Array) -> float:
    """The largest distance from a value to its nearest site. Both rise."""
    largest = 0.0
    site = 0
    last = len(sites) - 1
    for value in values:
        while site < last and element(sites, site + 1) <= value:
            site += 1
        after = element(sites, min(site + 1, last))
        largest = max(largest, min(abs(value - element(sites, site)), abs(after - value)))
    return largest


@Kernel
def _rows(
    a: Array,
    a_starts: Array,
    b: Array,
    b_starts: Array,
    packed: Array,
    pack_starts: Array,
    order: Array,
    places: Array,
    weights: Array,
    scratch_row: Array,
    scratch_nearest: Array,
    out: Array,
) -> None:
    """`packed` is (relations, slots, _NODES): b's nodes in `order`, each repeating its last value.

    Node j is at `places[j]` in that order. Empty nodes share the place after the last pack.
    """
    zero = spread(0, fetch(scratch_row, 0, _NODES))
    infinity = spread(np.inf, zero)
    for node in range(len(out)):
        first = a_starts[node]
        stop = a_starts[node + 1]
        row = out[node]
        scratch_row[:] = np.inf
        scratch_row[-1] = 0 if first == stop else np.inf
        for pack in range(len(pack_starts) - 1 if first < stop else 0):
            slots = pack_starts[pack + 1] - pack_starts[pack]
            if min(slots, stop - first) > _LARGEST_PACKED:
                for place in range(pack * _NODES, (pack + 1) * _NODES):
                    other = order[place]
                    total = 0.0
                    for relation in range(len(weights)):
                        mine = a[relation, first:stop]
                        theirs = b[relation, b_starts[other] : b_starts[other + 1]]
                        apart = max(_directed(mine, theirs), _directed(theirs, mine))
                        total += weights[relation] * apart
                    scratch_row[place] = total
                continue
            totals = zero
            for relation in range(len(weights)):
                start = (relation * packed.shape[1] + element(pack_starts, pack)) * _NODES
                low = relation * a.shape[1] + first
                high = relation * a.shape[1] + stop
                largest = zero
                for slot in range(0, slots * _NODES, _NODES):
                    put(scratch_nearest, slot, infinity)
                for index in range(low, high):
                    value = spread(element(a, index), zero)
                    nearest = infinity
                    for slot in range(0, slots * _NODES, _NODES):
                        gap = magnitude(fetch(packed, start + slot, _NODES) - value)
                        nearest = lesser(nearest, gap)
                        put(
                            scratch_nearest, slot, lesser(gap, fetch(scratch_nearest, slot, _NODES))
                        )
                    largest = greater(largest, nearest)
                for slot in range(0, slots * _NODES, _NODES):
                    largest = greater(largest, fetch(scratch_nearest, slot, _NODES))
                totals = totals + largest * spread(element(weights, relation), zero)
            put(scratch_row, pack * _NODES, totals)
        for other in range(len(row)):
            row[other] = element(scratch_row, places[other])


def value_set_distances(a: ValueSets, b: ValueSets, weights: Array) -> Array:
    degrees = np.diff(b.starts)
    order = np.argsort(degrees, kind="stable")[np.count_nonzero(degrees == 0) :]
    places = np.full(len(degrees), -(-len(order) // _NODES) * _NODES + _NODES - 1)
    places[order] = np.arange(len(order))
    order = np.concatenate([order, order[-1:].repeat(-len(order) % _NODES)])
    nodes = order.reshape(-1, _NODES)
    slots = degrees[nodes[:, -1]]
    pack_starts = np.concatenate([[0], slots.cumsum()])
    within = np.arange(pack_starts[-1]) - pack_starts[:-1].repeat(slots)
    owners = nodes.repeat(slots, axis=0)
    entries = b.starts[owners] + np.minimum(within[:, None], degrees[owners] - 1)
    packed = (
        aligned(8 * len(weights) * entries.size)
        .view(np.float64)
        .reshape(len(weights), *entries.shape)
    )
    b.values.take(entries, axis=1, out=packed)
    result = np.empty((len(a.starts) - 1, len(degrees)))
    per_task = max(1, _STEPS_PER_TASK // (packed.size + len(degrees)))

    def fill(first: int) -> None:
        sizes = {"row": len(order) + _NODES, "nearest": int(degrees.max()) * _NODES}
        room = [scratch(name, (8 * size,)).view(np.float64) for name, size in sizes.items()]
        mine = (a.values, a.starts[first:])
        out = result[first : first + per_task]
        _rows(*mine, *b, packed, pack_starts, order, places, weights, *room, out)

    for_each(fill, range(0, len(result), per_task))
    return result
