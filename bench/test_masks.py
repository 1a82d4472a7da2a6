"""`gpuhaus masks` on HNTS-MRG, as a whole process, against reading the files with nibabel."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest

from tests import processes

pytestmark = pytest.mark.skipif("GPUHAUS_DATA" not in os.environ, reason="needs GPUHAUS_DATA")

_ONLY_READING = """
import pathlib, sys, nibabel, numpy
for path in pathlib.Path(sys.argv[1]).glob("*/*.nii.gz"):
    numpy.asarray(nibabel.load(path).dataobj)
"""


def run(*args):
    result = processes.finish(processes.start(*args))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("runner", ["cpu", "baseline nibabel"])
def test_end_to_end(measure, tmp_path, runner):
    folder = Path(os.environ["GPUHAUS_DATA"], "hntsmrg-2024").absolute()
    case = "gpuhaus masks on hntsmrg-2024, whole process, against only reading it"
    if runner != "cpu":
        measure(case, runner, lambda: run("-c", _ONLY_READING, folder), count=15, unit="pair")
        return
    summary = tmp_path / "summary.csv"
    command = [
        *("-m", "gpuhaus", "masks", folder / "prediction_masks", folder / "groundtruth_masks"),
        *("--prediction-pattern", "{case}_pre*", "--reference-pattern", "{case}_mid*"),
        *("--summary", summary, "--threads", "1", "--device", "cpu"),
    ]
    run(*command)
    found = [float(row["aggregated_dice"]) for row in csv.DictReader(summary.read_text().split())]
    np.testing.assert_allclose(found, [0.225167, 0.724949], atol=1e-6)
    measure(case, runner, lambda: run(*command), count=15, unit="pair")
