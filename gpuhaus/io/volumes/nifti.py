"""NIfTI files."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from gpuhaus.io.volumes.volume import MILLIMETRES, Volume, require_room

_UNITS = {1: "m", 3: "µm"}
_BYTES_PER_READ = 2**18  # it stays in the cache while it is tested


def _stored(file: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Read the voxels. Blank stretches are never written, so they take no memory."""
    stored = np.zeros(math.prod(shape) * dtype.itemsize, np.uint8)
    for start in range(0, len(stored), _BYTES_PER_READ):
        place = stored[start : start + _BYTES_PER_READ]
        part = np.frombuffer(file.read(len(place)), np.uint8)
        if len(part) < len(place):
            raise EOFError("it ends before its last voxel")
        if part.max():
            place[:] = part
    return stored.view(dtype).reshape(shape, order="F")


def read_nifti(path: Path) -> Volume:
    import nibabel
    from isal import igzip

    image = nibabel.load(path)
    voxels = image.dataobj
    require_room(image.shape)
    with igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        file.seek(voxels.offset)
        labels = _stored(file, image.shape, voxels.dtype)
        file.read(1)  # only at its end does gzip test its checksum
    step = 0.0
    if (voxels.slope, voxels.inter) != (1, 0):
        step = abs(float(voxels.slope)) if labels.dtype.kind in "iu" else 0.0
        labels = labels * np.float64(voxels.slope) + np.float64(voxels.inter)
    header = image.header
    factor = MILLIMETRES[_UNITS.get(int(header["xyzt_units"]) % 8, "mm")]
    spacing = tuple(float(each) * factor for each in header.get_zooms())
    is_placed = header["sform_code"] or header["qform_code"]
    affine = np.diag([factor] * 3 + [1]) @ image.affine if is_placed else None
    has_both = header["sform_code"] and header["qform_code"]
    in_two_places = has_both and not np.allclose(header.get_qform(), image.affine, atol=0.01)
    return Volume(
        labels,
        spacing,
        "mm",
        affine,
        x_first=True,
        has_two_positions=bool(in_two_places),
        step=step,
    )
