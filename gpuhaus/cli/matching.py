"""What `pairs`, `search` and `report` say as they work."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from gpuhaus._backend import compiling
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.collections import Collections
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.allpairs.tiling import pair_count
from gpuhaus.allpairs.top_k import checked_k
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
    queries: Gallery | None, gallery: Gallery, top: int, also: str = ""
) -> Iterator[Progress]:
    """Show a search's progress, and then say what it did."""
    if top > (possible := checked_k(top, len(gallery), within=queries is None)):
        messages.say(f"top {possible}: there are no more pictures to match")
    started = time.perf_counter()
    with messages.progress("comparing") as progress:
        yield progress
    pairs = pair_count(len(gallery), len(queries) if queries else None)
    messages.say(
        f"compared {pairs:,} pairs of {len(gallery) + len(queries or ()):,} pictures{also} in "
        f"{time.perf_counter() - started:.2f} s on {options.describe_device(gallery.device)}"
        + (", compiling included" if compiling.has_compiled else "")
    )
