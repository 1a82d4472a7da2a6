"""The paper's Table 1 on the OSU thermal sequences, trained on one and tested on the other.

python examples/pedestrians.py FOLDER    # which holds 00001/ and 00002/
"""

import re
import sys
from pathlib import Path

import numpy as np

from gpuhaus import io
from gpuhaus.detection import PersonDetector, match_boxes


def load(folder):
    lines = re.findall(r"^(\S+\.bmp)(.*)", (folder / "groundTruth.txt").read_text(), re.M)
    frames = np.stack([io.read_grey(folder / name) for name, _ in lines])
    return frames, [
        [list(map(int, box.split())) for box in re.findall(r"\((.*?)\)", rest)] for _, rest in lines
    ]


sequences = {number: load(Path(sys.argv[1], f"0000{number}")) for number in (1, 2)}
print("thresholds          trained  tested  people  false  missed  precision  recall")
for thresholds in ("mutual_information", "kapur"):
    for trained, tested in ((2, 1), (1, 2)):
        frames, boxes = sequences[tested]
        matches = match_boxes(
            PersonDetector(thresholds).fit(*sequences[trained]).detect(frames), boxes
        )
        print(
            f"{thresholds:<20}{trained:>7}{tested:>8}{matches.found + matches.missed:>8}"
            f"{matches.false:>7}{matches.missed:>8}{matches.precision:>11.3f}{matches.recall:>8.3f}"
        )
