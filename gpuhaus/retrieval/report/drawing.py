"""Draw a report's pictures, and its twins in line with their differences marked."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from gpuhaus.allpairs.collections import Named
from gpuhaus.io import pictures
from gpuhaus.io.cleaning import Box, Print
from gpuhaus.io.opencv import cv2
from gpuhaus.io.preparing import checked_grey
from gpuhaus.io.sources import Pictures
from gpuhaus.retrieval import marking
from gpuhaus.retrieval.differences import between_prints
from gpuhaus.retrieval.overlay import Overlay
from gpuhaus.retrieval.registering import Registration
from gpuhaus.retrieval.report.files import Views
from gpuhaus.retrieval.stretching import scaling
from gpuhaus.scans.reading import print_of

_LARGE = 1600  # pixels, on the longer side
_SMALL = 240
_REGIONS = 5


class View(NamedTuple):
    """How a picture's print is shown."""

    name: str
    size: tuple[int, int]
    frame: np.ndarray  # 3x3, from its (x, y) to the picture's


def _save(image: np.ndarray, views: Views, name: str, quality: int = 80) -> None:
    Image.fromarray(image).save(views.path(name), "JPEG", quality=quality)


def _whole_picture(named: Named, index: int) -> np.ndarray | None:
    if isinstance(named.source, Pictures):
        with named.source.opened(index) as image:
            if not image.mode.startswith(("I", "F")):  # grey of any depth is evened below
                return pictures.colours_of(image)
    if named.source is None:
        return None
    return print_of(named.source, checked_grey(named.source, index), "auto").grey


def draw_picture(named: Named, index: int, views: Views, name: str) -> View:
    """Its print, large and small: from the picture, or else from a gallery's own small copy."""
    ink = named.scans.pixels(index)
    left, top, across, down = named.scans.inks[index].frame
    corner = np.array([left - (across - 1) / 2, top - (down - 1) / 2])
    ends = corner + np.multiply(ink.shape[::-1], (across, down))
    box = Box(*np.rint([*corner, *ends]).astype(int).tolist())
    whole = _whole_picture(named, index)
    shown = marking.reduced(~ink if whole is None else box.of(whole), _LARGE)
    _save(shown, views, name)
    _save(marking.reduced(shown, _SMALL), views, f"{name}s", 70)
    frame = scaling(shown.shape, (box.bottom - box.top, box.right - box.left))
    frame[:2, 2] += box[:2]
    return View(name, (shown.shape[1], len(shown)), frame)


def between_views(found: Registration, a: View, b: View) -> Registration:
    """A registration of two pictures, as one of their views."""
    back = np.linalg.inv(a.frame)
    matrix = np.linalg.inv(b.frame) @ np.vstack([found.matrix, [0, 0, 1]]) @ a.frame
    box = found.box.reshape(2, 2) * back.diagonal()[:2] + back[:2, 2]
    scale = abs(np.linalg.det(matrix)) ** 0.5
    return found._replace(matrix=matrix[:2], scale=scale, box=box.ravel())


def draw_twins(a: View, b: View, found: Registration, views: Views) -> list[Any] | None:
    """The second moved onto the first, and the marks. Gives the regions, if it could be done."""
    images = []
    for view in (a, b):
        with Image.open(views.path(view.name)) as image:
            images.append(np.asarray(image))
    first, second = (
        Print(each if each.ndim == 2 else cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)) for each in images
    )
    if first.is_blank or second.is_blank:
        return None
    overlay = Overlay(first, second, found)
    differences = between_prints(overlay, found, _REGIONS)
    _save(overlay.moved(images[1]), views, f"{a.name}-{b.name}")
    marks = Image.fromarray(differences.changes)
    marks.putpalette([0, 0, 0, *(level for rgb in marking.COLOURS.values() for level in rgb)])
    marks.save(views.path(f"{a.name}-{b.name}m"), "PNG", transparency=0, bits=2)
    return [list(region[:5]) for region in differences.regions]
