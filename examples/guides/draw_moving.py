"""Draw one frame of the guide to thresholds, from the signals to the mask, as moving.png."""

import csv
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from gpuhaus import detection, io, thresholding

FRAME = 5

with Path("thresholds.csv").open() as file:
    row = list(csv.DictReader(file))[FRAME]

figure = Figure((11, 4.7), layout="constrained")
panels = figure.subplot_mosaic(
    [["x frame", "x score", "x detected", "mask"], ["y frame", "y score", "y detected", "mask"]],
    subplot_kw={"xticks": [], "yticks": []},
)
for signal, camera in (("x", "thermal"), ("y", "visible")):
    video = np.stack([io.read_grey(path) for path in io.find_pictures(camera)])
    score = list(detection.background_scores(video))[FRAME]
    threshold = float(row[f"threshold_{signal}"])
    panels[f"{signal} frame"].imshow(video[FRAME], cmap="gray")
    panels[f"{signal} frame"].set_title(f"{camera} frame")
    panels[f"{signal} score"].imshow(score, cmap="magma", vmax=20)
    panels[f"{signal} score"].set_title("background score")
    panels[f"{signal} detected"].imshow(thresholding.detect(score, threshold), cmap="gray")
    panels[f"{signal} detected"].set_title(f"score ≥ {threshold:.1f}")
panels["mask"].imshow(io.read_grey(f"moving/{FRAME:02}.png"), cmap="gray")
panels["mask"].set_title("fused mask")
figure.savefig("moving.png", dpi=78)
