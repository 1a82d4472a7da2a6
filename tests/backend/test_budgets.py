"""What each public function may cost on a GPU, besides its kernels' own time."""

import numpy as np
import pytest

import cudasim
import gpuhaus as gh
from cudasim.meter import Cost, metered
from gpuhaus import retrieval
from tests.calls import CALLS, name_of

pytestmark = pytest.mark.simulator

# Launches, allocations and waits, for the calls of tests/calls.py.
BUDGETS = {
    "dissimilarity_map": (1, 1, 0),
    "adaptive_dissimilarity_map": (13, 12, 0),
    "difference_map": (8, 8, 0),
    "median_pyramid": (2, 2, 0),
    "median_details": (1, 1, 0),
    "pairwise_histograms": (24, 16, 0),
    "pairwise_distances": (20, 14, 0),
    "_pairwise": (166, 150, 7),
    "Gallery": (37, 29, 1),
    "_within": (32, 24, 4),
    "threshold_frames": (198, 174, 54),
    "distance_to_foreground": (4, 4, 0),
    "signed_distance": (11, 9, 0),
    "label_distances": (11, 9, 0),
    "boundary": (6, 4, 0),
    "hausdorff_distance": (113, 105, 6),
    "point_set_distance": (27, 24, 3),
    "pairwise_point_set_distances": (46, 39, 2),
    "mask_metrics": (86, 78, 6),
    "label_metrics": (151, 141, 12),
    "signatures": (2, 2, 2),
    "node_distances": (6, 6, 2),
    "threshold_counts": (20, 14, 4),
    "mutual_information_surface": (18, 14, 5),
    "threshold_mutual_information": (33, 29, 7),
    "threshold_kapur": (12, 8, 4),
    "threshold_total_correlation": (415, 293, 126),
    "threshold_tiles": (43, 36, 7),
    "surface_peaks": (27, 23, 8),
    "first_clean_peak": (56, 48, 20),
    "Tracker": (406, 297, 127),
    "detect": (2, 2, 0),
    "euler_number": (10, 9, 4),
    "fuse": (29, 29, 0),
    "per_point": (6, 6, 0),
    "BackgroundModel": (29, 27, 0),
    "background_scores": (131, 108, 0),
    "detect_foreground": (738, 610, 66),
    "match_boxes": (0, 0, 2),
    "ring_histograms": (6, 6, 0),
    "global_histograms": (6, 6, 0),
    "distances": (15, 11, 4),
    "ColourIndex": (33, 29, 7),
    "Searcher": (689, 484, 4),
    "score_pairs": (632, 453, 3),
    "explain": (637, 458, 4),
    "duplicate_groups": (1, 1, 2),
    "pairs_of_groups": (0, 0, 1),
    "train": (17, 17, 4),
    "PairClassifier": (36, 36, 6),
}


@pytest.fixture
def cupy():
    with cudasim.installed() as module:
        yield module


def cost_of(cupy, function, *arrays, **keywords):
    there = list(map(cupy.asarray, arrays))
    with metered() as cost:
        function(*there, **keywords)
    return cost


def test_the_meter_counts_as_cupy_works(cupy):
    for job, expected in [
        (lambda x: x[1:].reshape(3, 1).T[0, 0], Cost()),
        (lambda x: cupy.ascontiguousarray(x.astype(int, copy=False)), Cost()),
        (lambda x: cupy.empty(3), Cost(allocations=1)),
        (lambda x: x.fill(0), Cost(launches=1)),
        (lambda x: (x + 1).sum(), Cost(launches=2, allocations=2)),
        (lambda x: (x.get(), int(x[0]), x[0].item(), x.tolist()), Cost(waits=4)),
        (lambda x: x[x > 1], Cost(launches=2, allocations=2, waits=1)),
    ]:
        assert cost_of(cupy, job, np.arange(4)) == expected


@pytest.mark.parametrize("call", CALLS, ids=name_of)
def test_every_function_keeps_to_its_budget(cupy, call):
    cost = cost_of(cupy, call.function, *call.arrays, **call.keywords)
    budget = Cost(*BUDGETS.get(call.function.__name__) or BUDGETS[name_of(call)])
    assert cost.launches <= budget.launches
    assert cost.allocations <= budget.allocations
    assert cost.waits <= budget.waits


@pytest.mark.parametrize("window", [1, 10, 65, 66, (3, 200), 1023])
@pytest.mark.parametrize("shapes", [[(40, 300)] * 2, [(3, 9, 17)] * 2])
def test_a_map_is_one_launch_or_two_for_a_large_window(cupy, shapes, window):
    a, b = (np.random.default_rng(i).random(shape) < 0.1 for i, shape in enumerate(shapes))
    cost = cost_of(cupy, gh.dissimilarity_map, a, b, window=window, step=2, axes=(-2, -1))
    launches = 1 if np.max(window) <= 65 else 2
    assert cost == Cost(launches, allocations=launches, waits=0)


def squares(count, dtype):
    """Two stacks whose outlines differ so much in length that they are measured in several lots."""
    a, b = np.zeros((2, count, 100, 100), dtype)
    for index, side in enumerate(np.linspace(2, 40, count).astype(int)):
        a[index, :side, :side] = b[index, 3 : side + 2, 1:side] = 1
    return a, b


@pytest.mark.parametrize("dtype", [bool, np.float32])
@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (gh.mask_metrics, {}),
        (gh.mask_metrics, {"convention": "deepmind"}),
        (gh.label_metrics, {}),
        (gh.hausdorff_distance, {"over": "boundary"}),
        (gh.hausdorff_distance, {"over": "boundary", "witness": True}),
    ],
)
def test_waits_do_not_grow_with_the_batch(cupy, monkeypatch, function, keywords, dtype):
    monkeypatch.setattr("gpuhaus._core.checks._VALUES_PER_GPU_CHECK", 20_000)
    few, many = (
        cost_of(cupy, function, *squares(count, dtype), axes=(1, 2), **keywords)
        for count in (2, 32)
    )
    assert many.waits == few.waits


def test_alignment_does_not_wait(cupy):
    backend = gh._backend.cuda
    masks = cupy.asarray(gh.synthetic.prints(2))
    first, second = cupy.asarray([0]), cupy.asarray([1])
    with metered() as cost:
        retrieval.alignment.align_pairs(backend, masks, first, second)
    assert cost.launches > 8
    assert cost.waits == 0
