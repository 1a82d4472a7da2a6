"""Arrays, pictures and galleries, taken in one form."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gpuhaus._core import Array, Device, checks
from gpuhaus._core.names import Numbers
from gpuhaus.allpairs.comparison import check_same_shape, checked_stack
from gpuhaus.errors import InputError

if TYPE_CHECKING:
    from gpuhaus.io.preparing import Preprocessing


class Contents(NamedTuple):
    masks: Array
    preprocessing: "Preprocessing | None" = None
    names: Sequence[str] | None = None


def contents_of(
    images: Any, like: Contents | None = None, *, name: str = "images", with_blanks: bool = False
) -> Contents:
    """Checked images, which must suit those of `like`. Pictures are read as those were."""
    images = list(images) if isinstance(images, Iterator | set) else images
    first = images[0] if isinstance(images, list | tuple) and images else images
    if isinstance(first, str | os.PathLike):
        from gpuhaus.io.loading import load_like, load_pictures  # they need more than NumPy

        if like is None:
            images = load_pictures(images)
        else:
            images = load_like(images, like.preprocessing or like.masks.shape[1:])
    preprocessing = getattr(images, "preprocessing", None)
    names = None
    if hasattr(images, "usable"):  # a `Loaded`
        images, names = (images.bits, images.names) if with_blanks else images.usable()
    elif hasattr(images, "preprocessing"):  # a gallery, saved or not
        images, names = images.images, images.names
    masks = checked_stack(images, name)
    if like is not None:
        if like.preprocessing and preprocessing and like.preprocessing != preprocessing:
            raise InputError(f"the gallery has {like.preprocessing}, not {preprocessing}")
        check_same_shape(like.masks.shape[1:], masks)
        Device.of(like.masks, masks)
    checks.check_binary(masks, name)
    is_unnamed = isinstance(names, Numbers) and not preprocessing
    return Contents(masks, preprocessing, None if is_unnamed else names)
