"""The paper's Figure 2 on thermal and visible video, as figure2.png, and a trial of the simplex.

python examples/thermal_and_visible.py FOLDER    # which holds thermal/ and visual/
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import gpuhaus as gh
from gpuhaus import io
from gpuhaus.detection import background_scores
from gpuhaus.thresholding import Tracker, detect, fuse, threshold_kapur

NAMES = ("visual", "thermal")
videos = [
    np.stack([io.read_grey(path) for path in io.find_pictures(Path(sys.argv[1], name))])
    for name in NAMES
]
scores = [np.stack(list(background_scores(video))) for video in videos]
full = gh.threshold_mutual_information(*scores, axes=(1, 2))
kapur = [threshold_kapur(each, axes=(1, 2)) for each in scores]

figure = Figure((13, 9), layout="constrained")
plots, pictures = figure.subfigures(2, height_ratios=(2, 1))
panels = plots.subplots(2, 2, sharex=True).ravel()
for panel, name, ours, theirs in zip(panels, NAMES, full.thresholds, kapur, strict=False):
    panel.plot(ours, "b", label="mutual information")
    panel.plot(theirs, "r", label="Kapur")
    panel.set(title=f"Threshold, {name}", ylabel="-log p")
    panel.legend()
panels[2].plot(full.mutual_information, "b")
panels[2].set(title="Mutual information", xlabel="frame", ylabel="nats")
panels[3].plot(full.quality, "b")
panels[3].set(title="Quality", xlabel="frame", ylim=(0, 1))
shown = int(np.argsort(full.quality)[len(full.quality) // 2])
masks = [
    fuse(
        *(
            detect(each[shown], values[shown])
            for each, values in zip(scores, thresholds, strict=True)
        )
    ).mask
    for thresholds in (full.thresholds, kapur)
]
titles = [
    *(f"Frame {shown}, {name}" for name in NAMES),
    "Mutual information, fused",
    "Kapur, fused",
]
for panel, picture, title in zip(
    pictures.subplots(1, 4), [*(video[shown] for video in videos), *masks], titles, strict=True
):
    panel.imshow(picture, cmap="gray")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("figure2.png")
print(f"wrote figure2.png; median quality {np.median(full.quality):.2f}")


def report(label, found, best):
    shares = np.array(found) / best
    reached = ", ".join(
        f"{np.sum(shares >= least - 1e-9)} reach {least:.0%}" for least in (1, 0.99, 0.9)
    )
    print(f"{label}: of {len(shares)} frames, {reached} of the full search's value")


tracker = Tracker()
tracked = [tracker.update(x, y) for x, y in zip(*scores, strict=True)]
print("the tracker used:", dict(Counter(each.method for each in tracked)))
kept = [index for index, each in enumerate(tracked) if each.method == "simplex"]
report("its simplex", [tracked[i].mutual_information for i in kept], full.mutual_information[kept])
print(f"  in {np.mean([tracked[i].iterations for i in kept]):.1f} iterations on average")

# Each frame in turn as a new tracker's third. A simplex that is not kept counts as a failure.
found = []
for now in range(2, len(tracked)):
    tracker = Tracker(collapse=0, least_quality=0)
    found.append([tracker.update(scores[0][i], scores[1][i]) for i in (now - 2, now - 1, now)][-1])
ran = [index for index, each in enumerate(found) if each.iterations]
values = [found[i].mutual_information * (found[i].method == "simplex") for i in ran]
report("a simplex after two full searches", values, full.mutual_information[2:][ran])
print(f"  in {np.mean([found[i].iterations for i in ran]):.1f} iterations on average")
