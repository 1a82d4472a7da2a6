"""The pages of a PDF, as pictures."""

import math
import os
import threading
from pathlib import Path

from PIL import Image

from gpuhaus._core import require_memory
from gpuhaus._core.checks import check_sides

_POINTS_AN_INCH = 72
_DRAWN_DPI = 200  # for a page that is not one scan
_BYTES_PER_PIXEL = 16

_pdfium = threading.Lock()  # it may be in use by only one thread
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_pdfium.acquire, after_in_parent=_pdfium.release, after_in_child=_pdfium.release
    )


def is_pdf(path: Path) -> bool:
    return path.suffix.lower() == ".pdf"


def page_count(path: Path) -> int:
    import pypdfium2  # type: ignore[import-untyped]

    with _pdfium, pypdfium2.PdfDocument(path) as document:
        return len(document)


def page_image(path: Path, number: int) -> Image.Image:
    """A page as it shows, with as many pixels as the finest scan that fills half of it."""
    import pypdfium2

    with _pdfium, pypdfium2.PdfDocument(path) as document:
        page = document[number]
        width, height = page.get_size()
        scales = []
        for image in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]):
            left, bottom, right, top = image.get_bounds()
            if (area := (right - left) * (top - bottom)) > width * height / 2:
                scales.append(math.sqrt(math.prod(image.get_px_size()) / area))
        # PDFium rounds the sides up, and one pixel more would blur the scan.
        scale = max(scales, default=_DRAWN_DPI / _POINTS_AN_INCH) * (1 - 1e-6)
        shape = math.ceil(height * scale), math.ceil(width * scale)
        check_sides(shape)
        require_memory(_BYTES_PER_PIXEL * math.prod(shape), "drawing it", "save it smaller")
        return page.render(scale).to_pil().convert("RGB")
