"""What an empty compile cache adds to each command. It prints the table in docs/benchmarks.md.

python bench/first_run.py DATA [COMMAND ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from gpuhaus import synthetic

TNO = "tno-sequences/Nato_camp_sequence"
COMMANDS = {
    "demo": "demo",
    "pairs": "pairs kimia216",
    "pairs --recall": "pairs prints.npy --recall 0.9",
    "compare": "compare cordel-woodcuts/grabado_m_139_1.jpg cordel-woodcuts/grabado_m_140_1.jpg",
    "index": "index kimia99 --out made",
    "search": "search cordel-woodcuts",
    "report": "report cordel-woodcuts",
    "train": "train cordel-woodcuts --labels cordel-woodcuts/labels.csv --out made",
    "masks": "masks hntsmrg-2024/prediction_masks hntsmrg-2024/groundtruth_masks "
    "--prediction-pattern {case}_pre* --reference-pattern {case}_mid*",
    "threshold": f"threshold {TNO}/thermal {TNO}/visual",
    "threshold --background": f"threshold {TNO}/thermal {TNO}/visual --background",
    "colour index": "colour index corel1000 --out made",
}


def timed(line, folder):
    """A command's seconds, and how often it said that it was compiling."""
    env = os.environ | {"GPUHAUS_CACHE": str(folder / "cache"), "GPUHAUS_DEVICE": "cpu"}
    command = [sys.executable, "-m", "gpuhaus", *line.split()]
    started = time.perf_counter()
    result = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, check=True
    )
    return time.perf_counter() - started, result.stderr.count("gpuhaus: compiling")


def main(data, names):
    prints = np.tile(synthetic.prints(2000), (10, 1, 1))  # near neighbours, for an index to find
    print("| seconds | empty cache | full cache | added |\n| --- | --: | --: | --: |")
    for name in names or COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            for each in data.iterdir():
                Path(folder, each.name).symlink_to(each)
            np.save(Path(folder, "prints.npy"), prints)
            cold, notices = timed(COMMANDS[name], Path(folder))
            Path(folder, "made").unlink(missing_ok=True)
            warm, later_notices = timed(COMMANDS[name], Path(folder))
        assert (notices, later_notices) == (1, 0)
        print(f"| `{name}` | {cold:.1f} | {warm:.1f} | {cold - warm:.1f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
