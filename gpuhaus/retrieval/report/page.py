"""Draw each match small, and put them all in one page as data that its script shows."""

import base64
import io
import math
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from matplotlib import colormaps
from PIL import Image

from gpuhaus._backend.threads import in_order
from gpuhaus._core import to_host
from gpuhaus._core.dlpack import from_caller
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.allpairs.top_k import Matches
from gpuhaus.io import output
from gpuhaus.retrieval import alignment
from gpuhaus.retrieval.batches import Batch, for_pairs, pairs_in
from gpuhaus.retrieval.measures import Measure
from gpuhaus.retrieval.searching import Searcher

_SHADES = 16
_MAP_SIDE = 64
_MAP_COLOURS = colormaps["magma_r"](np.linspace(0, 1, _SHADES), bytes=True)[:, :3]
_INK_COLOURS = np.array([255, 170, 85, 0], np.uint8).repeat(3)


def _png(indices: np.ndarray, palette: np.ndarray, bits: int) -> str:
    image, file = Image.fromarray(indices), io.BytesIO()
    image.putpalette(palette.tobytes())
    image.save(file, "PNG", bits=bits)
    return base64.b64encode(file.getvalue()).decode()


def _thumbnails(gallery: Gallery, indices: Sequence[int]) -> list[str]:
    def draw(index: int) -> str:
        return _png(
            alignment.coverage(to_host(gallery.images[index : index + 1]))[0] >> 6, _INK_COLOURS, 2
        )

    return list(in_order(draw, indices, 256))


def _maps(
    queries: Gallery,
    gallery: Gallery,
    pairs: np.ndarray,
    measure: Measure,
    progress: Progress | None,
) -> list[Any]:
    """For each pair, its map as a picture, and its move."""
    drawn: list[Any] = [None] * len(pairs)
    least, most = measure.span

    def draw(part: slice, batch: Batch) -> None:
        maps = measure.maps(batch)
        step = 2 ** alignment.halvings(maps.shape[1:], _MAP_SIDE)
        shades = np.rint(
            (to_host(maps[:, ::step, ::step]) - least) * ((_SHADES - 1) / (most - least))
        )
        drawn[part] = [
            [_png(each.astype(np.uint8), _MAP_COLOURS, 4), move.round(4).ravel().tolist()]
            for each, move in zip(shades, to_host(batch.moves), strict=True)
        ]

    for_pairs(queries.images, gallery.images, pairs, draw, align=measure.align, progress=progress)
    return drawn


def write_report(
    path: output.Destination,
    searcher: Searcher,
    matches: Matches,
    queries: Gallery | None = None,
    *,
    notes: Sequence[str] = (),
    progress: Progress | None = None,
) -> None:
    """Write one HTML page of a searcher's matches for some queries, or for its own gallery.

    `notes` head the page.
    """
    gallery = searcher.gallery
    measure = searcher.measure
    queries = queries or gallery
    scores, indices = (to_host(from_caller(each)) for each in matches)
    names, pictures = list(queries.names), _thumbnails(queries, range(len(queries)))
    shown = indices.ravel()
    if gallery is not queries:
        used, shown = np.unique(shown, return_inverse=True)
        shown += len(names)
        names += [gallery.names[index] for index in used.tolist()]
        pictures += _thumbnails(gallery, used.tolist())
    drawn = _maps(queries, gallery, pairs_in(indices), measure, progress)
    height, width = queries.images.shape[1:]
    data = {
        "names": names,
        "pictures": pictures,
        "top": indices.shape[1],
        "aspect": math.sqrt(width / height),
        "matches": [
            [*each, *rest]
            for *each, rest in zip(shown.tolist(), scores.ravel().tolist(), drawn, strict=True)
        ],
    }
    source = resources.files(__package__)
    page = jinja2.Environment(autoescape=True).from_string(
        (source / "page.html").read_text("utf-8")
    )
    colours = ", ".join(f"#{each.tobytes().hex()}" for each in _MAP_COLOURS)
    script = (source / "page.js").read_text("utf-8")
    text = page.generate(data=data, notes=notes, span=measure.span, colours=colours, script=script)
    with output.text_file(path) as file:
        file.writelines(text)
