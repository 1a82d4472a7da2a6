"""Distance transforms, segmentation metrics, point sets and graphs."""

import functools
import importlib
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

import gpuhaus as gh
from gpuhaus import graph, synthetic

SPACING = 2.0, 0.8, 0.8
REAL_SETS = {
    "hntsmrg-2024": ("prediction_masks/*", "groundtruth_masks/*"),
    "picai-prostate-zones": ("Yuan23/*", "HeviAI23/*"),
    "spine-semantic": ("pred.*", "ref.*"),
    "chase-db1": ("2nd_label/*", "1st_label/*"),
}


def organ(shape, centre, radius, seed):
    """A lumpy ellipsoid, placed and sized in shares of each side."""
    lumps = ndimage.zoom(np.random.default_rng(seed).normal(size=(6,) * len(shape)), 4)
    for side in shape:  # linear interpolation, an axis at a time
        stretch = ndimage.zoom(
            np.eye(len(lumps), dtype=np.float32), (1, side / len(lumps)), order=1
        )
        lumps = np.tensordot(lumps.astype(np.float32), stretch, (0, 0))
    grid = zip(np.ogrid[tuple(map(slice, shape))], shape, centre, strict=False)
    return sum((x / side - middle) ** 2 for x, side, middle in grid) < radius**2 * (
        1 + 0.06 * lumps
    )


@functools.lru_cache(1)
def organ_pair(case, shape=(160, 256, 256)):
    if case == "a complete miss":
        return organ(shape, (0.3, 0.27, 0.3), 0.2, 1), organ(shape, (0.7, 0.72, 0.66), 0.18, 2)
    a, b = organ(shape, (0.5, 0.5, 0.5), 0.27, 1), organ(shape, (0.51, 0.5, 0.49), 0.27, 2)
    if case == "far specks":
        a |= np.random.default_rng(0).random(shape) < 3e-5
    elif case == "noise":
        a, b = np.random.default_rng(0).random((2, *shape)) < 0.3
    return a, b


def _measure_metrics(measure, case, runner, pairs, target):
    baselines = pytest.importorskip("bench.baselines")

    def ours(a, b, spacing):
        return gh.mask_metrics(a, b, spacing=spacing)[:3]

    with gh.use_device("cpu"):
        assert_allclose(ours(*pairs[0]), baselines.mask_metrics_edt(*pairs[0]), rtol=1e-5)
    job = getattr(baselines, f"mask_metrics_{runner.split()[-1]}", ours)
    rounds = 5 if job is ours else 2
    measure(
        f"mask metrics, {case}", runner, lambda: [job(*pair) for pair in pairs],
        count=len(pairs), unit="pair", target=target, rounds=rounds,
    )  # fmt: skip


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline kdtree", "baseline edt"])
@pytest.mark.parametrize("case", ["close overlap", "far specks", "a complete miss", "noise"])
def test_mask_metrics(measure, case, runner):
    shape, target = ((50, 100, 110), None) if case == "noise" else ((160, 256, 256), 4)
    name = f"{'x'.join(map(str, shape))}, {case}"
    _measure_metrics(measure, name, runner, [(*organ_pair(case, shape), SPACING)], target)


@functools.lru_cache(1)
def real_pairs(name):
    """Each label's two masks in C order, where both have it, for up to eight cases."""
    from gpuhaus.io.volumes import read_volume

    folder, pairs = Path(os.environ["GPUHAUS_DATA"], name), []
    for files in list(zip(*(sorted(folder.glob(each)) for each in REAL_SETS[name]), strict=True))[
        :8
    ]:
        a, b = map(read_volume, files)
        for label in (
            np.intersect1d(a.labels, b.labels)[1:] if a.labels.shape == b.labels.shape else ()
        ):
            pairs.append(
                (*(np.ascontiguousarray(v.labels == label) for v in (a, b)), b.spacing or (1, 1))
            )
    return pairs


