"""`gpuhaus search` and `gpuhaus report`."""

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from gpuhaus import retrieval
from gpuhaus._core import checks
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.collections import Collections
from gpuhaus.allpairs.top_k import Matches
from gpuhaus.cli import matching, messages, options
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.choosing import Reading
from gpuhaus.io.labels import read_decisions
from gpuhaus.io.matches import write_matches
from gpuhaus.retrieval.model import BOUNDARY
from gpuhaus.retrieval.report.files import check_room_beside

_Queries = Annotated[
    Path,
    typer.Argument(
        help="A picture, a folder, a list of files, a .npy or Zarr stack, or a gallery."
    ),
]
_Gallery = Annotated[
    Path | None, typer.Argument(help="Where to look for matches. [default: QUERIES]")
]
_Model = Annotated[
    Path | None, typer.Option(help="Rank the matches by a model that `gpuhaus train` wrote.")
]
_Rerank = Annotated[
    bool,
    typer.Option(
        help="Align each query with the candidates on its short list, and score them again. "
        "With --no-rerank, pictures are compared as they lie, as in `gpuhaus pairs`."
    ),
]
_Shortlist = Annotated[
    int | None,
    typer.Option(
        min=1,
        help="How many candidates to align with each query. More is slower, and misses fewer. "
        "[default: up to 30, or twice --top]",
    ),
]
_Upright = Annotated[
    bool,
    typer.Option(
        "--upright", help="Allow no mirror and a turn of at most 25 degrees, as for handwriting."
    ),
]
_Groups = Annotated[
    Path | None, typer.Option(help="Also write the groups of twins to this CSV file.")
]
_Decisions = Annotated[
    Path | None,
    typer.Option(
        help="A CSV file of accepted and rejected pairs, as the page of `gpuhaus report` saves "
        "it. Its answers replace the command's own."
    ),
]


class _Inputs:
    """What both commands are given. Making it checks the outputs, and reads no picture."""

    def __init__(
        self,
        collections: Collections,
        outputs: list[Path | None],
        reading: Reading,
        model: Path | None,
        decisions: Path | None,
    ) -> None:
        self.collections = collections
        self.reading = reading
        self.model_file = model
        self.model = retrieval.Model.load(model) if model else None
        self.decisions = read_decisions(decisions, collections.all_names()) if decisions else None
        output.check_destinations(outputs, [*collections.files, *filter(None, [model, decisions])])


def _rank_masks(
    inputs: _Inputs, top: int, rerank: bool, shortlist: int | None, settings: dict[str, Any]
) -> Matches | None:
    """The matches by a model or by the plain map, or None if neither is asked for."""
    model = inputs.model
    if rerank and not model:
        if settings or inputs.reading.fit != "auto" or inputs.reading.size:
            messages.say(
                "--window, --step, --level, --fit and --size are ignored: a search in any pose "
                "needs none of them"
            )
        return None
    like = {inputs.model_file: model.preprocessing} if model else None
    queries, gallery = matching.read(inputs.collections, inputs.reading, like)
    searcher = retrieval.Searcher(
        gallery, model=model, rerank=rerank, shortlist=shortlist, **settings
    )
    also = ", and re-ranked the short lists," if searcher.measure.align else ""
    with (
        matching.comparing(queries, searcher.gallery, top, also) as comparing,
        messages.progress("aligning") as aligning,
    ):
        found = searcher.search(queries, top, progress=comparing, reranking_progress=aligning)
    return inputs.collections.in_all_places(found, top)


class _PoseSearch:
    """A search in any pose. Making it reads the pictures."""

    def __init__(self, inputs: _Inputs, upright: bool, progress: Progress) -> None:
        with messages.progress("reading") as reading:
            *queries, gallery = inputs.collections.read_scans(inputs.reading, progress=reading)
        self.finder = retrieval.TwinFinder(gallery, upright=upright, progress=progress)
        self.queries = self.finder.read(queries[0] if queries else None)
        self._decisions = inputs.decisions
        self._started = time.perf_counter()

    def groups(self, below: float | None = None) -> np.ndarray:
        return self.finder.groups(self.queries, below=below, decisions=self._decisions)

    def twins(self, top: int, shortlist: int | None, ranked: Matches | None) -> "retrieval.Twins":
        """Find each query's best matches; or if they are `ranked` already, only judge those."""
        if ranked is None:
            twins = self.finder.search(
                self.queries, top, shortlist=shortlist, decisions=self._decisions
            )
        else:
            twins = self.finder.judged(
                ranked.indices, self.queries, scores=ranked.scores, decisions=self._decisions
            )
        if top > twins.indices.shape[1]:
            messages.say(f"top {twins.indices.shape[1]}: there are no more pictures to match")
        asked = np.count_nonzero(self.queries.scans.digests())
        known = np.count_nonzero(self.finder.gallery.scans.digests())
        messages.say(
            f"{twins.twin.any(axis=1).sum():,} of {asked:,} pictures have a twin, among "
            f"{known:,}; searched in {time.perf_counter() - self._started:.2f} s"
        )
        return twins


