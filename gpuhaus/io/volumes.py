"""Label maps from NIfTI, NRRD, TIFF, PNG and .npy files, with the geometry of their headers."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from gpuhaus._core import checks, require_memory
from gpuhaus.errors import InputError
from gpuhaus.io.pictures import is_min_is_white, naming_faults, opened

_MILLIMETRES = {"m": 1e3, "cm": 10, "mm": 1, "µm": 1e-3, "nm": 1e-6}
_MICROMETRES = ("um", "micron", "microns", "μm", "\\u00B5m")
_NIFTI_UNITS = {1: "m", 3: "µm"}
_NRRD_SPACES = {"left-posterior-superior": "LPS", "left-anterior-superior": "LAS"}
_ROUNDING = 0.01  # how far a scaled label may be from a whole number


class Volume(NamedTuple):
    """A 2-D or 3-D label map, with its axes as the file has them."""

    labels: np.ndarray
    spacing: tuple[float, ...] | None = None
    unit: str = "pixel"
    affine: np.ndarray | None = None  # (4, 4), from indices to millimetres in RAS
    x_first: bool = False  # as in NIfTI and NRRD; pictures have x last
    has_two_positions: bool = False  # a NIfTI's qform and sform disagree


def _unit(*names: str) -> str:
    """The one unit of all axes."""
    units = {"µm" if name in _MICROMETRES else name for name in names}
    if len(units) > 1:
        raise ValueError(f"its axes have different units, {' and '.join(sorted(units))}")
    return units.pop()


def _require_room(shape: Any) -> None:
    checks.check_sides([int(side) for side in shape])
    require_memory(12 * math.prod(map(int, shape)), "reading it", "crop it")


def _read_nifti(path: Path) -> Volume:
    import nibabel

    kind = type(nibabel.load(path))
    with nibabel.openers.ImageOpener(path) as file:
        image = kind.from_stream(file.fobj)
        _require_room(image.shape)
        labels = np.array(image.dataobj, copy=None)
        file.read(1)  # only at its end does gzip test its checksum
    header = image.header
    factor = _MILLIMETRES[_NIFTI_UNITS.get(int(header["xyzt_units"]) % 8, "mm")]
    spacing = tuple(float(each) * factor for each in header.get_zooms())
    is_placed = header["sform_code"] or header["qform_code"]
    affine = np.diag([factor] * 3 + [1]) @ image.affine if is_placed else None
    has_both = header["sform_code"] and header["qform_code"]
    in_two_places = has_both and not np.allclose(header.get_qform(), image.affine, atol=0.01)
    return Volume(labels, spacing, "mm", affine, True, bool(in_two_places))


def _read_nrrd(path: Path) -> Volume:
    import nrrd

    _require_room(nrrd.read_header(str(path))["sizes"])
    labels, header = nrrd.read(str(path))
    unit = _unit(*header.get("space units", header.get("units", ["mm"]))) or "mm"
    if (factor := _MILLIMETRES.get(unit)) is None:
        raise ValueError(f"its unit is {unit}, not one of {' '.join(_MILLIMETRES)}")
    if "space directions" not in header:
        spacing = tuple((header.get("spacings", np.nan) * factor * np.ones(labels.ndim)).tolist())
        scale = () if np.isnan(spacing).any() else (spacing, "mm")
        return Volume(labels, *scale)._replace(x_first=True)
    steps = np.array(header["space directions"], float).T * factor
    if labels.ndim > 3 or np.isnan(steps).any():
        raise ValueError("it holds several layers or channels; save it as one label map")
    affine = np.eye(4)
    affine[: len(steps), : labels.ndim] = steps
    affine[: len(steps), 3] = header.get("space origin", 0) * np.float64(factor)
    # Without a named space, ITK's holds.
    space = header.get("space", "LPS")
    space = _NRRD_SPACES.get(space, space)
    affine[:2] *= [[-1 if space in ("LPS", "LAS") else 1], [-1 if space == "LPS" else 1]]
    return Volume(labels, tuple(np.linalg.norm(steps, axis=0).tolist()), "mm", affine, True)


def _from_channels(channels: np.ndarray) -> np.ndarray:
    """Labels from (..., RGB or RGBA): grey levels, or one colour on black or on transparency."""
    colours = channels[..., :3]
    if channels.shape[-1] == 4 and (alpha := channels[..., 3]).min() < max(alpha.max(), 1):
        colours = colours * (alpha > 0)[..., None]
        if not colours.any():
            return alpha
    if (colours == colours[..., :1]).all():
        return colours[..., 0]
    painted = colours.max(axis=-1) > 0
    if np.ptp(colours[painted], axis=0).any():
        raise ValueError(
            "it has several colours; save its labels as grey levels or palette indices"
        )
    return painted


def _stored_values(page: Image.Image) -> np.ndarray:
    _require_room(page.size)
    inverted, page = is_min_is_white(page), ImageOps.exif_transpose(page)
    if len(page.getbands()) > 1:
        return _from_channels(np.asarray(page.convert("RGBA")))
    values = np.asarray(page) if page.mode != "1" else np.asarray(page).view(np.uint8) != 0
    return ~values if inverted and page.mode in ("1", "L") else values  # Pillow has inverted these


def _read_picture(path: Path) -> Volume:
    with opened(path) as image:
        if len(image.getbands()) > 1 and ";16" in str(getattr(image, "tile", "")):
            raise ValueError("it has several channels of 16 bits; save its labels as one channel")
        _require_room((*image.size, getattr(image, "n_frames", 1)))
        pages = [_stored_values(page) for page in ImageSequence.Iterator(image)]
    if len({page.shape for page in pages}) > 1:
        raise ValueError("its pages differ in size")
    return Volume(pages[0] if len(pages) == 1 else np.stack(pages))


def _tiff_spacing(tiff: Any) -> tuple[tuple[float, ...] | None, str]:
    """(z, y, x) from OME or ImageJ, NaN if unknown. A plain TIFF's resolution is for printing."""
    import tifffile

    if tiff.is_ome:
        image = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
        pixels = (image[0] if isinstance(image, list) else image)["Pixels"]
        keys = [f"PhysicalSize{axis}" for axis in "ZYX"]
        if units := [pixels.get(f"{key}Unit", "µm") for key in keys if key in pixels]:
            return tuple(float(pixels.get(key, np.nan)) for key in keys), _unit(*units)
    elif "unit" in (imagej := tiff.imagej_metadata or {}):
        across, down = tiff.pages[0].resolution
        units = [str(imagej[key]) for key in ("unit", "yunit", "zunit") if key in imagej]
        return (float(imagej.get("spacing", 1)), 1 / down, 1 / across), _unit(*units)
    return None, "pixel"


