import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh
from gpuhaus import selfcheck
from gpuhaus._backend.device import HOST
from gpuhaus._core.cost_model import choose_device
from tests import processes
from tests.reference import random_masks

MASKS = random_masks(0, 5, (9, 12))


def test_import_loads_no_heavy_package():
    processes.python("""
        import sys, gpuhaus
        heavy = {"cupy", "numba", "scipy", "PIL", "matplotlib", "typer"} & set(sys.modules)
        assert not heavy, heavy
    """)


@pytest.mark.parametrize(
    ("hide", "missing"),
    [("sys.modules['cupy'] = None", "CuPy is not installed"), ("pass", "CuPy")],
    ids=["no CuPy", "no GPU"],
)
def test_without_a_gpu_cuda_is_an_error_and_auto_is_the_cpu(hide, missing):
    code = f"""
        import sys; {hide}
        import gpuhaus as gh
        from gpuhaus._backend.device import HOST
        from gpuhaus._core.cost_model import choose_device
        assert choose_device(HOST, cpu_seconds=1e9, moved_bytes=0, gpu_bytes=0).name == "cpu"
        try:
            with gh.use_device("cuda"): pass
        except gh.DeviceError as error:
            print(error)
    """
    result = processes.python(code, env={"CUDA_VISIBLE_DEVICES": "", "GPUHAUS_DEVICE": "auto"})
    assert f"device cuda cannot be used: {missing}" in result.stdout


def test_bad_device_names(monkeypatch):
    with pytest.raises(gh.InputError, match="auto, cpu, cuda or cuda:N"), gh.use_device("gpu"):
        pass
    monkeypatch.setenv("GPUHAUS_DEVICE", "cuda:")
    with pytest.raises(gh.InputError, match="GPUHAUS_DEVICE"):
        gh.Gallery(MASKS)


def test_the_block_overrides_the_variable(cuda, monkeypatch):
    monkeypatch.setenv("GPUHAUS_DEVICE", "cuda")
    with gh.use_device("cpu"):
        assert gh.Gallery(MASKS).device == "cpu"
        assert gh.Gallery(cuda.put(MASKS)).device == "cuda:0"
    gallery = gh.Gallery(MASKS)
    assert gallery.device == "cuda:0"
    assert isinstance(gallery.search(k=1)[0], np.ndarray)


def test_auto_takes_the_gpu_only_when_it_pays(cuda):
    def chosen(cpu_seconds, moved_bytes=0, gpu_bytes=0):
        work = {"cpu_seconds": cpu_seconds, "moved_bytes": moved_bytes, "gpu_bytes": gpu_bytes}
        return choose_device(HOST, **work).name

    assert chosen(1e4) == "cuda:0"
    assert chosen(1e-4) == "cpu"
    assert chosen(1, moved_bytes=10**11) == "cpu"
    assert chosen(1e4, gpu_bytes=10**14) == "cpu"


def test_a_gpu_that_is_not_there(cuda):
    with pytest.raises(gh.DeviceError, match="no GPU 99"), gh.use_device("cuda:99"):
        pass


def test_mixing_host_and_device_is_an_error(cuda):
    there = cuda.put(MASKS)
    for call in (
        lambda: gh.dissimilarity_map(MASKS[0], there[0]),
        lambda: gh.pairwise_distances(there, MASKS),
        lambda: gh.Gallery(there).search(MASKS),
        lambda: gh.Gallery(MASKS).search(there),
    ):
        with pytest.raises(gh.InputError, match="different devices"):
            call()


def test_arrays_are_computed_on_their_own_gpu(cuda):
    if cuda.xp.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    with cuda.xp.cuda.Device(1):
        there = cuda.put(MASKS * 1.0)
    for function in (
        lambda x: gh.dissimilarity_map(x[0], x[1]),
        lambda x: gh.dissimilarity_map(x[0], x, metric="euclidean", axes=(1, 2)),
        lambda x: gh.difference_map(x[0], x[1]),
        lambda x: gh.median_pyramid(x[0], 1)[1],
        lambda x: gh.median_details(x[0])[1],
        lambda x: gh.pairwise_histograms(x, level=1),
        lambda x: gh.Gallery(x).search(x, 2)[1],
    ):
        result = function(there)
        assert result.device.id == 1
        assert_array_equal(result.get(), function(MASKS * 1.0))
    with pytest.raises(gh.InputError, match="cuda:1 and cuda:0"):
        gh.pairwise_distances(there, cuda.put(MASKS))


@pytest.mark.gpu
def test_work_goes_on_the_current_stream():
    import cupy

    expected = gh.pairwise_distances(MASKS)
    with cupy.cuda.Stream(non_blocking=True):
        masks, source = cupy.zeros(MASKS.shape, bool), cupy.asarray(MASKS)
        gh.pairwise_distances(masks)  # compiles
        cupy.sort(cupy.arange(2**26)[::-1])  # keeps the stream busy
        masks[...] = source
        assert_array_equal(gh.pairwise_distances(masks).get(), expected)


@pytest.mark.gpu
def test_the_driver_says_which_gpus_are_started():
    processes.python("""
        import cupy
        from gpuhaus._backend.cuda import runtime
        assert cupy.cuda.runtime.getDevice() == 0 and not runtime._is_started(0)
        runtime.usable_device(0)
        assert runtime._is_started(0)
    """)


def test_after_a_fork_the_gpu_is_left_alone(cuda, monkeypatch):
    gallery, runtime = gh.Gallery(cuda.put(MASKS)), cuda.module("runtime")
    monkeypatch.setattr(runtime, "_forked_after_start", False)
    runtime._after_fork()
    assert choose_device(HOST, cpu_seconds=1e9, moved_bytes=0, gpu_bytes=0).name == "cpu"
    with pytest.raises(gh.DeviceError, match="spawn"):
        gallery.search(k=1)


def test_the_self_check_launches_every_kernel(cuda, monkeypatch):
    launching, launched = cuda.module("launch"), set()
    load = launching._kernel

    def recording(file, name, device):
        launched.add(name.partition("<")[0])
        return load(file, name, device)

    monkeypatch.setattr(launching, "_kernel", recording)
    if cuda.name == "simulator":
        monkeypatch.setattr(selfcheck, "COLLECTION_SIZE", 8)
        monkeypatch.setattr(cuda.module("all_pairs"), "_LEAST_UNROLLED_WORK", 2**20)
    assert {fault for _, fault in selfcheck.check_against_cpu("cuda")} == {""}
    from kernel_report import kernels_in_source

    assert launched == kernels_in_source()


def test_the_self_check_reports_a_wrong_kernel(cuda, monkeypatch):
    monkeypatch.setattr(selfcheck, "COLLECTION_SIZE", 8)
    monkeypatch.setattr(cuda.module("planes").Level, "grown", lambda level: level)
    faults = dict(selfcheck.check_against_cpu("cuda"))
    assert faults["all pairs, 64x64"] == "differs from the CPU"
    assert faults["median pyramid"] == ""
