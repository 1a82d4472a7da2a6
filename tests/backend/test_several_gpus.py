"""Machines on which some GPUs are not ours, or fail. The simulator has two."""

import logging

import pytest
from numpy.testing import assert_array_equal

import cudasim
import gpuhaus as gh
from gpuhaus import jobs, synthetic
from gpuhaus._core import HOST, Device
from gpuhaus._core.cost_model import choose_device
from gpuhaus.jobs import results

pytestmark = pytest.mark.simulator

PRINTS = synthetic.prints(24, 8)


@pytest.fixture
def devices():
    with cudasim.installed():
        from cudasim import devices

        gh._backend.cuda.runtime._try_a_kernel.cache_clear()
        yield devices


def run_into(folder, device):
    with gh.use_device(device):
        found = jobs.run_pairs(PRINTS, store=folder / "s", tile=8).top()
    with gh.use_device("cpu"):
        assert_array_equal(found, gh.Gallery(PRINTS).search())


def test_a_named_gpu_is_the_only_one_started(devices, tmp_path):
    run_into(tmp_path, "cuda:1")
    with gh.use_device("cuda:1"):
        gh.mask_metrics(*PRINTS[:2])
    assert devices.contexts == {1}


def test_a_gpu_in_use_stays_the_current_one(devices):
    devices.set_device(0)
    with gh.use_device("cuda:1"):
        gh.dissimilarity_map(*PRINTS[:2])
    assert devices.current_id() == 0


def test_auto_passes_over_a_gpu_that_is_nearly_full(devices, monkeypatch):
    monkeypatch.setattr(Device, "free_bytes", lambda self: 2**40 if self.gpu else 2**20)
    with gh.use_device("auto"):
        assert choose_device(HOST, cpu_seconds=1e6, moved_bytes=0, gpu_bytes=2**30).gpu == 1


@pytest.mark.parametrize("busy", [0, 1])
def test_a_run_goes_on_without_a_busy_gpu(devices, tmp_path, caplog, busy):
    devices.busy.add(busy)
    with caplog.at_level(logging.INFO, "gpuhaus"):
        run_into(tmp_path, "cuda")
    assert f"going on without cuda:{busy}" in caplog.text
    with pytest.raises(gh.DeviceError, match=f"GPU {busy} .*busy"), gh.use_device(f"cuda:{busy}"):
        pass


@pytest.mark.parametrize("code", [2, 719], ids=["out of memory", "launch failure"])
def test_a_gpu_that_fails_leaves_its_tiles_to_the_other(devices, tmp_path, monkeypatch, code):
    run, failing = results.Tiles._results, {0, 1}

    def faulty(self, *args):
        if devices.current_id() in failing:
            raise devices.CUDARuntimeError(code)
        return run(self, *args)

    monkeypatch.setattr(results.Tiles, "_results", faulty)
    with pytest.raises(MemoryError if code == 2 else gh.DeviceError, match=r"cuda:\d"):
        run_into(tmp_path, "cuda")
    failing.remove(1)
    run_into(tmp_path, "cuda")
