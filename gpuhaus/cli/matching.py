"""The search that `pairs`, `search` and `report` share."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._backend.device import is_one_off
from gpuhaus.cli import messages, options
from gpuhaus.cli.collections import Inputs, Reading
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.retrieval import Model, SavedGallery, Searcher

_LEAST_PIXELS_TO_COMPILE_FOR = 2**33  # about half a second


class Found(NamedTuple):
    queries: SavedGallery
    gallery: SavedGallery
    searcher: Searcher
    model: Model | None
    scores: np.ndarray
    indices: np.ndarray

    def write(self, out: Path | None) -> None:
        with options.table_file(out) as file:
            output.MatchWriter(file, self.gallery.names).write(
                self.queries.names, self.scores, self.indices
            )


def find_matches(
    first: Path,
    second: Path | None,
    outputs: Sequence[Path | None],
    reading: Reading,
    top: int,
    model_file: Path | None = None,
    **settings: Any,
) -> Found:
    """`settings` are those of `Searcher`."""
    model, inputs = Model.load(model_file) if model_file else None, Inputs(first, second)
    output.check_destinations(outputs, [*inputs.files, *filter(None, [model_file])])
    held = {model_file: model.preprocessing} if model_file and model and model.preprocessing else {}
    queries, *others = inputs.galleries(reading, held)
    gallery = others[0] if others else queries
    if not (possible := len(gallery) - (not others)):
        raise InputError(f"{first} holds only one picture, so there is nothing to match it to")
    if top > possible:
        messages.say(f"top {possible}: there are no more pictures to match")

    is_one_off.set(len(queries) * gallery.images.size < _LEAST_PIXELS_TO_COMPILE_FOR)
    started = time.perf_counter()
    with messages.progress("comparing") as comparing, messages.progress("aligning") as aligning:
        searcher = Searcher(gallery.images, model=model, **settings)
        scores, indices = searcher.search(
            queries.images if others else None,
            min(top, possible),
            progress=comparing,
            reranking_progress=aligning,
        )
    messages.say(
        f"compared {len(queries) * possible // (1 if others else 2):,} pairs of "
        f"{len(queries) + len(gallery) * bool(others):,} pictures"
        + ", and re-ranked the short lists," * searcher.measure.align
        + f" in {time.perf_counter() - started:.2f} s on "
        + options.describe_device(searcher.gallery.device)
        + ", compiling included" * messages.has_compiled()
    )
    return Found(queries, gallery, searcher, model, scores, indices)
