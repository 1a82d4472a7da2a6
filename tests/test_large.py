"""Sizes at which 32-bit indices and grid limits would fail."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from gpuhaus import synthetic
from tests import reference

pytestmark = pytest.mark.large


@pytest.fixture
def past_2_31(hardware):
    """Two stacks of over 2^31 pixels, empty but for their last corner, and those corners."""
    corners = np.random.default_rng(0).random((2, 60, 60)) < 0.02
    corners[:, :20] = corners[:, :, :20] = False
    stacks = [hardware.xp.zeros((33, 8192, 8192), bool) for _ in corners]
    for stack, corner in zip(stacks, corners, strict=True):
        stack[-1, -60:, -60:] = hardware.put(corner)
    return *stacks, *corners


def test_maps_past_2_31_elements(hardware, past_2_31):
    a, b, corner_a, corner_b = past_2_31
    for function, expected in (
        (gh.dissimilarity_map, reference.chebyshev_maps(corner_a, corner_b, 10)),
        (gh.difference_map, reference.difference_map(corner_a, corner_b, 10)),
    ):
        maps = function(a, b, axes=(1, 2))
        assert_array_equal(hardware.get(maps[-1, -60:, -60:]), expected)
        assert int(hardware.xp.count_nonzero(maps[-1])) == np.count_nonzero(expected)
        assert not maps[:-1].any()
        del maps


def test_pyramid_and_pairs_past_2_31_elements(hardware, past_2_31):
    a, b, corner_a, corner_b = past_2_31
    level = gh.median_pyramid(a, 1, axes=(1, 2))[1]
    assert_array_equal(hardware.get(level[-1, -30:, -30:]), reference.median_step(corner_a))
    found = hardware.get(gh.pairwise_histograms(a[-1:], b))[0, -1]
    assert_array_equal(
        found[1:], reference.histograms(corner_a[None], corner_b[None], 10)[0, 0, 1:]
    )
    assert found.sum() == 8192**2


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
