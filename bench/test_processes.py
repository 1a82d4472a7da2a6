"""Whole processes, once compiled: start-up, and a large search's memory."""

import pytest

from tests import processes


def succeed(*args):
    result = processes.finish(processes.start(*args))
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(("runner", "module"), [("cpu", "gpuhaus"), ("baseline numpy", "numpy")])
def test_import(measure, runner, module):
    case = "start Python and import, against NumPy"
    measure(case, runner, lambda: succeed("-c", f"import {module}"), target=0.5, rounds=15)


def test_top_10_of_50000(measure, benchmark):
    code = (
        "import gpuhaus as gh, numpy as np; from gpuhaus import synthetic\n"
        "indices = gh.Gallery(synthetic.prints(50_000)).search()[1]\n"
        "assert np.mean(indices[:, 0] == np.arange(50_000) ^ 1) > 0.99\n"
        "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    )

    def job():
        benchmark.extra_info["peak_bytes"] = int(succeed("-c", code)) * 1024

    measure(
        "a process that makes 50,000 of 64x64 and finds each one's top 10", "threads", job, rounds=1
    )