def _tiff_labels(tiff: Any, path: Path) -> np.ndarray:
    import tifffile

    series, page = tiff.series[0], tiff.pages[0]
    _require_room(series.shape)
    # Given three or four slices, tifffile calls them colours, and notes the array's shape.
    may_be_slices = tiff.is_shaped and "S" in series.axes
    if "C" in series.axes or "T" in series.axes:
        raise ValueError(f"its axes are {series.axes}; save one channel and one time")
    if (
        page.compression not in tifffile.TIFF.DECOMPRESSORS
        or page.tags.valueof("Orientation", 1) != 1
    ):
        if may_be_slices:
            raise ValueError("its planes may be slices or colours; save it as minisblack")
        return _read_picture(path).labels  # Pillow has the LZW and fax codecs built in
    if len(tiff.series) > 1:
        if len({each.shape for each in tiff.pages}) > 1:
            raise ValueError("its pages differ in size")
        _require_room((len(tiff.pages), *page.shape))
        labels = tiff.asarray(key=range(len(tiff.pages)))
    else:
        labels = series.asarray()
    if "S" not in series.axes or (may_be_slices and not series.axes.endswith("S")):
        return labels
    channels = np.moveaxis(labels, series.axes.index("S") - len(series.axes), -1)
    if channels.shape[-1] < 3 or (may_be_slices and np.ptp(channels, axis=-1).any()):
        raise ValueError("its planes may be slices or colours; save it as minisblack")
    return _from_channels(channels)


def _read_tiff(path: Path) -> Volume:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        (spacing, unit), labels = _tiff_spacing(tiff), _tiff_labels(tiff, path)
    return Volume(labels, spacing and spacing[-labels.ndim :], unit)


def _read_npy(path: Path) -> Volume:
    stored = np.lib.format.open_memmap(path, mode="r")
    _require_room(stored.shape or (1,))
    return Volume(np.array(stored))


_READERS: dict[str, Callable[[Path], Volume]] = {
    ".nii.gz": _read_nifti,
    ".nii": _read_nifti,
    ".nrrd": _read_nrrd,
    ".ome.tif": _read_tiff,
    ".ome.tiff": _read_tiff,
    ".tif": _read_tiff,
    ".tiff": _read_tiff,
    ".npy": _read_npy,
    **dict.fromkeys((".png", ".bmp", ".gif"), _read_picture),
}
SUFFIXES = tuple(_READERS)


def suffix_of(name: str) -> str:
    """The one of `SUFFIXES` that a name ends in, in any letter case, or nothing."""
    return next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), "")


def _whole(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    if not np.isfinite(values).all():
        raise ValueError("it holds NaN or infinite values")
    rounded = np.rint(values)
    if (off := np.abs(values - rounded) > _ROUNDING).any():
        raise ValueError(f"it holds {values[off][0]:g}, which is no label; threshold probabilities")
    return rounded.astype(
        np.min_scalar_type(int(rounded.max())) if rounded.min() >= 0 else np.int64
    )


def read_volume(path: str | os.PathLike[str]) -> Volume:
    """A file's stored values: palette indices, not colours, and a 1-bit picture's own bits."""
    path = Path(path)
    if not (suffix := suffix_of(path.name)):
        raise InputError(f"cannot read {path}: masks end in one of {' '.join(SUFFIXES)}")
    with naming_faults(path):
        if path.exists() and not path.is_file():
            raise ValueError("it is not a plain file")
        volume = _READERS[suffix](path)
        labels = checks.numeric_array(volume.labels, "it")
        while labels.ndim > 3 and (
            labels.shape[-1] == 1 or (len(labels) == 1 and not volume.x_first)
        ):
            labels = labels[..., 0] if labels.shape[-1] == 1 else labels[0]
        if labels.ndim not in (2, 3) or not labels.size:
            raise ValueError(f"it has shape {labels.shape}, and a label map is 2-D or 3-D")
        spacing = volume.spacing and volume.spacing[: labels.ndim]
        return volume._replace(labels=_whole(labels), spacing=spacing)
