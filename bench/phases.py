"""Where each command's time goes, on one thread. It prints the table in docs/benchmarks.md.

    python bench/phases.py DATA

A timer samples the stack, and the innermost frame that belongs to a phase takes the time.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

PHASES = {
    "start-up": ("<frozen importlib", "numba/", "llvmlite/", "typer/main.py:get_command"),
    "reading": (
        "io/pictures",
        "io/volumes",
        "io/sources",
        "io/archive.py:opened",
        "io/frames",
        "jobs/store.py:read",
    ),
    "preparing": (
        "io/preparing",
        "evaluation/grids",
        "io/binarise",
        "io/fit",
        "io/choosing",
        "io/cleaning",
        "io/inks",
        "scans/",
    ),
    "writing": (
        "io/output",
        "io/matches",
        "io/archive.py:save",
        "report/drawing.py:_save",
        "jinja2/",
        "matplotlib/",
        "jobs/store.py:write",
        "jobs/store.py:create",
        "evaluation/tables",
    ),
    "computing": (
        "gpuhaus/_backend/cpu",
        "distances/",
        "retrieval/",
        "colour/",
        "thresholding/",
        "detection/",
        "allpairs/",
        "synthetic",
    ),
}
TNO = "tno-sequences/Nato_camp_sequence"
COMMANDS = {
    "demo": "demo",
    "info": "info",
    "compare, two scans, with a picture": "compare cordel-woodcuts/grabado_m_139_1.jpg "
    "cordel-woodcuts/grabado_m_140_1.jpg --out map.png",
    "pairs, 68 woodcuts": "pairs cordel-woodcuts",
    "pairs, 1,400 silhouettes": "pairs mpeg7-shape1",
    "the same into a store": "pairs mpeg7-shape1 --store s",
    "status": "status s",
    "export": "export s",
    "index, 1,400 silhouettes": "index mpeg7-shape1 --out g",
    "search, 99 against those": "search kimia99 g",
    "train, 68 woodcuts": "train cordel-woodcuts --labels cordel-woodcuts/labels.csv --out m",
    "report, 216 silhouettes": "report kimia216",
    "colour index, 1,000 pictures": "colour index corel1000 --out c",
    "colour search, all of those": "colour search c",
    "masks, 15 NIfTI pairs": "masks hntsmrg-2024/prediction_masks hntsmrg-2024/groundtruth_masks "
    "--prediction-pattern {case}_pre* --reference-pattern {case}_mid*",
    "threshold, 32 frames with a background": f"threshold {TNO}/thermal {TNO}/visual --background",
}


def sampled(arguments):
    """Run a command in this process, and print its seconds and peak memory last on stderr."""
    seconds = Counter()
    last = time.perf_counter()

    def sample(_, frame):
        nonlocal last
        places = []
        while frame:
            places.append(f"{frame.f_code.co_filename}:{frame.f_code.co_name}")
            frame = frame.f_back
        if any(mark in place for place in places for mark in PHASES["start-up"]):
            phase = "start-up"
        else:
            found = (
                name
                for place in places
                for name, marks in PHASES.items()
                if any(mark in place for mark in marks)
            )
            phase = next(found, "other")
        seconds[phase] += time.perf_counter() - last
        last = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, 0.002)

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, 0.002)
    from gpuhaus import cli

    sys.argv[1:] = arguments
    try:
        cli.main()
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
        print(json.dumps([seconds, int(peak) * 1024]), file=sys.stderr)


def main(data):
    names = ["start-up", "reading", "preparing", "computing", "writing", "other"]
    env, rows = os.environ | {"GPUHAUS_THREADS": "1", "GPUHAUS_DEVICE": "cpu"}, []
    for _ in range(2):  # the first round compiles
        rows.clear()
        with tempfile.TemporaryDirectory() as folder:
            for each in data.iterdir():
                Path(folder, each.name).symlink_to(each)
            for title, line in COMMANDS.items():
                command = [sys.executable, Path(__file__).absolute(), "--run", *line.split()]
                result = subprocess.run(
                    command, cwd=folder, env=env, capture_output=True, text=True, check=True
                )
                seconds, peak = json.loads(result.stderr.splitlines()[-1])
                rows.append(
                    [title, *(f"{seconds.get(name, 0):.2f}" for name in names), f"{peak / 1e6:.0f}"]
                )
    for row in (["seconds", *names, "peak MB"], ["---"] + ["--:"] * 7, *rows):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    sampled(sys.argv[2:]) if sys.argv[1] == "--run" else main(Path(sys.argv[1]).absolute())
