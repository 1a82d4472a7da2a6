"""PyTorch, JAX and other DLPack arrays."""

import gc
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from gpuhaus._core import dlpack
from tests import processes
from tests.calls import CALLS, PRINTS, leaves, name_of
from tests.test_every_function import answer, assert_alike

ON_THE_HOST = {"train", "pairs_of_groups", "match_boxes", "euler_number"}


def libraries(*names):
    """Each on the CPU, and PyTorch and JAX on a GPU too."""
    cases = [pytest.param(name, "cpu", marks=pytest.mark.cpu) for name in names]
    cases += [pytest.param(name, "gpu", marks=pytest.mark.gpu) for name in ("torch", "jax")]
    return pytest.mark.parametrize(("library", "hardware"), cases, indirect=True)


@pytest.fixture
def library(request, hardware, monkeypatch):
    """A function from NumPy to the library's array on this device, under its default settings."""
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module, on_gpu = pytest.importorskip(request.param), hardware.name == "gpu"
    if request.param == "torch":
        if on_gpu and not module.cuda.is_available():
            pytest.skip("PyTorch has no GPU")
        return lambda array: module.tensor(array.copy(), device="cuda" if on_gpu else "cpu")
    if request.param == "jax":
        if on_gpu and module.default_backend() != "gpu":
            pytest.skip("JAX has no GPU")
        return lambda array: module.device_put(array, module.devices(hardware.name)[0])
    return module.asarray


def on_the_host(value):
    array = dlpack.from_caller(value)
    return np.asarray(array.get() if hasattr(array, "get") else array)


@libraries("torch", "jax", "array_api_strict")
def test_every_function_answers_in_kind(library):
    example = library(PRINTS)
    for call in CALLS:
        arrays = list(map(library, call.arrays))
        found = [
            each
            for each in leaves(call.function(*arrays, **call.keywords))
            if not isinstance(each, str)
        ]
        for each in found if name_of(call) not in ON_THE_HOST else ():
            if not isinstance(each, int | float):
                assert type(each) is type(example), name_of(call)
                assert each.__dlpack_device__() == example.__dlpack_device__(), name_of(call)
        # JAX narrows 64-bit inputs and results.
        rtol = 1e-6 if "jax" in type(example).__module__ else 1e-12
        with gh.use_device("cpu"):
            expected = answer(call, list(map(on_the_host, arrays)))
        assert_alike(list(map(on_the_host, found)), expected, rtol, name_of(call))


