"""Draw docs/pictures/times.png from bench/results/cpu.json.

python bench/plot.py
"""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
RUNS = json.loads((ROOT / "bench/results/cpu.json").read_text())["runs"]
TIMES = {1: "1 s", 10: "10 s", 60: "1 min", 600: "10 min", 3600: "1 h", 36_000: "10 h"}
COUNTS = {10**3: "1,000", 10**4: "10,000", 10**5: "100,000", 10**6: "1,000,000"}


def on_two_threads(text):
    """The runs whose job's name holds a text."""
    return [run for run in RUNS if text in run["case"] and run["runner"] == "threads"]


def seconds_a_pair(text):
    (run,) = on_two_threads(text)
    return run["seconds"] / run["count"]


def main():
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", xlim=(400, 1.3e6), ylim=(0.5, 6e4))
    scans = sorted((run["count"], run["seconds"]) for run in on_two_threads("gpuhaus search"))
    axes.plot(*zip(*scans, strict=True), "o-", label="search: scans in any pose")
    counts = np.array([400, 10**6])
    for size, job in (("256x256", "all pairs, 256x256"), ("64x64", "top-10 of a collection")):
        seconds = counts**2 / 2 * seconds_a_pair(job)
        axes.plot(counts, seconds, "--", label=f"pairs: {size}, from the rate of a small job")
    seconds = [on_two_threads(job)[0]["seconds"] for job in ("235,989 glyphs", "million warped")]
    axes.plot([235_989, 10**6], seconds, "o-", label="pairs --recall 0.95: 64x64 glyphs")
    axes.set_xticks(list(COUNTS), COUNTS.values())
    axes.set_yticks(list(TIMES), TIMES.values())
    axes.minorticks_off()
    axes.set(xlabel="images in the collection", title="Each image's top 10, on two cores")
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")
    figure.savefig(ROOT / "docs/pictures/times.png", dpi=100)


if __name__ == "__main__":
    main()
