"""The CPU's compile cache, and its code for other processors."""

import platform
import textwrap

import pytest

from gpuhaus._backend.threads import thread_count
from tests import processes

PYRAMIDS = """
    import logging, sys, numpy as np, gpuhaus as gh
    logging.basicConfig(level="INFO")
    image = np.array([[9, 2, 7, 7], [5, 1, 8, 100]])
    for dtype in sys.argv[1:] or ["u1"]:
        assert gh.median_pyramid(image.astype(dtype), 1)[1].tolist() == [[5, 7]]
"""


# Eight children, forked once Numba is loaded, which spares as many start-ups.
RACING = """
import os, sys, numba, gpuhaus._backend.cpu
numba.njit(lambda: 0)()
code, *dtypes = sys.argv[1:]
for index in range(8):
    if not os.fork():
        sys.argv[1:] = [dtypes[index % 2]]
        exec(code)
        os._exit(0)
assert [os.wait()[1] for _ in range(8)] == [0] * 8
"""


def test_processes_that_start_together_share_a_cold_cache(tmp_path):
    env, dtypes = {"GPUHAUS_CACHE": str(tmp_path)}, ["u1", "f4"]
    code = textwrap.dedent(PYRAMIDS)
    first = processes.finish(processes.start("-c", RACING, code, *dtypes, env=env))
    later = processes.finish(processes.start("-c", code, *dtypes, env=env))
    assert (first.returncode, later.returncode) == (0, 0), first.stderr
    assert "compiling" in first.stderr
    assert later.stderr == ""


def test_the_all_pairs_kernels_are_kept_too():
    code = """
        import logging, numpy as np, gpuhaus as gh
        logging.basicConfig(level="INFO")
        gh.Gallery(np.ones((300, 64, 64), bool), window=2).search()
    """
    processes.python(code)
    assert processes.python(code).stderr == ""


@pytest.mark.skipif(thread_count() < 2, reason="there is no spare core")
def test_a_spare_core_compiles_ahead(tmp_path):
    code = """
        import numpy as np, gpuhaus as gh
        from gpuhaus._backend import compiling
        with compiling.ahead("judging") as started:
            gh.median_pyramid(np.eye(2), 1)
            assert [process.wait() for process in started] == [0]
        compiling.has_compiled = False
        gh.dissimilarity_map(np.eye(5), np.eye(5))
        assert not compiling.has_compiled
        with compiling.ahead("judging") as started, gh.use_threads(1):
            gh.median_details(np.eye(2))
        assert compiling.has_compiled and not started
    """
    processes.python(code, env={"GPUHAUS_CACHE": str(tmp_path)})


def test_the_rehearsal_of_listed_pairs_runs():
    result = processes.finish(processes.start("-m", "gpuhaus._backend.cpu.rehearsal", "listing"))
    assert result.returncode == 0, result.stderr


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    env = {"GPUHAUS_CACHE": str(tmp_path / "file/cache")}
    result = processes.finish(processes.start("-c", textwrap.dedent(PYRAMIDS), "u1", "i2", env=env))
    assert result.returncode == 0, result.stderr
    assert "GPUHAUS_CACHE" in result.stderr
    assert result.stderr.count("compiling") == 1


def test_a_damaged_entry_is_replaced(tmp_path):
    env = {"GPUHAUS_CACHE": str(tmp_path)}
    processes.python(PYRAMIDS, env=env)
    (entry,) = tmp_path.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes()[:100])
    processes.python(PYRAMIDS, env=env)
    assert not entry.exists()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the features named are x86's")
def test_the_avx512_layout_on_plain_sse2():
    """LLVM splits the 64-byte vectors, so their logic runs on any x86. All pairs lack AVX2."""
    code = """
        import numpy as np, gpuhaus as gh
        from tests import reference
        from gpuhaus._backend.cpu import lanes
        assert lanes.LANES == 64
        x = reference.random_masks(0, 70, (30, 21))
        assert (gh.pairwise_histograms(x, window=3) == reference.histograms(x, x, 3)).all()
        assert (gh.dissimilarity_map(*x[:2]) == reference.chebyshev_maps(*x[:2], 10)).all()
    """
    # The later feature overrides the earlier for LLVM, but not for our choice of width.
    features = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+avx512bw,-sse3"}
    processes.python(code, env=features)