@libraries("torch", "jax")
@pytest.mark.parametrize("wide", [False, True], ids=["32 bits", "64 bits"])
def test_results_can_be_computed_on(library, wide):
    """Fields are rows of one table, and XLA refuses a buffer that starts inside another."""
    a, b = PRINTS[:3], PRINTS[3:6]
    with pytest.importorskip("jax").enable_x64(wide):
        found = gh.mask_metrics(library(a), library(b), axes=(1, 2))
        doubled = [on_the_host(each + each) for each in found[:9]]
    with gh.use_device("cpu"):
        assert_alike(doubled, [2 * each for each in gh.mask_metrics(a, b, axes=(1, 2))[:9]], 1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize(("library", "hardware"), [("torch", "gpu"), ("jax", "gpu")], indirect=True)
def test_no_memory_stays_in_a_pool_of_cupys(library, hardware):
    pools = hardware.xp.get_default_memory_pool(), hardware.module("guests")._passing_pool()
    masks = library(gh.synthetic.prints(4, 2048))
    gc.collect()
    for pool in pools:
        pool.free_all_blocks()
    before = [pool.total_bytes() for pool in pools]
    results = gh.mask_metrics(masks, masks, axes=(1, 2)), gh.distance_to_foreground(masks[0])
    assert [pool.total_bytes() for pool in pools] == before
    assert float(results[0].dice.min()) == 1


@pytest.mark.gpu
def test_a_tensor_on_another_gpu():
    torch = pytest.importorskip("torch")
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    found = gh.pairwise_distances(torch.tensor(PRINTS, device="cuda:1"))
    assert (found.device.index, torch.cuda.current_device()) == (1, 0)
    assert_array_equal(found.cpu(), gh.pairwise_distances(PRINTS))


@libraries("torch", "jax")
def test_nothing_is_copied_and_a_gallery_remembers(library):
    array = library(PRINTS)
    seen = dlpack.from_caller(array)
    address = array.data_ptr() if hasattr(array, "data_ptr") else array.unsafe_buffer_pointer()
    assert address == (seen.ctypes.data if isinstance(seen, np.ndarray) else seen.data.ptr)
    gallery = pickle.loads(pickle.dumps(gh.Gallery(array)))
    assert type(gallery.search(k=1)[0]) is type(array)
    assert type(gallery.search(seen, k=1)[0]) is type(seen)


def test_awkward_tensors():
    torch = pytest.importorskip("torch")
    mask = torch.tensor(PRINTS[0], dtype=torch.float32, requires_grad=True)
    assert_array_equal(
        gh.boundary(mask.T.expand(2, 24, 24), axes=(1, 2))[1], gh.boundary(PRINTS[0].T)
    )
    assert (
        gh.mask_metrics(mask, PRINTS[1], spacing=torch.tensor([2.0, 1.0])).hd
        == gh.mask_metrics(*PRINTS[:2], spacing=(2, 1)).hd
    )
    assert gh.pairwise_distances(list(torch.tensor(PRINTS))).shape == (8, 8)
    assert gh.mask_metrics(*PRINTS[:2], tolerance=torch.tensor(99.0)).surface_dice == 1
    assert gh.pairwise_histograms(torch.tensor(PRINTS)).max() == 24 * 24
    assert gh.plot.comparison(mask, mask, gh.dissimilarity_map(mask, mask)).axes
    for bad in (mask.bfloat16(), mask.to_sparse(), mask.to("meta")):
        with pytest.raises(gh.InputError, match="DLPack"):
            gh.boundary(bad)


def test_a_traced_jax_array_is_refused():
    jax = pytest.importorskip("jax")
    with pytest.raises(gh.InputError):
        jax.jit(gh.boundary)(PRINTS[0])


def test_inside_a_forking_data_loader():
    pytest.importorskip("torch")
    processes.python("""
        import torch, gpuhaus as gh
        prints = torch.tensor(gh.synthetic.prints(64, 256))
        expected = gh.distance_to_foreground(prints, axes=(1, 2))  # starts the threads
        loader = torch.utils.data.DataLoader(
            prints, 16, num_workers=2, multiprocessing_context="fork", timeout=100,
            collate_fn=lambda batch: gh.distance_to_foreground(batch, axes=(1, 2)),
        )
        assert torch.equal(torch.cat(list(loader)), expected)
    """)


@pytest.mark.gpu
def test_work_waits_for_a_side_stream():
    torch = pytest.importorskip("torch")
    masks, expected = torch.tensor(PRINTS, device="cuda"), gh.pairwise_distances(PRINTS)
    late = torch.zeros_like(masks)
    gh.pairwise_distances(masks)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**9)
        late.copy_(masks)
        assert_array_equal((gh.pairwise_distances(late) + 0).cpu(), expected)


def test_calls_inside_torch_compile():
    torch = pytest.importorskip("torch")

    def step(scores):
        masks = scores > 0.5
        with gh.use_threads(1):
            depths = gh.distance_to_foreground(~masks, axes=(1, 2))
        nearest = gh.Gallery(masks).search(k=1).scores
        from_numpy = gh.dissimilarity_map(masks[0].numpy(), np.eye(24) > 0)
        return depths * scores, nearest + 1, from_numpy

    scores = torch.tensor(PRINTS, dtype=torch.float32)
    found = torch.compile(step, backend="eager")(scores)
    for one, other in zip(found, step(scores), strict=True):
        assert_array_equal(one, other)
