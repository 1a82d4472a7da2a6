"""One call of every public array function, with another value for each of its keywords."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gpuhaus as gh
from gpuhaus import colour, detection, graph, io, jobs, retrieval, synthetic, thresholding

_rng = np.random.default_rng(0)
PRINTS = synthetic.prints(8, 24)
PRINTS[:4, 5:16, 4:12] = PRINTS[2:6, 9:22, 10:20] = True
A, B = PRINTS[0], PRINTS[2]
LABELS = PRINTS[0] + 2 * PRINTS[3], PRINTS[1] + 2 * PRINTS[2]
X, Y, Z = (
    (_rng.gamma(2, 9, (24, 24)) + 30 * PRINTS[i]).clip(0, 127).astype(int) for i in (0, 1, 1)
)
P, Q = _rng.integers(0, 100, (2, 20, 2))
VIDEO = _rng.integers(0, 37, (2, 6, 12, 12)) + 90 * PRINTS[:6, :12, :12]
RGB = _rng.integers(0, 128, (3, 9, 7, 3), np.uint8)
RINGS = _rng.dirichlet(np.ones(72), (5, 2))
PAIRS, SIMILAR = np.array([[0, 1], [2, 3], [4, 5], [0, 2], [1, 5], [3, 6]]), np.arange(6) < 3
EDGES, RELATIONS = np.array([[0, 1], [1, 2], [1, 3]]), np.array([[1, 2], [3, 1], [5, 9]])
BOXES = np.array([[2, 2, 8, 9], [10, 10, 20, 21]])
HALF = np.arange(24 * 24).reshape(24, 24) < 300


class Call(NamedTuple):
    """`changes` has, for each keyword, a value that changes the result.

    A tuple of (other keywords, value) is for one that needs company.
    """

    function: Any
    arrays: tuple
    changes: dict
    keywords: dict = {}  # noqa: RUF012
    covers: Any = None  # the public name, where `function` wraps it


class With(NamedTuple):
    company: dict
    value: Any


def _model():
    with gh.use_device("cpu"):
        return retrieval.train(PRINTS, PAIRS, SIMILAR, levels=[0])


_MAP = {"window": 3, "step": 2}
_SPACE = {"metric": "cityblock", "spacing": (2, 1), "axes": With({"stacked": True}, (1, 2))}
_TRANSFORM = _SPACE | {"dtype": np.float32}
_STACKED = {"axes": _SPACE["axes"]}
_VARIANTS = {
    "directed": With({"swapped": True}, True),
    "metric": "cityblock",
    "fraction": With({"variant": "trimmed"}, 0.5),
    "neighbour": With({"variant": "censored"}, 9),
    "radius": With({"variant": "doubly_modified", "radius": 90}, 1),
    "penalty": With({"variant": "doubly_modified", "radius": 1}, 50),
}
_MASK_WEIGHTS = {"weights": With({"variant": "weighted", "weights": A * 0 + 1}, X)}
_METRICS = {
    "spacing": (2, 1),
    "percentile": 50,
    "tolerance": 3,
    "convention": "deepmind",
    "per_component": True,
    "ignore": 0,
    "boundary_width": 2,
    "lesion_iou": 0.1,
    "surface_distances": True,
    "both_empty": With({"emptied": True, "ignore": 1}, "perfect"),
}
_METRICS |= _STACKED | {"empty": With({"emptied": True}, "nan")}
_SIGNALS = {"thresholds": 4, "mask": X < 40}
_ROWS = {"axes": (1,)}
_TRAINING = {
    "window": 4,
    "step": 3,
    "levels": [1],
    "align": True,
    "proportional": With({"levels": [1]}, True),
    "cumulative": False,
}
_ONES = np.ones(20)


def _trained(*args, **keywords):
    return np.array(retrieval.train(*args, **keywords).weights)


def _classified(images, labels, **keywords):
    pairs = images.reshape(-1, 2, *images.shape[1:]) if images.ndim == 3 else images
    return retrieval.PairClassifier(**keywords).fit(pairs, labels).decision_function(pairs)


def _searched(kind, *search_keywords):
    def search(images, queries, **keywords):
        own = {name: keywords.pop(name) for name in search_keywords if name in keywords}
        return kind(images, **keywords).search(queries, **{"k": 2} | own)

    return search


def _within(images, queries, **keywords):
    gallery = gh.Gallery(images)
    gallery.add(queries)
    return gallery.within(queries, **keywords).toarray().tolist()


def _thresholded(first, second, **keywords):
    frames = detection.threshold_frames(first, second, **keywords)
    return [
        [float(each) for each in (*frame.found.thresholds, frame.found.iterations)]
        for frame in frames
    ]


def _pairwise(x, y, variant="classic", **keywords):
    return gh.pairwise_distances(x, y, measure=variant, **{"over": "region"} | keywords)


def _signatures(edges, relations, **keywords):
    made = graph.signatures(edges, relations, **keywords)
    return made.values(1), made.histograms([-9, 0, 9])


def _tracked(x, y, worse, mask=None, **keywords):
    tracker = thresholding.Tracker(**keywords)
    found = [tracker.update(x, other, mask=mask) for other in (y, y, y, worse)]
    return [(*each[:3], int(each.method == "full")) for each in found]


CALLS = [
    Call(gh.dissimilarity_map, (A, B), _MAP | _SPACE),
    Call(gh.adaptive_dissimilarity_map, (A, B), _SPACE),
    Call(gh.difference_map, (A, B), _MAP | _STACKED),
    Call(
        gh.median_pyramid,
        (X,),
        {"axes": With({"stacked": True, "axes": (0, 1)}, (1, 2))},
        {"levels": 2},
    ),
    Call(gh.median_details, (X,), {"axes": With({"stacked": True, "axes": (0, 1)}, (1, 2))}),
    Call(gh.pairwise_histograms, (PRINTS, PRINTS[:3]), _MAP | {"level": 1}),
    Call(gh.pairwise_distances, (PRINTS, PRINTS[:3]), _MAP | {"level": 1}),
    Call(
        _pairwise,
        (PRINTS[:3], PRINTS[3:]),
        _VARIANTS
        | _MASK_WEIGHTS
        | {"spacing": 2, "over": With({"variant": "modified"}, "boundary"), "level": 1},
        covers=gh.pairwise_distances,
    ),
    Call(
        _searched(gh.Gallery, "k", "weights"),
        (PRINTS, PRINTS[:2]),
        _MAP | {"level": 1, "k": 3, "weights": [0, 0, 1, 1, 4, 9]},
        covers=gh.Gallery,
    ),
    Call(_within, (PRINTS, PRINTS[:2]), {"score": 3}, covers=gh.Gallery),
    Call(gh.distance_to_foreground, (A,), _TRANSFORM | {"return_indices": True}),
    Call(gh.signed_distance, (A,), _TRANSFORM),
    Call(gh.label_distances, LABELS[:1], _TRANSFORM),
    Call(gh.boundary, (A,), _STACKED),
    Call(
        gh.hausdorff_distance,
        (A, B),
        _VARIANTS
        | _MASK_WEIGHTS
        | _SPACE
        | {
            "variant": "modified",
            "witness": True,
            "over": With({"variant": "modified"}, "boundary"),
        },
        {"over": "region"},
    ),
    Call(
        gh.point_set_distance,
        (P, Q),
        _VARIANTS
        | {
            "variant": "modified",
            "witness": True,
            "weights": With({"variant": "weighted", "weights": (_ONES, _ONES)}, (P[:, 0], Q[:, 0])),
        },
    ),
    Call(
        gh.pairwise_point_set_distances,
        (P[None], Q[None]),
        _VARIANTS
        | {
            "variant": "modified",
            "weights": With(
                {"variant": "weighted", "weights": ([_ONES], [_ONES])}, ([P[:, 0]], [Q[:, 0]])
            ),
        },
    ),
    Call(gh.mask_metrics, (A, B), _METRICS),
    Call(
        gh.label_metrics,
        LABELS,
        _METRICS | {"labels": [2], "both_empty": With({"labels": [9]}, "perfect")},
    ),
    Call(_signatures, (EDGES, RELATIONS), {"nodes": 6}, covers=graph.signatures),
    Call(
        lambda e, r, **k: graph.node_distances(graph.signatures(e, r), **k),
        (EDGES, RELATIONS),
        {"weights": [1, 3]},
        covers=graph.node_distances,
    ),
    Call(
        gh.threshold_counts,
        (X, Y),
        {"mask": HALF} | _ROWS,
        {"thresholds_x": [9, 70], "thresholds_y": [5]},
    ),
    Call(gh.mutual_information_surface, (X, Y), _SIGNALS | _ROWS, {"thresholds": 9}),
    Call(
        gh.threshold_mutual_information,
        (X, Y),
        _SIGNALS | _ROWS | {"method": With({"thresholds": 2}, "simplex")},
        {"thresholds": 9},
    ),
    Call(thresholding.threshold_kapur, (X,), _SIGNALS | _ROWS, {"thresholds": 9}),
    Call(
        lambda *s, **k: thresholding.threshold_total_correlation(s, **k),
        (X, Y, Z),
        {"thresholds": 2, "mask": HALF} | _ROWS,
        {"thresholds": 9},
        thresholding.threshold_total_correlation,
    ),
    Call(
        thresholding.threshold_tiles,
        (X, Y),
        _SIGNALS | {"method": With({"thresholds": 2}, "simplex")},
        {"tile": 12, "thresholds": 9},
    ),
    Call(thresholding.surface_peaks, (X, Y), _SIGNALS, {"thresholds": 9}),
    Call(
        thresholding.first_clean_peak,
        (X, Y),
        _SIGNALS | {"most_euler": With({"most_euler": 99}, 0), "most_share": 0.01},
        {"thresholds": 9, "most_share": 0.9, "most_euler": 99},
    ),
    Call(
        _tracked,
        (X, X // 2 + Y // 8, X // 3 + Y // 3),
        _SIGNALS | {"collapse": With({"least_quality": 0, "collapse": 1}, 0), "least_quality": 1},
        {"thresholds": 9},
        thresholding.Tracker,
    ),
    Call(thresholding.detect, (X,), {}, {"threshold": 40}),
    Call(thresholding.euler_number, (A,), {}),
    Call(
        thresholding.fuse,
        (A, B),
        {"method": "and", "axes": With({"stacked": True, "axes": (0, 1)}, (1, 2))},
    ),
    Call(thresholding.per_point, (X[:2, :2],), {}, {"tile": 3, "shape": (5, 6)}),
    Call(
        lambda frames, frame, leave_out=(), **k: detection.BackgroundModel(frames, **k).score(
            frame, leave_out=leave_out
        ),
        (VIDEO[0], VIDEO[1, 0]),
        {"least_width": 50, "leave_out": [0]},
        {"least_width": 2},
        detection.BackgroundModel,
    ),
    Call(
        lambda video, **k: list(detection.background_scores(video, **k)),
        (VIDEO[0],),
        {"samples": 3, "gap": 0},
        {"gap": 1},
        detection.background_scores,
    ),
    Call(
        lambda a, b, **k: detection.detect_foreground(
            a, b, **{"tracker": thresholding.Tracker(8)} | k
        )[0],
        tuple(VIDEO),
        {
            "samples": 3,
            "gap": 0,
            "fusion": With({"gap": 0}, "or"),
            "tracker": thresholding.Tracker(2, least_quality=1),
        },
        {"gap": 1},
        detection.detect_foreground,
    ),
    Call(
        _thresholded,
        tuple(VIDEO),
        {"thresholds": 3, "method": "simplex", "background": True},
        {"thresholds": 9},
        detection.threshold_frames,
    ),
    Call(detection.match_boxes, (BOXES[None], BOXES[None] + 1), {"least_overlap": 0.95}),
    Call(colour.ring_histograms, (RGB,), {"rings": 2}),
    Call(colour.global_histograms, (RGB,), {}),
    Call(colour.distances, (RINGS, RINGS[:2]), {"weights": [1, 3], "metric": "euclidean"}),
    Call(
        _searched(colour.ColourIndex, "k", "weights", "metric", "stop_below"),
        (RINGS, RINGS[:2]),
        {"k": 3, "weights": [1, 3], "metric": "euclidean", "stop_below": 0.1},
        covers=colour.ColourIndex,
    ),
    Call(
        _searched(retrieval.Searcher, "k"),
        (PRINTS, PRINTS[2:]),
        {"rerank": False, "k": 3, "shortlist": With({"window": 1, "step": 30}, 2), "model": _model}
        | {name: With({"rerank": False}, 2) for name in ("window", "step", "level")},
        covers=retrieval.Searcher,
    ),
    Call(retrieval.score_pairs, (PRINTS, PAIRS, PRINTS[::-1].copy()), {"model": _model}),
    Call(retrieval.explain, (A, B), {"model": _model}),
    Call(
        retrieval.duplicate_groups,
        (np.array([[1], [9], [5]]), np.array([[1], [0], [0]])),
        {},
        {"below": 2},
    ),
    Call(retrieval.pairs_of_groups, (np.arange(6) // 2,), {"most": 2}),
    Call(_trained, (PRINTS, PAIRS, SIMILAR), _TRAINING, {"levels": [0]}, retrieval.train),
    Call(
        _classified, (PRINTS[PAIRS], SIMILAR), _TRAINING, {"levels": [0]}, retrieval.PairClassifier
    ),
]


def _ran(x, y=None, **keywords):
    with tempfile.TemporaryDirectory() as folder:
        run = jobs.run_pairs(x, y, store=Path(folder, "store"), **keywords)
        if not run.status().finished:
            return []
        stored = run.top() if run.keep == "top" else run.scores()
        return stored, len(run.column_blocks())


_READING = {
    "foreground": "dark",
    "fit": With({"size": 24}, "moments"),
    "size": With({"fit": "stretch"}, (12, 20)),
}


def _twins(gallery, queries, k=2, **keywords):
    found = retrieval.TwinFinder(gallery, **keywords).search(queries, k)
    return found.scores, found.indices, found.matrices


def _compared(a, b, **keywords):
    found = retrieval.compare(a, b, **keywords)
    return found.changes, [region[:4] for region in found.regions]


_TURNED = np.rot90(np.pad(A, 2))

# These take host arrays, and give them.
HOST_CALLS = [
    Call(
        _twins,
        (PRINTS[:3], _TURNED[None]),
        {"upright": True, "reading": lambda: io.Reading("dark")},
        covers=retrieval.TwinFinder,
    ),
    Call(retrieval.register, (A, _TURNED), {"upright": True}),
    Call(
        _compared,
        (np.pad(A, 2), _TURNED),
        {
            "regions": 0,
            "upright": With({"align": True}, True),
            "align": True,
            "foreground": "dark",
            "fit": "stretch",
            "size": With({"fit": "stretch"}, 12),
        },
        covers=retrieval.compare,
    ),
    Call(
        lambda x, **k: io.load_pictures(x, **k).masks, (PRINTS,), _READING, covers=io.load_pictures
    ),
    Call(
        _ran,
        (PRINTS, PRINTS[:5]),
        _MAP
        | _READING
        | {"level": 1, "top": 2, "keep": "scores", "tile": 4, "shard": With({"tile": 4}, (0, 2))},
        covers=jobs.run_pairs,
    ),
]


def name_of(call):
    return (call.covers or call.function).__name__


def leaves(result):
    """Every number of a result, as a list of arrays of any library, or of plain values."""
    if isinstance(result, dict):
        result = list(result.items())
    if isinstance(result, list | tuple):
        return [leaf for part in result for leaf in leaves(part)]
    return [] if result is None else [result]
