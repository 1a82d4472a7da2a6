"""Small inputs on which other tools go wrong. `a` is the reference, and `b` the prediction."""

import gc
import tracemalloc

import numpy as np
import pytest
from numpy import s_
from numpy.testing import assert_allclose

import gpuhaus as gh


def mask(shape, *parts, dtype=bool):
    result = np.zeros(shape, bool)
    for part in parts:
        result[part] ^= True
    return result if dtype is bool else result * dtype(255)


HOLED = mask((9, 9), s_[1:8, 1:8]), mask((9, 9), s_[1:8, 1:8], (4, 4))
TAILED = mask((1, 30), s_[0, :20]), mask((1, 30), s_[0, :20], s_[0, 28:])
SPECKED = mask((16, 16), s_[2:8, 2:8]), mask((16, 16), s_[2:8, 3:9], s_[12:14, 13])
DOTS = mask((3, 9), (1, 1)), mask((3, 9), s_[1, 1::3])
WIDER = mask((6, 6), s_[1:4, 1:4]), mask((6, 6), s_[1:4, 1:5])
MISSED = mask((6, 6), s_[1:3, 1:3]), mask((6, 6))
APART = mask((4, 4, 4), (0, 1, 1)), mask((4, 4, 4), (2, 1, 2))
LESIONS = mask((5, 24), s_[1:4, 1:4], s_[1:4, 18:21]), mask((5, 24), s_[1:4, 1:4], s_[1:4, 20:23])
DISTANCES, OVERLAPS = ("hd", "hd_percentile", "assd", "masd"), ("surface_dice", "dice", "iou")

CASES = {
    "region taken for boundary": (HOLED, {}, {"hd": 2, "assd": 2 / 13}),
    "a leading axis of length 1": ([each[None] for each in HOLED], {}, {"hd": 2}),
    "a trailing axis of length 1": (
        [each[..., None] for each in HOLED],
        {"spacing": (1, 1, 9)},
        {"hd": 2},
    ),
    "directed percentile": (TAILED, {}, {"hd": 10, "hd_percentile": 8.55}),
    "pooled percentile": (TAILED, {"convention": "medpy"}, {"hd_percentile": 0}),
    "metrics-reloaded": (SPECKED, {}, {"hd_percentile": 7.469737}),
    "medpy": (SPECKED, {"convention": "medpy"}, {"hd_percentile": 1}),
    "deepmind": (SPECKED, {"convention": "deepmind"}, {"hd_percentile": 7.810250}),
    "ASSD taken for MASD": (
        DOTS,
        {"percentile": 0},
        {"assd": 2.25, "masd": 1.5, "hd_percentile": 0},
    ),
    "surface Dice by count": (WIDER, {"tolerance": 0.5}, {"surface_dice": 14 / 18}),
    "surface Dice by area": (
        WIDER,
        {"tolerance": 0.5, "convention": "deepmind"},
        {"surface_dice": 0.771136},
    ),
    "a missed structure": (
        MISSED,
        {},
        dict.fromkeys(DISTANCES, np.inf) | dict.fromkeys(OVERLAPS, 0),
    ),
    "an invented structure": (MISSED[::-1], {"empty": "nan"}, {"hd": np.nan, "dice": 0}),
    "the diagonal": (MISSED, {"empty": "diagonal"}, dict.fromkeys(DISTANCES, 8.485281)),
    "a penalty": (MISSED, {"empty": 374}, dict.fromkeys(DISTANCES, 374) | {"dice": 0}),
    "both empty": ([MISSED[1]] * 2, {}, dict.fromkeys(DISTANCES + OVERLAPS, np.nan)),
    "both empty and perfect": (
        [MISSED[1]] * 2,
        {"both_empty": "perfect"},
        dict.fromkeys(DISTANCES, 0) | dict.fromkeys(OVERLAPS, 1),
    ),
    "a full mask": (
        (mask((4, 4), s_[:]), mask((4, 4), s_[1:3, 1:3])),
        {},
        {"hd": 1.414214, "assd": 1.103553},
    ),
    "spacing": (APART, {"spacing": (3, 1, 0.5)}, {"hd": 6.020797}),
    "identical masks": ([mask((3, 3, 3), (1, 1, 1))] * 2, {}, {"hd": 0, "surface_dice": 1}),
    "height and width": ((mask((7, 3), (0, 0)), mask((7, 3), (6, 2))), {}, {"hd": 6.324555}),
    "0/255 masks": (
        [mask((9, 9), s_[top:8, 1:8], dtype=np.uint8) for top in (1, 2)],
        {},
        {"hd": 1},
    ),
    "a float32 spacing at the tolerance": (
        WIDER,
        {"spacing": np.float32(0.3), "tolerance": 0.3},
        {"surface_dice": 1},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_metrics(device, name):
    (a, b), options, expected = CASES[name]
    found = gh.mask_metrics(device.put(b), device.put(a), **options)
    assert_allclose(
        [float(getattr(found, field)) for field in expected], list(expected.values()), rtol=1e-6
    )


def test_distances(device):
    def distance(pair, **options):
        return float(gh.hausdorff_distance(*map(device.put, pair), **options))

    assert (distance(HOLED, over="boundary"), distance(HOLED, over="region")) == (2, 1)
    assert distance([each[None] for each in HOLED], over="boundary") == 2
    assert distance(APART, over="region", spacing=(3, 1, 0.5), metric="chebyshev") == 6
    with pytest.raises(TypeError, match="over"):
        gh.hausdorff_distance(*HOLED)


def test_witness(device):
    a, b = mask((1, 5, 7), (0, 0, 0), (0, 1, 1)), mask((1, 5, 7), (0, 0, 0), (0, 4, 5))
    found = device.call(gh.hausdorff_distance, a, b, over="boundary", witness=True)
    assert [each.tolist() for each in found] == [5, [0, 1, 1], [0, 4, 5]]


def test_a_value_per_lesion(device):
    found = gh.mask_metrics(*map(device.put, LESIONS[::-1]), per_component=True)
    assert float(found.hd) == 2
    assert {number: float(each.hd) for number, each in found.components.items()} == {1: 0, 2: 2}


def test_a_percentile_of_over_2_to_the_24_distances(hardware):
    board = np.tile(np.eye(2, dtype=bool), (3000, 3000))
    assert float(gh.mask_metrics(hardware.put(board), hardware.put(~board)).hd_percentile) == 1


def test_memory_is_flat():
    def held_after(calls):
        for _ in range(calls):
            gh.mask_metrics(*SPECKED)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after(1)
    tracemalloc.start()
    before, after = held_after(50), held_after(1000)
    tracemalloc.stop()
    assert after - before < 20_000
