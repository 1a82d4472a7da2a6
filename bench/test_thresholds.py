"""Mutual-information thresholds."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpuhaus as gh
from bench import gpu_baselines

LEVELS = np.arange(256), np.arange(256)
KINDS = ["spread", "piled"]


@functools.lru_cache(1)
def signals(shape, dtype, kind):
    """Two signals in [0, 256) that share events at a twentieth of their points."""
    rng = np.random.default_rng(0)
    events = rng.random(shape) < 0.05
    if kind == "spread":
        values = rng.uniform(0, 200, (2, *shape)) + 55 * events
    else:  # as detection scores do: two thirds of the points are in one cell
        values = rng.exponential(0.5, (2, *shape)) + events * rng.uniform(20, 255, (2, *shape))
    return tuple(np.minimum(values, 255).astype(dtype))


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("shape", "dtype", "grid", "target"),
    [
        ((270, 360), "uint8", "", 3),
        ((1080, 1920), "uint8", "", 2),
        ((1080, 1920), "float32", ", the baseline's grid", 3),
        ((1080, 1920), "float32", ", finding the range too", 3),
        ((3001, 5003), "uint8", "", None),
    ],
)
def test_full_search(measure, shape, dtype, grid, target, kind, runner):
    baselines, (x, y) = pytest.importorskip("bench.baselines"), signals(shape, dtype, kind)
    with gh.use_device("cpu"):
        found = gh.threshold_mutual_information(x, y, LEVELS).mutual_information
    assert_allclose(found, baselines.mutual_information_thresholds(x, y)[2], rtol=1e-9)
    job = functools.partial(
        gh.threshold_mutual_information, x, y, LEVELS if "grid" in grid else 256
    )
    if runner == "baseline":
        job = functools.partial(baselines.mutual_information_thresholds, x, y)
    case = f"thresholds, {shape[1]}x{shape[0]} {dtype}, {kind}{grid}"
    measure(case, runner, job, target=target, rounds=60)


@pytest.mark.gpu
@pytest.mark.parametrize("runner", ["cpu", "gpu", "cupy"])
@pytest.mark.parametrize("kind", KINDS)
def test_batches(request, rehearsing, kind, runner):
    cupy = None if runner == "cpu" else request.getfixturevalue("cupy")
    shape, count = ((8, 16), 2) if rehearsing else ((1080, 1920), 256 if cupy else 16)
    x, y = signals(shape, "uint8", kind)
    with gh.use_device("cpu"):
        expected = gh.threshold_mutual_information(x, y).mutual_information
    xp = np if not cupy or (rehearsing and runner == "cupy") else cupy
    x, y = (
        xp.ascontiguousarray(xp.broadcast_to(xp.asarray(each), (count, *shape))) for each in (x, y)
    )

    def job():
        if runner == "cupy":
            return gpu_baselines.most_information(xp, x, y)
        return gh.threshold_mutual_information(x, y, axes=(1, 2)).mutual_information

    assert_allclose(float(job()[-1]), expected, rtol=1e-9)
    case = f"thresholds in batches, 1920x1080 uint8, {kind}"
    request.getfixturevalue("measure")(
        case, runner, job, count=count, unit="frame", rounds=3, cupy=cupy
    )
