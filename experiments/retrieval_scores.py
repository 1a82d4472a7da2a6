"""What `gpuhaus pairs` and `gpuhaus search` find, with `--fit moments` and no other option.

python experiments/retrieval_scores.py DATA
"""

import numpy as np
from data_sets import load, omniglot_runs, show
from sklearn.metrics import average_precision_score

import gpuhaus as gh
from gpuhaus import retrieval


def hits(masks, groups, k, rerank):
    """Whether each image's k best matches, itself left out, are of its group."""
    return groups[retrieval.Searcher(masks, rerank=rerank).search(k=k)[1]] == groups[:, None]


def figures(rerank):
    masks, groups = load("cordel-woodcuts")
    yield "woodcuts: a twin first, of 26 (tuned on)", hits(masks, groups, 10, rerank)[:, 0].sum()
    pairs, similar = retrieval.pairs_of_groups(groups)
    scores = (
        retrieval.score_pairs(masks, pairs) if rerank else gh.pairwise_distances(masks)[*pairs.T]
    )
    yield (
        "woodcuts: average precision, all pairs (tuned on)",
        f"{average_precision_score(similar, -scores):.3f}",
    )

    firsts = [
        retrieval.Searcher(known, rerank=rerank).search(new, k=1)[1]
        for new, known in omniglot_runs()
    ]
    wrong = np.array(firsts)[..., 0] != np.arange(20)
    for part, runs in (
        ("runs 1 to 10 (tuned on)", wrong[:10]),
        ("runs 11 to 20", wrong[10:]),
        ("all 400", wrong),
    ):
        yield f"Omniglot error, {part}", f"{runs.mean():.2%}"

    # By custom a query counts among its own 40 nearest.
    yield (
        "MPEG-7 bull's-eye",
        f"{(hits(*load('mpeg7-shape1'), 39, rerank).sum(axis=1) + 1).mean() / 20:.1%}",
    )
    for name, k, note in (("kimia99", 10, " (tuned on)"), ("kimia216", 11, "")):
        yield (
            f"{name}: right at ranks 1 to {k}{note}",
            " ".join(map(str, hits(*load(name), k, rerank).sum(axis=0))),
        )


if __name__ == "__main__":
    show(
        ["", "`pairs`", "`search`"],
        [(*a, b[1]) for a, b in zip(figures(False), figures(True), strict=True)],
    )
