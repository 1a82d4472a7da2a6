"""Sizes at which 32-bit indices and grid limits would fail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpuhaus as gh
from gpuhaus import colour, graph, synthetic
from tests import reference

pytestmark = pytest.mark.large


@pytest.fixture
def side(device):
    """That of 33 images with over 2^31 pixels. The simulator only rehearses these tests."""
    yield 64 if device.name == "simulator" else 8192
    if device.name == "gpu":
        device.xp.get_default_memory_pool().free_all_blocks()


@pytest.fixture
def past_2_31(device, side):
    """Two stacks, empty but for their last corner, and those corners."""
    corners = np.random.default_rng(0).random((2, 60, 60)) < 0.02
    corners[:, :20] = corners[:, :, :20] = False
    stacks = [device.xp.zeros((33, side, side), bool) for _ in corners]
    for stack, corner in zip(stacks, corners, strict=True):
        stack[-1, -60:, -60:] = device.put(corner)
    return *stacks, *corners


def test_maps_past_2_31_elements(device, past_2_31):
    a, b, corner_a, corner_b = past_2_31
    for function, expected in (
        (gh.dissimilarity_map, reference.chebyshev_maps(corner_a, corner_b, 10)),
        (gh.difference_map, reference.difference_map(corner_a, corner_b, 10)),
    ):
        maps = function(a, b, axes=(1, 2))
        assert_array_equal(device.get(maps[-1, -60:, -60:]), expected)
        assert int(device.xp.count_nonzero(maps[-1])) == np.count_nonzero(expected)
        assert not maps[:-1].any()
        del maps


def test_pyramid_and_pairs_past_2_31_elements(device, side, past_2_31):
    a, b, corner_a, corner_b = past_2_31
    level = gh.median_pyramid(a, 1, axes=(1, 2))[1]
    assert_array_equal(device.get(level[-1, -30:, -30:]), reference.median_step(corner_a))
    found, again = (device.get(gh.pairwise_histograms(a[-1:], b))[0, -1] for _ in range(2))
    assert_array_equal(found, again)  # by the general kernel, and then by the window's own
    assert_array_equal(
        found[1:], reference.histograms(corner_a[None], corner_b[None], 10)[0, 0, 1:]
    )
    assert found.sum() == side**2


def test_a_large_window_past_2_31_elements(device, past_2_31):
    a, b, corner_a, corner_b = past_2_31
    maps = gh.dissimilarity_map(a, b, (3, 70), axes=(1, 2))
    expected = reference.chebyshev_maps(corner_a, corner_b, (3, 70))
    assert_array_equal(device.get(maps[-1, -60:, -60:]), expected)
    assert not maps[:-1].any()


def test_the_transform_past_2_31_elements(device, past_2_31):
    a, _, corner, _ = past_2_31
    a[:-1, ::8, ::8] = True
    found = gh.distance_to_foreground(a, axes=(1, 2), dtype=np.float32)
    expected = ndimage.distance_transform_edt(~corner)
    assert_allclose(device.get(found[-1, -60:, -60:]), expected, rtol=1e-6)
    assert float(found[-2, 3, 4]) == 5


@pytest.mark.parametrize("convention", ["medpy", "deepmind"])
@pytest.mark.parametrize("axes", [(1, 2), None], ids=["a batch", "a volume"])
def test_metrics_past_2_31_elements(device, past_2_31, axes, convention):
    a, b, *corners = past_2_31
    found = gh.mask_metrics(a, b, axes=axes, convention=convention)
    small = [np.stack([each & False, each]) for each in corners]
    with gh.use_device("cpu"):
        expected = gh.mask_metrics(*small, axes=axes, convention=convention)
    for one, other in zip(found[:9], expected[:9], strict=True):
        assert_allclose(float(one.ravel()[-1]), other.ravel()[-1], rtol=1e-12)


def test_warps_past_2_31_elements(device, side):
    backend, xp = device.module("warp"), device.xp
    images = xp.zeros((33, side, side), np.uint8)
    images[-1, -2, -2] = 200
    shifts = device.put(np.tile([[1, 0, -1], [0, 1, -1]], (33, 1, 1)) * 2**16)
    moved = backend.warp(images, xp.arange(33), shifts)
    assert int(moved[-1, -1, -1]) == 200
    assert int(xp.count_nonzero(moved[-1])) == 1
    sums = device.get(backend.alignment_sums(images, moved))
    assert_array_equal(sums[-1:], device.get(backend.alignment_sums(images[-1:], moved[-1:])))


def test_colour_past_2_31_elements(device, side):
    pictures = device.xp.zeros((11, side, side, 3), np.uint8)
    pictures[-1, ..., 0] = 255
    expected = colour.global_histograms(np.uint8([[[[0, 0, 0]]], [[[255, 0, 0]]]]))
    assert_allclose(device.get(colour.global_histograms(pictures))[-2:], expected)


def test_graphs_past_2_31_pairs(device, side):
    nodes = side * 23 // 4
    edges = np.c_[np.arange(1, nodes), np.arange(1, nodes) // 2]
    relations = np.random.default_rng(0).normal(size=nodes - 1)
    signatures = graph.signatures(device.put(edges), device.put(relations))
    last_row = device.get(graph.node_distances(signatures)[-1])
    (own,) = device.get(signatures.values(nodes - 1))[0]
    for node in (0, nodes // 3, nodes - 2):
        assert last_row[node] == np.abs(device.get(signatures.values(node)) - own).max()


@pytest.mark.parametrize("shape", [(32767, 70), (70, 32767)])
def test_the_longest_side(hardware, shape):
    x = np.random.default_rng(1).random((2, *shape)) < 0.01
    expected = reference.chebyshev_maps(*x, 10)
    assert_array_equal(hardware.call(gh.dissimilarity_map, *x), expected)
    assert_array_equal(
        hardware.call(gh.pairwise_histograms, x)[0, 1], np.bincount(expected.ravel())
    )


def test_a_search_of_many_tiles(hardware):
    prints = synthetic.prints(10_000)
    scores, indices = hardware.call(gh.Gallery(hardware.put(prints)).search)
    assert_array_equal(indices[:, 0], np.arange(10_000) ^ 1)
    for query in (0, 5000, 9999):
        means = reference.chebyshev_maps(prints[query], prints, 10).mean(axis=(1, 2))
        assert_array_equal(scores[query], np.sort(means)[1:11])
