"""A picture's ink at a working size, kept small."""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from gpuhaus.io import opencv
from gpuhaus.io.cleaning import INK, Print
from gpuhaus.io.opencv import cv2, mean_side

SIDE = 288
PAGE_SIDE = 720  # the most, for a page on which a print may be small

_LONGEST_SIDE = 2048
_THING_SIDE = 0.4  # of a page's side; a print that is larger is seen well at `SIDE`
_JPEG_QUALITY = 55


class Ink(NamedTuple):
    jpeg: Any  # bytes, or an array of them
    frame: tuple[float, float, float, float]  # x and y of pixel 0 in the picture, and their steps
    digest: int  # a checksum, and an order that no file name changes

    def pixels(self) -> np.ndarray:
        """The strength of the ink, as uint8."""
        return cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)


BLANK = Ink(b"", (0, 0, 1, 1), 0)


def digest_of(jpeg: Any) -> int:
    return int.from_bytes(hashlib.sha256(jpeg).digest()[:7])


def _side_for(ink: np.ndarray) -> float:
    """The mean side to keep an ink at: more for a page, where most ink is in small pieces."""
    stats = cv2.connectedComponentsWithStats((ink >= INK).view(np.uint8))[2][1:]
    if not len(stats):
        return SIDE
    sides = np.sqrt(stats[:, cv2.CC_STAT_WIDTH] * stats[:, cv2.CC_STAT_HEIGHT])
    order = np.argsort(sides)
    running = stats[order, cv2.CC_STAT_AREA].cumsum()
    usual = sides[order[running.searchsorted(0.4 * running[-1])]] / mean_side(ink)
    return SIDE * max(1, _THING_SIDE / usual / 2)


@opencv.one_thread()
def ink_of(found: Print) -> Ink:
    if found.is_blank:
        return BLANK
    width = found.box.right - found.box.left
    height = found.box.bottom - found.box.top
    own_side = (width * height) ** 0.5
    thinnest = _LONGEST_SIDE * own_side / max(width, height)
    most = min(0.75 * own_side, PAGE_SIDE, thinnest)
    if most > 1.5 * SIDE:
        ink = found.ink(most)
        if (side := _side_for(ink)) < most:
            ink = opencv.resized(ink, side / most)
    else:
        ink = found.ink(min(SIDE, thinnest))
    jpeg = cv2.imencode(".jpg", ink, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
    across = width / ink.shape[1]
    down = height / ink.shape[0]
    frame = found.box.left + (across - 1) / 2, found.box.top + (down - 1) / 2, across, down
    return Ink(jpeg, frame, digest_of(jpeg))


def print_of_mask(mask: np.ndarray) -> Print:
    """A bool image as a print in black on white."""
    return Print((~mask).view(np.uint8) * np.uint8(255), "dark")
