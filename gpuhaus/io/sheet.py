"""Tell a scan's sheet from the scanner round it, and a negative from a positive."""

import math
from typing import NamedTuple

import numpy as np

from gpuhaus.io.binarise import dark_border_share
from gpuhaus.io.opencv import above, closed, cv2, hull_of, level_at, mean_side, square

_BORDER_TONE = 0.3  # of the way from the darkest level to the lightest
_LEAST_BORDER = 0.01  # of the picture
_RECTANGULAR = 0.85  # of the smallest rectangle round a sheet
_SHARP_EDGE = 0.25  # of the range of levels
_SURROUNDINGS = 1 / 4  # of the picture's side
_NEGATIVE = 0.58  # a share of dark: ink is the rarer tone
_NEGATIVE_IN_WHITE = 0.66  # a print with a black ground looks the same, so more is asked
_CLEAR_RIM = 0.85
_SAME_TONE = 0.1  # of the range of levels


class Sheet(NamedTuple):
    outline: np.ndarray | None  # a convex polygon of (x, y); None for the whole picture
    ink: str  # dark or light


def filled(outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A convex polygon as a uint8 mask."""
    corners = np.rint(outline * 16).astype(np.int32)
    return cv2.fillConvexPoly(np.zeros(shape, np.uint8), corners, 1, shift=4)


def _light_hull(light: np.ndarray) -> np.ndarray | None:
    """The hull of a mask's large parts. A ruler or a label beside the sheet is left out."""
    joined = closed(light, mean_side(light) / 16)
    parts = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = [cv2.contourArea(part) for part in parts]
    if max(areas, default=0) < 64:
        return None
    large = [part for part, area in zip(parts, areas, strict=True) if area >= max(areas) / 4]
    # Closing joins the sheet to the picture's edge across a narrow border, so it is undone.
    return hull_of(light & filled(cv2.convexHull(np.concatenate(large))[:, 0], light.shape))


def _in_dark_border(grey: np.ndarray, is_two_valued: bool) -> np.ndarray | None:
    """The outline of a light rectangle with a sharp edge and something printed on it."""
    low, high = cv2.minMaxLoc(grey)[:2]
    light = above(grey, low + _BORDER_TONE * (high - low))
    if dark_border_share(light) > 0.9 or (hull := _light_hull(light)) is None:
        return None
    inside = filled(hull, grey.shape)
    area = cv2.countNonZero(inside)
    is_rectangle = cv2.contourArea(hull) >= _RECTANGULAR * np.prod(cv2.minAreaRect(hull)[1])
    if area > (1 - _LEAST_BORDER) * grey.size or not is_rectangle:
        return None
    core = cv2.erode(inside, square(5))
    rim = inside - core
    step = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(5))
    if cv2.mean(light, rim)[0] < 0.5 or cv2.mean(step, rim)[0] < _SHARP_EDGE * (high - low):
        return None
    is_marked = above(step, _SHARP_EDGE / 2 * (high - low))
    border = 1 - cv2.dilate(inside, square(5))
    marks_beside = cv2.countNonZero(is_marked & border)
    if marks_beside > max(cv2.countNonZero(border) / 8, cv2.countNonZero(is_marked & core) / 4):
        return None  # the print goes on there
    if is_two_valued:  # a light shape with a few holes or slits is no sheet
        core = cv2.erode(inside, square(mean_side(grey) / 10))
        edges = cv2.morphologyEx(light, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) & core
        marks = cv2.connectedComponents(core & (1 - light))[0] - 1
        if marks < 12 and cv2.countNonZero(edges) < 4 * cv2.arcLength(hull, True):
            return None
    return hull


def _dark_share(grey: np.ndarray, outline: np.ndarray | None) -> float:
    """How much of a sheet is darker than the middle of the tones round it, whatever the shade."""
    inside = (
        np.ones_like(grey) if outline is None else cv2.erode(filled(outline, grey.shape), square(5))
    )
    window = square(max(3, _SURROUNDINGS * mean_side(grey)))
    lightest = cv2.dilate(grey * inside, window)
    darkest = ~cv2.dilate(~grey * inside, window)
    contrast = cv2.subtract(lightest, darkest) * inside
    is_marked = (contrast > level_at(contrast, 0.99, inside) // 3).view(np.uint8)
    usual = cv2.mean(contrast, is_marked)[0]
    return cv2.mean(lightest - grey, is_marked)[0] / usual if usual else 0.5


def _border_goes_on_inside(grey: np.ndarray, outline: np.ndarray) -> bool:
    """Whether the dark tone within has the border's own level, as a negative's paper has."""
    low, high = cv2.minMaxLoc(grey)[:2]
    inside = filled(outline, grey.shape)
    dark = (grey < (low + high) / 2).view(np.uint8)
    border, within = (level_at(grey, 0.5, dark & each) for each in (1 - inside, inside))
    return abs(border - within) < _SAME_TONE * (high - low)


def _is_one_shape(mask: np.ndarray) -> bool:
    """Whether it is one solid piece, cropped so closely that it cuts its ground into several."""
    # Counting is several times quicker than measuring, and rules out nearly every print.
    if not 1 < cv2.connectedComponents((~mask).view(np.uint8))[0] - 1 <= 16 or not mask.any():
        return False
    own, ground = (
        cv2.connectedComponentsWithStats(each.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
        for each in (mask, ~mask)
    )
    return bool(own.max() > 0.98 * own.sum() and ground.max() < 0.9 * ground.sum())


def find_sheet(grey: np.ndarray, is_two_valued: bool, ink: str = "auto") -> Sheet:
    """The sheet in a small uint8 picture. `ink` may say whether that is dark or light."""
    if ink == "dark":
        return Sheet(_in_dark_border(grey, is_two_valued), "dark")
    if ink == "light":
        return Sheet(_in_dark_border(~grey, is_two_valued), "light")
    if (outline := _in_dark_border(grey, is_two_valued)) is not None:
        is_suspect = not is_two_valued and _border_goes_on_inside(grey, outline)
        if _dark_share(grey, outline) <= (0.5 if is_suspect else _NEGATIVE):
            return Sheet(outline, "dark")
        return Sheet(None, "light")
    low, high = cv2.minMaxLoc(grey)[:2]
    is_dark = grey < math.ceil((low + high) / 2)
    dark_rim = dark_border_share(is_dark)
    if dark_rim > _CLEAR_RIM:
        return Sheet(None, "light")
    outline = _in_dark_border(~grey, is_two_valued)
    is_wide = outline is not None and cv2.contourArea(outline) > grey.size / 3
    if is_wide and _dark_share(grey, outline) > _NEGATIVE_IN_WHITE:
        return Sheet(outline, "light")
    if dark_rim < 1 - _CLEAR_RIM:
        return Sheet(None, "dark")
    for name, shape in (("dark", is_dark), ("light", ~is_dark)):
        if _is_one_shape(shape):
            return Sheet(None, name)
    return Sheet(None, "light" if _dark_share(grey, None) > _NEGATIVE else "dark")