@pytest.mark.skipif("GPUHAUS_DATA" not in os.environ, reason="needs GPUHAUS_DATA")
@pytest.mark.parametrize("runner", ["cpu", "baseline kdtree", "baseline edt"])
@pytest.mark.parametrize("name", REAL_SETS)
def test_real_masks(measure, name, runner):
    _measure_metrics(measure, name, runner, real_pairs(name), 4)


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline"])
def test_many_small_pairs(measure, runner):
    baselines, prints = pytest.importorskip("bench.baselines"), synthetic.prints(2000)
    a, b = prints[::2], prints[1::2]

    def baseline():
        return [baselines.mask_metrics_edt(*pair, (1, 1)) for pair in zip(a, b, strict=True)]

    job = functools.partial(gh.mask_metrics, a, b, axes=(1, 2))
    assert_allclose(np.transpose(job()[:3]), baseline(), rtol=1e-5)
    case = "mask metrics, 1,000 pairs of 64x64"
    measure(case, runner, baseline if runner == "baseline" else job, count=1000, unit="pair")


@functools.lru_cache(1)
def sites(shape, kind):
    if kind == "an organ":
        return organ(shape, (0.4, 0.5, 0.55), 0.25, 1)
    return np.random.default_rng(0).random(shape, np.float32) < 1e-3


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline edt", "baseline opencv"])
@pytest.mark.parametrize("kind", ["an organ", "specks"])
@pytest.mark.parametrize("shape", [(256, 256), (2000, 2100), (160, 256, 256)])
def test_transform(measure, shape, kind, runner):
    baselines, mask = pytest.importorskip("bench.baselines"), sites(shape, kind)
    if runner == "baseline opencv" and mask.ndim == 3:
        pytest.skip("OpenCV has no 3-D transform")
    ours = functools.partial(gh.distance_to_foreground, dtype=np.float32)
    assert_allclose(ours(mask), baselines.distance_transform_edt(mask), rtol=1e-6)
    job = getattr(baselines, f"distance_transform_{runner.split()[-1]}", ours)
    measure(
        f"float32 transform, {'x'.join(map(str, shape))}, {kind}",
        runner,
        lambda: job(mask),
        target=3,
        rounds=3,
    )


