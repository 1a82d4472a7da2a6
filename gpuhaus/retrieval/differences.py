"""Where two impressions of a print differ, at the first one's full resolution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuhaus._backend.threads import in_order
from gpuhaus._core import checks, require_memory
from gpuhaus._core.checks import Metric, PerAxis
from gpuhaus._core.progress import log
from gpuhaus.errors import InputError
from gpuhaus.io import opencv, output
from gpuhaus.io.binarise import is_two_valued
from gpuhaus.io.choosing import Reading
from gpuhaus.io.cleaning import Box
from gpuhaus.io.loading import load_together
from gpuhaus.io.preparing import Fit, Foreground, checked_grey
from gpuhaus.io.sources import Source, one_picture
from gpuhaus.maps import dissimilarity_map
from gpuhaus.pyramid import median_pyramid
from gpuhaus.retrieval import regions as finding
from gpuhaus.retrieval.overlay import Overlay
from gpuhaus.retrieval.regions import GAINED, LOST, Region
from gpuhaus.retrieval.registering import Registration, register_prints
from gpuhaus.scans.reading import print_of

_BYTES_PER_PIXEL = 14


@dataclass(frozen=True, repr=False)
class Differences:
    """Two pictures in line, and where they differ.

    `compare` returns it. Each array has the first picture's shape, or the fitted shape if a fit
    was asked for.

    Attributes
    ----------
    scan_a, scan_b : array of uint8
        The first picture in grey, and the second moved onto it.
    a, b : array of bool
        Their ink, in the part that both show.
    changes : array of uint8
        1 where the second has lost ink, 2 where it has gained some, and 0 elsewhere. A difference
        in the weight of a line is no change.
    regions : list of Region
        The places that differ most, worst first.
    box : (left, top, right, bottom)
        The part that both show, in pixels.
    registration : Registration or None
        The move, and whether the two are twins. None if they were compared pixel for pixel.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> first = gh.synthetic.prints(1)[0]
    >>> second = first.copy()
    >>> second[20:30, 20:30] = False
    >>> found = gh.retrieval.compare(first, second)
    >>> bool(found.lost.any()), bool(found.gained.any()), found.map().shape
    (True, False, (64, 64))
    """

    scan_a: np.ndarray
    scan_b: np.ndarray
    a: np.ndarray
    b: np.ndarray
    changes: np.ndarray
    regions: list[Region]
    box: Box
    registration: Registration | None

    def __repr__(self) -> str:
        return f"<Differences of {self.a.shape[1]}x{len(self.a)}, in {len(self.regions)} regions>"

    @property
    def lost(self) -> np.ndarray:
        """An array of bool that marks the ink which only the first picture has."""
        return self.changes == LOST

    @property
    def gained(self) -> np.ndarray:
        """An array of bool that marks the ink which only the second picture has."""
        return self.changes == GAINED

    def map(
        self,
        window: PerAxis = 10,
        *,
        step: PerAxis = 1,
        level: int = 0,
        metric: Metric = "chebyshev",
    ) -> np.ndarray:
        """Compute the `gpuhaus.dissimilarity_map` of the two inks, within `box`.

        Parameters
        ----------
        window : int or (height, width), default 10
            The side of the window, in pixels after any halving.
        step : int or (down, across), default 1
            The distance between the pixels at which the map is taken.
        level : int, default 0
            How many times to halve the inks first.
        metric : {"chebyshev", "cityblock", "euclidean"}, default "chebyshev"
            How the distance between two pixels is measured.

        Returns
        -------
        array, shape (rows, columns)
            The local Hausdorff distance, in pixels: 0 where the inks agree, and at most half the
            window.

        Raises
        ------
        InputError
            If an option has no such value.
        """
        a, b = (median_pyramid(self.box.of(each), level)[-1] for each in (self.a, self.b))
        return dissimilarity_map(a, b, window, step=step, metric=metric)

    def write_regions(self, path: output.Destination) -> None:
        """Write the regions as a CSV table, as ``gpuhaus compare --regions`` does.

        The columns are rank, left, top, right, bottom, kind and pixels.

        Parameters
        ----------
        path : path or None
            The file to write, or None for stdout.
        """
        rows = ((rank, *region) for rank, region in enumerate(self.regions, 1))
        output.write_table(path, ["rank", *Region._fields], rows)


def _in_whole(part: np.ndarray, box: Box, shape: tuple[int, ...]) -> np.ndarray:
    if part.shape == shape:
        return part
    whole = np.zeros(shape, part.dtype)
    box.of(whole)[...] = part
    return whole


def _differences(
    scans: tuple[np.ndarray, np.ndarray],
    masks: tuple[np.ndarray, np.ndarray],
    box: Box,
    registration: Registration | None,
    count: int,
    is_clear: np.ndarray | bool = True,
) -> Differences:
    """Compare the two masks of a box. Registered ones may differ slightly all over, unmarked."""
    a, b = masks
    depths = finding.depths_of(a, b)
    tolerance = finding.tolerance_for(depths, a) if registration else 0
    depths *= is_clear
    changes = finding.changes_of(a, depths, tolerance)
    regions = [
        Region(left + box.left, top + box.top, right + box.left, bottom + box.top, kind, pixels)
        for left, top, right, bottom, kind, pixels in finding.regions_of(
            depths, changes, tolerance, a, count
        )
    ]
    a, b, changes = (_in_whole(each, box, scans[0].shape[:2]) for each in (a, b, changes))
    return Differences(*scans, a, b, changes, regions, box, registration)


def between_prints(overlay: Overlay, found: Registration, count: int) -> Differences:
    masks = overlay.a, overlay.b
    with opencv.one_thread():
        return _differences(overlay.scans, masks, overlay.box, found, count, overlay.is_clear)


def _pixel_for_pixel(sources: list[Source], reading: Reading, count: int) -> Differences:
    masks = []
    both = load_together(sources, reading, None, None, uses_blanks=True)
    for source, loaded in zip(sources, both, strict=True):
        masks.append(loaded.masks[0])
        if loaded.bits.blank()[0]:
            log.info(f"warning: {source.describe(0)} is blank")
    first, second = ((~each).view(np.uint8) * np.uint8(255) for each in masks)
    with opencv.one_thread():
        box = Box(0, 0, *first.shape[::-1])
        return _differences((first, second), (masks[0], masks[1]), box, None, count)


def compare(
    a: Any,
    b: Any,
    *,
    regions: int = 10,
    upright: bool = False,
    align: bool = False,
    foreground: Foreground = "auto",
    fit: Fit = "auto",
    size: PerAxis | None = None,
) -> Differences:
    """Lay one print on another at full resolution, and find where they differ.

    The second picture is turned, scaled and bent onto the first, and its lines are given the same
    weight. Two-valued pictures of one size are compared pixel for pixel, as they lie.

    Parameters
    ----------
    a, b : path or array
        A picture file, a page such as ``book.pdf#2``, a 2-D array of grey levels, or a mask.
    regions : int, default 10
        The most places to list.
    upright : bool, default False
        Allow no mirror, and a turn of at most 25 degrees.
    align : bool, default False
        Align even two-valued pictures of one size, such as black-and-white scans.
    foreground : {"auto", "dark", "light"}, default "auto"
        Which tone is the ink. ``auto`` takes the rarer tone of each scan.
    fit : {"auto", "none", "stretch", "moments"}, default "auto"
        Any but ``auto`` skips the alignment, and compares two masks of one size pixel for pixel.
        ``stretch`` scales each whole picture, ``moments`` centres and scales its print, and
        ``none`` leaves it as it is.
    size : int or (height, width), optional
        The size to fit to, in pixels; 256 by default. Giving it also skips the alignment.

    Returns
    -------
    Differences
        The pictures in line, and the ink that was lost and gained. If its ``registration.twin``
        is false, the two show different prints, and their differences mean little.

    Raises
    ------
    InputError
        If a picture cannot be read, a file holds several, or `align` is given with a fit or size.
    TooLargeError
        If the pictures would not fit in memory.

    Examples
    --------
    >>> import numpy as np
    >>> import gpuhaus as gh
    >>> first, second = gh.synthetic.scans(2, 400)
    >>> second[100:130, 200:230] = 20
    >>> found = gh.retrieval.compare(first, np.rot90(second))
    >>> found.registration.twin, found.regions[0].kind, round(found.regions[0].left, -1)
    (True, 'gained', 200)
    """
    count = checks.whole_number(regions, "regions", 0)
    reading = Reading(foreground, fit, size)
    sources = [one_picture(a), one_picture(b)]
    if fit != "auto" or size is not None:
        if align:
            raise InputError("align cannot be given with a fit or a size")
        return _pixel_for_pixel(sources, reading, count)
    greys = list(in_order(lambda each: checked_grey(each, 0), sources, 2))
    shape = greys[0].shape
    if not align and shape == greys[1].shape and all(map(is_two_valued, greys)):
        del greys
        log.info(
            "both pictures are two-valued and of one size, so they are compared as they lie; "
            "if they are scans, give --align"
        )
        return _pixel_for_pixel(sources, reading, count)
    pixels = sum(each.size for each in greys)
    require_memory(_BYTES_PER_PIXEL * pixels // 2, "comparing them", "save them smaller")
    prints = [print_of(*each, foreground) for each in zip(sources, greys, strict=True)]
    del greys
    if any(each.is_blank for each in prints):
        return _pixel_for_pixel(sources, Reading(foreground, "stretch", shape), count)
    found = register_prints(prints[0], prints[1], upright)
    return between_prints(Overlay(prints[0], prints[1], found), found, count)
