"""Whether `gpuhaus compare` finds flaws that are put into two editions of a print.

python experiments/flaws.py DATA
"""

import cv2
import numpy as np
from data_sets import folder, show

from gpuhaus import io, retrieval

PAIRS = (2, 39), (10, 47), (22, 59)
TRIALS = 10  # for each pair, each order and each kind of flaw


def scan(number):
    return io.read_grey(folder("early-prints") / "full-size" / f"set_{number:03}_0.jpg")


def rank_of(found, x, y):
    for rank, region in enumerate(found.regions, 1):
        is_small = max(region.right - region.left, region.bottom - region.top) < len(found.a) / 4
        if is_small and region.left <= x < region.right and region.top <= y < region.bottom:
            return rank
    return np.inf


def ranks(a, b, ink, rng):
    """Of a disc 4% across, drawn on the first scan at a place where it has ink."""
    level = np.percentile(a, 2 if ink else 80)
    inked = np.argwhere(a < np.percentile(a, [2, 80]).mean())
    for y, x in rng.choice(inked, TRIALS).tolist():
        flawed = cv2.circle(a.copy(), (x, y), round(0.02 * a.shape[1]), level, cv2.FILLED)
        yield rank_of(retrieval.compare(flawed, b), x, y)


def crack_found(a):
    """The share of the height that the first region covers."""
    height, width = a.shape
    cracked = cv2.line(a.copy(), (width // 3, 0), (width // 2, height), np.percentile(a, 80), 3)
    first = retrieval.compare(a, cracked).regions[0]
    return (first.bottom - first.top) / height


def rows():
    rng = np.random.default_rng(0)
    for pair in (*PAIRS, *(each[::-1] for each in PAIRS)):
        a, b = map(scan, pair)
        among_five = (sum(rank <= 5 for rank in ranks(a, b, ink, rng)) for ink in (False, True))
        median = np.median(retrieval.compare(a, b).map())
        yield f"{pair[0]} with {pair[1]}", f"{median:g}", *among_five, f"{crack_found(a):.0%}"


if __name__ == "__main__":
    found = [f"{kind}, of {TRIALS}" for kind in ("erased", "inked in")]
    show(["prints", "the map's median", *found, "of a crack, in the first region"], rows())
