"""Draw docs/differences.jpg: a crack and a blot in the second impression of a generated print."""

import numpy as np
from PIL import Image, ImageDraw

from gpuhaus import retrieval, synthetic

first = synthetic.scans(1, 700, seed=3)[0]
second = Image.fromarray(first.copy())
paper = int(np.percentile(first, 80))
draw = ImageDraw.Draw(second)
draw.line([170, 0, 290, 700], paper, 5)
draw.ellipse([470, 250, 500, 278], 40)
second = second.rotate(20, Image.Resampling.BICUBIC, expand=True, fillcolor=paper)

found = retrieval.compare(first, np.asarray(second), regions=2)
figure = retrieval.draw_differences(found, titles=("1540.jpg", "1558.jpg"))
figure.savefig("differences.jpg", dpi=55)
for region in found.regions:
    print(region)