def point_sets(kind):
    rng = np.random.default_rng(0)
    if kind == "outlines of about 700 points":
        return [np.argwhere(each) + rng.random(2) for each in synthetic.prints(40)]
    count, size, axes = (120, 30, 2) if "30" in kind else (8, 20_000, 3)
    return [rng.normal(size=(rng.integers(size // 2, size * 3 // 2), axes)) for _ in range(count)]


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline"])
@pytest.mark.parametrize(
    "kind",
    [
        "clouds of about 30 points",
        "outlines of about 700 points",
        "3-D clouds of about 20,000 points",
    ],
)
def test_point_sets(measure, kind, runner):
    baselines, sets = pytest.importorskip("bench.baselines"), point_sets(kind)
    x, y = sets[: len(sets) // 2], sets[len(sets) // 2 :]
    ours = functools.partial(gh.pairwise_point_set_distances, variant="modified")
    assert_allclose(ours(x[:2], y), baselines.modified_distances_kdtree(x[:2], y), rtol=1e-12)
    job = baselines.modified_distances_kdtree if runner == "baseline" else ours
    measure(
        f"all pairs of {kind}",
        runner,
        lambda: job(x, y),
        count=len(x) * len(y),
        unit="pair",
        target=5,
        rounds=3,
    )


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline"])
@pytest.mark.parametrize("degree", [2, 8])
def test_graphs(measure, benchmark, degree, runner):
    baselines, rng, graphs = pytest.importorskip("bench.baselines"), np.random.default_rng(0), []
    for _ in range(2):
        children = np.arange(1, 5000).repeat(degree // 2)
        edges = np.unique(np.c_[children, rng.integers(0, children)], axis=0)
        graphs.append(graph.signatures(edges, rng.normal(size=(len(edges), 3))))
    a, b = ([each.values(node) for node in range(5000)] for each in graphs)
    graph.node_distances(graph.signatures([[0, 1]], [1]))
    tracemalloc.start()
    with gh.use_device("cpu"):
        assert_allclose(
            graph.node_distances(*graphs)[-50:], baselines.node_distances_looped(a[-50:], b)
        )
    if runner == "cpu":
        benchmark.extra_info["peak_bytes"] = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    job, rounds = functools.partial(graph.node_distances, *graphs), 3
    if runner == "baseline":
        job, rounds = functools.partial(baselines.node_distances_looped, a, b), 1
    measure(
        f"graphs of 5,000 nodes, mean degree {degree}, 3 relations",
        runner,
        job,
        target=20,
        rounds=rounds,
    )


@pytest.mark.gpu
@pytest.mark.parametrize("runner", ["gpu", "cupy"])
@pytest.mark.parametrize("kind", ["an organ", "specks"])
@pytest.mark.parametrize("shape", [(2048, 2048), (200, 512, 512)])
def test_transform_on_a_gpu(measure, cupy, rehearsing, shape, kind, runner):
    on_host = sites((24,) * len(shape) if rehearsing else shape, kind)
    mask = cupy.asarray(on_host)
    job = functools.partial(gh.distance_to_foreground, mask, dtype=np.float32)
    if runner == "cupy" and not rehearsing:  # the simulator has no cupyx transform
        from cupyx.scipy.ndimage import distance_transform_edt

        job = functools.partial(distance_transform_edt, ~mask, float64_distances=False)
    with gh.use_device("cpu"):
        expected = gh.distance_to_foreground(on_host, dtype=np.float32)
    assert_allclose(job().get()[::7], expected[::7], rtol=1e-6)
    measure(f"float32 transform, {'x'.join(map(str, shape))}, {kind}", runner, job, cupy=cupy)


@pytest.mark.gpu
@pytest.mark.parametrize("case", ["close overlap", "far specks", "a complete miss"])
def test_mask_metrics_on_a_gpu(measure, cupy, rehearsing, case):
    pair = organ_pair(case, (24, 24, 24) if rehearsing else (200, 512, 512))
    job = functools.partial(gh.mask_metrics, *map(cupy.asarray, pair), spacing=SPACING)
    with gh.use_device("cpu"):
        expected = gh.mask_metrics(*pair, spacing=SPACING)
    assert_allclose([float(each) for each in job()[:7]], expected[:7], rtol=1e-12)
    measure(f"mask metrics, 200x512x512, {case}", "gpu", job, unit="pair", cupy=cupy)


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["CuPy", "PyTorch", "JAX"])
def test_a_batch_of_each_librarys_arrays(measure, cupy, rehearsing, monkeypatch, library):
    pair = organ_pair("close overlap", (12, 12, 12) if rehearsing else (96, 96, 96))
    arrays = [cupy.asarray(np.stack([each] * 8)) for each in pair]
    if library != "CuPy" and not rehearsing:
        monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        module = importlib.import_module("torch" if library == "PyTorch" else "jax.numpy")
        arrays = list(map(module.from_dlpack, arrays))
    job = functools.partial(gh.mask_metrics, *arrays, axes=(1, 2, 3))
    with gh.use_device("cpu"):
        assert_allclose(float(job().assd[-1]), gh.mask_metrics(*pair).assd, rtol=1e-6)
    measure(f"mask metrics, 8 pairs of 96x96x96, as {library} arrays", "gpu", job, cupy=cupy)


@pytest.mark.gpu
def test_graphs_on_a_gpu(measure, cupy, rehearsing):
    nodes, rng = 20 if rehearsing else 5000, np.random.default_rng(0)
    children = np.arange(1, nodes).repeat(4)
    edges = np.unique(np.c_[children, rng.integers(0, children)], axis=0)
    arrays = edges, rng.normal(size=(len(edges), 3))
    job = functools.partial(graph.node_distances, graph.signatures(*map(cupy.asarray, arrays)))
    with gh.use_device("cpu"):
        assert_allclose(job()[-1].get(), graph.node_distances(graph.signatures(*arrays))[-1])
    measure("graphs of 5,000 nodes, mean degree 8, 3 relations", "gpu", job, cupy=cupy)
