"""A sweep of the all-pairs kernel's launch shape, one choice at a time."""

import functools
import importlib

import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from bench.conftest import contours

pytestmark = pytest.mark.gpu

CHANGES = [
    {},
    *({"warps": warps} for warps in (1, 2, 8)),
    *({"block_registers": registers} for registers in (20, 40, 120)),
    *({"tile_counts": 2**power} for power in (22, 26)),
    *({"busy_warps": 2**power} for power in (11, 15)),
]
images = functools.lru_cache(1)(contours)


@pytest.mark.parametrize("change", CHANGES, ids=str)
@pytest.mark.parametrize(("n", "side"), [(12288, 64), (2048, 256), (64, 1024)])
def test_launch_shape(measure, cupy, rehearsing, monkeypatch, n, side, change):
    pairs = importlib.import_module("gpuhaus._backend.cuda.all_pairs")
    gallery = gh.Gallery(
        cupy.asarray(images(12, (5, 5)) if rehearsing else images(n, (side, side)))
    )
    expected = gallery.search()[1].get()
    monkeypatch.setattr(pairs, "LAUNCH_SHAPE", pairs.LaunchShape(**change))
    assert_array_equal(gallery.search()[1].get(), expected)
    case = f"launch shape, {n:,} of {side}x{side}: {change or 'default'}"
    measure(case, "gpu", gallery.search, count=n * (n - 1) // 2, unit="pair", rounds=3, cupy=cupy)
