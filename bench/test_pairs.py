"""The main job, preparation included."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from bench import gpu_baselines
from bench.conftest import contours
from gpuhaus import synthetic

# Images a side of the matrix, shape, window, and the target ratio to the baseline.
CASES = [
    (512, (64, 64), 10, 100),
    (128, (256, 256), 10, 60),
    (64, (512, 512), 10, 50),
    (128, (512, 512), 10, 50),
    (512, (28, 28), 5, 12),
    (256, (105, 105), 20, 12),
    (256, (65, 65), 35, 12),
    (128, (13, 1000), 7, 12),
    (64, (130, 1000), 35, 12),
    (64, (333, 777), 17, 12),
    (32, (1024, 1024), 3, 12),
    (32, (1000, 1001), 21, 12),
    (32, (1024, 1024), 35, 12),
]
each_case = pytest.mark.parametrize(("n", "shape", "window", "target"), CASES, ids=str)


@functools.lru_cache(1)
def collections(n, shape):
    return contours(n, shape), contours(n, shape, seed=1)


def describe(n, shape, window, target):
    case = f"all pairs, {shape[0]}x{shape[1]}, window {window}, {n} x {n} images"
    return case, {"count": n * n, "unit": "pair", "target": target}


SEARCH = "top-10 of a collection, 64x64, window 10"


@pytest.mark.gpu
@pytest.mark.parametrize("runner", ["cpu", "threads"])
def test_search(measure, rehearsing, runner):
    n = 12 if rehearsing else 4096
    prints = synthetic.prints(n)
    with gh.use_device("cpu"):
        assert_array_equal(gh.Gallery(prints).search()[1][:, 0], np.arange(n) ^ 1)
    work = {"count": n * (n - 1) // 2, "unit": "pair", "rounds": 3}
    measure(SEARCH, runner, lambda: gh.Gallery(prints).search(), **work)


@pytest.mark.parametrize("queries", [1, 8])
@pytest.mark.parametrize(("n", "side"), [(32768, 64), (2048, 256)])
def test_a_few_queries(measure, n, side, queries):
    prints = synthetic.prints(n, side)
    with gh.use_device("cpu"):
        gallery = gh.Gallery(prints)
        assert_array_equal(gallery.search(prints[:queries])[1][:, 0], np.arange(queries))
    case = f"top-10 of {queries} against {n:,}, {side}x{side}, window 10"
    measure(case, "cpu", lambda: gallery.search(prints[:queries]), count=n * queries, unit="pair")


@pytest.mark.gpu
def test_search_on_the_gpu(measure, cupy, rehearsing):
    n = 12 if rehearsing else 32768
    prints = cupy.asarray(synthetic.prints(n))
    assert np.mean(gh.Gallery(prints).search()[1].get()[:, 0] == np.arange(n) ^ 1) > 0.99
    work = {"count": n * (n - 1) // 2, "unit": "pair", "rounds": 3, "cupy": cupy}
    measure(SEARCH, "gpu", lambda: gh.Gallery(prints).search(), **work)


@pytest.mark.gpu
@pytest.mark.parametrize("form", ["filters", "words"])
def test_search_composed_from_cupy(measure, cupy, rehearsing, form):
    if rehearsing:
        from scipy import ndimage

        xp, prints = np, synthetic.prints(12)
    else:
        from cupyx.scipy import ndimage

        xp, prints = cupy, synthetic.prints(2048)
    with gh.use_device("cpu"):
        expected = gh.pairwise_distances(prints[:4], prints)
    there, top_k = xp.asarray(prints), getattr(gpu_baselines, f"top_k_by_{form}")
    indices = cupy.asnumpy(top_k(xp, ndimage, there[:4], there, 10, 10))
    assert_array_equal(np.take_along_axis(expected, indices, 1), np.sort(expected)[:, :10])
    work = {"count": len(prints) ** 2, "unit": "pair", "rounds": 2, "cupy": cupy}
    measure(SEARCH, f"cupy {form}", lambda: top_k(xp, ndimage, there, there, 10, 10), **work)


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline looped", "baseline stacked"])
@each_case
def test_histograms(measure, n, shape, window, target, runner):
    baselines = pytest.importorskip("bench.baselines")
    (x, y), (case, work) = collections(n, shape), describe(n, shape, window, target)
    with gh.use_device("cpu"):
        ours = gh.pairwise_histograms(x, y, window=window)
    if runner.startswith("baseline"):
        form = getattr(baselines, f"pairwise_histograms_{runner.split()[1]}")
        assert_array_equal(form(x[:1], y, window), ours[:1])
        measure(case, runner, lambda: form(x, y, window), rounds=2, **work)
    else:
        measure(case, runner, lambda: gh.pairwise_histograms(x, y, window=window), rounds=9, **work)


@pytest.mark.gpu
@each_case
def test_histograms_on_the_gpu(measure, cupy, rehearsing, n, shape, window, target):
    case, work = describe(n, shape, window, target)
    x, y = collections(2, (9, 9)) if rehearsing else collections(n, shape)
    there = cupy.asarray(x), cupy.asarray(y)
    found = gh.pairwise_histograms(*there, window=window).get()
    with gh.use_device("cpu"):
        assert_array_equal(found[:1, :1], gh.pairwise_histograms(x[:1], y[:1], window=window))
    measure(case, "gpu", lambda: gh.pairwise_histograms(*there, window=window), cupy=cupy, **work)


@pytest.mark.parametrize("runner", ["cpu", "baseline unpruned"])
@pytest.mark.parametrize("k", [1, 10])
@pytest.mark.parametrize("name", ["mpeg7-shape1", "omniglot-one-shot", "corel1000"])
def test_pruning(measure, monkeypatch, name, k, runner):
    if not (data := os.environ.get("GPUHAUS_DATA")):
        pytest.skip("set GPUHAUS_DATA to the folder of real data sets")
    with gh.use_device("cpu"):
        gallery = gh.Gallery(real_masks(Path(data, name)))
    pruned = gallery.search(k=k)
    monkeypatch.setattr("gpuhaus._backend.cpu.PRUNES", runner == "cpu")
    if runner != "cpu":
        assert_array_equal(gallery.search(k=k), pruned)
    work = {"count": len(gallery) * (len(gallery) - 1) // 2, "unit": "pair", "rounds": 2}
    measure(
        f"top-{k} of {name} at 256x256, against no pruning",
        runner,
        lambda: gallery.search(k=k),
        target=2,
        **work,
    )


@functools.lru_cache(1)
def real_masks(folder):
    return gh.io.load_pictures(folder, fit="moments").bits
