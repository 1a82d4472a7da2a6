"""Altered prints among unaltered ones: `gpuhaus search` beside SIFT and a perceptual hash.

python experiments/altered_prints.py DATA
"""

import csv
import sys
from pathlib import Path

import imagehash
import numpy as np
from data_sets import folder, show
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))
from bench import sift_baseline
from gpuhaus import retrieval
from tests.alterations import ALTERATIONS

ROOT = folder("early-prints")
with (ROOT / "labels.csv").open() as file:
    BLOCK = {row["file"]: row["group"] for row in csv.DictReader(file)}
LATER = sorted(path.name for path in (ROOT / "pages").iterdir())
KNOWN = sorted(path.name for path in (ROOT / "prints").iterdir() if path.name not in LATER)


def opened(subfolder, names):
    return [Image.open(ROOT / subfolder / name).convert("RGB") for name in names]


def greys(pictures):
    return [np.asarray(each.convert("L")) for each in pictures]


def hashes(pictures):
    return np.array([imagehash.phash(each).hash.ravel() for each in pictures])


def queries():
    rng = np.random.default_rng(0)
    for kind, alter in ALTERATIONS.items():
        yield kind, [alter(each, rng) for each in opened("prints", LATER)]
    yield "on its real page", opened("pages", LATER)


def rows():
    known = opened("prints", KNOWN)
    finder = retrieval.TwinFinder(greys(known))
    sift = sift_baseline.Index(greys(known))
    known_hashes = hashes(known)
    is_right = np.array([[BLOCK[query] == BLOCK[each] for each in KNOWN] for query in LATER])
    each_query = np.arange(len(LATER))
    for kind, pictures in queries():
        found = finder.search(greys(pictures), k=1)
        ours = is_right[each_query, found.indices[:, 0]]
        points = np.array([sift.agreeing(each) for each in greys(pictures)])
        theirs = is_right[each_query, points.argmax(axis=1)] & points.any(axis=1)
        is_sift_twin = points.max(axis=1) >= sift_baseline.LEAST_POINTS
        nearest = (hashes(pictures)[:, None] != known_hashes).sum(axis=2).argmin(axis=1)
        yield (
            kind,
            *(each.sum() for each in (ours, ours & found.twin[:, 0], ~ours & found.twin[:, 0])),
            *(each.sum() for each in (theirs, theirs & is_sift_twin, ~theirs & is_sift_twin)),
            is_right[each_query, nearest].sum(),
        )


if __name__ == "__main__":
    counts = ["first", "twin", "wrong"]
    headings = [f"{who}: {what}" for who in ("gpuhaus", "SIFT") for what in counts]
    show([f"of {len(LATER)}", *headings, "hash: first"], rows())
