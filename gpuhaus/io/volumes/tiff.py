"""TIFF pictures and stacks, with the spacing that OME or ImageJ gives them."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from gpuhaus._core.values import distinct_values
from gpuhaus.io.volumes.pictures import colour_codes, from_channels, read_picture
from gpuhaus.io.volumes.volume import Volume, in_one_unit, require_room

_MIN_IS_WHITE = 0
_PALETTE = 3
_LEAST_BRIGHT = 64
_SLICES_OR_COLOURS = "its planes may be slices or colours; save it as minisblack"


def _spacing(tiff: Any, series: Any, axes: int) -> tuple[tuple[float, ...] | None, str]:
    """The spacing on the last `axes` of (z, y, x), NaN where it is unknown, and its unit.

    A plain TIFF has none: its resolution is meant for printing.
    """
    import tifffile

    if tiff.is_ome:
        image = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
        pixels = (image[tiff.series.index(series)] if isinstance(image, list) else image)["Pixels"]
        keys = [f"PhysicalSize{axis}" for axis in "ZYX"][-axes:]
        if units := {key: pixels.get(f"{key}Unit", "µm") for key in keys if key in pixels}:
            sizes = [float(pixels.get(key, np.nan)) for key in keys]
            return in_one_unit(sizes, [units.get(key, min(units.values())) for key in keys])
    elif "unit" in (imagej := tiff.imagej_metadata or {}):
        across, down = series.keyframe.resolution
        sizes = [float(imagej.get("spacing", 1)), 1 / down, 1 / across]
        names = [str(imagej.get(key, imagej["unit"])) for key in ("zunit", "yunit", "unit")]
        return in_one_unit(sizes[-axes:], names[-axes:])
    return None, "pixel"


def _is_thumbnail(series: Any, main: Any, is_ome: bool) -> bool:
    """It is marked or named as one, or it is one plane of the main image at up to half its size."""
    page = series.keyframe
    largest = main.keyframe
    if series is main:
        return False
    if (page.is_reduced and not largest.is_reduced) or "thumbnail" in series.name.lower():
        return True
    # OME lists its images, so there a second one of the same kind is an image in its own right.
    is_of_its_kind = series.axes == main.axes and series.dtype == main.dtype
    if series.size > page.size or (is_ome and is_of_its_kind):
        return False
    scale = max(page.imagewidth, page.imagelength) / max(largest.imagewidth, largest.imagelength)
    sides = (page.imagewidth, largest.imagewidth), (page.imagelength, largest.imagelength)
    return scale <= 0.5 and all(abs(own - scale * full) <= 1 for own, full in sides)


def _full_series(tiff: Any) -> list[Any]:
    def rank(series: Any) -> tuple[bool, int]:
        page = series.keyframe
        return not page.is_reduced, page.imagewidth * page.imagelength

    main = max(tiff.series, key=rank)
    found = [each for each in tiff.series if not _is_thumbnail(each, main, tiff.is_ome)]
    if len(found) > 1:
        # Pages that were written one at a time are the slices of one stack.
        if tiff.is_ome or any(each.size > each.keyframe.size for each in found):
            raise ValueError(f"it holds {len(found)} images; save each as its own file")
        if len({each.keyframe.shape for each in found}) > 1:
            raise ValueError("its pages differ in size")
    return found


def _planes_after_the_first(tiff: Any, page: Any, count: int) -> np.ndarray:
    """ImageJ may write one directory, and the other planes straight after the first."""
    require_room((count, *page.shape))
    end = page.dataoffsets[0] + count * page.nbytes
    if len(tiff.pages) > 1 or not page.is_final or end > tiff.filehandle.size:
        raise ValueError(f"it should hold {count} planes, and is truncated or damaged")
    tiff.filehandle.seek(page.dataoffsets[0])
    values = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, count * page.size)
    return values.reshape(count, *page.shape)


def _is_surely_a_picture(channels: np.ndarray) -> bool:
    """Slices hold small labels, or a mask that overlaps itself from one to the next."""
    if not np.ptp(channels, axis=-1).any():
        return True
    if channels.dtype != np.uint8:
        return False
    values = distinct_values(channels)
    if np.count_nonzero(values >= _LEAST_BRIGHT) > 1:
        return True
    lit = np.count_nonzero(channels[..., :3], axis=-1)
    return values[-1] >= _LEAST_BRIGHT and np.mean(lit == 1) > 2 * np.mean(lit > 1)


def _from_values(values: np.ndarray, series: Any, may_be_slices: bool) -> Volume:
    page = series.keyframe
    if "S" not in series.axes or (may_be_slices and not series.axes.endswith("S")):
        palette = []
        if page.photometric == _PALETTE and (table := page.colormap) is not None:
            palette = colour_codes(table.T >> 8 if table.max() > 255 else table.T).tolist()
        is_inverted = page.photometric == _MIN_IS_WHITE
        return Volume(values, palette=tuple(palette), is_picture=True, is_inverted=is_inverted)
    channels = np.moveaxis(values, series.axes.index("S") - len(series.axes), -1)
    if channels.shape[-1] not in (3, 4):
        raise ValueError(_SLICES_OR_COLOURS)
    if may_be_slices and channels.ndim == 3 and not _is_surely_a_picture(channels):
        raise ValueError(f"{_SLICES_OR_COLOURS}, or as PNG if they are colours")
    return from_channels(channels)


def _labels(tiff: Any, found: list[Any], path: Path) -> Volume:
    import tifffile

    series = found[0]
    page = series.keyframe
    require_room((len(found), *series.shape))
    # Given three or four slices, tifffile calls them colours, and notes the array's shape.
    may_be_slices = tiff.is_shaped and "S" in series.axes
    if "C" in series.axes or "T" in series.axes:
        raise ValueError(
            f"its axes are {series.axes}; save one channel and one time, or slices with axes ZYX"
        )
    is_turned = page.tags.valueof("Orientation", 1) != 1
    planes = (tiff.imagej_metadata or {}).get("images", 1)
    sides = zip(series.shape, series.axes, strict=True)
    if planes > len(found) * math.prod(side for side, axis in sides if axis not in "YX"):
        return _from_values(_planes_after_the_first(tiff, page, planes), series, False)
    if page.compression not in tifffile.TIFF.DECOMPRESSORS or is_turned:
        numbers = [each.index for part in found for each in part.pages]
        if may_be_slices or len(numbers) * page.size < len(found) * series.size:
            raise ValueError(_SLICES_OR_COLOURS if may_be_slices else "it is a turned stack")
        return read_picture(path, numbers)  # Pillow has the LZW and fax codecs built in
    values = series.asarray() if len(found) == 1 else np.stack([each.asarray() for each in found])
    return _from_values(values, series, may_be_slices)


def read_tiff(path: Path) -> Volume:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        found = _full_series(tiff)
        volume = _labels(tiff, found, path)
        spacing, unit = _spacing(tiff, found[0], min(volume.labels.ndim, 3))
    return volume._replace(spacing=spacing, unit=unit)
