"""Group impressions of the same design, with scikit-learn over gpuhaus's distances."""

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import gpuhaus as gh
from gpuhaus import synthetic

prints = synthetic.prints(400)
distances = gh.pairwise_distances(prints)
clustering = AgglomerativeClustering(
    None, metric="precomputed", linkage="complete", distance_threshold=2
)
groups = clustering.fit_predict(distances)

agreement = adjusted_rand_score(np.arange(len(prints)) // 2, groups)
print(f"{groups.max() + 1} groups; adjusted Rand index against the 200 designs: {agreement:.3f}")
