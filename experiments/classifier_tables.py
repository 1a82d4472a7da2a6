"""Tables 1 to 3 of Baudrier and others (2007), on other images.

    python experiments/classifier_tables.py DATA

Each figure is the mean, over random halvings of the groups, of the test half's rates for similar
and dissimilar pairs. No group is in both halves.
"""

import numpy as np
from data_sets import load, show

import gpuhaus as gh
from gpuhaus import retrieval

SETS = {"cordel-woodcuts": 20, "mpeg7-shape1": 4}  # halvings, each used both ways round
LEVELS = range(6)


def halvings(groups, count):
    """(training, test), each of pairs and whether they are similar."""
    rng, sizes = np.random.default_rng(0), np.bincount(groups)
    for _ in range(count):
        # Dealt out in order of size, so that both halves have twins.
        sides = np.lexsort((rng.random(len(sizes)), sizes > 1)).argsort() % 2
        halves = []
        for members in (np.flatnonzero(sides[groups] == side) for side in (0, 1)):
            members = rng.permutation(members)
            pairs, similar = retrieval.pairs_of_groups(groups[members], 600)
            halves.append((members[pairs], similar))
        yield from (halves, halves[::-1])


def rates(found, similar):
    return found[similar].mean(), 1 - found[~similar].mean()


def of_the_map(cumulative=False, **options):
    def run(masks, training, test):
        model = retrieval.train(masks, *training, cumulative=cumulative, **options)
        return rates(retrieval.score_pairs(masks, test[0], model=model) < 0.5, test[1])

    return run


def of_a_feature(feature):
    """The same nearest-mean rule and choice of level, on another feature of a pair."""

    def run(masks, training, test):
        results = []
        for images in gh.median_pyramid(masks, LEVELS[-1], axes=(1, 2)):
            known, unknown = (feature(*images[pairs.T]) for pairs, _ in (training, test))
            near, far = known[training[1]].mean(axis=0), known[~training[1]].mean(axis=0)
            found = [
                ((x - near) ** 2).sum(axis=1) < ((x - far) ** 2).sum(axis=1)
                for x in (known, unknown)
            ]
            results.append((sum(rates(found[0], training[1])), rates(found[1], test[1])))
        return max(results, key=lambda each: each[0])[1]

    return run


def global_distance(a, b):
    # The adaptive map's largest value is the Hausdorff distance over the regions.
    distances = gh.adaptive_dissimilarity_map(a, b, axes=(1, 2)).max(axis=(1, 2))
    return np.minimum(distances, a.shape[1])[:, None]


def difference_histogram(a, b):
    maps = gh.difference_map(a, b, axes=(1, 2))
    return np.array([np.bincount(each.ravel(), minlength=101) / each.size for each in maps])


ROWS = [
    *(
        (
            f"Table 1: level {level}, window {80 >> level or 1}",
            paper,
            of_the_map(levels=[level], window=max(80 >> level, 1)),
        )
        for level, paper in ((0, "72 / 86"), (3, "84 / 95"), (5, "62 / 72"))
    ),
    *(
        (f"Table 2: level {level}, window 10", paper, of_the_map(levels=[level]))
        for level, paper in enumerate(
            ["78 / 92", "78 / 86", "76 / 94", "82 / 94", "70 / 90", "62 / 72"]
        )
    ),
    ("Table 3: the map, at its best level", "84 / 95", of_the_map()),
    ("Table 3: the global distance", "46 / 70", of_a_feature(global_distance)),
    ("Table 3: the difference map", "66 / 78", of_a_feature(difference_histogram)),
    ("the map, aligned", "", of_the_map(align=True)),
    ("aligned and cumulative, as `gpuhaus train`", "", of_the_map(align=True, cumulative=True)),
]

if __name__ == "__main__":
    columns = []
    for name, count in SETS.items():
        masks, groups = load(name)
        splits = list(halvings(groups, count))
        means = [np.mean([run(masks, *split) for split in splits], axis=0) for *_, run in ROWS]
        columns.append([f"{100 * similar:.1f} / {100 * other:.1f}" for similar, other in means])
    rows = [(*row[:2], *cells) for row, *cells in zip(ROWS, *columns, strict=True)]
    show(["% right: similar / dissimilar", "the paper, on other images", *SETS], rows)
