import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy

import gpuhaus as gh
from gpuhaus import thresholding
from gpuhaus.thresholding.signals import Frames
from gpuhaus.thresholding.simplex import Frame
from tests import reference


def flat(device, found):
    """A result as host (..., thresholds + 2)."""
    fields = (*found.thresholds, found.mutual_information, found.quality)
    return np.stack([np.asarray(f) if device.xp is np else device.get(f) for f in fields], axis=-1)


def search(device, x, y, *args, function=gh.threshold_mutual_information, mask=None, **options):
    mask = None if mask is None else device.put(mask)
    return flat(device, function(device.put(x), device.put(y), *args, mask=mask, **options))


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
def test_the_full_search_takes_the_first_maximum(device, dtype):
    x, y = (each.astype(dtype) for each in reference.scores(0, (24, 32))[:2])
    grids = [
        np.arange(256.0) if dtype == "u1" else np.linspace(float(s.min()), float(s.max()), 256)
        for s in (x, y)
    ]
    counts = reference.threshold_counts(x, y, *grids)
    expected = reference.information(counts)
    surface, *found_grids = device.call(gh.mutual_information_surface, x, y)
    assert_array_equal(found_grids, grids)
    assert_allclose(surface, expected, atol=1e-13)
    i, j = np.argwhere(expected >= expected.max() - 1e-12)[0]
    share = counts[1, 1, i, j] / x.size
    best = grids[0][i], grids[1][j], expected[i, j], expected[i, j] / entropy([share, 1 - share])
    assert_allclose(search(device, x, y), best, rtol=1e-12)


@pytest.mark.parametrize("method", ["full", "simplex"])
def test_both_devices_give_the_same_bits(cuda, method):
    x, y = np.random.default_rng(1).normal(size=(2, 4, 900)).astype("f4")  # a surface of near ties
    with gh.use_device("cpu"):
        expected = gh.threshold_mutual_information(x, y, 64, method=method, axes=[1])
        surface = gh.mutual_information_surface(x, y, 64, axes=[1]).surface
    assert_array_equal(
        search(cuda, x, y, 64, method=method, axes=[1]).T, [*expected.thresholds, *expected[1:]]
    )
    assert_array_equal(cuda.call(gh.mutual_information_surface, x, y, 64, axes=[1])[0], surface)


def test_the_grid_spans_the_finite_values_of_the_points_that_count(device):
    x = np.float32([-np.inf, -2, 6, np.inf, 50, np.nan, -70, 1])
    y = np.float32([0, 1e-40, 1e-44, 0, np.nan, 99, 99, np.inf])
    mask = device.put(np.arange(8) != 6)
    _, grid_x, grid_y = device.call(gh.mutual_information_surface, x, y, (5, 2), mask=mask)
    assert (grid_x.tolist(), grid_y.tolist()) == ([-2, 0, 2, 4, 6], [0, y[1]])
    wide = device.call(gh.mutual_information_surface, np.array([-1.7e308, 1.7e308]), np.ones(2), 3)[
        1
    ]
    assert wide.tolist() == [-1.7e308, 0, 1.7e308]


@pytest.mark.parametrize("method", ["full", "simplex"])
@pytest.mark.parametrize(
    "value", [np.uint8(7), np.float32(7), np.float32("nan"), np.float32("inf")]
)
def test_a_constant_signal_has_quality_zero(device, method, value):
    x = reference.scores(2, (64,))[0].astype(value.dtype)
    for mask in (None, np.zeros(64, bool)):
        found = search(device, x, np.full(64, value), method=method, mask=mask)
        assert np.isfinite(found).all()
        assert found[2:].tolist() == [0, 0]


@pytest.mark.parametrize("method", ["full", "simplex"])
def test_frames_are_searched_apart(device, method):
    x, y, _ = reference.scores(3, (2, 50, 3))
    x[0, :, 1] = 5
    found = search(device, x, y, 20, method=method, axes=[1])
    for i, j in np.ndindex(2, 3):
        assert_array_equal(found[i, j], search(device, x[i, :, j], y[i, :, j], 20, method=method))


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_the_simplex_climbs_from_a_coarse_grid_to_the_peak(device, dtype):
    x, y = (each.astype(dtype) for each in reference.scores(4, (20_000,))[:2])
    found = search(device, x, y, 4, method="simplex")
    assert found[2] == pytest.approx(reference.total_correlation((x, y), found[:2]), abs=1e-13)
    assert found[2] > 0.995 * search(device, x, y)[2] > search(device, x, y, 4)[2]


def test_narrowed_counts_stay_exact_and_pass_over_less_data(device, monkeypatch):
    signals = np.round(reference.scores(5, (40_000,), count=3)[:3], 1).astype("f4")
    frames = Frames({str(i): device.put(signal) for i, signal in enumerate(signals)}, None, None)
    count, sizes = frames.device.backend.count_patterns, []
    monkeypatch.setattr(
        frames.device.backend, "count_patterns", lambda p, t: sizes.append(p.size) or count(p, t)
    )
    frame, rng = Frame(frames, 0, (256, 256)), np.random.default_rng(0)
    for spread in (*np.geomspace(9, 0.01, 40), 30, 0.1, 0.1):
        thresholds = np.round(rng.normal(100, spread, 3), 1)
        patterns = [4, 2, 1] @ (signals >= thresholds[:, None])
        assert_array_equal(frame.counts(thresholds), np.bincount(patterns, minlength=8))
    assert sum(sizes) < 43 * signals.size / 2


