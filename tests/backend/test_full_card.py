"""Running out of GPU memory. On a real card these fill it, so they run alone, with --large."""

import contextlib
import logging

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from gpuhaus import jobs, synthetic

each_backend = pytest.mark.parametrize(
    "cuda",
    [
        pytest.param("simulator", marks=pytest.mark.simulator),
        pytest.param("gpu", marks=[pytest.mark.gpu, pytest.mark.large]),
    ],
    indirect=True,
)


@contextlib.contextmanager
def leaving(cupy, spare_bytes):
    """Hold all of a real card but for some bytes. Afterwards CuPy's pool holds it, unused."""
    cupy.get_default_memory_pool().free_all_blocks()
    held = cupy.empty(cupy.cuda.runtime.memGetInfo()[0] - spare_bytes, np.uint8)
    yield
    del held


def refuse_launches(monkeypatch, is_refused):
    """Make the simulator's launches fail as the driver's do."""
    from cudasim.kernels import RawKernel

    launch = RawKernel.__call__

    def cramped(self, grid, *args, **keywords):
        if is_refused(grid):
            raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY: out of memory")
        launch(self, grid, *args, **keywords)

    monkeypatch.setattr(RawKernel, "__call__", cramped)


@each_backend
def test_a_launch_without_room_is_a_memory_error_unless_the_pool_has_some(cuda, monkeypatch):
    # The kernel for so tall a window needs gigabytes of local memory.
    masks, refusals = synthetic.prints(2, 140)[..., :8], [True] * 3
    there = cuda.put(masks)
    if cuda.name == "simulator":
        refuse_launches(monkeypatch, lambda _: refusals and refusals.pop())
    with (
        leaving(cuda.xp, 2**28) if cuda.name == "gpu" else contextlib.nullcontext(),
        pytest.raises(MemoryError, match=r"cuda:0 is out of memory \(CUDA_ERROR_OUT_OF_MEMORY"),
    ):
        gh.pairwise_distances(there, window=(140, 2))
    found = gh.pairwise_distances(there, window=(140, 2))
    assert_array_equal(found.get(), gh.pairwise_distances(masks, window=(140, 2)))


@each_backend
@pytest.mark.parametrize("keep", ["top", "scores"])
def test_a_store_goes_on_in_smaller_pieces(cuda, tmp_path, monkeypatch, caplog, keep):
    count, tile = (100, 70) if cuda.name == "simulator" else (5000, 4096)
    masks = synthetic.prints(count, 8)
    with gh.use_device("cpu"):
        expected = gh.Gallery(masks).search()
    with gh.use_device("cuda:0"), caplog.at_level(logging.INFO, "gpuhaus"):
        if cuda.name == "simulator":
            refuse_launches(monkeypatch, lambda grid: len(grid) == 2 and grid[0] > 8)
        else:
            gh.Gallery(masks).search()  # loads the kernels
        with leaving(cuda.xp, 2**27) if cuda.name == "gpu" else contextlib.nullcontext():
            run = jobs.run_pairs(masks, store=tmp_path / "s", keep=keep, tile=tile)
    assert "images at a time" in caplog.text
    assert_array_equal(run.top(10), expected)


@pytest.mark.gpu
@pytest.mark.large
def test_pytorch_lends_the_memory_that_it_has_cached():
    import cupy
    import torch

    cupy.get_default_memory_pool().free_all_blocks()
    masks = torch.zeros((16, 2048, 2048), dtype=torch.bool, device="cuda")
    masks[:, 0, 0] = True
    gh.distance_to_foreground(masks[0])  # loads the kernels
    torch.empty(torch.cuda.mem_get_info()[0] - 2**27, dtype=torch.uint8, device="cuda")
    try:
        assert gh.distance_to_foreground(masks, axes=(1, 2))[-1, 3, 4].item() == 5
    finally:
        torch.cuda.empty_cache()
