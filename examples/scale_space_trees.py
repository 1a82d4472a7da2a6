"""Match two scale-space trees that undirected distances cannot tell apart.

Both are a path of three blobs whose scale doubles or halves at each edge. In one, the middle blob
is a parent of two finer ones. In the other, it has a coarser parent and one finer child.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from gpuhaus import graph

EDGES = np.array([[0, 1], [1, 2]])
QUERY = [8.0, 4.0, 2.0]  # each blob's scale
MODELS = {"fork": [2.0, 4.0, 2.0], "chain": [3.0, 6.0, 12.0]}


def log_relative_scales(scales):
    return np.diff(np.log2(scales)[EDGES]).ravel()


def undirected_distances(scales):
    weights = coo_array((np.abs(log_relative_scales(scales)), EDGES.T), shape=(3, 3))
    return shortest_path(weights.toarray(), directed=False)


query = graph.signatures(EDGES, log_relative_scales(QUERY))
costs = {}
for name, scales in MODELS.items():
    assert np.allclose(undirected_distances(QUERY), undirected_distances(scales))
    distances = graph.node_distances(query, graph.signatures(EDGES, log_relative_scales(scales)))
    rows, partners = linear_sum_assignment(distances)
    costs[name] = distances[rows, partners].sum()
    print(f"{name}: the same undirected distances; directed cost {costs[name]:g}, as {partners}")
assert costs["chain"] < 1e-9 < costs["fork"]
