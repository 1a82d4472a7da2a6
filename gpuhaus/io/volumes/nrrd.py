"""NRRD files, with or without their voxels attached, and 3D Slicer's segmentations in them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gpuhaus.io.volumes.volume import (
    LPS_TO_RAS,
    MILLIMETRES,
    Segment,
    Volume,
    affine_of,
    require_plain_file,
    require_room,
    unit_name,
)

# As in ITK, a space that names no directions, or none at all, is LPS.
_TO_RAS = {
    **dict.fromkeys(("ras", "rast", "rightanteriorsuperior"), np.eye(4)),
    **dict.fromkeys(("las", "last", "leftanteriorsuperior"), np.diag([-1.0, 1, 1, 1])),
    **dict.fromkeys(("lps", "lpst", "leftposteriorsuperior"), LPS_TO_RAS),
    **dict.fromkeys(("", "scannerxyz", "3drighthanded", "3dlefthanded"), LPS_TO_RAS),
}
_WORDS = ("type", "encoding", "endian", "space", "kinds", "space directions")


def _header_lines(file: BinaryIO) -> Iterator[str]:
    """The format ignores letter case, and Slicer's names are UTF-8. pynrrd knows neither."""
    for line in file:
        text = line.decode("utf-8", "backslashreplace")
        field, colon, value = text.partition(":")
        if colon and not value.startswith("="):
            field = field.lower()
            text = f"{field}:{value.lower() if field in _WORDS else value}"
        yield text


def _header(file: BinaryIO) -> dict[str, Any]:
    import nrrd

    if not file.read(1):
        raise ValueError("it is empty")
    file.seek(0)
    return nrrd.read_header(_header_lines(file))


def _data_files(path: Path, header: dict[str, Any]) -> list[Path]:
    name = header.get("datafile", header.get("data file"))
    return [] if name is None else [path.parent / name]


def nrrd_data_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        return _data_files(path, _header(file))


def _segments(header: dict[str, Any], is_layered: bool) -> tuple[Segment, ...]:
    """Before Slicer 4.11, segment n had layer n to itself, and the header did not say so."""
    found = (re.fullmatch(r"Segment(\d+)_(Name|ID)", key) for key in header)
    segments = []
    for number in sorted({int(each[1]) for each in found if each}):
        name, key, layer, value = (
            header.get(f"Segment{number}_{field}")
            for field in ("Name", "ID", "Layer", "LabelValue")
        )
        if layer is None:
            layer = number if is_layered else 0
        segments.append(Segment(name or key or "", int(layer), int(value) if value else None))
    return tuple(segments)


def _millimetres(names: list[str]) -> np.ndarray:
    units = [unit_name(name) or "mm" for name in names]
    if unknown := set(units) - MILLIMETRES.keys():
        raise ValueError(f"its unit is {min(unknown)}, not one of {' '.join(MILLIMETRES)}")
    return np.array([MILLIMETRES[unit] for unit in units], float)


def _placed(labels: np.ndarray, header: dict[str, Any]) -> Volume:
    directions = header["space directions"]
    spatial = [row is not None and not np.isnan(row).any() for row in directions]
    is_layered = not all(spatial)
    segments = _segments(header, is_layered)
    if spatial.count(False) > 1 or spatial.count(True) > 3:
        raise ValueError("it has more axes than a label map; save one channel and one time")
    if is_layered:
        labels = np.moveaxis(labels, spatial.index(False), 0)
        if len(labels) == 1:
            labels = labels[0]
            is_layered = False
        elif not segments:
            raise ValueError("it holds several channels that have no names; save one label map")
    factors = _millimetres(header.get("space units", header.get("units", ["mm"])[-1:]))
    rows = [row for row, is_spatial in zip(directions, spatial, strict=True) if is_spatial]
    steps = (np.array(rows, float) * factors).T
    space = re.sub(r"[^a-z0-9]|time", "", header.get("space", ""))
    if space not in _TO_RAS:
        raise ValueError(f"its space is {header['space']}, which NRRD does not have")
    affine = _TO_RAS[space] @ affine_of(steps, header.get("space origin", 0) * factors)
    spacing = tuple(np.linalg.norm(steps, axis=0).tolist())
    return Volume(
        labels, spacing, "mm", affine, x_first=True, segments=segments, is_layered=is_layered
    )


def read_nrrd(path: Path) -> Volume:
    import nrrd

    with path.open("rb") as file:
        header = _header(file)
        require_room(header["sizes"])
        for each in _data_files(path, header):
            require_plain_file(each, f"its data file {each.name}")
        labels = nrrd.read_data(header, file, str(path))
    if "space directions" in header:
        volume = _placed(labels, header)
    else:
        volume = Volume(labels, x_first=True, segments=_segments(header, False))
        factors = _millimetres(header.get("space units", header.get("units", ["mm"])))
        spacing = header.get("spacings", np.nan) * factors * np.ones(labels.ndim)
        if not np.isnan(spacing).any():
            volume = volume._replace(spacing=tuple(spacing.tolist()), unit="mm")
    for segment in volume.segments:
        if not 0 <= segment.layer < len(volume.layers):
            raise ValueError(f"its segment {segment.name} is in a layer that it does not have")
    return volume
