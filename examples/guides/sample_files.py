"""Write the generated files that a guide starts from, into the current folder.

python examples/guides/sample_files.py scans|glyphs|segmentations|videos
"""

import sys
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from gpuhaus import synthetic


def folder(name):
    Path(name).mkdir(exist_ok=True)
    return Path(name)


def paper_of(scan):
    return int(np.percentile(scan, 80))


def turned(scan, degrees):
    return scan.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=paper_of(scan))


def damaged(scan):
    """With a crack in the block, and a blot of ink."""
    scan = scan.copy()
    draw = ImageDraw.Draw(scan)
    draw.line([120, 0, 200, 480], fill=paper_of(scan), width=10)
    draw.ellipse([322, 170, 346, 192], fill=40)
    return scan


def stained(scan):
    down, across = np.indices((scan.height, scan.width))
    stain = np.exp(-((down - 330) ** 2 + (across - 150) ** 2) / 110**2)
    return Image.fromarray((np.asarray(scan) * (1 - 0.5 * stain)).astype(np.uint8))


def scans():
    """Three blocks that were printed in 1540 and again in 1558, and one that was printed once."""
    prints = [Image.fromarray(each) for each in synthetic.scans(7, 480, seed=3)]
    pictures = {
        "1540-a": prints[0],
        "1540-b": prints[2],
        "1540-c": prints[4],
        "1540-d": prints[6],
        "1558-x": turned(damaged(prints[1]), 20),
        "1558-y": ImageOps.mirror(stained(prints[3])),
        "1558-z": turned(prints[5].crop((0, 0, 480, 330)), 90),
    }
    for name, picture in pictures.items():
        picture.save(folder("scans") / f"{name}.jpg", quality=90)


def glyphs():
    """Black-and-white images of 64x64, in which 000 and 001 show one design, and so on."""
    for index, ink in enumerate(synthetic.prints(200)):
        Image.fromarray(~ink).save(folder("glyphs") / f"{index:03}.png")


def segmentations():
    """An organ (label 1) with a lesion (label 2), and three predictions of it."""
    spacing = np.array([1.0, 1.0, 2.5])  # mm
    places = np.moveaxis(np.indices((96, 96, 24)), 0, -1) * spacing

    def ball(centre, radii):
        return np.sum(((places - centre) / radii) ** 2, axis=-1) < 1

    reference = ball((44, 44, 30), (26, 32, 20)).astype(np.uint8)
    reference[ball((38, 52, 30), 8)] = 2
    close = ball((45, 44, 30), (26, 31, 20)).astype(np.uint8)
    close[ball((39, 53, 30), 7)] = 2
    with_island = np.where(ball((82, 84, 30), 4), np.uint8(1), close)
    without_lesion = np.minimum(close, 1)

    affine = np.diag([*spacing, 1])
    for case, prediction in {"close": close, "island": with_island, "miss": without_lesion}.items():
        for side, labels in {"predictions": prediction, "references": reference}.items():
            nibabel.save(nibabel.Nifti1Image(labels, affine), folder(side) / f"{case}.nii.gz")


def videos():
    """A walker, seen by two noisy cameras. Only the visible one sees the shadow."""
    rng = np.random.default_rng(0)
    down, across = np.indices((90, 120))
    ground = 150 + 25 * np.sin(across / 9) * np.cos(down / 13)
    for frame in range(12):
        aside = across - 10 - 9 * frame
        body = (aside / 6) ** 2 + ((down - 48) / 18) ** 2 < 1
        walker = body | (aside**2 + (down - 26) ** 2 < 25)
        shadow = (((aside - 12) / 16) ** 2 + ((down - 68) / 4) ** 2 < 1) & ~walker
        signals = {
            "thermal": 70 + down / 3 + 45 * walker + rng.normal(0, 7, down.shape),
            "visible": ground - 60 * walker - 25 * shadow + rng.normal(0, 8, down.shape),
        }
        for camera, signal in signals.items():
            picture = Image.fromarray(signal.clip(0, 255).astype(np.uint8))
            picture.save(folder(camera) / f"{frame:02}.png")


WRITERS = {"scans": scans, "glyphs": glyphs, "segmentations": segmentations, "videos": videos}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in WRITERS:
        sys.exit(__doc__)
    WRITERS[sys.argv[1]]()
