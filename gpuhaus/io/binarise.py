"""Grey levels to dark and light."""

import numpy as np
from PIL import Image

_WIDE_BINS = 2**12


def dark_pixels(grey: np.ndarray) -> np.ndarray:
    """The pixels at or below Otsu's threshold; of two values, the lower.

    A picture of one value is dark if that is in the lower half of its type's range.
    """
    low, high = grey.min(), grey.max()
    if low == high:
        middle = np.iinfo(grey.dtype).max / 2 if grey.dtype.kind == "u" else 0.5
        return np.full(grey.shape, low < middle)
    if grey.dtype == np.uint8:
        counts, tops = np.array(Image.fromarray(grey).histogram()), np.arange(256, dtype=np.uint8)
    else:
        counts, edges = np.histogram(grey.astype(float), _WIDE_BINS)
        tops = np.nextafter(edges[1:], -np.inf)
    counts, tops = counts[counts > 0], tops[counts > 0]
    threshold = tops[0]
    if len(counts) > 2:
        from skimage.filters import threshold_otsu

        threshold = threshold_otsu(hist=(counts, tops))
    return grey <= threshold


def dark_border_share(dark: np.ndarray) -> float:
    """How much of a picture's outermost ring of pixels is dark."""
    return float(np.concatenate([dark[0], dark[-1], dark[:, 0], dark[:, -1]]).mean())
