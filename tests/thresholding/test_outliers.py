"""The default grid finds the peak that the same signals have without their outliers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuhaus as gh
from gpuhaus import thresholding
from tests import reference


def signals(points=3000, share=0.2, seed=0):
    rng = np.random.default_rng(seed)
    events = rng.random(points) < share
    return *rng.normal(5 * events, 1, (2, points)).astype("f4"), events


def spoilt(signal, values):
    return np.r_[np.array(values, signal.dtype), signal[len(values) :]]


WILD = np.random.default_rng(1).uniform(-1e5, 1e5, (2, 150))
FORMS = {
    "no data in one": lambda x, y: (spoilt(x, [-9999]), y),
    "far in both": lambda x, y: (spoilt(x, [-5e3, 3e38]), spoilt(y, [-5e3, 3e38])),
    "every scale": lambda x, y: (spoilt(x, 10.0 ** np.arange(38)), spoilt(y, [-np.inf, 1e9])),
    "a twentieth wild": lambda x, y: (spoilt(x, WILD[0]), spoilt(y, WILD[1])),
    "a border in one": lambda x, y: (spoilt(x, [-9999] * 1000), y),
    "a border in both": lambda x, y: (spoilt(x, [-9999] * 1000), spoilt(y, [-3.4e38] * 1000)),
    "unusual codes": lambda x, y: (spoilt(x, [-99] * 1000), spoilt(y, [-8888] * 1000)),
    "long tails": lambda x, y: (np.exp(6 * x), -np.exp(-6 * y)),
    "hot pixels": lambda x, y: (spoilt((x * 9 + 99).astype("u2"), [65535]), (y * 9).astype("i2")),
}


def errors(found, x, y, events):
    """The larger share of points that a map gets wrong, past the spoilt ones."""
    pairs = zip((x, y), found.thresholds, strict=True)
    return max(
        np.mean((signal >= np.float64(float(t)))[1000:] != events[1000:]) for signal, t in pairs
    )


@pytest.mark.parametrize("form", FORMS)
def test_the_full_search(device, form):
    *clean, events = signals()
    x, y = FORMS[form](*clean)
    found = gh.threshold_mutual_information(device.put(x), device.put(y))
    assert errors(found, x, y, events) < 0.012
    surface, *grids = device.call(gh.mutual_information_surface, x, y)
    assert all((grid[1:] > grid[:-1]).all() for grid in grids)
    missing = {"far in both": 2, "a border in both": 1000, "unusual codes": 1000}
    kept = np.s_[missing.get(form, 0) :]
    expected = reference.total_correlation((x[kept], y[kept]), list(map(float, found.thresholds)))
    assert_allclose([surface.max(), float(found.mutual_information)], expected, rtol=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_the_searches_that_climb(form):
    tracker = thresholding.Tracker()
    for now in range(5):
        x, y, events = signals(seed=now)
        drift = 0.5 * max(now - 1, 0)
        x, y = FORMS[form](x + drift, y + drift)
        found = tracker.update(x, y)
        assert errors(found, x, y, events) < 0.015
    assert errors(gh.threshold_mutual_information(x, y, method="simplex"), x, y, events) < 0.012
    assert errors(thresholding.threshold_total_correlation([x, y]), x, y, events) < 0.012


@pytest.mark.parametrize("share", [0.2, 0.001])
def test_a_large_frame_whose_shared_outliers_make_a_peak_of_their_own(share):
    x, y, events = signals(2**17, share)
    hot = [1e6] * int(600 * share * 5 + 3)
    x, y = spoilt(x + 3 * events, hot), spoilt(y + 3 * events, hot)
    assert errors(gh.threshold_mutual_information(x, y), x, y, events) < share / 50


def test_frames_of_a_batch_get_their_own_grids(device):
    x, y, _ = signals()
    frames = np.array([(x, y), FORMS["a border in both"](x, y), FORMS["long tails"](x, y)])
    found = gh.threshold_mutual_information(*map(device.put, frames.swapaxes(0, 1)), axes=[1])
    with gh.use_device("cpu"):
        expected = [gh.threshold_mutual_information(*frame).thresholds for frame in frames]
    assert_array_equal(list(map(device.get, found.thresholds)), np.transpose(expected))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([9.96921e36] * 4000, [9999] * 4000),
        ([-9999] * 4000, [65535] * 4000),
        ([-999.25] * 4000, [-20] * 4000),
        ([-1e30, -5e5, *[-32768, -9999] * 2000], [-9999] * 4002),
    ],
    ids=["high", "opposed", "a plain fill", "one behind another"],
)
def test_a_border_without_data_changes_nothing(device, first, second):
    x, y, _ = signals()
    expected = gh.threshold_mutual_information(x, y)
    x, y = np.r_[np.float32(first), x], np.r_[np.float32(second), y]
    found = gh.threshold_mutual_information(device.put(x), device.put(y))
    assert list(map(float, found.thresholds)) == list(expected.thresholds)
    climbed = gh.threshold_mutual_information(x, y, method="simplex")
    assert_allclose(climbed.thresholds, expected.thresholds, atol=0.3)


def test_missing_data_is_not_shared_information():
    x, y = (spoilt(signals(seed=seed)[0], [-9999]) for seed in (0, 1))
    assert gh.threshold_mutual_information(x, y).quality < 0.3


def test_a_flat_background_far_under_the_events_is_data():
    x, y, events = signals()
    x[~events] = y[~events] = -120
    assert gh.threshold_mutual_information(x, y).quality == pytest.approx(1)


def test_infinity_is_parted_from_the_greatest_finite_value():
    x, y, events = signals()
    x[events] = y[events] = np.inf
    assert gh.threshold_mutual_information(x, y).quality == pytest.approx(1)


@pytest.mark.parametrize("far", [[-9999] * 500, [1e4], [-1e30, 1e30]])
def test_kapur(device, far):
    x = signals()[0]
    found = device.call(thresholding.threshold_kapur, np.r_[x, np.float32(far)])
    assert found == pytest.approx(thresholding.threshold_kapur(x), abs=0.3)


@pytest.mark.parametrize(("dtype", "low"), [("i4", 2**30 + 3), ("u4", 2**32 - 9), ("f4", 2**23)])
def test_jax_gets_thresholds_that_detect_the_same_points(dtype, low):
    jax = pytest.importorskip("jax")
    x = jax.numpy.asarray((low + np.array([0, 1, 2, 7, 8])).astype(dtype))
    (threshold, _), *_ = gh.threshold_mutual_information(x, x)
    expected = gh.threshold_mutual_information(np.asarray(x), np.asarray(x)).thresholds[0]
    for found in (x >= threshold, thresholding.detect(x, threshold)):
        assert_array_equal(found, thresholding.detect(np.asarray(x), expected))
