"""Fusion, peaks and the Euler number."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from gpuhaus import thresholding
from gpuhaus.thresholding.peaks import _local_maxima


def test_fusion(device):
    a, b = np.random.default_rng(0).random((2, 2, 9, 11)) < 0.5
    mask, ties = device.call(thresholding.fuse, a, b * np.uint8(255), axes=(1, 2))
    for n, y, x in np.ndindex(a.shape):
        around = np.s_[n, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        support_a, support_b = ((each[around] == each[n, y, x]).sum() for each in (a, b))
        tied = a[n, y, x] != b[n, y, x] and support_a == support_b
        assert ties[n, y, x] == tied
        assert mask[n, y, x] == (not tied and (a if support_a > support_b else b)[n, y, x])
    assert ties.any()
    assert_array_equal(device.call(thresholding.fuse, a, b, "and")[0], a & b)
    assert_array_equal(device.call(thresholding.fuse, a, b, "or")[0], a | b)


@pytest.mark.parametrize("density", [0, 0.1, 0.5, 0.9, 1])
def test_euler_number(device, density):
    mask = np.random.default_rng(1).random((30, 41)) < density
    expected = pytest.importorskip("skimage.measure").euler_number(mask, connectivity=2)
    assert thresholding.euler_number(device.put(mask)) == expected


@pytest.mark.parametrize("seed", range(10))
def test_local_maxima_are_scikit_images(seed):
    morphology, measure = (
        pytest.importorskip(f"skimage.{name}") for name in ("morphology", "measure")
    )
    surface = np.random.default_rng(seed).integers(0, 5, (8, 9)).repeat(3, 0).repeat(2, 1) / 9
    labels = measure.label(morphology.local_maxima(surface))
    firsts = [tuple(np.argwhere(labels == label)[0]) for label in range(1, labels.max() + 1)]
    assert list(zip(*_local_maxima(surface), strict=True)) == sorted(
        firsts, key=lambda at: -surface[at]
    )


def test_a_peak_from_shared_noise_is_rejected(device):
    rng, event = np.random.default_rng(2), np.zeros((60, 80), bool)
    event[20:30, 30:38] = True
    specks = rng.random(event.shape) < 0.06
    x, y = (
        np.where(event, 200, specks * 60 + rng.integers(0, 30, event.shape)).astype("u1")
        for _ in "xy"
    )
    there = device.put(x), device.put(y)
    peaks = thresholding.surface_peaks(*there)
    information = [float(peak.mutual_information) for peak in peaks]
    assert information == sorted(information, reverse=True)
    assert information[0] == gh.threshold_mutual_information(x, y).mutual_information
    assert (x >= float(peaks[0].thresholds[0])).sum() > 3 * event.sum()
    clean = thresholding.first_clean_peak(*there)
    assert_array_equal(x >= float(clean.thresholds[0]), event)
    assert thresholding.first_clean_peak(*there, most_share=0) is None
