"""Draw the results of the guide to scans, as twins.jpg and differences.jpg."""

import csv
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from gpuhaus import io, retrieval


def show(panel, picture, title):
    panel.imshow(picture, cmap="gray", vmin=0, vmax=255)
    panel.set_title(title, fontsize=11)
    panel.set_axis_off()


with Path("matches.csv").open() as file:
    twins = [row for row in csv.DictReader(file) if row["twin"] == "yes"]
pairs = [row for row in twins if row["query"] < row["match"]]

figure = Figure((11, 4.9), layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=(3, 2.2))
left.suptitle("gpuhaus search finds the twins", fontweight="bold")
for (upper, lower), row in zip(left.subplots(2, len(pairs)).T, pairs, strict=True):
    move = "mirrored" if row["mirrored"] == "yes" else f"turned {float(row['turn']):.0f}°"
    show(upper, io.read_grey(Path("scans", row["query"])), row["query"])
    show(lower, io.read_grey(Path("scans", row["match"])), f"{row['match']}, {move}")

found = retrieval.compare(Path("scans", pairs[0]["query"]), Path("scans", pairs[0]["match"]))
marked = np.dstack([160 + found.scan_a // 3] * 3)
marked[found.lost] = (230, 30, 0)
marked[found.gained] = (0, 110, 255)
right.suptitle("gpuhaus compare marks the flaws", fontweight="bold")
show(right.subplots(), marked, "the first pair: ink lost (red) and gained (blue)")
figure.savefig("twins.jpg", dpi=100)

with Image.open("differences.png") as picture:
    picture.convert("RGB").reduce(2).save("differences.jpg")
