"""Lost and gained ink as colours, at a size for people to look at."""

import numpy as np

from gpuhaus.io.opencv import cv2, resized
from gpuhaus.retrieval.regions import GAINED, LOST

COLOURS = {LOST: (230, 30, 0), GAINED: (0, 110, 255)}

_FAINTEST = 5  # a pixel is marked if one part in so many of it changed


def html_colour(kind: int) -> str:
    return f"#{bytes(COLOURS[kind]).hex()}"


def reduced(image: np.ndarray, longest: int) -> np.ndarray:
    """With no side longer than so many pixels."""
    scale = longest / max(image.shape[:2])
    return resized(image, scale) if scale < 1 else image


def marks(changes: np.ndarray, longest: int) -> np.ndarray:
    """`changes`, reduced so that thin marks stay."""
    lost, gained = (reduced(cv2.compare(changes, kind, cv2.CMP_EQ), longest) for kind in COLOURS)
    kinds = np.where(lost > gained, np.uint8(LOST), np.uint8(GAINED))
    return kinds * (np.maximum(lost, gained) > 255 // _FAINTEST)


def faded(scan: np.ndarray) -> np.ndarray:
    """A grey scan as pale RGB, to go under marks."""
    return cv2.cvtColor(cv2.normalize(scan, None, 150, 255, cv2.NORM_MINMAX), cv2.COLOR_GRAY2RGB)


def marked(scan: np.ndarray, changes: np.ndarray, longest: int) -> np.ndarray:
    """RGB: the changes over a grey scan."""
    picture = faded(reduced(scan, longest))
    kinds = marks(changes, longest)
    for kind, colour in COLOURS.items():
        picture[kinds == kind] = colour
    return picture
