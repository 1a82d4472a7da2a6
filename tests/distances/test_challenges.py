"""What challenges score, against brute force, MONAI, MedPy and surface-distance."""

import itertools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.distance import cdist

import gpuhaus as gh
from tests import reference
from tests.calls import leaves

SHAPES = [(30, 41), (9, 14, 20)]
SPACING = (2.2, 0.5, 0.9)


def masks(shape, share=0.3):
    return [reference.blobs(seed, shape, share) for seed in (1, 2)]


def label_maps(shape, count=3):
    return [
        np.stack(
            [
                sum(reference.blobs(seed + n, shape, 0.4).astype(np.uint8) for n in (0, 20, 40))
                for seed in range(first, first + count)
            ]
        )
        for first in (0, 10)
    ]


def assert_same(device, found, expected):
    for one, other in zip(leaves(found), leaves(expected), strict=True):
        assert_allclose(device.get(one), other, rtol=1e-12)


@pytest.mark.parametrize("convention", ["metrics-reloaded", "medpy", "deepmind"])
def test_unions_tolerances_spacings_and_percentiles_are_separate_calls(device, convention):
    a, b = label_maps(SHAPES[0])
    labels = [2, (1, 3), 1, (1, 2, 3), 9]
    tolerances = [0.6, 1.2, 2.5, 1, 1]
    spacings = [[2, 0.5], [1, 1], [2, 0.5]]
    options = {"convention": convention, "boundary_width": 1.5, "lesion_iou": 0}
    found = gh.label_metrics(
        device.put(a),
        device.put(b),
        labels,
        tolerance=tolerances,
        spacing=spacings,
        percentile=[50, 95],
        axes=(1, 2),
        **options,
    )
    assert list(found) == labels
    for (label, tolerance), n in itertools.product(zip(labels, tolerances, strict=True), range(3)):
        pair = np.isin(a[n], label), np.isin(b[n], label)
        low, high = (
            gh.mask_metrics(
                *pair, tolerance=tolerance, spacing=spacings[n], percentile=p, **options
            )
            for p in (50, 95)
        )
        for own, *expected in zip(*map(leaves, (found[label], low, high)), strict=True):
            assert_allclose(device.get(own)[n] + np.zeros(2), expected, rtol=1e-12)


