"""Each benchmark checks its result, then times it as one runner of one case."""

import contextlib
import platform
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import gpuhaus as gh
from gpuhaus._backend.device import usable_gpus
from gpuhaus._backend.threads import thread_count


def pytest_addoption(parser):
    parser.addoption(
        "--rehearse",
        action="store_true",
        help="run the GPU benchmarks on the simulator, at tiny sizes, to test their own code",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU, or is the CPU's figure to set beside it")


@pytest.fixture
def rehearsing(request):
    return request.config.getoption("--rehearse")


@pytest.fixture
def cupy(rehearsing):
    if rehearsing:
        import cudasim

        with cudasim.installed() as module:
            yield module
        return
    try:
        usable_gpus()
    except gh.DeviceError as error:
        pytest.skip(f"no GPU: {error}")
    import cupy

    yield cupy


@pytest.fixture
def measure(benchmark, rehearsing):
    """Time `job`, which does `count` of `unit`. The runner's first word is its table column."""

    def measure(
        case,
        runner,
        job,
        *,
        count=1,
        unit="call",
        target=None,
        rounds=5,
        cupy=None,
        all_threads=False,
    ):
        benchmark.group = case
        benchmark.extra_info.update(runner=runner, count=count, unit=unit, target=target)

        def finished_job():
            job()
            cupy.cuda.Device().synchronize()

        threads = thread_count() if runner == "threads" or all_threads else 1
        with gh.use_device("cpu"), gh.use_threads(threads):
            benchmark.pedantic(finished_job if cupy else job, rounds=1 if rehearsing else rounds)

    return measure


def contours(count, shape, seed=0):
    """Masks of curved lines that cover about a sixth of the pixels."""
    from scipy import ndimage

    noise = np.random.default_rng(seed).standard_normal((count, *shape), np.float32)
    return np.abs(ndimage.gaussian_filter(noise, (0, 3, 3))) < 0.02


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_json(config, output_json):
    """Keep what describes the result, and nothing that identifies the machine or its user."""
    from gpuhaus._backend.cpu import jit

    machine = {
        "cpu": f"{output_json['machine_info']['cpu'].get('brand_raw')} ({jit.TARGET_CPU})",
        "threads": thread_count(),
        "python": platform.python_version(),
    }
    for package in ("numpy", "numba", "opencv-python-headless"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            machine[package] = metadata.version(package)
    with contextlib.suppress(gh.DeviceError):
        machine["gpu"] = usable_gpus()[0]
    if config.getoption("--rehearse"):
        machine["gpu"] = "simulator: these times mean nothing"
    runs = [
        {
            "file": Path(run["fullname"].partition("::")[0]).stem,
            "case": run["group"],
            **run["extra_info"],
            "seconds": run["stats"]["min"],
        }
        for run in output_json["benchmarks"]
    ]
    output_json.clear()
    output_json.update(machine=machine, runs=runs)
