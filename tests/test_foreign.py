"""PyTorch, JAX and other DLPack arrays."""

import importlib
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from gpuhaus import _foreign
from tests import processes
from tests.calls import CALLS, PRINTS, leaves, name_of
from tests.test_every_function import answer, assert_alike

ON_THE_HOST = {"train", "pairs_of_groups", "match_boxes", "euler_number"}


@pytest.fixture
def library(request, hardware, monkeypatch):
    """A function from NumPy to the library's array on this device, and that array's type."""
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module, on_gpu = pytest.importorskip(request.param), hardware.name == "gpu"
    if request.param == "torch":
        if on_gpu and not module.cuda.is_available():
            pytest.skip("PyTorch has no GPU")
        yield lambda array: module.tensor(array.copy(), device="cuda" if on_gpu else "cpu")
    elif request.param == "jax":
        if on_gpu and module.default_backend() != "gpu":
            pytest.skip("JAX has no GPU")
        with module.enable_x64(True):
            yield lambda array: module.device_put(array, module.devices(hardware.name)[0])
    elif on_gpu:
        pytest.skip("it has no GPU")
    else:
        yield importlib.import_module(request.param).asarray


@pytest.mark.parametrize("library", ["torch", "jax", "array_api_strict"], indirect=True)
def test_every_function_answers_in_kind(library):
    example = library(PRINTS)
    for call in CALLS:
        found = [
            each
            for each in leaves(call.function(*map(library, call.arrays), **call.keywords))
            if not isinstance(each, str)
        ]
        for each in found if name_of(call) not in ON_THE_HOST else ():
            if not isinstance(each, int | float):
                assert type(each) is type(example), name_of(call)
                assert each.__dlpack_device__() == example.__dlpack_device__(), name_of(call)
        plain = [
            np.asarray(each.get() if hasattr(each, "get") else each)
            for each in map(_foreign.taken, found)
        ]
        with gh.use_device("cpu"):
            assert_alike(plain, answer(call), note=name_of(call))


@pytest.mark.parametrize("library", ["torch", "jax"], indirect=True)
def test_nothing_is_copied_and_a_gallery_remembers(library):
    array = library(PRINTS)
    seen = _foreign.taken(array)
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
