import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuhaus as gh
from tests import reference

GRIDS = {
    "levels": np.arange(256),
    "even": np.linspace(-3, 100, 41),
    "tenths": np.arange(-30, 30) * 0.1,
    "uneven": np.geomspace(1e-3, 7e4, 37),
    "one": [7.5],
    "extreme": [-np.inf, -1e300, -1e-300, 0, 1e-300, 1e-42, 1e39, np.inf],
    "close": 1 + np.arange(9) * 1e-12,
}
DTYPES = [
    ("u1", "u1"),
    ("f4", "f4"),
    ("f8", "f8"),
    ("u2", "i2"),
    ("i1", "f2"),
    ("i4", "u4"),
    ("?", "i8"),
]


def on_and_round(grid, dtype, size, seed):
    """Values on each threshold, next to it on both sides, and far from all."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    with np.errstate(over="ignore"):
        if dtype.kind == "f":
            on = np.asarray(grid, float).astype(dtype)
            sides = [np.nextafter(on, dtype.type(way)) for way in (-np.inf, np.inf)]
            pool = np.r_[on, *sides, [np.nan, np.inf, -np.inf, 0, -0.0] * 3, rng.normal(9, 40, 50)]
        else:
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            pool = np.r_[np.floor(grid), np.ceil(grid), np.floor(grid) - 1, low, high]
            pool = pool.clip(max(low, -(2**53)), min(high, 2**53))
        return rng.choice(pool, size).astype(dtype)


@pytest.mark.parametrize("dtypes", DTYPES, ids="-".join)
@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_counts_equal_brute_force(device, dtypes, grid):
    x, y = (on_and_round(grid, dtype, 2048, seed) for seed, dtype in enumerate(dtypes))
    found = device.call(gh.threshold_counts, x, y, grid, grid)
    assert_array_equal(found, reference.threshold_counts(x, y, grid, grid), strict=True)


@pytest.mark.parametrize("seed", range(20))
def test_random_even_grids(device, seed):
    rng = np.random.default_rng(seed)
    ends = np.sort(rng.normal(0, 10.0 ** rng.integers(-3, 6), (2, 2)).astype("f4")).astype(float)
    grids = [np.linspace(*pair, rng.integers(2, 300)) for pair in ends + seed % 2 * 1000]
    x, y = (on_and_round(grid, "f4", 3001, seed) for grid in grids)
    assert_array_equal(
        device.call(gh.threshold_counts, x, y, *grids), reference.threshold_counts(x, y, *grids)
    )


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_frames_and_masks(device, dtype):
    x, y, _ = (each.astype(dtype) for each in reference.scores(0, (16, 3, 7)))
    mask, grid = np.random.default_rng(1).random((16, 1, 7)) < 0.6, np.arange(256)
    found = device.call(
        gh.threshold_counts, x, y[:, :1], grid, grid, mask=device.put(mask), axes=(0, 2)
    )
    for i in range(3):
        assert_array_equal(
            found[i], reference.threshold_counts(x[:, i], y[:, 0], grid, grid, mask[:, 0])
        )


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_piled_up_and_spread_points_in_many_blocks(device, dtype):
    size = 150_000 if device.name == "simulator" else 2_500_000
    x, y = np.random.default_rng(2).integers(0, 256, (2, size))
    x[: size // 2] //= 250
    y[: size // 2] = 0
    joint = np.bincount(x * 256 + y, minlength=2**16).reshape(256, 256)
    found = device.call(
        gh.threshold_counts, x.astype(dtype), y.astype(dtype), range(256), range(256)
    )
    assert_array_equal(found[1, 1], joint[::-1, ::-1].cumsum(0).cumsum(1)[::-1, ::-1])
    surface = device.call(gh.mutual_information_surface, x.astype(dtype), y.astype(dtype))[0]
    assert_allclose(surface, reference.information(found), atol=1e-13)


def test_the_most_thresholds(hardware):
    x, y, _ = reference.scores(3, (500,))
    grids = np.linspace(0, 255, 4096), np.linspace(0, 255, 33)
    assert_array_equal(
        hardware.call(gh.threshold_counts, x, y, *grids), reference.threshold_counts(x, y, *grids)
    )


@pytest.mark.large
def test_counts_past_2_32_points(hardware):
    x = hardware.xp.zeros(2**32 + 48, np.uint8)
    x[-5:] = 9
    counts = hardware.get(gh.threshold_counts(x, x, range(256), range(256)))
    assert counts[:, :, 1, 1].tolist() == [[2**32 + 43, 0], [0, 5]]
    assert float(gh.threshold_mutual_information(x, x).quality) == pytest.approx(1, abs=1e-5)
