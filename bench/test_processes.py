"""Whole processes, once compiled: start-up, the commands, and a large search's memory."""

import os
from pathlib import Path

import pytest

from tests import processes

SCANS = "cordel-woodcuts/grabado_m_139_1.jpg cordel-woodcuts/grabado_m_140_1.jpg"
CAMP = "tno-sequences/Nato_camp_sequence"


def succeed(*args):
    result = processes.finish(processes.start(*args))
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(("runner", "module"), [("cpu", "gpuhaus"), ("baseline numpy", "numpy")])
def test_import(measure, runner, module):
    case = "start Python and import, against NumPy"
    measure(case, runner, lambda: succeed("-c", f"import {module}"), target=0.5, rounds=15)


@pytest.mark.parametrize(
    "command",
    [
        f"compare {SCANS}",
        f"compare {SCANS} --out map.png",
        "pairs cordel-woodcuts",
        "pairs mpeg7-shape1",
        f"threshold {CAMP}/thermal {CAMP}/visual",
        f"threshold {CAMP}/thermal {CAMP}/visual --background",
    ],
)
def test_command(measure, tmp_path, monkeypatch, command):
    if not (data := os.environ.get("GPUHAUS_DATA")):
        pytest.skip("set GPUHAUS_DATA to the folder of real data sets")
    for folder in Path(data).resolve().iterdir():
        (tmp_path / folder.name).symlink_to(folder)
    monkeypatch.chdir(tmp_path)
    args = ["-m", "gpuhaus", *command.split()]
    assert succeed(*args)
    shown = " ".join("SCAN" if word.endswith(".jpg") else word for word in command.split())
    shown = shown.replace(CAMP, "tno")
    measure(f"`gpuhaus {shown}`", "threads", lambda: succeed(*args), rounds=3)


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
