"""`gpuhaus search` and `gpuhaus report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpuhaus import retrieval
from gpuhaus._core import checks
from gpuhaus.allpairs.collections import Collections
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.allpairs.top_k import Matches
from gpuhaus.cli import matching, messages, options
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.choosing import Reading
from gpuhaus.retrieval.model import BOUNDARY

_Queries = Annotated[
    Path, typer.Argument(help="A picture, a folder, a list, a stack or a gallery.")
]
_Gallery = Annotated[
    Path | None, typer.Argument(help="Where to look for matches. [default: QUERIES]")
]
_Model = Annotated[Path | None, typer.Option(help="Rank by what `gpuhaus train` wrote.")]
_Rerank = Annotated[bool, typer.Option(help="Align each short list, and score it again.")]
_Shortlist = Annotated[
    int | None, typer.Option(min=1, help="Its length. [default: 30, or twice --top]")
]


def _search(
    collections: Collections,
    outputs: list[Path | None],
    reading: Reading,
    top: int,
    model_file: Path | None,
    rerank: bool,
    settings: dict[str, Any],
) -> tuple[retrieval.Searcher, Matches, Gallery | None]:
    model = retrieval.Model.load(model_file) if model_file else None
    output.check_destinations(outputs, [*collections.files, *filter(None, [model_file])])
    queries, gallery = matching.read(
        collections, reading, {model_file: model and model.preprocessing}
    )
    searcher = retrieval.Searcher(gallery, model=model, rerank=rerank, **settings)
    also = ", and re-ranked the short lists," if searcher.measure.align else ""
    with (
        matching.comparing(queries, searcher.gallery, top, also) as comparing,
        messages.progress("aligning") as aligning,
    ):
        matches = searcher.search(queries, top, progress=comparing, reranking_progress=aligning)
    return searcher, matches, queries


def search(
    queries: _Queries,
    gallery: _Gallery = None,
    out: options.Matches = None,
    top: options.Top = 10,
    groups: Annotated[
        Path | None, typer.Option(help="Also write the groups of near-duplicates, as CSV.")
    ] = None,
    group_below: Annotated[
        float | None,
        typer.Option(help="The score that joins two pictures. [default: chosen and said]"),
    ] = None,
    model: _Model = None,
    rerank: _Rerank = True,
    shortlist: _Shortlist = None,
    window: options.Window = None,
    step: options.Step = None,
    level: options.Level = None,
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """List each query's best matches, allowing for a small shift, stretch or turn.

    The columns are query, rank, match and score. Lower is more alike. With a
    model, a score under 0.5 means similar. --window, --step and --level are for the short list.
    """
    if groups and gallery:
        raise InputError("--groups needs one collection, searched against itself")
    if group_below is not None and not groups:
        raise InputError("--group-below has no use without --groups")
    settings = checks.given(shortlist=shortlist, window=window, step=step, level=level)
    reading = Reading(foreground, fit, size, skip_bad)
    with options.computing_on(device, threads):
        collections = Collections(queries, gallery)
        outputs = [out or output.STDOUT, groups]
        searcher, matches, _ = _search(collections, outputs, reading, top, model, rerank, settings)
        collections.write_matches(out, matches, top)
        if groups:
            retrieval.write_groups(groups, searcher, matches, group_below)


def report(
    queries: _Queries,
    gallery: _Gallery = None,
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
    top: options.Top = 3,
    model: _Model = None,
    rerank: _Rerank = True,
    shortlist: _Shortlist = None,
    window: options.Window = None,
    step: options.Step = None,
    level: options.Level = None,
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Search as `gpuhaus search` does, and write one HTML page of the matches and their maps."""
    settings = checks.given(shortlist=shortlist, window=window, step=step, level=level)
    reading = Reading(foreground, fit, size, skip_bad)
    with options.computing_on(device, threads):
        collections = Collections(queries, gallery)
        searcher, matches, own = _search(collections, [out], reading, top, model, rerank, settings)
        where = f"{gallery.name} ({len(searcher.gallery):,} pictures)" if gallery else "each other"
        masks = searcher.gallery.preprocessing or "as they were given"
        notes = [f"The pictures of {queries.absolute().name} against {where}, as masks: {masks}."]
        if model:
            notes.append(f"Scored by the model {model.name}: under {BOUNDARY} is similar.")
        notes = list(map(output.printable, notes))
        with messages.progress("drawing") as progress:
            retrieval.write_report(out, searcher, matches, own, notes=notes, progress=progress)
