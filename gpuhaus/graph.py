"""Signatures of directed edges, and the distances between the nodes of two graphs.

An undirected distance cannot tell a parent from a child. A node's signature keeps what its edges
say from its own side, such as each neighbour's log relative scale.
"""

import sys
from collections.abc import Sequence
from typing import Any, Generic

import numpy as np

from gpuhaus._backend.interface import ValueSets
from gpuhaus._core import (
    AnyArray,
    ArrayLike,
    ArrayT,
    Device,
    accepts_dlpack,
    checks,
    require_memory,
    to_host,
)
from gpuhaus._core.cost_model import choose_device
from gpuhaus.distances._nearest.sets import starts_of
from gpuhaus.errors import InputError

__all__ = ["Signatures", "node_distances", "signatures"]

_CPU_SECONDS_PER_MEETING = 2e-10  # of two values
_MOST_NODES = 2**31


@accepts_dlpack
class Signatures(Generic[ArrayT]):
    """For each node and relation, the values over the node's neighbours. See `signatures`."""

    def __init__(self, sets: ValueSets, home: Device) -> None:
        self._sets = sets
        self._home = home

    def __len__(self) -> int:
        return len(self._sets.starts) - 1

    @property
    def relations(self) -> int:
        return len(self._sets.values)

    def values(self, node: int) -> ArrayT:
        """float64 (relations, neighbours), each row in rising order."""
        node = checks.whole_number(node, "node", 0, len(self) - 1)
        return self._home.asarray(
            self._sets.values[:, slice(*self._sets.starts[node : node + 2])].copy()
        )

    def histograms(self, edges: AnyArray) -> ArrayT:
        """int64 (nodes, relations, bins): the neighbours in each bin between rising `edges`.

        A bin holds its lower edge. Values past either end count in the bin at that end.
        """
        cuts = _on_host(edges, "edges")
        if cuts.ndim != 1 or len(cuts) < 2 or not (cuts[1:] > cuts[:-1]).all():
            raise InputError("edges must be two or more rising numbers")
        shape = len(self), self.relations, len(cuts) - 1
        require_memory(8 * int(np.prod(shape)), "the histograms", "use fewer bins")
        owners = np.arange(len(self)).repeat(np.diff(self._sets.starts))
        rows = owners * self.relations + np.arange(self.relations)[:, None]
        cells = rows * shape[2] + cuts[1:-1].searchsorted(self._sets.values, "right")
        return self._home.asarray(
            np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
        )


def _on_host(values: Any, name: str) -> np.ndarray:
    return to_host(checks.numeric_array(values, name))


def _is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def _from_sparse(matrices: Sequence[Any]) -> tuple[np.ndarray, np.ndarray, int]:
    """Edges, relations and nodes. An edge that a matrix lacks in both directions has a 0 there."""
    nodes = matrices[0].shape[0]
    if any(matrix.shape != (nodes, nodes) for matrix in matrices):
        raise InputError(
            f"the matrices must be square and alike, not {[m.shape for m in matrices]}"
        )
    listed = [matrix.tocsr().tocoo() for matrix in matrices]
    keys = [each.row.astype(np.int64) * nodes + each.col for each in listed]
    reverses = [each.col.astype(np.int64) * nodes + each.row for each in listed]
    union = np.unique(np.concatenate(keys + reverses))
    relations = np.zeros((len(union), len(listed)))
    for column, each, own, reverse in zip(relations.T, listed, keys, reverses, strict=True):
        values = checks.numeric_array(each.data, "a matrix").astype(np.float64)
        column[union.searchsorted(reverse)] = -values
        column[union.searchsorted(own)] = values
    return np.stack(np.divmod(union, nodes), axis=1), relations, nodes


