"""Single maps and the pyramid."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from bench.conftest import contours

MAPS = [(64, 10, 2), (512, 10, 8), (512, 35, 8), (1001, 7, 8), (4096, 10, 8)]
PYRAMIDS = [(512, "uint8"), (1024, "uint8"), (2048, "uint8"), (4096, "bool"), (2048, "float32")]


def rounds_for(side):
    return max(9, 2**26 // side**2 // 4) if side > 64 else 2000


@pytest.fixture(params=["cpu", "threads", "baseline", pytest.param("gpu", marks=pytest.mark.gpu)])
def compare(request, rehearsing):
    """Check and time one runner of a job, given our function and the baseline's name."""
    runner = request.param
    cupy = request.getfixturevalue("cupy") if runner == "gpu" else None
    measure = request.getfixturevalue("measure")

    def compare(case, ours, baseline_name, arrays, *args, target):
        if rehearsing:
            arrays = [array[:32, :32].copy() for array in arrays]
        with gh.use_device("cpu"):
            function, expected = ours, ours(*arrays, *args)
        if runner == "baseline":
            function = getattr(pytest.importorskip("bench.baselines"), baseline_name)
        if cupy:
            arrays = [cupy.asarray(array) for array in arrays]
        found = function(*arrays, *args)
        assert_array_equal(found.get() if cupy else found, expected)
        options = {"target": target, "rounds": rounds_for(len(expected)), "cupy": cupy}
        measure(case, runner, lambda: function(*arrays, *args), **options)

    return compare


@pytest.mark.parametrize(("side", "window", "target"), MAPS)
def test_map(compare, side, window, target):
    case, images = f"one map, {side}x{side}, window {window}", contours(2, (side, side))
    compare(case, gh.dissimilarity_map, "dissimilarity_map", list(images), window, target=target)


@pytest.mark.parametrize(("side", "dtype"), PYRAMIDS)
def test_pyramid(compare, side, dtype):
    image = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 256, (side, side))
    case = f"pyramid step, {side}x{side} {dtype}"
    compare(
        case, lambda a: gh.median_pyramid(a, 1)[1], "median_step", [image.astype(dtype)], target=20
    )


@pytest.mark.gpu
@pytest.mark.parametrize("runner", ["gpu", "cupy copy"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_pyramid_bandwidth(measure, cupy, rehearsing, dtype, runner):
    """The least bytes that four levels can move, against a copy's reads and writes."""
    side = 32 if rehearsing else 4096
    image = np.random.default_rng(0).integers(0, 256, (side, side)).astype(dtype)
    images = cupy.ascontiguousarray(cupy.broadcast_to(cupy.asarray(image), (64, side, side)))
    levels = gh.median_pyramid(images, 4, axes=(1, 2))
    assert_array_equal(levels[4][-1].get(), gh.median_pyramid(image, 4)[4])
    target = cupy.empty(images.shape, images.dtype)
    # Not `images.copy()`, an elementwise kernel that is far slower than the memory.
    job, moved = functools.partial(cupy.copyto, target, images), 2 * images.nbytes
    if runner == "gpu":
        job, moved = (
            lambda: gh.median_pyramid(images, 4, axes=(1, 2)),
            sum(a.nbytes for a in levels),
        )
    case = f"pyramid of 4 levels against a copy, 64 of 4096x4096 {dtype}"
    measure(case, runner, job, count=moved / 1e9, unit="GB", cupy=cupy)
