"""The simulator catches planted faults, and refuses what CuPy refuses."""

from pathlib import Path

import numpy as np
import pytest

import cudasim

pytestmark = pytest.mark.simulator

SOURCE = '#line 1 "faults.cu"\n' + Path(__file__).with_name("faults.cu").read_text()


@pytest.fixture
def cupy():
    with cudasim.installed() as module:
        yield module


def run(cupy, name, grid=(1,), block=(64,), out=None, n=None, shared=252):
    out = cupy.zeros(64, np.int32) if out is None else out
    kernel = cupy.RawModule(code=SOURCE, options=("--fmad=false",)).get_function(name)
    kernel(grid, block, (out, np.int32(64) if n is None else n), shared_mem=shared)
    return out.get()


@pytest.mark.parametrize(
    ("name", "message"),
    {
        "write_past_end": r"out-of-bounds write \(block 0,0,0 thread 63\) at faults.cu:5",
        "read_before_start": "out-of-bounds read",
        "misaligned_word": "misaligned",
        "misaligned_vector": "misaligned",
        "overflow": "signed overflow",
        "long_shift": "shift out of range",
        "divergent": "divergent",
        "no_barrier": "race on shared memory",
        "uninitialised": "uninitialised shared memory",
        "past_static_shared": "index out of bounds",
        "past_dynamic_shared": "dynamic shared memory",
    }.items(),
)
def test_planted_faults(cupy, name, message):
    with pytest.raises(AssertionError, match=message):
        run(cupy, name)


def test_a_sound_kernel(cupy):
    t = np.arange(64)
    shuffled = np.where(t % 8, t - 1, t) + 100 * (t ^ 3)
    assert run(cupy, "sound").tolist() == (shuffled[t ^ 1] + 50000 * (t % 2) * (t < 32)).tolist()


def test_a_global_race_shows_as_a_difference_between_orders(cupy, monkeypatch):
    forward = run(cupy, "global_race")[0]
    monkeypatch.setattr("cudasim.kernels.settings.reverse", True)
    assert (forward, run(cupy, "global_race")[0]) == (63, 0)


def test_bad_launches(cupy):
    for message, change in [
        ("must be int32", {"n": 64}),
        ("device array", {"out": np.zeros(64, np.int32)}),
        ("contiguous", {"out": cupy.zeros(128, np.int32)[::2]}),
        ("array of i4", {"out": cupy.zeros(64)}),
        ("block too large", {"block": (33, 32)}),
        ("grid too large", {"grid": (1, 65536)}),
        ("empty launch", {"grid": (0,)}),
        ("too much shared", {"shared": 49153}),
    ]:
        with pytest.raises(AssertionError, match=message):
            run(cupy, "sound", **change)


def test_what_cupy_refuses(cupy):
    there, here = cupy.arange(3), np.arange(3)
    for call in (
        lambda: there + here,
        lambda: here + there,
        lambda: there * [1, 2, 3],
        lambda: np.asarray(there),
        lambda: range(there.sum()),
        lambda: cupy.sort(there, stable=True),
        lambda: cupy.errstate,
        lambda: there.__setitem__(slice(None), here),
    ):
        with pytest.raises((TypeError, AttributeError)):
            call()
    with cupy.cuda.Device(1), pytest.raises(ValueError, match="on GPU 0"):
        there + 1