@options.suggesting_skip_bad()
def search(
    queries: _Queries,
    gallery: _Gallery = None,
    out: options.Matches = None,
    top: options.Top = 10,
    groups: _Groups = None,
    group_below: Annotated[
        float | None,
        typer.Option(
            help="For --groups, join two pictures if their score is under this. "
            "[default: join those that are twins]"
        ),
    ] = None,
    upright: _Upright = False,
    decisions: _Decisions = None,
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

    Use this for scans and photographs of prints. For images that are already in line, such as
    glyphs or masks, `gpuhaus pairs` is far quicker.

    The columns are query, rank, match, score, twin, turn (in degrees), scale, mirrored and overlap.
    The score is 0 for identical prints and about 1 for unrelated ones. With --model the score is
    the model's, and under 0.5 means similar.

    --window, --step, --level, --fit and --size apply only with --no-rerank. A model has its own.
    """
    if group_below is not None and not groups:
        raise InputError("--group-below has no use without --groups")
    groups_by_ranking = group_below is not None and (bool(model) or not rerank)
    if groups_by_ranking and (gallery or decisions):
        raise InputError(
            "--group-below with --model or --no-rerank needs one collection, and no --decisions"
        )
    if decisions and not rerank and not groups:
        raise InputError("--decisions has no use with --no-rerank, whose table has no verdicts")
    settings = checks.given(window=window, step=step, level=level)
    reading = Reading(foreground, fit, size, skip_bad)
    with options.computing_on(device, threads), messages.progress("searching") as progress:
        collections = Collections(queries, gallery)
        inputs = _Inputs(collections, [out or output.STDOUT, groups], reading, model, decisions)
        ranked = _rank_masks(inputs, top, rerank, shortlist, settings)
        twins = None
        numbers = None
        if rerank or (groups and not groups_by_ranking):
            in_any_pose = _PoseSearch(inputs, upright, progress)
            if rerank:
                twins = in_any_pose.twins(top, shortlist, ranked)
            if groups and not groups_by_ranking:
                numbers = in_any_pose.groups(group_below)
        if ranked and group_below is not None:
            numbers = retrieval.duplicate_groups(ranked.scores, ranked.indices, group_below)
        if numbers is not None:
            retrieval.write_groups(groups, numbers, collections.all_names())
        if twins:
            twins.write(out)
        elif ranked:
            write_matches(out, ranked, collections.names[0], collections.names[-1])


@options.suggesting_skip_bad()
def report(
    queries: _Queries,
    gallery: _Gallery = None,
    out: Annotated[Path, typer.Option(help="The HTML page to write.")] = Path("report.html"),
    top: options.Top = 3,
    groups: _Groups = None,
    upright: _Upright = False,
    decisions: _Decisions = None,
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
    """Search as `gpuhaus search` does, and write a page on which to review the twins.

    The page shows the groups, lays twins on each other, and lets you accept or reject each pair. It
    needs no server or network. If its pictures pass 30 MB, they go in a folder beside it.

    --window, --step, --level, --fit and --size apply only with --no-rerank. A model has its own.
    """
    settings = checks.given(window=window, step=step, level=level)
    reading = Reading(foreground, fit, size, skip_bad)
    with options.computing_on(device, threads), messages.progress("searching") as progress:
        collections = Collections(queries, gallery)
        inputs = _Inputs(collections, [out, groups], reading, model, decisions)
        check_room_beside(out)
        ranked = _rank_masks(inputs, top, rerank, shortlist, settings)
        in_any_pose = _PoseSearch(inputs, upright, progress)
        twins = in_any_pose.twins(top, shortlist, ranked)
        if groups:
            retrieval.write_groups(groups, in_any_pose.groups(), collections.all_names())
        notes = []
        if model:
            notes.append(f"Ranked and scored by {model.name}: under {BOUNDARY} is similar.")
        elif not rerank:
            notes.append("Ranked and scored by the plain map, in pixels.")
        with messages.progress("drawing") as drawing:
            retrieval.write_report(
                out,
                in_any_pose.finder,
                twins,
                in_any_pose.queries,
                decisions=inputs.decisions,
                notes=notes,
                progress=drawing,
            )
