"""One suite for every backend: a test that takes `device` runs on each."""

import contextlib
import functools
import gc
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import cudasim
import gpuhaus as gh
from gpuhaus._backend.device import usable_gpus

BACKENDS = ("cpu", "simulator", "gpu")


def pytest_addoption(parser):
    parser.addoption(
        "--require",
        action="append",
        default=[],
        choices=BACKENDS,
        help="fail, rather than skip, if this backend is not available",
    )
    parser.addoption("--large", action="store_true", help="also run the tests marked large")


@functools.cache
def why_unavailable(backend):
    if backend == "simulator":
        return cudasim.why_unavailable()
    if backend == "gpu":
        try:
            usable_gpus()
        except gh.DeviceError as error:
            return f"no GPU: {error}"
    return ""


def pytest_configure(config):
    for backend in BACKENDS:
        config.addinivalue_line("markers", f"{backend}: runs on this backend")
    for backend in config.getoption("--require"):
        if reason := why_unavailable(backend):
            raise pytest.UsageError(f"--require {backend}: {reason}")


def pytest_collection_modifyitems(config, items):
    for item in items:
        for backend in BACKENDS:
            if item.get_closest_marker(backend) and (reason := why_unavailable(backend)):
                item.add_marker(pytest.mark.skip(reason=reason))
        if item.get_closest_marker("large") and not config.getoption("--large"):
            item.add_marker(pytest.mark.skip(reason="large sizes run with --large"))


def pytest_collection_finish():
    """Numba's compiler makes so many objects that collecting them is a tenth of its time."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.items():
        terminalreporter.write_line(f"{count} x {reason}")


class Device:
    """Puts arrays on a backend, and checks that results come back from it."""

    def __init__(self, name, xp):
        self.name, self.xp = name, xp

    def put(self, array):
        return self.xp.asarray(array)

    def get(self, array):
        assert isinstance(array, np.ndarray | np.generic if self.xp is np else self.xp.ndarray)
        return array if self.xp is np else array.get()

    def call(self, function, *args, **kwargs):
        """Call with every NumPy argument on the device, and return the result on the host."""
        args = [self.put(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        result = function(*args, **kwargs)
        if isinstance(result, list | tuple):
            return [self.get(part) for part in result]
        return self.get(result)

    def module(self, name):
        """One of this backend's own modules."""
        path = f"gpuhaus._backend.{'cpu' if self.name == 'cpu' else 'cuda'}.{name}"
        __import__(path)
        return sys.modules[path]


@contextlib.contextmanager
def opened(name):
    if name == "simulator":
        with cudasim.installed() as cupy:
            yield Device(name, cupy)
    elif name == "gpu":
        import cupy

        yield Device(name, cupy)
    else:
        with gh.use_device("cpu"):
            yield Device(name, np)


def _backend_fixture(*names):
    @pytest.fixture(params=[pytest.param(name, marks=getattr(pytest.mark, name)) for name in names])
    def fixture(request):
        with opened(request.param) as device:
            yield device

    return fixture


device = _backend_fixture(*BACKENDS)
cuda = _backend_fixture("simulator", "gpu")
hardware = _backend_fixture("cpu", "gpu")  # for sizes that the simulator is too slow for


@pytest.fixture(autouse=True)
def _default_settings(monkeypatch):
    for variable in ("GPUHAUS_DEVICE", "GPUHAUS_THREADS"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def data():
    """The folder of real data sets."""
    folder = os.environ.get("GPUHAUS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set GPUHAUS_DATA to the folder of real data sets")
    return Path(folder)
