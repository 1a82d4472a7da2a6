"""What `pairs`, `search` and `report` say as they work."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any

from gpuhaus._backend import compiling
from gpuhaus._backend.threads import thread_count
from gpuhaus._core import HOST
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.collections import Collections
from gpuhaus.allpairs.comparison import Comparison
from gpuhaus.allpairs.estimates import advise_recall
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.allpairs.tiling import pair_count
from gpuhaus.allpairs.top_k import Matches, checked_k
from gpuhaus.cli import messages, options
from gpuhaus.io.choosing import Reading


def read(
    collections: Collections,
    reading: Reading,
    like: dict[Any, Any] | None = None,
    keeps_inks: bool = False,
) -> tuple[Gallery | None, Gallery]:
    """The queries, unless they are the gallery itself, and the gallery."""
    with messages.progress("reading") as progress:
        *queries, gallery = collections.read(
            reading, like=like, progress=progress, keeps_inks=keeps_inks
        )
    return queries[0] if queries else None, gallery


@contextlib.contextmanager
def comparing(
    queries: Gallery | None, gallery: Gallery, top: int, also: str = "", did: str = "compared"
) -> Iterator[Progress]:
    """Show a search's progress, and then say what it did."""
    if top > (possible := checked_k(top, len(gallery), within=queries is None)):
        messages.say(f"top {possible}: there are no more pictures to match")
    started = time.perf_counter()
    with messages.progress("comparing") as progress:
        yield progress
    pairs = pair_count(len(gallery), len(queries) if queries else None)
    compiled = ", compiling included" if compiling.has_compiled else ""
    messages.say(
        f"{did} {pairs:,} pairs of {len(gallery) + len(queries or ()):,} pictures{also} in "
        f"{time.perf_counter() - started:.2f} s on {options.describe_device(gallery.device)}"
        f"{compiled}"
    )


def shown_recall(recall: float) -> str:
    """Rounded down, so that only an exact search shows 1."""
    return f"{math.floor(recall * 1000) / 1000:.3f}"


def say_recall(recall: float) -> None:
    messages.say(f"measured recall {shown_recall(recall)}; every score is exact")


def _advise_recall(gallery: Gallery, queries: int | None, top: int) -> None:
    comparison = Comparison(gallery.images.shape[1:], **gallery.settings)
    size = len(gallery)
    is_gpu = comparison.choose_device(HOST, size, pair_count(size, queries)).gpu is not None
    advise_recall(comparison.geometry, size, queries, top, is_gpu, 1 if is_gpu else thread_count())


def search(queries: Gallery | None, gallery: Gallery, top: int, recall: float) -> Matches:
    """`Gallery.search`, with what there is to say before and after it."""
    if recall == 1:
        _advise_recall(gallery, None if queries is None else len(queries), top)
    did = "compared" if recall == 1 else "searched"
    with comparing(queries, gallery, top, did=did) as progress:
        matches = gallery.search(queries, top, recall, progress=progress)
    if recall < 1:
        say_recall(matches.recall)
    return matches
