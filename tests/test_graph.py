"""Directed-edge signatures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gpuhaus as gh
from gpuhaus import graph
from tests import reference


def random_graph(seed, nodes, density):
    """Edges, relations, and each node's values. Some edges are listed both ways, and 0 is a hub."""
    rng = np.random.default_rng(seed)
    listed = rng.random((nodes, nodes)) < density
    listed[0] = True
    listed[3] = listed[:, 3] = False
    values = rng.normal(size=(nodes, nodes, 3))
    full = np.where(listed[..., None], values, -values.swapaxes(0, 1))
    return (
        np.argwhere(listed),
        values[listed],
        [full[u, (listed | listed.T)[u]] for u in range(nodes)],
    )


@pytest.mark.parametrize("density", [0.02, 0.7])
def test_against_brute_force(device, density):
    graphs, weights = [random_graph(1, 57, density), random_graph(2, 66, density)], [0.5, 0, 2]
    a, b = (graph.signatures(*map(device.put, each[:2])) for each in graphs)
    expected = [
        [
            sum(weights[r] * reference.point_set_distance(p[:, [r]], q[:, [r]]) for r in (0, 2))
            for q in graphs[1][2]
        ]
        for p in graphs[0][2][:12]
    ]
    found = device.get(graph.node_distances(a, b, weights=weights))
    assert_allclose(found[:12], expected, rtol=1e-12)
    assert_array_equal(device.get(graph.node_distances(b, a, weights=weights)), found.T)
    edges = [-np.inf, -1, 0, 0.5, np.inf]
    counts = [[np.histogram(each, edges)[0] for each in own.T] for own in graphs[0][2]]
    assert_array_equal(device.get(a.histograms([-2, -1, 0, 0.5, 1])), counts)


def test_sparse_matrices_keep_stored_zeros():
    edges, values, own = random_graph(3, 20, 0.1)
    values[5] = 0
    matrices = [sparse.coo_array((each, edges.T), shape=(22, 22)) for each in values.T]
    found, expected = graph.signatures(matrices), graph.signatures(edges, values, nodes=22)
    for node in range(22):
        assert_array_equal(found.values(node), expected.values(node))
    assert graph.signatures(matrices[0].tocsr()).values(0).shape == (1, len(own[0]))


def test_graphs_without_edges():
    lonely = graph.signatures([], [], nodes=2)
    assert_array_equal(graph.node_distances(lonely), np.zeros((2, 2)))
    assert np.isinf(graph.node_distances(graph.signatures([[0, 1]], [1]), lonely)).all()
    assert graph.node_distances(graph.signatures([], []), lonely).shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: graph.signatures([[0, 1], [0, 1]], [1, 2]), "from 0 to 1 is listed twice"),
        (lambda: graph.signatures([[0, -1]], [1]), "node numbers"),
        (lambda: graph.signatures([[0, 1]], [np.nan]), "NaN"),
        (lambda: graph.signatures([[0, 1]], [1, 2]), "a row for each"),
        (lambda: graph.signatures([[0, 5]], [1], nodes=3), "from 6"),
        (lambda: graph.node_distances(graph.signatures([[0, 1]], [1]), weights=[-1]), "at least 0"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(gh.InputError, match=cause):
        call()
