"""Label maps in pictures: grey levels, palette indices, or one flat colour a class."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from gpuhaus._core.values import distinct_values
from gpuhaus.io.pictures import is_min_is_white, opened
from gpuhaus.io.volumes.volume import BLACK, Volume, brightness, require_room

_MOST_COLOURS = 4096
_FEW_COLOURS = 16
_SPECK = 4  # pixels


def colour_codes(channels: np.ndarray) -> np.ndarray:
    """0xRRGGBB, from (..., 3) of 8 bits."""
    red, green, blue = (channels[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue


def _from_colours(colours: np.ndarray) -> Volume:
    if colours.dtype.kind == "u" and colours.max() > 255:
        colours = colours >> 8 * (colours.itemsize - 1)
    elif colours.dtype.kind != "u":
        raise ValueError("its colours are not unsigned integers; save its labels as one channel")
    codes = colour_codes(colours)
    known = np.union1d(distinct_values(codes), [BLACK])
    places = np.searchsorted(known, codes)
    is_speckled = len(known) > _FEW_COLOURS and np.median(np.bincount(places.ravel())) < _SPECK
    if is_speckled or len(known) > _MOST_COLOURS:
        raise ValueError(
            f"it has {len(known):,} colours, as a photograph or a smoothed mask has; save one "
            "flat colour for each class"
        )
    order = np.argsort(brightness(known), kind="stable")
    numbers = np.argsort(order).astype(np.min_scalar_type(len(known)))
    return Volume(numbers[places], palette=tuple(known[order].tolist()), is_coloured=True)


def from_channels(channels: np.ndarray) -> Volume:
    """From (..., RGB or RGBA). What is transparent is background, whatever its colour."""
    colours = channels[..., :3]
    is_opaque = True
    if channels.shape[-1] == 4 and (alpha := channels[..., 3]).min() < max(alpha.max(), 1):
        is_opaque = False
        painted = colours[alpha > 0]
        if not painted.any() or (len(distinct_values(alpha)) > 2 and (painted == painted[0]).all()):
            return Volume(alpha)
        if not painted.any(axis=-1).all() and 2 * len(painted) < alpha.size:
            raise ValueError("it has a black class on transparency; give that class another colour")
        colours = colours * (alpha > 0)[..., None]
    if (colours[..., 0] == colours[..., 1]).all() and (colours[..., 0] == colours[..., 2]).all():
        return Volume(np.ascontiguousarray(colours[..., 0]), is_picture=is_opaque)
    return _from_colours(colours)._replace(is_picture=is_opaque)


def _stored_values(page: Image.Image) -> np.ndarray:
    require_room(page.size)
    inverted = is_min_is_white(page)
    page = ImageOps.exif_transpose(page)
    if len(page.getbands()) > 1:
        return np.asarray(page.convert("RGBA"))
    values = np.asarray(page) if page.mode != "1" else np.asarray(page).view(np.uint8) != 0
    return ~values if inverted and page.mode in ("1", "L") else values  # Pillow has inverted these


def read_picture(path: Path, numbers: Sequence[int] | None = None) -> Volume:
    """All of a picture's pages, or those with some numbers."""
    with opened(path) as image:
        numbers = numbers or range(getattr(image, "n_frames", 1))
        image.seek(numbers[0])
        has_channels = len(image.getbands()) > 1
        if has_channels and ";16" in str(getattr(image, "tile", "")):
            raise ValueError("it has several channels of 16 bits; save its labels as one channel")
        require_room((*image.size, len(numbers)))
        is_inverted = is_min_is_white(image)
        palette = image.getpalette() if image.mode == "P" else None
        pages = []
        for number in numbers:
            image.seek(number)
            pages.append(_stored_values(image))
    if len({page.shape for page in pages}) > 1:
        raise ValueError("its pages differ in size or in kind")
    values = pages[0] if len(pages) == 1 else np.stack(pages)
    if has_channels:
        return from_channels(values)
    codes = colour_codes(np.reshape(palette, (-1, 3))).tolist() if palette else []
    return Volume(values, palette=tuple(codes), is_picture=True, is_inverted=is_inverted)
