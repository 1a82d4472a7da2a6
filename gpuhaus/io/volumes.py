"""Label maps from NIfTI, NRRD, TIFF, PNG and .npy files, with the geometry of their headers."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from gpuhaus import _checks
from gpuhaus._backend.dispatch import require_memory
from gpuhaus.errors import InputError
from gpuhaus.io.pictures import is_min_is_white, naming_faults, opened

_MILLIMETRES = {"meter": 1e3, "m": 1e3, "cm": 10, "micron": 1e-3, "microns": 1e-3, "um": 1e-3}
_NRRD_SPACES = {"left-posterior-superior": "LPS", "left-anterior-superior": "LAS"}
_ROUNDING = 0.01  # how far a scaled label may be from a whole number
_TIFFFILE_COMPRESSIONS = {1, 8, 32946}  # none and Deflate; Pillow has the other codecs built in


class Volume(NamedTuple):
    """A 2-D or 3-D label map, with its axes as the file has them."""

    labels: np.ndarray
    spacing: tuple[float, ...] | None = None
    unit: str = "pixel"
    affine: np.ndarray | None = None  # (4, 4), from indices to millimetres in RAS


def _require_room(shape: Any) -> None:
    _checks.check_sides([int(side) for side in shape])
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
    factor = _MILLIMETRES.get(header.get_xyzt_units()[0], 1)
    spacing = tuple(float(each) * factor for each in header.get_zooms())
    is_placed = header["sform_code"] or header["qform_code"]
    affine = np.diag([factor] * 3 + [1]) @ image.affine if is_placed else None
    return Volume(labels, spacing, "mm", affine)


def _read_nrrd(path: Path) -> Volume:
    import nrrd

    _require_room(nrrd.read_header(str(path))["sizes"])
    labels, header = nrrd.read(str(path))
    factor = _MILLIMETRES.get(header.get("space units", header.get("units", ["mm"]))[0], 1)
    if "space directions" not in header:
        spacing = tuple((header.get("spacings", np.nan) * factor * np.ones(labels.ndim)).tolist())
        return Volume(labels) if np.isnan(spacing).any() else Volume(labels, spacing, "mm")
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
    return Volume(labels, tuple(np.linalg.norm(steps, axis=0).tolist()), "mm", affine)


def _from_channels(channels: np.ndarray) -> np.ndarray:
    """Labels from (..., RGB or RGBA): grey levels, or one colour on black or on transparency."""
    colours = channels[..., :3]
    if channels.shape[-1] == 4 and (alpha := channels[..., 3]).min() < alpha.max():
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
        _require_room((*image.size, getattr(image, "n_frames", 1)))
        pages = [_stored_values(page) for page in ImageSequence.Iterator(image)]
    if len({page.shape for page in pages}) > 1:
        raise ValueError("its pages differ in size")
    return Volume(pages[0] if len(pages) == 1 else np.stack(pages))


def _tiff_spacing(tiff: Any) -> tuple[tuple[float, ...] | None, str]:
    """(z, y, x) from OME or ImageJ. A plain TIFF's resolution is for printing."""
    import tifffile

    if tiff.is_ome:
        image = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
        pixels = (image[0] if isinstance(image, list) else image)["Pixels"]
        if "PhysicalSizeX" in pixels:
            if (
                len(
                    {
                        pixels.get(f"PhysicalSize{a}Unit", "µm")
                        for a in "ZYX"
                        if f"PhysicalSize{a}" in pixels
                    }
                )
                > 1
            ):
                raise ValueError("its axes have different units")
            sizes = tuple(float(pixels.get(f"PhysicalSize{axis}", 1)) for axis in "ZYX")
            return sizes, pixels.get("PhysicalSizeXUnit", "µm")
    elif unit := (tiff.imagej_metadata or {}).get("unit"):
        across, down = tiff.pages[0].resolution
        return (float(tiff.imagej_metadata.get("spacing", 1)), 1 / down, 1 / across), str(unit)
    return None, "pixel"


def _read_tiff(path: Path) -> Volume:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        (spacing, unit), series = _tiff_spacing(tiff), tiff.series[0]
        _require_room(series.shape)
        is_upright = tiff.pages[0].tags.valueof("Orientation", 1) == 1
        if (
            tiff.pages[0].compression in _TIFFFILE_COMPRESSIONS
            and is_upright
            and len(tiff.series) == 1
        ):
            labels = series.asarray()
            # tifffile marks a stack of three or four slices as planes of colour.
            if series.axes.endswith("S") and series.shape[-1] in (3, 4):
                labels = _from_channels(labels)
        else:
            labels = _read_picture(path).labels
    labels = labels.reshape(labels.shape[-3:]) if math.prod(labels.shape[:-3]) == 1 else labels
    return Volume(labels, spacing and spacing[-labels.ndim :], unit)


def _read_npy(path: Path) -> Volume:
    stored = np.lib.format.open_memmap(path, mode="r")
    _require_room(stored.shape or (1,))
    return Volume(np.array(stored))


_READERS: dict[str, Callable[[Path], Volume]] = {
    ".nii.gz": _read_nifti,
    ".nii": _read_nifti,
    ".nrrd": _read_nrrd,
    ".nhdr": _read_nrrd,
    ".tif": _read_tiff,
    ".tiff": _read_tiff,
    ".npy": _read_npy,
    **dict.fromkeys((".png", ".bmp", ".gif", ".pbm", ".pgm"), _read_picture),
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
        labels = _checks.numeric_array(volume.labels, "it")
        if labels.ndim > 3 and math.prod(labels.shape[3:]) == 1:
            labels = labels.reshape(labels.shape[:3], order="A")
        if labels.ndim not in (2, 3) or not labels.size:
            raise ValueError(f"it has shape {labels.shape}, and a label map is 2-D or 3-D")
        spacing = volume.spacing and _checks.spacings(volume.spacing[: labels.ndim], labels.ndim)
        return volume._replace(labels=_whole(labels), spacing=spacing)
