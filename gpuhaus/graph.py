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

_CPU_SECONDS_PER_VALUE_PAIR = 2e-10
_MOST_NODES = 2**31


@accepts_dlpack
class Signatures(Generic[ArrayT]):
    """Each node's relations to its neighbours, as `signatures` makes them.

    ``len()`` gives the number of nodes. Compare two graphs' signatures with `node_distances`.

    Attributes
    ----------
    relations : int
        How many relations each edge carries.
    """

    def __init__(self, sets: ValueSets, home: Device) -> None:
        self._sets = sets
        self._home = home

    def __len__(self) -> int:
        return len(self._sets.starts) - 1

    def __repr__(self) -> str:
        return f"<Signatures: nodes={len(self)}, relations={self.relations}>"

    @property
    def relations(self) -> int:
        """How many relations each edge carries."""
        return len(self._sets.values)

    def values(self, node: int) -> ArrayT:
        """List one node's relations to its neighbours.

        Parameters
        ----------
        node : int
            The node's number, from 0.

        Returns
        -------
        array of float64, shape (relations, neighbours)
            Each row is sorted by itself, so a column does not stand for one neighbour.

        Raises
        ------
        InputError
            If there is no such node.
        """
        node = checks.whole_number(node, "node", 0, len(self) - 1)
        first, stop = self._sets.starts[node : node + 2]
        return self._home.asarray(self._sets.values[:, first:stop].copy())

    def histograms(self, edges: AnyArray) -> ArrayT:
        """Count each node's neighbours by the value of each relation.

        Parameters
        ----------
        edges : 1-D array
            The rising edges of the bins. A bin holds its lower edge. Values past either end count
            in the bin at that end.

        Returns
        -------
        array of int64, shape (nodes, relations, bins)
            How many neighbours fall in each bin.

        Raises
        ------
        InputError
            If the edges are not two or more rising numbers.

        Examples
        --------
        >>> signatures([[0, 1]], [-0.5]).histograms([-1, 0, 1]).tolist()
        [[[1, 0]], [[0, 1]]]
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
    """Describe each node of a graph by its oriented relations to its neighbours.

    A relation is a number on a directed edge, such as the log of the ratio of two nodes' scales.
    Where only one direction of an edge is listed, the reverse gets the negative relations.

    Parameters
    ----------
    edges : array of shape (edges, 2), or scipy.sparse matrices
        The numbers of the nodes that each edge goes from and to. Or a square sparse matrix, or a
        list with one for each relation, whose stored entry ``[u, v]`` is the relation from u to v.
        A stored 0 is an edge.
    relations : array of shape (edges,) or (edges, relations), optional
        The relations on each edge. They are required with an array of edges, and refused with
        sparse matrices.
    nodes : int, optional
        How many nodes there are. It is needed only if the last ones have no edge.

    Returns
    -------
    Signatures
        The description, to pass to `node_distances`.

    Raises
    ------
    InputError
        If the shapes do not fit, a relation is not finite, or an edge is listed twice with
        different relations.

    Examples
    --------
    >>> chain = signatures([[0, 1], [1, 2]], [-0.7, -0.5])
    >>> chain
    <Signatures: nodes=3, relations=1>
    >>> chain.values(1)
    array([[-0.5,  0.7]])
    """
    matrices = list(edges) if isinstance(edges, list | tuple) else [edges]
    least = 0
    if matrices and all(map(_is_sparse, matrices)):
        if relations is not None:
            raise InputError(
                "relations has no use with sparse matrices, whose entries are the relations"
            )
        edges, relations, least = _from_sparse(matrices)
    elif relations is None:
        raise InputError("an array of edges needs relations, one row for each edge")
    home = Device.of(edges, relations)
    pairs = _on_host(edges, "edges")
    values = _on_host(relations, "relations").astype(np.float64)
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
    """Measure the distance between every node of one graph and every node of another.

    For each relation, it takes the Hausdorff distance between the two nodes' sets of values. The
    result is the weighted sum of those.

    Parameters
    ----------
    a : Signatures
        The graph of the result's rows, from `signatures`.
    b : Signatures, optional
        The graph of the result's columns. By default, `a` is compared with itself.
    weights : sequence of float, optional
        A weight of at least 0 for each relation, 1 by default. They are not rescaled.

    Returns
    -------
    array of float64, shape (nodes of a, nodes of b)
        The distances. Two nodes without edges are at 0, and such a node is infinitely far from any
        that has an edge.

    Raises
    ------
    InputError
        If the graphs differ in their number of relations, or the weights do not fit them.
    TooLargeError
        If the result would not fit in memory.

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
    factors = np.ones(a.relations)
    if weights is not None:
        factors = _on_host(weights, "weights").astype(float)
    if factors.shape != (a.relations,) or not (np.isfinite(factors) & (factors >= 0)).all():
        raise InputError(f"weights must be {a.relations} finite numbers of at least 0")
    if not (used := factors > 0).any():
        raise InputError("the weights are all 0")
    size = 8 * len(a) * len(b)
    home = Device.of(a._home, b._home)
    seconds = a._sets.values.size * b._sets.values.shape[1] * _CPU_SECONDS_PER_VALUE_PAIR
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
