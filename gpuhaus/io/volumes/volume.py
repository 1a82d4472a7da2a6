"""A label map as its file describes it."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._core import checks, require_memory

MILLIMETRES = {"m": 1e3, "cm": 10, "mm": 1, "µm": 1e-3, "nm": 1e-6, "Å": 1e-7, "inch": 25.4}
LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
BLACK = 0x000000
WHITE = 0xFFFFFF

_UNIT_NAMES = {
    **dict.fromkeys(("um", "μm", "\\u00b5m", "micron", "micrometer", "micrometre"), "µm"),
    **dict.fromkeys(("millimeter", "millimetre"), "mm"),
    **dict.fromkeys(("nanometer", "nanometre"), "nm"),
    **dict.fromkeys(("å", "angstrom"), "Å"),
    **{name: name for name in (*MILLIMETRES, "pixel")},
}


class Segment(NamedTuple):
    """A structure that 3D Slicer has named."""

    name: str
    layer: int
    value: int | None  # None where it has the layer to itself


class Volume(NamedTuple):
    """A 2-D or 3-D label map, with its axes in the order that its file has them.

    `read_volume` returns it.

    Attributes
    ----------
    labels : array
        The stored values. If `is_layered`, a first axis counts the layers.
    spacing : tuple of float, or None
        The distance between voxels along each spatial axis, in `unit`. None if the file has none.
    unit : str
        Such as "mm" or "µm", or "pixel" if the file has none.
    affine : array of shape (4, 4), or None
        The map from a voxel's indices to its position, in millimetres in RAS coordinates.
    x_first : bool
        Whether x is the first axis, as in NIfTI, NRRD and MetaImage. Pictures have x last.
    has_two_positions : bool
        Whether a NIfTI file's qform and sform disagree.
    segments : tuple of (name, layer, value)
        The structures that 3D Slicer has named. A value is None if it has its layer to itself.
    is_layered : bool
        Whether the file holds several label maps, as 3D Slicer writes for segments that overlap.
    palette : tuple of int
        The colour of each value, as 0xRRGGBB, for a palette or colour picture.
    is_coloured : bool
        Whether the file holds colours. Then black is 0, and the others are numbered dark to light.
    is_picture : bool
        Whether it comes from a picture, in which the values show as shades or colours.
    is_inverted : bool
        Whether higher values show darker, as in a TIFF in which 0 is white.
    step : float
        The factor by which a NIfTI file scales its stored integers, or 0 if it does not.
    """

    labels: np.ndarray
    spacing: tuple[float, ...] | None = None
    unit: str = "pixel"
    affine: np.ndarray | None = None
    x_first: bool = False
    has_two_positions: bool = False
    segments: tuple[Segment, ...] = ()
    is_layered: bool = False
    palette: tuple[int, ...] = ()
    is_coloured: bool = False
    is_picture: bool = False
    is_inverted: bool = False
    step: float = 0

    def __repr__(self) -> str:
        spacing = f", spacing {self.spacing} {self.unit}" if self.spacing else ""
        return f"<Volume: {self.labels.dtype} labels of shape {self.labels.shape}{spacing}>"

    @property
    def layers(self) -> list[np.ndarray]:
        """The label map of each layer. Most files have one."""
        return list(self.labels) if self.is_layered else [self.labels]


def unit_name(text: str) -> str:
    """A unit in the spelling of `MILLIMETRES`, if it is one of those."""
    return _UNIT_NAMES.get(text.strip().lower().removesuffix("s"), text)


def in_one_unit(sizes: list[float], names: list[str]) -> tuple[tuple[float, ...], str]:
    """Lengths that each have a unit, in that of the last."""
    units = list(map(unit_name, names))
    if len(set(units)) == 1:
        return tuple(sizes), units[-1]
    if not set(units) <= MILLIMETRES.keys():
        raise ValueError(f"its axes have different units, {' and '.join(sorted(set(units)))}")
    factors = [MILLIMETRES[unit] / MILLIMETRES[units[-1]] for unit in units]
    return tuple(np.multiply(sizes, factors).tolist()), units[-1]


def affine_of(steps: np.ndarray, origin: Any) -> np.ndarray:
    """A 4x4 affine, from a column of steps for each axis and the first voxel's position."""
    affine = np.eye(4)
    affine[: steps.shape[0], : steps.shape[1]] = steps
    affine[: len(steps), 3] = origin
    if steps.shape == (3, 2) and (normal := np.cross(*steps.T)).any():  # a slice at any angle
        affine[:3, 2] = normal / np.linalg.norm(normal)
    return affine


def brightness(colours: Any) -> Any:
    """The brightness of 0xRRGGBB colours, from 0 to 255."""
    return (299 * (colours >> 16) + 587 * (colours >> 8 & 255) + 114 * (colours & 255)) / 1000


def require_room(shape: Any) -> None:
    """Refuse a map past our limits, before it is read."""
    checks.check_sides([int(side) for side in shape])
    require_memory(12 * math.prod(map(int, shape)), "reading it", "crop it")


def require_plain_file(path: Path, what: str = "it") -> None:
    """Refuse anything but a file, since opening a pipe would wait for ever."""
    if not path.is_file():
        raise ValueError(f"{what} {'is not a plain file' if path.exists() else 'does not exist'}")
