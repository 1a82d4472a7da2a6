"""Label maps from files, with the geometry and the names that their headers give."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpuhaus._core import checks
from gpuhaus._core.values import distinct_values, occupied_box
from gpuhaus.errors import InputError
from gpuhaus.io.pictures import naming_faults
from gpuhaus.io.volumes.metaimage import metaimage_data_files, read_metaimage
from gpuhaus.io.volumes.nifti import read_nifti
from gpuhaus.io.volumes.nrrd import nrrd_data_files, read_nrrd
from gpuhaus.io.volumes.pictures import read_picture
from gpuhaus.io.volumes.tiff import read_tiff
from gpuhaus.io.volumes.volume import Segment, Volume, require_plain_file, require_room

__all__ = ["SUFFIXES", "Segment", "Volume", "data_files", "read_volume", "suffix_of"]

_ROUNDING = 0.01  # how far any value may be from its label
_COARSE_ROUNDING = 0.1  # the same, where no other value stands for that label


def _read_npy(path: Path) -> Volume:
    stored = np.lib.format.open_memmap(path, mode="r")
    require_room(stored.shape or (1,))
    return Volume(np.array(stored))


_READERS: dict[str, Callable[[Path], Volume]] = {
    **dict.fromkeys((".nii.gz", ".nii"), read_nifti),
    **dict.fromkeys((".nrrd", ".nhdr"), read_nrrd),
    **dict.fromkeys((".mha", ".mhd"), read_metaimage),
    **dict.fromkeys((".ome.tif", ".ome.tiff", ".tif", ".tiff"), read_tiff),
    ".npy": _read_npy,
    **dict.fromkeys((".png", ".bmp", ".gif"), read_picture),
}
_DATA_FILES = {
    **dict.fromkeys((".nrrd", ".nhdr"), nrrd_data_files),
    **dict.fromkeys((".mha", ".mhd"), metaimage_data_files),
}
SUFFIXES = tuple(_READERS)


def suffix_of(name: str) -> str:
    """The one of `SUFFIXES` that a name ends in, in any letter case, or nothing."""
    return next((suffix for suffix in SUFFIXES if name.lower().endswith(suffix)), "")


def data_files(path: Path) -> list[Path]:
    """The other files that hold a header's voxels."""
    suffix = suffix_of(path.name)
    if suffix in _DATA_FILES and path.is_file():
        with contextlib.suppress(InputError), naming_faults(path):  # it is named when it is read
            return _DATA_FILES[suffix](path)
    return []


def _whole(values: np.ndarray, step: float) -> np.ndarray:
    """Floats as the integer labels that they stand for. Other floats are refused."""
    box = occupied_box(values)
    distinct = distinct_values(values[box]).astype(float)
    if values[box].size < values.size:
        distinct = np.union1d(distinct, [0])
    if not np.isfinite(distinct).all():
        raise ValueError("it holds NaN or infinite values")
    rounded = np.rint(distinct)
    most = _ROUNDING
    if np.diff(rounded).all():  # which probabilities would not be
        most = max(_COARSE_ROUNDING, step / 2 + _ROUNDING if step < 1 else 0)
    if (off := np.abs(distinct - rounded) > most).any():
        raise ValueError(
            f"it holds {distinct[off][0]:g}, which is no label; cut probabilities at a --threshold"
        )
    dtype = np.min_scalar_type(int(rounded[-1])) if rounded[0] >= 0 else np.dtype(np.int64)
    labels = np.zeros(values.shape, dtype, order="F" if values.flags.f_contiguous else "C")
    labels[box] = np.rint(values[box])
    return labels


def read_volume(path: str | os.PathLike[str], *, whole: bool = True) -> Volume:
    """Read a label map: its stored values, such as palette indices, and what its header says.

    Parameters
    ----------
    path : path
        A NIfTI, NRRD, MetaImage, TIFF, PNG, BMP, GIF or ``.npy`` file, known by its suffix.
    whole : bool, default True
        Round floats to the labels that they stand for. False keeps probabilities as they are.

    Returns
    -------
    Volume
        The labels, with the spacing, position and segment names that the file gives.

    Raises
    ------
    InputError
        If the file is damaged, or does not hold one 2-D or 3-D label map.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import gpuhaus as gh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/mask.npy", [[0, 1.98], [1.02, 0]])
    ...     volume = gh.io.read_volume(f"{folder}/mask.npy")
    >>> volume
    <Volume: uint8 labels of shape (2, 2)>
    >>> volume.labels.tolist()
    [[0, 2], [1, 0]]
    """
    path = Path(path)
    if not (suffix := suffix_of(path.name)):
        raise InputError(f"cannot read {path}: masks end in one of {' '.join(SUFFIXES)}")
    with naming_faults(path):
        require_plain_file(path)
        volume = _READERS[suffix](path)
        labels = checks.numeric_array(volume.labels, "it")
        while labels.ndim - volume.is_layered > 3 and (
            labels.shape[-1] == 1 or (len(labels) == 1 and not volume.x_first)
        ):
            labels = labels[..., 0] if labels.shape[-1] == 1 else labels[0]
        axes = labels.ndim - volume.is_layered
        if axes not in (2, 3) or not labels.size:
            raise ValueError(f"it has shape {labels.shape}, and a label map is 2-D or 3-D")
        if whole and labels.dtype.kind == "f":
            labels = _whole(labels, volume.step)
        return volume._replace(labels=labels, spacing=volume.spacing and volume.spacing[:axes])
