"""Fusion, peaks and the Euler number."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from gpuhaus import thresholding
from gpuhaus.thresholding.peaks import _local_maxima


@pytest.mark.parametrize(("shape", "axes"), [((2, 9, 11), (1, 2)), ((4, 2, 5, 6), (0, 2, 3))])
def test_fusion(device, shape, axes):
    a, b = np.random.default_rng(0).random((2, *shape)) < 0.5
    mask, ties = device.call(thresholding.fuse, a, b * np.uint8(255), axes=axes)
    for at in np.ndindex(shape):
        around = tuple(
            slice(max(i - 1, 0), i + 2) if axis in axes else i for axis, i in enumerate(at)
        )
        support_a, support_b = ((each[around] == each[at]).sum() for each in (a, b))
        tied = a[at] != b[at] and support_a == support_b
        assert ties[at] == tied
        assert mask[at] == (not tied and (a if support_a > support_b else b)[at])
    assert ties.any()
    assert_array_equal(device.call(thresholding.fuse, a, b, "and")[0], a & b)
    assert_array_equal(device.call(thresholding.fuse, a, b, "or")[0], a | b)


@pytest.mark.parametrize("points", [2, 3, 37, 1002])
def test_kapur_counts_bytes_as_it_does_any_signal(device, points):
    frames = np.random.default_rng(points).choice(np.uint8([0, 3, 9, 77, 254, 255]), (5, points))
    found = device.call(thresholding.threshold_kapur, frames, axes=[1])
    assert_array_equal(found, thresholding.threshold_kapur(1.0 * frames, np.arange(256), axes=[1]))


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
