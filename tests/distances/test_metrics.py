"""Segmentation metrics against brute force, MedPy and surface-distance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.spatial.distance import cdist

import gpuhaus as gh
from tests import peers, reference

SHAPES = [(1, 70), (23, 131), (64, 64), (9, 14, 66), (2, 2, 2)]


def scores(device, metrics):
    return np.array([device.get(each) for each in metrics[:7]])


@pytest.mark.parametrize("shape", SHAPES)
def test_a_batch_against_brute_force(device, finder, shape):
    a = np.stack([reference.blobs(seed, shape) for seed in range(3)] + [np.zeros(shape, bool)] * 2)
    b = np.stack([*reference.random_masks(1, 4, shape), a[-1]])
    options = {"spacing": (2.2, 0.5, 0.9)[: len(shape)], "percentile": 83.5, "tolerance": 1.9}
    found = gh.mask_metrics(device.put(a), device.put(b), axes=range(1, a.ndim), **options)
    expected = [reference.mask_metrics(*pair, **options) for pair in zip(a, b, strict=True)]
    assert_allclose(scores(device, found).T, expected, rtol=1e-12)
    volumes = a.reshape(5, -1).sum(axis=1) * np.prod(options["spacing"])
    assert_allclose(device.get(found.prediction_volume), volumes)


@pytest.mark.parametrize("convention", ["medpy", "deepmind"])
@pytest.mark.parametrize("shape", SHAPES[:4])
def test_against_the_packages(device, finder, convention, shape):
    rng = np.random.default_rng(len(shape))
    for a, b in ([reference.blobs(seed, shape) for seed in (1, 2)], rng.random((2, *shape)) < 0.5):
        spacing = rng.uniform(0.3, 3, len(shape))
        expected = getattr(peers, convention)(a, b, spacing)
        for order in "CF":
            pair = (device.put(np.asarray(each, order=order)) for each in (a, b))
            found = gh.mask_metrics(*pair, spacing=spacing, convention=convention)
            assert_allclose(
                [float(getattr(found, f)) for f in expected], list(expected.values()), rtol=1e-10
            )


@pytest.mark.parametrize("convention", ["metrics-reloaded", "deepmind"])
@pytest.mark.parametrize(
    ("dtype", "values"),
    [("u1", [3, 1, 200]), (">i2", [1000, 2, 7]), ("f4", [2, 1, 3]), ("i8", [-1, 2**40, 5])],
)
def test_labels_are_their_masks(device, convention, dtype, values):
    rng = np.random.default_rng(3)
    a, b = (
        np.array([0, *values], dtype)[rng.integers(0, n, (2, 4, 5, 23)).repeat(3, -1)]
        for n in (4, 3)
    )
    options = {"spacing": (2, 1, 0.4), "convention": convention, "axes": (1, 2, 3)}
    found = gh.label_metrics(device.put(a), device.put(b), **options)
    assert list(found) == sorted(values)
    asked = gh.label_metrics(device.put(a), device.put(b), [values[0], 0, 9], **options)
    assert list(asked) == [values[0], 0, 9]
    for label, metrics in [*found.items(), *asked.items()]:
        assert_allclose(
            scores(device, metrics),
            gh.mask_metrics(a == label, b == label, **options)[:7],
            rtol=1e-12,
        )


def test_bools_may_hold_any_byte(device):
    a, b = reference.blobs(1, (20, 70)), reference.blobs(2, (20, 70))
    mixed = device.put(
        (a * np.random.default_rng(0).integers(1, 256, a.shape, np.uint8)).view(bool)
    )
    for found in (gh.mask_metrics(mixed, device.put(b)), gh.label_metrics(mixed, device.put(b))[1]):
        assert_allclose(scores(device, found), reference.mask_metrics(a, b), rtol=1e-12)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(40, 50), (10, 22, 17)])
def test_components_share_out_the_prediction(device, shape, order):
    a, b = reference.blobs(3, shape, 0.15), reference.blobs(4, shape, 0.06)
    spacing = (2, 1, 0.5)[: len(shape)]
    components, count = ndimage.label(b, np.ones((3,) * len(shape)))
    apart = [
        cdist(np.argwhere(a) * spacing, np.argwhere(components == n + 1) * spacing).min(1)
        for n in range(count)
    ]
    shares = np.zeros(shape, int)
    shares[a] = np.argmin(apart, axis=0) + 1
    pair = (device.put(np.asarray(each * 5, order=order)) for each in (a, b))
    found = gh.label_metrics(*pair, spacing=spacing, per_component=True)[5].components
    assert list(found) == list(range(1, count + 1)) and count > 2
    for n, metrics in found.items():
        assert_allclose(
            scores(device, metrics),
            reference.mask_metrics(shares == n, components == n, spacing),
            rtol=1e-12,
        )


def test_an_empty_batch():
    none = np.zeros((0, 4, 4), np.uint8)
    assert gh.mask_metrics(none, none, axes=(1, 2)).hd.shape == (0,)
    assert gh.label_metrics(none, none, axes=(1, 2)) == {}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: gh.mask_metrics(m * 0, m, empty="raise"), "the prediction is empty"),
        (lambda m: gh.label_metrics(m * 2, m, empty="raise"), "empty for label 1"),
        (lambda m: gh.mask_metrics(m * [1, 2, 3], m), "pick one label"),
        (lambda m: gh.label_metrics(m * 0.5, m), "not a label map: it holds 0.5"),
        (lambda m: gh.label_metrics(m * np.nan, m), "NaN"),
        (lambda m: gh.label_metrics(m, m, 1), "list of whole numbers"),
        (lambda m: gh.mask_metrics(m, m[:2]), "same shape"),
        (lambda m: gh.mask_metrics(m, m, spacing=(1, 1, 1)), "each of 2 spatial axes"),
        (lambda m: gh.mask_metrics(m, m, percentile=101), "0 to 100"),
        (lambda m: gh.mask_metrics(m, m, tolerance=-1), "at least 0"),
        (lambda m: gh.mask_metrics(m[None], m, axes=(1, 2), per_component=True), "one pair"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(gh.InputError, match=cause):
        call(np.eye(3))
