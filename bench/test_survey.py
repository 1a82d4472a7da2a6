"""Every other public function: on a small, a usual and a large input, of odd sizes."""

import functools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpuhaus as gh
from bench.conftest import contours
from gpuhaus import detection, retrieval, synthetic, thresholding
from gpuhaus._backend.device import to_host

SIDES = 62, 610, 1930  # the last has ten times the pixels of the one before
ROUNDS = dict(zip(SIDES, (100, 9, 3), strict=True))  # Python takes some calls to reach its speed


@functools.lru_cache(1)
def inputs(kind, side):
    rng, shape = np.random.default_rng(0), (side, side + 36)
    if kind == "lines":
        return tuple(contours(2, shape))
    if kind in ("sparse", "dense"):
        return tuple(rng.random((2, *shape), np.float32) < (0.002 if kind == "sparse" else 0.5))
    if kind == "volumes":
        return tuple(contours(2 * 9, (side // 3, side // 3)).reshape(2, 9, side // 3, -1))
    if kind == "labels":
        bands = (np.arange(shape[1]) * 12 // shape[1] + 1).astype(np.uint8)
        return tuple(contours(2, shape) * bands)
    if kind == "points":
        return tuple(rng.normal(size=(2, side * side // 20, 3)))
    if kind == "prints":
        return (synthetic.prints(side // 4, 63),)
    if kind == "video":
        return tuple(
            rng.integers(0, 40, (2, 8, side // 3, side // 3), np.uint8)
            + 99 * contours(8, (side // 3,) * 2).view(np.uint8)
        )
    events = rng.random(shape) < 0.05
    return tuple((rng.uniform(0, 200, (2, *shape)) + 55 * events).astype(np.uint8))


LEVELS = np.arange(256)
# The kind of input, our call, and the baseline's.
JOBS = {
    "map, window 101": (
        "sparse",
        lambda a, b: gh.dissimilarity_map(a, b, 101),
        lambda s, a, b: s.baselines.dissimilarity_map(a, b, 101),
    ),
    "map, window 11": (
        "dense",
        lambda a, b: gh.dissimilarity_map(a, b, 11),
        lambda s, a, b: s.baselines.dissimilarity_map(a, b, 11),
    ),
    "Euclidean map, window 11": (
        "lines",
        lambda a, b: gh.dissimilarity_map(a, b, 11, metric="euclidean"),
        lambda s, a, b: s.windowed_map(a, b, 11, "euclidean"),
    ),
    "map with spacing, window 11": (
        "lines",
        lambda a, b: gh.dissimilarity_map(a, b, 11, spacing=1.0),
        lambda s, a, b: s.baselines.dissimilarity_map(a, b, 11) * 1.0,
    ),
    "3-D map, window 7": (
        "volumes",
        lambda a, b: gh.dissimilarity_map(a, b, 7),
        lambda s, a, b: s.windowed_map(a, b, 7),
    ),
    "adaptive map": (
        "lines",
        gh.adaptive_dissimilarity_map,
        lambda s, a, b: s.adaptive_map(a, b).astype(float),
    ),
    "difference map, window 10": (
        "lines",
        gh.difference_map,
        lambda s, a, b: s.difference_map(a, b, 10),
    ),
    "difference map, window 51": (
        "lines",
        lambda a, b: gh.difference_map(a, b, 51),
        lambda s, a, b: s.difference_map(a, b, 51),
    ),
    "median details": (
        "grey",
        lambda x, _: gh.median_details(x),
        lambda s, x, _: s.median_details(x),
    ),
    "Chebyshev transform, float32": (
        "sparse",
        lambda a, _: gh.distance_to_foreground(a, metric="chebyshev", dtype="f4"),
        lambda s, a, _: s.transform(a, "chebyshev"),
    ),
    "boundary": ("lines", lambda a, _: gh.boundary(a), lambda s, a, _: s.boundary(a)),
    "Hausdorff distance over regions": (
        "dense",
        lambda a, b: gh.hausdorff_distance(a, b, over="region"),
        lambda s, a, b: s.hausdorff_distance(a, b),
    ),
    "all pairs, modified distance": (
        "prints",
        lambda x: gh.pairwise_distances(x, measure="modified", over="region"),
        lambda s, x: s.modified_distances(x),
    ),
    "classic distance": (
        "points",
        gh.point_set_distance,
        lambda s, p, q: s.classic_point_distance(p, q),
    ),
    "modified distance": (
        "points",
        lambda p, q: gh.point_set_distance(p, q, variant="modified"),
        lambda s, p, q: s.modified_point_distance(p, q),
    ),
    "metrics of 12 labels": (
        "labels",
        lambda a, b: [each.hd for each in gh.label_metrics(a, b).values()],
        lambda s, a, b: s.label_distances(a, b),
    ),
    "threshold counts": (
        "grey",
        lambda x, y: gh.threshold_counts(x, y, LEVELS, LEVELS),
        lambda s, x, y: s.threshold_counts(x, y),
    ),
    "Kapur's threshold": (
        "grey",
        lambda x, _: thresholding.threshold_kapur(x),
        lambda s, x, _: s.threshold_kapur(x),
    ),
    "fusion by support": (
        "dense",
        lambda a, b: thresholding.fuse(a, b).mask,
        lambda s, a, b: s.fuse(a, b),
    ),
    "Euler number": (
        "lines",
        lambda a, _: thresholding.euler_number(a),
        lambda s, a, _: s.euler_number(a),
    ),
    # These have no peer.
    "simplex thresholds": (
        "grey",
        lambda x, y: gh.threshold_mutual_information(x, y, 16, method="simplex").quality,
        None,
    ),
    "thresholds in tiles of 128": (
        "grey",
        lambda x, y: thresholding.threshold_tiles(x, y, 128).quality,
        None,
    ),
    "total correlation of three": (
        "grey",
        lambda x, y: thresholding.threshold_total_correlation([x, y, x // 2 + y // 2]).quality,
        None,
    ),
    "surface peaks": ("grey", lambda x, y: len(thresholding.surface_peaks(x, y, 32)), None),
    "foreground in 8 frames": (
        "video",
        lambda a, b: detection.detect_foreground(a, b, gap=0).masks.any(),
        None,
    ),
    "training, 200 pairs": (
        "prints",
        lambda x: retrieval.train(x, *retrieval.pairs_of_groups(np.arange(len(x)) // 2, 100)).level,
        None,
    ),
}


def plain(result):
    return (
        [to_host(each) for each in result] if isinstance(result, list | tuple) else to_host(result)
    )


def cases():
    for name, (*_, peer) in JOBS.items():
        runners = ["cpu", "baseline"] if peer else ["cpu"]
        yield from ((name, side, runner) for side in SIDES for runner in runners)
        yield pytest.param(name, SIDES[-1], "gpu", marks=pytest.mark.gpu)


@pytest.mark.parametrize(("name", "side", "runner"), list(cases()))
def test_function(request, measure, benchmark, rehearsing, name, side, runner):
    kind, job, peer = JOBS[name]
    cupy = request.getfixturevalue("cupy") if runner == "gpu" else None
    arrays = inputs(kind, SIDES[0] if rehearsing else side)
    case = f"{name}, {kind}, {'x'.join(map(str, arrays[0].shape))}"
    with gh.use_device("cpu"), gh.use_threads(1):
        expected = job(*arrays)
        if runner == "cpu":
            tracemalloc.start()
            job(*arrays)
            benchmark.extra_info["peak_bytes"] = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
    if runner == "baseline":
        job = functools.partial(peer, pytest.importorskip("bench.survey_baselines"))
    if cupy:
        arrays = list(map(cupy.asarray, arrays))
    assert_allclose(plain(job(*arrays)), expected, rtol=1e-4)
    measure(case, runner, lambda: job(*arrays), cupy=cupy, rounds=ROUNDS[side])


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline"])
def test_two_huge_images(measure, runner):
    baselines = pytest.importorskip("bench.baselines")
    a, b = (np.tile(each, (12, 12)) for each in contours(2, (1001, 1333)))
    job = baselines.dissimilarity_map if runner == "baseline" else gh.dissimilarity_map
    assert_allclose(
        job(a, b, 10)[:900, :900],
        baselines.dissimilarity_map(a[:999, :999], b[:999, :999], 10)[:900, :900],
    )
    measure("one map, 12012x15996, window 10", runner, lambda: job(a, b, 10), rounds=2)
