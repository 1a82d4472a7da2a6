"""Arrays, pictures and galleries, taken in one form."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuhaus._core import Array, Device, checks
from gpuhaus._core.names import is_unnamed
from gpuhaus.allpairs.comparison import check_same_shape, checked_stack
from gpuhaus.errors import InputError

if TYPE_CHECKING:
    from gpuhaus.io.preparing import Preprocessing
    from gpuhaus.scans.collection import Scans


@dataclass(frozen=True)
class Contents:
    masks: Array
    preprocessing: "Preprocessing | None" = None
    names: Sequence[str] | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # of a gallery
    blanks: Sequence[int] = ()  # pictures that keep their places, but are to match nothing
    scans: "Scans | None" = None


def opened(
    images: Any, like: "Contents | Preprocessing | None" = None, keeps_inks: bool = False
) -> Any:
    """Open a gallery's file as a `SavedGallery`, or read pictures `like` others into a `Loaded`.

    Anything else, such as an array, is returned as it is.
    """
    is_listing = isinstance(images, Iterable) and not isinstance(images, Sequence | os.PathLike)
    images = list(images) if is_listing and not hasattr(images, "shape") else images
    first = images[0] if isinstance(images, list | tuple) and images else images
    if not isinstance(first, str | os.PathLike):
        return images
    # These need more than NumPy.
    from gpuhaus.allpairs.saved import SavedGallery
    from gpuhaus.io import archive, loading

    if archive.is_archive(images):
        return SavedGallery.load(images)
    model = (like.preprocessing or like.masks) if isinstance(like, Contents) else like
    return loading.load_like(images, model, keeps_inks=keeps_inks)


def _scans_of(loaded: Any) -> "Scans | None":
    """The scans of a `Loaded`'s usable pictures, if it kept their inks."""
    if loaded.inks is None:
        return None
    from gpuhaus.scans.collection import Scans

    return Scans([loaded.inks[index] for index in np.flatnonzero(~loaded.bits.blank())])


def _taken(images: Any, name: str, with_blanks: bool) -> Contents:
    if isinstance(images, Contents):
        return images
    if hasattr(images, "usable"):  # a `Loaded`
        if with_blanks:
            blanks = np.flatnonzero(images.bits.blank()).tolist()
            return Contents(images.bits, images.preprocessing, images.names, blanks=blanks)
        bits, names = images.usable()
        return Contents(bits, images.preprocessing, names, scans=_scans_of(images))
    if hasattr(images, "preprocessing"):  # a gallery, saved or not
        names = None if is_unnamed(images) else images.names
        return Contents(
            images.images, images.preprocessing, names, images.settings, scans=images.scans
        )
    return Contents(checked_stack(images, name))


def contents_of(
    images: Any, like: Contents | None = None, *, name: str = "images", with_blanks: bool = False
) -> Contents:
    """Checked images, which must suit those of `like`. Pictures are read as those were."""
    found = _taken(opened(images, like), name, with_blanks)
    if like is not None:
        if like.preprocessing and not like.preprocessing.agrees_with(found.preprocessing):
            raise InputError(f"the gallery has {like.preprocessing}, not {found.preprocessing}")
        check_same_shape(like.masks.shape[1:], found.masks)
        Device.of(like.masks, found.masks)
    checks.check_binary(found.masks, name)
    return found


def scans_in(contents: Contents) -> "Scans":
    """The scans that its pictures gave, or else scans made from its masks."""
    from gpuhaus.scans.reading import scans_of_masks

    return scans_of_masks(contents.masks) if contents.scans is None else contents.scans