@accepts_dlpack
def signatures(
    edges: Any, relations: ArrayLike[ArrayT] | None = None, *, nodes: int | None = None
) -> Signatures[ArrayT]:
    """Each node's oriented relations to its neighbours.

    Where only one direction of an edge is listed, the reverse has the negative relations.

    Parameters
    ----------
    edges : array, or scipy.sparse matrices
        Node numbers (edges, 2), from and to. Or a square sparse matrix, or a list with one for each
        relation, whose stored entry ``[u, v]`` is the relation from u to v. A stored 0 is an edge.
    relations : array
        (edges,) or (edges, relations), with an array of edges.
    nodes : int
        How many there are, if the last ones have no edge.

    Examples
    --------
    >>> signatures([[0, 1], [1, 2]], [-0.7, -0.5]).values(1)
    array([[-0.5,  0.7]])
    """
    matrices, least = list(edges) if isinstance(edges, list | tuple) else [edges], 0
    if matrices and all(map(_is_sparse, matrices)):
        if relations is not None:
            raise InputError(
                "relations has no use with sparse matrices, whose entries are the relations"
            )
        edges, relations, least = _from_sparse(matrices)
    elif relations is None:
        raise InputError("an array of edges needs relations, one row for each edge")
    home = Device.of(edges, relations)
    pairs, values = _on_host(edges, "edges"), _on_host(relations, "relations").astype(np.float64)
    pairs = pairs.reshape(0, 2) if pairs.shape == (0,) else pairs
    values = values[:, None] if values.ndim == 1 else values
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(f"edges must have shape (edges, 2), not {pairs.shape}")
    if values.ndim != 2 or len(values) != len(pairs) or not values.shape[1]:
        raise InputError(
            f"relations must have a row for each of {len(pairs)} edges, not shape {values.shape}"
        )
    if not ((pairs >= 0) & (pairs < np.float64(_MOST_NODES)) & (pairs == pairs.round())).all():
        raise InputError(f"edges must hold node numbers: whole, from 0, and below {_MOST_NODES:,}")
    if not np.isfinite(values).all():
        raise InputError("the relations hold NaN or infinity")
    pairs = pairs.astype(np.int64)
    least = max(least, int(pairs.max(initial=-1)) + 1)
    count = least if nodes is None else checks.whole_number(nodes, "nodes", least, _MOST_NODES)
    require_memory(16 * count, f"{count:,} nodes", "number the nodes from 0 without gaps")

    # The first of equal keys is kept, so a listed edge wins over an implied one.
    keys = np.concatenate([pairs @ [count, 1], pairs @ [1, count]])
    values = np.concatenate([values, -values])
    keys, first, place_of = np.unique(keys, return_index=True, return_inverse=True)
    clashes = (values[first[place_of]] != values)[: len(pairs)].any(axis=1)
    if clashes.any():
        source, target = pairs[clashes.argmax()].tolist()
        raise InputError(
            f"the edge from {source} to {target} is listed twice, with different relations"
        )
    owners = keys // max(count, 1)
    rising = np.stack([each[np.lexsort((each, owners))] for each in values[first].T]) + 0.0
    return Signatures(ValueSets(rising, starts_of(np.bincount(owners, minlength=count))), home)


@accepts_dlpack
def node_distances(
    a: Signatures[ArrayT], b: Signatures[Any] | None = None, *, weights: AnyArray | None = None
) -> ArrayT:
    """For every pair of nodes, the weighted sum over relations of their values' Hausdorff distance.

    Parameters
    ----------
    a, b : Signatures
        Without `b`, `a` is compared with itself.
    weights : one number for each relation
        1 for each by default. They are not rescaled.

    Returns
    -------
    array
        float64 (nodes of a, nodes of b). A node without edges is at 0 from another such, and at
        infinity from the rest.

    Examples
    --------
    >>> node_distances(signatures([[0, 1]], [-0.5]))
    array([[0., 1.],
           [1., 0.]])
    """
    b = a if b is None else b
    if not isinstance(a, Signatures) or not isinstance(b, Signatures):
        raise InputError("node_distances takes the results of gpuhaus.graph.signatures")
    if a.relations != b.relations:
        raise InputError(f"the graphs have {a.relations} and {b.relations} relations")
    factors = (
        np.ones(a.relations) if weights is None else _on_host(weights, "weights").astype(float)
    )
    if factors.shape != (a.relations,) or not (np.isfinite(factors) & (factors >= 0)).all():
        raise InputError(f"weights must be {a.relations} finite numbers of at least 0")
    if not (used := factors > 0).any():
        raise InputError("the weights are all 0")
    size, home = 8 * len(a) * len(b), Device.of(a._home, b._home)
    seconds = a._sets.values.size * b._sets.values.shape[1] * _CPU_SECONDS_PER_MEETING
    device = choose_device(home, cpu_seconds=seconds, moved_bytes=size, gpu_bytes=2 * size)
    require_memory(size, f"{len(a):,} x {len(b):,} distances", "use smaller graphs", home, device)
    with device:
        if not size:
            return device.home.xp.zeros((len(a), len(b)))
        send = device.xp.asarray
        x, y = [
            ValueSets(send(each._sets.values[used]), send(each._sets.starts)) for each in (a, b)
        ]
        return device.bring(device.backend.value_set_distances(x, y, send(factors[used])))
