"""`gpuhaus search` and `gpuhaus report`."""

import itertools
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuhaus import retrieval
from gpuhaus._core import checks
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.collections import Collections, Named
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.allpairs.top_k import Matches
from gpuhaus.cli import matching, messages, options
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.choosing import Reading
from gpuhaus.io.matches import write_matches
from gpuhaus.retrieval.model import BOUNDARY

_Queries = Annotated[
    Path, typer.Argument(help="A picture, a folder, a list, a stack or a gallery.")
]
_Gallery = Annotated[
    Path | None, typer.Argument(help="Where to look for matches. [default: QUERIES]")
]
_Model = Annotated[Path | None, typer.Option(help="Rank by what `gpuhaus train` wrote.")]
_Rerank = Annotated[
    bool, typer.Option(help="Align each short list and score it again, or else rank as pairs does.")
]
_Shortlist = Annotated[
    int | None, typer.Option(min=1, help="Its length. [default: up to 30, or twice --top]")
]


def _rank_masks(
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


def _finder(
    collections: Collections, reading: Reading, upright: bool, progress: Progress
) -> tuple[Any, Named | None]:
    """The finder, and the queries unless they are its gallery."""
    with messages.progress("reading") as read:
        *queries, gallery = collections.read_scans(reading, progress=read)
    finder = retrieval.TwinFinder(gallery, upright=upright, progress=progress)
    return finder, queries[0] if queries else None


def _say_what_was_found(twins: Any, top: int, seconds: float) -> None:
    if top > twins.indices.shape[1]:
        messages.say(f"top {twins.indices.shape[1]}: there are no more pictures to match")
    messages.say(
        f"{twins.twin.any(axis=1).sum():,} of {len(twins.twin):,} pictures have a twin, among "
        f"{len(twins.gallery_names):,}; searched in {seconds:.2f} s"
    )


def _names_in_groups(collections: Collections, queries: Path) -> list[str]:
    """The gallery's, and then those of any queries, told apart if they need to be."""
    *asked, names = map(list, collections.names)
    if asked and not set(names).isdisjoint(asked[0]):
        prefix = f"{queries.absolute().name}/"
        messages.say(f"in the groups, the queries' names start with {prefix}")
        asked = [[prefix + name for name in asked[0]]]
    return [*names, *itertools.chain(*asked)]


def search(
    queries: _Queries,
    gallery: _Gallery = None,
    out: options.Matches = None,
    top: options.Top = 10,
    groups: Annotated[
        Path | None, typer.Option(help="Also write the groups of twins, as CSV.")
    ] = None,
    group_below: Annotated[
        float | None,
        typer.Option(help="The score that joins two pictures. [default: the verdict]"),
    ] = None,
    upright: Annotated[
        bool, typer.Option("--upright", help="Allow no mirror and little turn, as for handwriting.")
    ] = False,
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
    """Find each query's print among scans: turned, mirrored, scaled, stained, cut or on its page.

    The columns are query, rank, match, score, twin, turn, scale, mirrored and overlap. The score is
    0 for identical prints and about 1 for unrelated ones. With --model it is the model's, and under
    0.5 means similar. --window, --step, --level, --fit and --size are for --model and --no-rerank.
    """
    if group_below is not None and not groups:
        raise InputError("--group-below has no use without --groups")
    ranks_masks = bool(model) or not rerank
    if ranks_masks and group_below is not None and gallery:
        raise InputError("--group-below with --model or --no-rerank needs one collection")
    settings = checks.given(window=window, step=step, level=level)
    reading = Reading(foreground, fit, size, skip_bad)
    outputs = [out or output.STDOUT, groups]
    with options.computing_on(device, threads), messages.progress("searching") as progress:
        collections = Collections(queries, gallery)
        if ranks_masks:
            settings |= checks.given(shortlist=shortlist)
            matches = _rank_masks(collections, outputs, reading, top, model, rerank, settings)[1]
            matches = collections.in_all_places(matches, top)
        else:
            output.check_destinations(outputs, collections.files)
            if settings or fit != "auto" or size:
                messages.say("a search in any pose needs no window, step, level, fit or size")
        if rerank or groups:
            finder, asked = _finder(collections, reading, upright, progress)
        started = time.perf_counter()
        if groups:  # first, so that a closed pipe on stdout does not lose them
            if ranks_masks and group_below is not None:
                numbers = retrieval.duplicate_groups(*matches, group_below)
            else:
                numbers = finder.groups(asked, below=group_below)
            retrieval.write_groups(groups, numbers, _names_in_groups(collections, queries))
        if not rerank:
            write_matches(out, matches, collections.names[0], collections.names[-1])
            return
        twins = (
            finder.judged(matches, asked)
            if model
            else finder.search(asked, top, shortlist=shortlist)
        )
        _say_what_was_found(twins, top, time.perf_counter() - started)
        twins.write(out)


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
        searcher, matches, own = _rank_masks(
            collections, [out], reading, top, model, rerank, settings
        )
        where = f"{gallery.name} ({len(searcher.gallery):,} pictures)" if gallery else "each other"
        masks = searcher.gallery.preprocessing or "as they were given"
        notes = [f"The pictures of {queries.absolute().name} against {where}, as masks: {masks}."]
        if model:
            notes.append(f"Scored by the model {model.name}: under {BOUNDARY} is similar.")
        notes = list(map(output.printable, notes))
        with messages.progress("drawing") as progress:
            retrieval.write_report(out, searcher, matches, own, notes=notes, progress=progress)