def test_one_hot_batches_against_monai(device):
    torch = pytest.importorskip("torch")
    monai = pytest.importorskip("monai.metrics")
    a, b = (np.stack([each == n for n in (1, 2, 3)], axis=1) for each in label_maps(SHAPES[1], 2))
    spacing = [[2.25, 0.5, 1.0], [1.0, 1.5, 0.75]]
    tolerances = [0.6, 1.1, 2.4]
    found = gh.mask_metrics(
        device.put(a), device.put(b), spacing=spacing, tolerance=tolerances, axes=(2, 3, 4)
    )
    pair = torch.from_numpy(a).float(), torch.from_numpy(b).float()
    shared = {"include_background": True, "spacing": spacing}
    with warnings.catch_warnings(action="ignore"):
        matrix = monai.get_confusion_matrix(*pair)
        expected = [
            (found.surface_dice, monai.compute_surface_dice(*pair, tolerances, **shared)),
            (found.to_reference.asd, monai.compute_average_surface_distance(*pair, **shared)),
            (
                found.to_reference.hd,
                monai.compute_hausdorff_distance(*pair, directed=True, **shared),
            ),
            (
                found.to_prediction.hd_percentile,
                monai.compute_hausdorff_distance(
                    *pair[::-1], directed=True, percentile=95, **shared
                ),
            ),
            (found.true_positives, matrix[..., 0]),
            (found.false_positives, matrix[..., 1]),
            (found.true_negatives, matrix[..., 2]),
            (found.false_negatives, matrix[..., 3]),
            (found.precision, monai.compute_confusion_matrix_metric("precision", matrix)),
            (found.recall, monai.compute_confusion_matrix_metric("recall", matrix)),
        ]
    for ours, theirs in expected:
        assert_allclose(device.get(ours), theirs, rtol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_directed_and_raw_distances_against_brute_force_and_medpy(device, finder, shape):
    a, b = masks(shape)
    spacing = SPACING[: len(shape)]
    apart = cdist(*(np.argwhere(reference.boundary(each)) * spacing for each in (a, b)))
    found = gh.mask_metrics(
        device.put(a), device.put(b), spacing=spacing, convention="medpy", surface_distances=True
    )
    for ours, axis in (found.to_reference, 1), (found.to_prediction, 0):
        rising = np.sort(apart.min(axis=axis))
        expected = rising[-1], np.percentile(rising, 95), rising.mean(), np.mean(rising <= 1.000001)
        assert_same(device, ours, (*expected, rising))
    medpy = pytest.importorskip("medpy.metric.binary")
    assert_same(
        device,
        (found.to_reference.asd, found.precision, found.recall),
        (medpy.asd(a, b, spacing), medpy.precision(a, b), medpy.recall(a, b)),
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_raw_distances_and_areas_against_surface_distance(device, shape):
    package = pytest.importorskip("surface_distance")
    a, b = masks(shape)
    spacing = (2, 0.5, 1)[: len(shape)]
    stacks = np.asfortranarray([a, a]), np.asfortranarray([b, b & False])
    options = {"convention": "deepmind", "surface_distances": True, "axes": range(1, a.ndim + 1)}
    found = gh.mask_metrics(*map(device.put, stacks), spacing=spacing, **options)
    with warnings.catch_warnings(action="ignore"):
        theirs = package.compute_surface_distances(b, a, spacing)
    ours = found.to_reference
    assert_allclose(device.get(ours.distances[0]), theirs["distances_pred_to_gt"])
    assert_allclose(device.get(ours.areas[0]), theirs["surfel_areas_pred"])
    assert_allclose(device.get(found.to_prediction.areas[0]), theirs["surfel_areas_gt"])
    near = package.compute_surface_overlap_at_tolerance(theirs, 1)[1]
    assert_allclose(device.get(ours.within_tolerance), [near, 0])
    assert np.isinf(device.get(ours.distances[1])).all()
    assert_allclose(device.get(ours.areas[1]), np.sort(theirs["surfel_areas_pred"]))
    assert not len(found.to_prediction.distances[1])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", SHAPES)
def test_boundary_iou_against_brute_force(device, shape, order):
    spacing = SPACING[: len(shape)]
    flat = np.zeros((2, *shape), bool)
    flat[0, 4, 2:12] = flat[1, 4, 4:13] = True  # its box is one voxel thick
    for pair in masks(shape, 0.6), flat:
        rims = np.zeros((2, *shape), bool)
        for rim, mask in zip(rims, pair, strict=True):
            edge = np.argwhere(reference.boundary(mask)) * spacing
            rim[mask] = cdist(np.argwhere(mask) * spacing, edge).min(axis=1) < 0.999999
        arrays = (device.put(np.asarray(each, order=order)) for each in pair)
        found = gh.mask_metrics(*arrays, spacing=spacing, boundary_width=1).boundary_iou
        assert_allclose(float(found), rims.all(axis=0).sum() / rims.any(axis=0).sum())


def lesions_by_trial(a, b, least):
    """Every one-to-one choice is tried."""
    (first, n), (second, m) = (ndimage.label(each, np.ones((3,) * a.ndim)) for each in (a, b))
    choices = [[None] for _ in range(n)]
    for i, j in itertools.product(range(n), range(m)):
        p, q = first == i + 1, second == j + 1
        if (iou := (p & q).sum() / (p | q).sum()) > least:
            choices[i].append((j, iou))
    trials = ([each for each in trial if each] for trial in itertools.product(*choices))
    valid = ([iou for _, iou in each] for each in trials if len(dict(each)) == len(each))
    best = np.array(max(valid, key=lambda each: (len(each), sum(each))))
    k = len(best)
    dice = (2 * best / (1 + best)).sum() / (n + m - k)
    return k, m - k, n - k, k / n, k / m, 2 * k / (n + m), dice, 2 * best.sum() / (n + m)


@pytest.mark.parametrize("least", [0, 0.1])
@pytest.mark.parametrize("shape", SHAPES)
def test_lesions_against_brute_force(device, shape, least):
    a, b = (np.stack([reference.blobs(s + n, shape, 0.25) for n in range(4)]) for s in (0, 4))
    found = gh.mask_metrics(device.put(a), device.put(b), axes=range(1, a.ndim), lesion_iou=least)
    expected = [lesions_by_trial(*pair, least) for pair in zip(a, b, strict=True)]
    assert_same(device, found.lesions, list(np.transpose(expected)))


def test_panoptic_quality_against_monai():
    torch = pytest.importorskip("torch")
    monai = pytest.importorskip("monai.metrics")
    b = reference.blobs(1, (60, 60), 0.2)
    a = np.roll(b, 1, axis=0) | reference.blobs(2, (60, 60), 0.03)
    numbered = (torch.from_numpy(ndimage.label(each, np.ones((3, 3)))[0]) for each in (a, b))
    expected = monai.compute_panoptic_quality(*numbered)
    found = gh.mask_metrics(a, b, lesion_iou=0.5).lesions
    assert found.found and found.invented
    assert_allclose(found.panoptic_quality, expected, rtol=1e-5)


def test_a_false_lesion_counts_when_the_reference_is_empty(device):
    a = np.zeros((2, 6, 6), bool)
    a[0, 0, 0] = a[0, 4, 4] = True
    options = {"axes": (1, 2), "lesion_iou": 0, "boundary_width": 2}
    found = gh.mask_metrics(device.put(a), device.put(a & False), **options)
    assert_array_equal(device.get(found.lesions.invented), [2, 0])
    for score in (found.lesions.f1, found.lesions.dice, found.boundary_iou, found.precision):
        assert_array_equal(device.get(score), [0, np.nan])


@pytest.mark.parametrize(("dtype", "void"), [("u1", 255), ("i8", -100), ("f4", 255)])
def test_void_voxels_leave_both_masks(device, dtype, void):
    a, b = (each[0].astype(dtype) for each in label_maps(SHAPES[0], 1))
    known = ~reference.blobs(7, SHAPES[0], 0.2)
    b[~known] = a[:2] = void
    found = gh.label_metrics(device.put(a), device.put(b), ignore=[void, 1000])
    assert list(found) == [1, 2, 3]
    found |= gh.label_metrics(device.put(a), device.put(b), [0, (0, 1)], ignore=void)
    binary = np.where(known, b == 1, b).astype(dtype)
    found[1,] = gh.mask_metrics(device.put(a == 1), device.put(binary), ignore=void)
    for label, metrics in found.items():
        p, q = np.isin(a, label) & known, np.isin(b, label) & known
        assert_same(device, metrics[:7], reference.mask_metrics(p, q))
        assert int(metrics.true_negatives) == (known & ~p & ~q).sum()


def test_batches_of_unequal_rank_are_refused():
    a = np.stack(masks(SHAPES[0]))
    for function in gh.mask_metrics, gh.label_metrics:
        for pair in (a, a[:, None]), (a[:, None], a):
            with pytest.raises(gh.InputError, match="different numbers of axes"):
                function(*pair, axes=(-2, -1))
    assert gh.mask_metrics(a, a[0], axes=(-2, -1)).dice[0] == 1


def test_tolerances_by_label():
    a, b = (each[0] for each in label_maps(SHAPES[0], 1))
    expected = [gh.mask_metrics(a == n, b == n, tolerance=n).surface_dice for n in (1, 2, 3)]
    for tolerance in [1, 2, 3], np.arange(1, 6), {3: 3, 2: 2, 1: 1}:
        found = gh.label_metrics(a, b, tolerance=tolerance)
        assert [each.surface_dice for each in found.values()] == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tolerance": [1]}, "no value for label 2"),
        ({"labels": [1, 2], "tolerance": [1]}, "each of 2 labels"),
        ({"labels": [()]}, "at least one"),
        ({"labels": [(1, 2)], "ignore": 2}, "both scored and ignored"),
        ({"spacing": [[1, 1]] * 3}, "a row for each member"),
        ({"spacing": [[1, 1], [1]]}, "equally many"),
        ({"spacing": [[1, 1], [1, 0]]}, "positive"),
        ({"percentile": []}, "0 to 100"),
        ({"empty": -1}, "at least 0"),
        ({"ignore": 0.5}, "whole numbers"),
        ({"lesion_iou": True}, "below 1"),
        ({"boundary_width": 0}, "above 0"),
    ],
)
def test_refusals(options, cause):
    maps = np.stack([np.eye(3), 2 * np.eye(3)])
    with pytest.raises(gh.InputError, match=cause):
        gh.label_metrics(maps, maps, axes=(1, 2), **options)


def test_a_square_list_of_spacing_arrays_is_refused():
    """A DataLoader gives one array an axis, which would pass for one a sample."""
    masks = np.ones((2, 4, 4), bool)
    with pytest.raises(gh.InputError, match="one an axis or one a sample"):
        gh.mask_metrics(masks, masks, spacing=[np.array([1, 2]), np.array([3, 4])], axes=(1, 2))


def test_rims_and_lesions_of_many_labels_are_those_of_each_alone(device):
    cells = np.random.default_rng(0).integers(0, 40, (2, 1, 7, 9)).repeat(3, 2).repeat(4, 3)
    other = np.roll(cells, 1, 3).repeat(2, 1)
    cells = cells.repeat(2, 1)
    other[other == 5] = 0
    options = {"axes": (1, 2, 3), "boundary_width": 2, "lesion_iou": 0.3}
    found = gh.label_metrics(device.put(other), device.put(cells), **options)
    assert len(found) > 32
    for label, metrics in found.items():
        alone = gh.mask_metrics(other == label, cells == label, **options)
        assert_array_equal(device.get(metrics.boundary_iou), alone.boundary_iou)
        assert_array_equal(device.get(metrics.lesions.f1), alone.lesions.f1)
