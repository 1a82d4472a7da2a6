"""Classify prints with scikit-learn, from a sparse graph of their best matches."""

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.neighbors import KNeighborsClassifier

import gpuhaus as gh

prints, designs = gh.synthetic.prints(400), np.arange(200)
known, unknown = prints[::2], prints[1::2]
gallery = gh.Gallery(known)


def neighbour_graph(queries, k=3):
    scores, indices = gallery.search(queries, k)
    starts = np.arange(0, scores.size + 1, k)
    return csr_matrix((scores.ravel(), indices.ravel(), starts), shape=(len(queries), len(known)))


classifier = KNeighborsClassifier(1, metric="precomputed").fit(neighbour_graph(known), designs)
accuracy = classifier.score(neighbour_graph(unknown), designs)
print(f"{accuracy:.0%} of the prints were given their own design")
assert accuracy > 0.95
