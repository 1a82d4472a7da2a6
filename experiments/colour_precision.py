"""Precision in the top 50 on Corel-1000, beside Table 2 of Xu and others (2016).

python experiments/colour_precision.py DATA
"""

import numpy as np
from data_sets import folder, show

from gpuhaus.colour import ColourIndex

CLASSES = {"elephants": 5, "buses": 3, "buildings": 2, "flowers": 6, "dinosaurs": 4}
METHODS = {
    "global, Euclidean": (0, {"metric": "euclidean"}),
    "rings, Euclidean, equal weights": (3, {"metric": "euclidean", "weights": [1] * 4}),
    "rings, Hellinger, equal weights": (3, {"weights": [1] * 4}),
    "rings, Hellinger, middle doubled (the default)": (3, {}),
}

rows = [
    ("the paper: global", "", "", 0.43, 0.45, 0.51, 0.56, 0.65),
    ("the paper: rings", "", "", 0.85, "0.70", 0.75, 0.89, 0.87),
]
for method, (rings, options) in METHODS.items():
    index = ColourIndex.from_pictures(folder("corel1000"), rings=rings)
    classes = np.array([int(name.partition(".")[0]) // 100 for name in index.names])
    among, others = (
        (classes[index.search(queries, 50, **options)[1]] == classes[:, None]).mean(axis=1)
        for queries in (index.histograms, None)
    )
    by_class = (f"{among[classes == number].mean():.2f}" for number in CLASSES.values())
    rows.append((method, f"{among.mean():.3f}", f"{others.mean():.3f}", *by_class))
show(["", "all 1,000 queries", "query left out", *CLASSES], rows)
