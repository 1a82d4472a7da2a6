"""Ring colour histograms and their search."""

import colorsys
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import gpuhaus as gh
from gpuhaus import colour


def code_of(rgb):
    """In exact fractions, so that values on a cut are decided."""
    top, chroma = int(max(rgb)), int(max(rgb)) - int(min(rgb))
    hue = Fraction(colorsys.rgb_to_hsv(*map(float, rgb))[0] * 360).limit_denominator(600)
    sector = sum(hue + Fraction(1, 2) >= cut for cut in (21, 41, 76, 156, 191, 271, 296, 316)) % 8
    levels = [
        sum(x >= Fraction(cut, 10) for cut in (2, 7))
        for x in (Fraction(chroma, top or 1), Fraction(top, 255))
    ]
    return 9 * sector + 3 * levels[0] + levels[1]


@pytest.mark.parametrize(("shape", "rings"), [((256, 256), 3), ((100, 383), 5), ((700, 1), 0)])
def test_against_the_definition(device, shape, rings):
    rng = np.random.default_rng(0)
    edges = [
        (0, 0, 0),
        (51, 51, 51),
        (178, 0, 9),
        (179, 0, 9),
        (100, 80, 80),
        (100, 30, 30),
        (120, 41, 0),
        (120, 0, 89),
    ]
    palette = np.concatenate([edges, rng.integers(0, 256, (3000, 3))]).astype(np.uint8)
    indices = rng.integers(0, len(palette), shape, np.int32)
    resized = np.asarray(Image.fromarray(indices).resize((256, 256), Image.Resampling.NEAREST))
    codes = np.array(list(map(code_of, palette)))[resized]
    area = np.hypot(*np.indices((256, 256)) - 127.5) ** 2 / 128**2
    blocks = np.minimum(np.floor(area * rings), rings)
    expected = [
        np.bincount(codes[blocks == b], minlength=72) / (blocks == b).sum()
        for b in range(rings + 1)
    ]
    assert_allclose(
        device.call(colour.ring_histograms, palette[indices], rings), expected, rtol=1e-12
    )


@pytest.mark.parametrize("metric", ["euclidean", "hellinger"])
def test_search_is_exact_and_can_stop_early(device, metric):
    x = np.random.default_rng(1).dirichlet(np.full(72, 0.1), (300, 2))
    x[7] = x[290] = x[5]
    features = np.sqrt(x / 2) if metric == "hellinger" else x
    expected = np.sqrt(((features[:20, None] - features) ** 2).sum(axis=3) @ [0.75, 0.25])
    options, index = {"weights": (3, 1), "metric": metric}, colour.ColourIndex(device.put(x))
    assert_allclose(device.call(colour.distances, x[:20], x, **options), expected, atol=1e-14)
    scores, indices = device.call(index.search, x[:20], 5, **options)
    assert_array_equal(indices, expected.argsort(axis=1, kind="stable")[:, :5])
    assert_allclose(scores, np.sort(expected, axis=1)[:, :5], atol=1e-14)

    np.fill_diagonal(expected, np.inf)
    limit = np.median(expected.min(axis=1)) * 1.001
    seen = np.where((expected < limit).cumsum(axis=1) > (expected < limit), np.inf, expected)
    scores, indices = (
        each[:20] for each in device.call(index.search, None, 9, stop_below=limit, **options)
    )
    assert_allclose(scores, np.sort(seen, axis=1)[:, :9], atol=1e-14)
    assert_array_equal(
        indices, np.where(np.isinf(scores), -1, seen.argsort(axis=1, kind="stable")[:, :9])
    )
    assert indices[7, 0] == 5 and -1 in indices


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: colour.ring_histograms(np.ones((4, 4, 3))), "uint8"),
        (lambda: colour.ring_histograms(np.ones((4, 4), np.uint8)), "RGB"),
        (lambda: colour.distances(np.zeros((4, 72))), r"x\[None\]"),
        (lambda: colour.distances(np.zeros((1, 4, 72)), weights=[1, 1]), "4 numbers"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(gh.InputError, match=cause):
        call()


def test_corel_precision(data):
    index = colour.ColourIndex.from_pictures(data / "corel1000")
    classes = np.array([int(name[:-4]) // 100 for name in index.names])
    assert np.mean(classes[index.search(index.histograms, 50)[1]] == classes[:, None]) >= 0.62
