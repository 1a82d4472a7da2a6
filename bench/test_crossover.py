"""Where `auto` changes device: NumPy arrays on all threads, on a started GPU, and as it chooses."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpuhaus as gh
from bench.conftest import contours
from bench.test_distances import organ_pair
from gpuhaus import retrieval, synthetic

pytestmark = pytest.mark.gpu


def tiled(side):
    return np.tile(contours(2, (min(side, 512),) * 2), (1, -(-side // 512), -(-side // 512)))


# A size's description, the sizes, their inputs, and the job.
JOBS = {
    "top-10": (
        "{:,} of 64x64",
        (64, 256, 1024, 4096),
        lambda count: [synthetic.prints(count)],
        lambda prints: gh.Gallery(prints).search()[0],
    ),
    "one map": ("{0}x{0}", (512, 2048, 8192), tiled, gh.dissimilarity_map),
    "float32 transform": (
        "{0}x{0}",
        (256, 512, 1024, 4096),
        lambda side: tiled(side)[:1],
        functools.partial(gh.distance_to_foreground, dtype=np.float32),
    ),
    "mask metrics": (
        "{0}x{0}x{0}",
        (32, 64, 128, 256),
        lambda side: organ_pair("close overlap", (side,) * 3),
        lambda a, b: gh.mask_metrics(a, b).assd,
    ),
    "modified distance": (
        "{:,} points",
        (1000, 10_000, 100_000),
        lambda count: np.random.default_rng(0).normal(size=(2, count, 3)),
        functools.partial(gh.point_set_distance, variant="modified"),
    ),
    "align and score": (
        "{:,} pairs",
        (12, 100, 1000),
        lambda count: [synthetic.prints(40), np.random.default_rng(0).integers(0, 40, (count, 2))],
        retrieval.score_pairs,
    ),
}
DEVICES = {"threads": "cpu", "gpu": "cuda", "auto": "auto"}


@functools.lru_cache(1)
def prepared(name, size):
    *_, make, job = JOBS[name]
    arrays = make(size)
    with gh.use_device("cpu"):
        return arrays, job(*arrays)


@pytest.mark.parametrize("runner", DEVICES)
@pytest.mark.parametrize(("name", "size"), [(name, s) for name in JOBS for s in JOBS[name][1]])
def test_crossover(measure, cupy, rehearsing, name, size, runner):
    arrays, expected = prepared(name, 12 if rehearsing else size)

    def job():
        with gh.use_device(DEVICES[runner]):
            return JOBS[name][-1](*arrays)

    assert_allclose(job().ravel()[:100_000], expected.ravel()[:100_000], rtol=1e-6)
    measure(f"{name}, {JOBS[name][0].format(size)}", runner, job, all_threads=True, rounds=3)
