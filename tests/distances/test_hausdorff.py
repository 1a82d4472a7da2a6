"""The seven variants, on masks and point sets, in pairs and in matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import gpuhaus as gh
from gpuhaus.distances import whole
from tests import reference

VARIANTS = [
    {"variant": "classic"},
    {"variant": "partial", "fraction": 0.7},
    {"variant": "modified", "metric": "cityblock"},
    {"variant": "weighted"},
    {"variant": "trimmed", "fraction": 0.55, "metric": "chebyshev"},
    {"variant": "censored", "fraction": 0.9, "neighbour": 3},
    {"variant": "doubly_modified", "radius": 1.55, "penalty": 4},
]
each_variant = pytest.mark.parametrize("options", VARIANTS, ids=lambda each: each["variant"])


def _expected(a, b, over, spacing, weights, **options):
    a, b = (reference.boundary(mask) if over == "boundary" else mask for mask in (a, b))
    p, q = np.argwhere(a) * spacing, np.argwhere(b) * spacing
    return reference.point_set_distance(p, q, weights=(weights[a], weights[b]), **options)


@each_variant
@pytest.mark.parametrize(("over", "shape"), [("region", (13, 70)), ("boundary", (6, 9, 8))])
def test_masks(device, finder, options, over, shape):
    check_masks(device, options, over, shape)


@pytest.mark.parametrize("options", [VARIANTS[0], VARIANTS[2]], ids=["classic", "modified"])
@pytest.mark.parametrize(("over", "shape"), [("region", (6, 9, 8)), ("boundary", (13, 70))])
def test_masks_by_whole_transforms(device, monkeypatch, options, over, shape):
    monkeypatch.setattr(whole, "is_quicker", lambda *_: True)
    check_masks(device, options, over, shape)


@pytest.mark.parametrize("density", [0.002, 0.6])
def test_larger_regions_whichever_way_their_density_chooses(device, density):
    a, b = np.random.default_rng(0).random((2, 150, 160)) < density
    p, q = np.argwhere(a), np.argwhere(b)
    expected = max(cKDTree(y).query(x)[0].max() for x, y in ((p, q), (q, p)))
    assert_allclose(device.call(gh.hausdorff_distance, a, b, over="region"), expected)


def check_masks(device, options, over, shape):
    a, b = reference.random_masks(1, 12, shape).reshape(2, 6, *shape)
    a[:2] = b[1:3] = False
    spacing, weights = (0.6, 1.4, 2)[: len(shape)], np.random.default_rng(0).random(shape)
    extra = {"weights": device.put(weights)} if options["variant"] == "weighted" else {}
    for directed in (False, True):
        common = {"over": over, "spacing": spacing, "directed": directed, **options}
        found = device.call(
            gh.hausdorff_distance, np.asfortranarray(a), b, axes=range(1, a.ndim), **common, **extra
        )
        expected = [_expected(*pair, weights=weights, **common) for pair in zip(a, b, strict=True)]
        assert_allclose(found, expected, rtol=1e-12)


@each_variant
def test_all_pairs_of_masks(device, finder, options):
    x, weights = reference.random_masks(2, 10, (12, 19)), np.random.default_rng(0).random((12, 19))
    x[3] = False
    rest = {key: value for key, value in options.items() if key != "variant"}
    rest |= {"weights": device.put(weights)} if options["variant"] == "weighted" else {}
    for directed in (False, True):
        common = {"over": "boundary", "spacing": (2, 1), "directed": directed}
        expected = np.array(
            [[_expected(a, b, weights=weights, **common, **options) for b in x] for a in x]
        )
        common |= rest | {"measure": options["variant"]}
        assert_allclose(device.call(gh.pairwise_distances, x, **common), expected, rtol=1e-12)
        found = device.call(gh.pairwise_distances, x[:4], x[2:], **common)
        assert_allclose(found, expected[:4, 2:], rtol=1e-12)


def test_all_pairs_at_a_level_in_many_tiles(hardware):
    x, calls = reference.random_masks(3, 70, (40, 41)), []
    found = hardware.call(
        gh.pairwise_distances,
        x,
        measure="classic",
        over="region",
        level=1,
        progress=lambda *args: calls.append(args),
    )
    small = gh.median_pyramid(x, 1, axes=(1, 2))[1]
    expected = gh.hausdorff_distance(small[:, None], small[None], over="region", axes=(2, 3))
    assert_array_equal(found, expected)
    assert calls[-1] == (2415, 2415)


@each_variant
@pytest.mark.parametrize("axes", [1, 2, 3, 11])
def test_point_sets(device, options, axes):
    rng = np.random.default_rng(axes)
    sets = [rng.normal(size=(size, axes)) * 3 for size in (300, 1, 0, 17, 40, 2)]
    weights = [rng.random(len(each)) for each in sets]
    x, given = list(map(device.put, sets)), list(map(device.put, weights))
    weighted = options["variant"] == "weighted"
    expected = np.array(
        [
            [reference.directed_distance(p, q, weights=own, **options) for q in sets]
            for p, own in zip(sets, weights, strict=True)
        ]
    )
    found = gh.pairwise_point_set_distances(
        x, directed=True, weights=given if weighted else None, **options
    )
    assert_allclose(device.get(found), expected, rtol=1e-12)
    expected = np.maximum(expected, expected.T)
    both = (given[:3], given[2:]) if weighted else None
    found = gh.pairwise_point_set_distances(x[:3], x[2:], weights=both, **options)
    assert_allclose(device.get(found), expected[:3, 2:], rtol=1e-12)
    found = gh.point_set_distance(
        x[0], x[4], weights=(given[0], given[4]) if weighted else None, **options
    )
    assert_allclose(float(found), expected[0, 4], rtol=1e-12)


def test_deep_trees_with_outliers_and_repeats(device):
    rng = np.random.default_rng(5)
    q = np.concatenate([rng.random((4200, 2)), [[1e9, 0], [0, -1e30]], np.full((150, 2), 0.5)])
    p = rng.random((200, 2)) * 3 - 1
    found = device.call(gh.point_set_distance, p, q, variant="modified", directed=True)
    assert_allclose(found, cKDTree(q).query(p)[0].mean(), rtol=1e-12)


def test_a_fraction_is_not_rounded_up_by_its_own_error():
    p = np.arange(1.0, 101)[:, None]
    assert gh.point_set_distance(p, [[0]], variant="partial", fraction=0.07, directed=True) == 7


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_the_witness_is_the_first_pair(device, metric):
    a, b = np.random.default_rng(6).random((2, 5, 20, 30)) < 0.1
    a[0] = False
    distances, in_a, in_b = device.call(
        gh.hausdorff_distance,
        np.asfortranarray(a),
        b,
        over="region",
        metric=metric,
        axes=(1, 2),
        witness=True,
    )
    assert (distances[0], *in_a[0], *in_b[0]) == (np.inf, -1, -1, -1, -1)
    for pair in range(1, 5):
        p, q = np.argwhere(a[pair]), np.argwhere(b[pair])
        apart = cdist(p, q, metric)
        i, j = apart.min(axis=1).argmax(), apart.min(axis=0).argmax()
        forward = apart[i].min() >= apart[:, j].min()
        i, j = (i, apart[i].argmin()) if forward else (apart[:, j].argmin(), j)
        assert (distances[pair], *in_a[pair], *in_b[pair]) == (apart[i, j], *p[i], *q[j])
        found = device.call(gh.point_set_distance, p, q, metric=metric, witness=True)
        assert (found[0], *found[1], *found[2]) == (apart[i, j], *p[i], *q[j])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: gh.hausdorff_distance(m, m, over="edge"), '"boundary"'),
        (lambda m: gh.hausdorff_distance(m * [1, 2, 3], m, over="region"), "not binary"),
        (lambda m: gh.hausdorff_distance(m, m, over="region", fraction=0.5), "belongs to partial"),
        (lambda m: gh.hausdorff_distance(m, m, over="region", variant="weighted"), "needs weights"),
        (
            lambda m: gh.hausdorff_distance(m, m, over="region", variant="weighted", weights=0 * m),
            "all 0",
        ),
        (
            lambda m: gh.hausdorff_distance(m, m, over="region", variant="weighted", weights=-m),
            "at least 0",
        ),
        (
            lambda m: gh.hausdorff_distance(m, m, over="region", variant="modified", witness=True),
            "witness",
        ),
        (lambda m: gh.pairwise_distances(m[None], measure="classic"), "over must be"),
        (lambda m: gh.pairwise_distances(m[None], measure="classic", window=3), "no use"),
        (lambda m: gh.pairwise_distances(m[None], over="region"), "no use"),
        (lambda m: gh.point_set_distance(m, m[:, :2]), "2 coordinates in one set, 3"),
        (lambda m: gh.point_set_distance(m * np.nan, m), "NaN"),
        (lambda m: gh.point_set_distance(m > 0, m > 0), "hausdorff_distance"),
        (lambda m: gh.point_set_distance(m, m, variant="weighted", weights=m[0]), "each side"),
        (lambda m: gh.pairwise_point_set_distances(m), "list of point sets"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(gh.InputError, match=cause):
        call(np.eye(3))


def test_omniglot_has_the_published_error(data):
    def centred(path):
        points = np.argwhere(~np.asarray(Image.open(data / "omniglot-one-shot" / path)))
        return points - points.mean(axis=0)

    errors = 0
    for table in sorted(data.glob("omniglot-one-shot/run*/class_labels.txt")):
        tests, classes = zip(*map(str.split, table.read_text().splitlines()), strict=True)
        costs = gh.pairwise_point_set_distances(
            list(map(centred, tests)), list(map(centred, classes)), variant="modified"
        )
        errors += np.count_nonzero(costs.argmin(axis=1) != np.arange(20))
    assert errors == 155
