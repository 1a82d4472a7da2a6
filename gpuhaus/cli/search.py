"""`gpuhaus search` and `gpuhaus report`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from gpuhaus.cli import messages, options
from gpuhaus.cli.collections import Reading
from gpuhaus.cli.matching import Found, find_matches
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.retrieval import duplicate_groups, score_pairs
from gpuhaus.retrieval.groups import usual_limit
from gpuhaus.retrieval.measures import Refined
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
_Window = Annotated[
    int | None, typer.Option(min=1, help="For the short list, as in pairs. [default: 10]")
]
_Step = Annotated[
    int | None, typer.Option(min=1, help="For the short list, as in pairs. [default: 1]")
]
_Level = Annotated[
    int | None, typer.Option(min=0, help="For the short list, as in pairs. [default: 0]")
]


def search(
    queries: _Queries,
    gallery: _Gallery = None,
    out: options.Table = None,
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
    window: _Window = None,
    step: _Step = None,
    level: _Level = None,
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """List each query's best matches, allowing for a small shift, stretch or turn.

    The columns are query, rank, match and score. Lower is more alike. With a
    model, a score under 0.5 means similar.
    """
    if groups and gallery:
        raise InputError("--groups needs one collection, searched against itself")
    if group_below is not None and not groups:
        raise InputError("--group-below has no use without --groups")
    settings = {
        "rerank": rerank,
        "shortlist": shortlist,
        "window": window,
        "step": step,
        "level": level,
    }
    with options.computing_on(device, threads):
        reading = Reading(foreground, fit, size, skip_bad)
        found = find_matches(
            queries, gallery, [out or output.STDOUT, groups], reading, top, model, **settings
        )
        found.write(out)
        if groups:
            _write_groups(found, groups, group_below)


def _write_groups(found: Found, path: Path, below: float | None) -> None:
    scores, images, kind = found.scores, found.gallery.images, "scores"
    if below is None:  # a model's boundary lets through enough strangers to chain groups together
        below, kind = usual_limit(images), "refined scores"
        if not isinstance(found.searcher.measure, Refined):
            pairs = np.stack(
                [np.arange(len(images)).repeat(scores.shape[1]), found.indices.ravel()], axis=1
            )
            scores = score_pairs(images, pairs).reshape(scores.shape)
    numbers = duplicate_groups(scores, found.indices, below)
    members = np.argsort(numbers, kind="stable")[np.count_nonzero(numbers < 0) :].tolist()
    messages.say(
        f"{len(members):,} pictures in {numbers.max() + 1:,} groups, "
        f"joined by {kind} under {below:.4g}"
    )
    with options.table_file(path) as file:
        rows = (
            {"file": output.as_text(found.gallery.names[i]), "group": numbers[i] + 1}
            for i in members
        )
        output.write_rows(file, ["file", "group"], rows)


def report(
    queries: _Queries,
    gallery: _Gallery = None,
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
    top: options.Top = 3,
    model: _Model = None,
    rerank: _Rerank = True,
    shortlist: _Shortlist = None,
    window: _Window = None,
    step: _Step = None,
    level: _Level = None,
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Search as `gpuhaus search` does, and write one HTML page of the matches and their maps."""
    from gpuhaus.retrieval.report import write_report

    settings = {
        "rerank": rerank,
        "shortlist": shortlist,
        "window": window,
        "step": step,
        "level": level,
    }
    with options.computing_on(device, threads):
        found = find_matches(
            queries,
            gallery,
            [out],
            Reading(foreground, fit, size, skip_bad),
            top,
            model,
            **settings,
        )
        where = f"{gallery.name} ({len(found.gallery):,} pictures)" if gallery else "each other"
        notes = [
            f"The pictures of {queries.absolute().name} against {where}, "
            f"as masks: {found.gallery.preprocessing}."
        ]
        notes += (
            [f"Scored by the model {model.name}: under {BOUNDARY} is similar."] if model else []
        )
        with options.table_file(out) as file, messages.progress("drawing") as progress:
            write_report(
                *(
                    file,
                    found.queries,
                    found.gallery,
                    (found.scores, found.indices),
                    found.searcher.measure,
                ),
                notes=list(map(messages.printable, notes)),
                progress=progress,
            )
