"""What `gpuhaus pairs --fit moments` and `gpuhaus search` find.

python experiments/retrieval_scores.py DATA
"""

import numpy as np
from data_sets import files, omniglot_runs, show

import gpuhaus as gh
from gpuhaus import io, retrieval


def by_pairs(gallery, queries, k, upright=False):
    return gh.Gallery(io.load_pictures(gallery, fit="moments")).search(queries, k).indices


def by_search(gallery, queries, k, upright=False):
    return retrieval.TwinFinder(gallery, upright=upright).search(queries, k).indices


def figures(best):
    def hits(name, k):
        """Whether each image's k best matches, itself left out, are of its group."""
        paths, groups = files(name)
        return groups[best(paths, None, k)] == groups[:, None]

    yield "woodcuts: a twin first, of 26", hits("cordel-woodcuts", 1).sum()
    firsts = [best(known, new, 1, upright=True)[:, 0] for new, known in omniglot_runs()]
    yield "Omniglot error, with `--upright`", f"{(firsts != np.arange(20)).mean():.2%}"
    # By custom a query counts among its own 40 nearest.
    yield "MPEG-7 bull's-eye", f"{(hits('mpeg7-shape1', 39).sum(axis=1) + 1).mean() / 20:.1%}"
    for name, k in (("kimia99", 10), ("kimia216", 11)):
        yield f"{name}: right at ranks 1 to {k}", " ".join(map(str, hits(name, k).sum(axis=0)))


if __name__ == "__main__":
    both = zip(figures(by_pairs), figures(by_search), strict=True)
    show(["", "`pairs`", "`search`"], ((*a, b[1]) for a, b in both))
