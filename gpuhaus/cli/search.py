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
_Upright = Annotated[
    bool, typer.Option("--upright", help="Allow no mirror and little turn, as for handwriting.")
]
_Groups = Annotated[Path | None, typer.Option(help="Also write the groups of twins, as CSV.")]
_Decisions = Annotated[
    Path | None, typer.Option(help="Obey the accepted and rejected pairs that a report saved.")
]


class _Job:
    """What the two commands share. Making it checks the outputs, and reads no picture."""

    def __init__(
        self,
        collections: Collections,
        outputs: list[Path | None],
        reading: Reading,
        model: Path | None,
        decisions: Path | None,
    ) -> None:
        self.collections = collections
        self._reading = reading
        self._model_file = model
        self._model = retrieval.Model.load(model) if model else None
        self.decisions = read_decisions(decisions, collections.all_names()) if decisions else None
        output.check_destinations(outputs, [*collections.files, *filter(None, [model, decisions])])

    def rank_masks(self, top: int, rerank: bool, shortlist: int | None, settings: Any) -> Any:
        """The matches by a model or by the plain map, or None if neither is asked for."""
        if rerank and not self._model:
            if settings or self._reading.fit != "auto" or self._reading.size:
                messages.say("a search in any pose needs no window, step, level, fit or size")
            return None
        like = {self._model_file: self._model and self._model.preprocessing}
        queries, gallery = matching.read(self.collections, self._reading, like)
        searcher = retrieval.Searcher(
            gallery, model=self._model, rerank=rerank, shortlist=shortlist, **settings
        )
        also = ", and re-ranked the short lists," if searcher.measure.align else ""
        with (
            matching.comparing(queries, searcher.gallery, top, also) as comparing,
            messages.progress("aligning") as aligning,
        ):
            found = searcher.search(queries, top, progress=comparing, reranking_progress=aligning)
        return self.collections.in_all_places(found, top)

    def read_scans(self, upright: bool, progress: Progress) -> None:
        with messages.progress("reading") as read:
            *queries, gallery = self.collections.read_scans(self._reading, progress=read)
        self.finder = retrieval.TwinFinder(gallery, upright=upright, progress=progress)
        self.queries = self.finder.read(queries[0] if queries else None)
        self._started = time.perf_counter()

    def groups(self, below: float | None = None) -> np.ndarray:
        return self.finder.groups(self.queries, below=below, decisions=self.decisions)

    def twins(self, top: int, shortlist: int | None, ranked: Matches | None) -> "retrieval.Twins":
        if ranked is None:
            twins = self.finder.search(
                self.queries, top, shortlist=shortlist, decisions=self.decisions
            )
        else:
            twins = self.finder.judged(
                ranked.indices, self.queries, scores=ranked.scores, decisions=self.decisions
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


def search(
    queries: _Queries,
    gallery: _Gallery = None,
    out: options.Matches = None,
    top: options.Top = 10,
    groups: _Groups = None,
    group_below: Annotated[
        float | None,
        typer.Option(help="The score that joins two pictures. [default: the verdict]"),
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

    The columns are query, rank, match, score, twin, turn, scale, mirrored and overlap. The score is
    0 for identical prints and about 1 for unrelated ones. With --model it is the model's, and under
    0.5 means similar. --window, --step, --level, --fit and --size are for --model and --no-rerank.
    """
    if group_below is not None and not groups:
        raise InputError("--group-below has no use without --groups")
    joins_ranks = group_below is not None and (bool(model) or not rerank)
    if joins_ranks and (gallery or decisions):
        raise InputError(
            "--group-below with --model or --no-rerank needs one collection, and no --decisions"
        )
    if decisions and not rerank and not groups:
        raise InputError("--decisions has no use with --no-rerank, whose table has no verdicts")
    settings = checks.given(window=window, step=step, level=level)
    reading = Reading(foreground, fit, size, skip_bad)
    with options.computing_on(device, threads), messages.progress("searching") as progress:
        collections = Collections(queries, gallery)
        job = _Job(collections, [out or output.STDOUT, groups], reading, model, decisions)
        ranked = job.rank_masks(top, rerank, shortlist, settings)
        if rerank or (groups and not joins_ranks):
            job.read_scans(upright, progress)
        twins = job.twins(top, shortlist, ranked) if rerank else None
        if groups:
            if joins_ranks:
                numbers = retrieval.duplicate_groups(
                    ranked.scores, ranked.indices, group_below or 0
                )
            else:
                numbers = job.groups(group_below)
            retrieval.write_groups(groups, numbers, collections.all_names())
        if twins:
            twins.write(out)
        else:
            write_matches(out, ranked, collections.names[0], collections.names[-1])


def report(
    queries: _Queries,
    gallery: _Gallery = None,
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("report.html"),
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

    The page needs no server or network. Past 30 MB of pictures, they go in a folder beside it.
    """
    settings = checks.given(window=window, step=step, level=level)
    reading = Reading(foreground, fit, size, skip_bad)
    with options.computing_on(device, threads), messages.progress("searching") as progress:
        job = _Job(Collections(queries, gallery), [out, groups], reading, model, decisions)
        check_room_beside(out)
        ranked = job.rank_masks(top, rerank, shortlist, settings)
        job.read_scans(upright, progress)
        twins = job.twins(top, shortlist, ranked)
        if groups:
            retrieval.write_groups(groups, job.groups(), job.collections.all_names())
        notes = []
        if model:
            notes.append(f"Ranked and scored by {model.name}: under {BOUNDARY} is similar.")
        elif not rerank:
            notes.append("Ranked and scored by the plain map, in pixels.")
        with messages.progress("drawing") as drawing:
            retrieval.write_report(
                out,
                job.finder,
                twins,
                job.queries,
                decisions=job.decisions,
                notes=notes,
                progress=drawing,
            )