@pytest.mark.parametrize("top", [5e-324, 1.7e308])
def test_the_simplex_on_extreme_ranges(device, top):
    found = search(device, np.array([-top, top] * 2), np.array([0.0, 1] * 2), method="simplex")
    assert -top < found[0] <= top
    assert found[2] == pytest.approx(np.log(2))


def test_three_signals(device):
    *signals, events = reference.scores(6, (6000,), count=3)
    signals = [signals[0].astype("u1"), signals[1] / 1000, signals[2].astype("f4")]
    signals[2][:9] = np.nan
    found = flat(
        device, thresholding.threshold_total_correlation(list(map(device.put, signals)), 16)
    )
    kept = [signal[9:] for signal in signals]
    assert found[3] == pytest.approx(reference.total_correlation(kept, found[:3]), abs=1e-13)
    assert found[3] >= reference.total_correlation(kept, (100, 0.1, 100))
    assert all(np.mean((s >= t) == events[9:]) > 0.98 for s, t in zip(kept, found, strict=False))
    same = thresholding.threshold_total_correlation([device.put(signals[0])] * 4)
    assert float(same.quality) == pytest.approx(1)


def test_tiles_at_the_edges_are_smaller(device):
    x, y, _ = reference.scores(7, (5, 12, 10))
    mask = np.arange(10) > 0
    found = search(device, x, y, (2, None, 6), 16, function=thresholding.threshold_tiles, mask=mask)
    assert found.shape == (3, 1, 2, 4)
    for i, j in np.ndindex(3, 2):
        part = np.s_[2 * i : 2 * i + 2, :, 6 * j : 6 * j + 6]
        assert_array_equal(found[i, 0, j], search(device, x[part], y[part], 16, mask=mask[part[2]]))
    spread = device.call(thresholding.per_point, found[..., 0], (2, None, 6), x.shape)
    assert (spread.shape, spread[4, 7, 5]) == (x.shape, found[2, 0, 0, 0])


def test_kapur(device):
    frames = reference.scores(8, (3, 400))[0].astype("u1")
    frames[2] = 9
    found = device.call(thresholding.threshold_kapur, frames, axes=[1])
    for frame, threshold in zip(frames[:2], found, strict=False):
        bins = np.bincount(frame, minlength=256)
        sums = [
            entropy(bins[:t]) + entropy(bins[t:]) if 0 < bins[:t].sum() < 400 else -1
            for t in range(256)
        ]
        assert threshold == np.argmax(np.array(sums) > max(sums) - 1e-12)
    assert found[2] == np.inf


def test_detect_does_not_round_the_threshold(device):
    assert device.call(thresholding.detect, np.float32([1, 2]), 1 + 1e-12).tolist() == [False, True]


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_the_tracker_follows_recovers_and_falls_back(device, dtype):
    tracker, methods = thresholding.Tracker(), []
    for now, (gain, shift) in enumerate(
        [(1, 0), (1, 0), (1, 2), (1, 5), (0.2, 0), (0.2, 0), (0, 0), (1, 0)]
    ):
        x, y, _ = reference.scores(now, (4096,))
        x, y = ((each * gain + shift).astype(dtype) for each in (x, y))
        if not gain:
            x, y = (reference.scores(seed, (4096,))[0].astype(dtype) for seed in (20, 21))
        tracked = tracker.update(device.put(x), device.put(y))
        methods.append(tracked.method)
        found = flat(device, tracked)
        assert found[2] == pytest.approx(reference.total_correlation((x, y), found[:2]), abs=1e-13)
        if gain:
            assert found[2] > 0.98 * search(device, x, y)[2]
        else:
            assert found[:2].tolist() == [thresholding.threshold_kapur(each) for each in (x, y)]
    assert methods == ["full", "full", "simplex", "simplex", "full", "simplex", "kapur", "full"]


X = np.zeros((4, 5))
REFUSALS = {
    r"same shape, not \(4, 5\) and \(5, 4\)": lambda: gh.threshold_mutual_information(X, X.T),
    "thresholds_y must be increasing, but 1.0 follows 2.0": lambda: gh.threshold_counts(
        X, X, [1], [2, 1]
    ),
    "thresholds_x holds NaN": lambda: gh.threshold_counts(X, X, [np.nan], [1]),
    "1 to 4,096 thresholds": lambda: gh.threshold_counts(X, X, np.arange(4097), [1]),
    "from 2 to 4,096": lambda: gh.mutual_information_surface(X, X, 5000),
    "a count, or a pair": lambda: gh.threshold_mutual_information(X, X, np.arange(9)),
    "as in .grid, grid.": lambda: gh.threshold_mutual_information(X, X, np.array([100, 200])),
    "threshold has 1 axes": lambda: thresholding.detect(X, (1.0,) * 5),
    "method must be": lambda: gh.threshold_mutual_information(X, X, method="best"),
    "mask's shape": lambda: gh.threshold_mutual_information(X, X, mask=np.ones(4)),
    "mask is not binary": lambda: gh.threshold_mutual_information(X, X, mask=np.arange(5)),
    "no points": lambda: gh.threshold_mutual_information(X[:0], X[:0]),
    r"past 2\^53": lambda: gh.threshold_mutual_information([2**53 + 1, 0], [0, 1]),
    "2 to 8 signals": lambda: thresholding.threshold_total_correlation([X]),
    "tile must be": lambda: thresholding.threshold_tiles(X, X, 0),
    "the counts would take": lambda: gh.threshold_counts(
        *np.zeros((2, 10**5, 1)), range(4096), range(4096), axes=[1]
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(message):
    with pytest.raises(gh.InputError, match=message):
        REFUSALS[message]()
