"""Gather a search's groups and pairs as data, in one page whose script shows them."""

import hashlib
import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from gpuhaus._backend.threads import in_order
from gpuhaus._core.progress import Counter, Progress
from gpuhaus.allpairs.collections import Named, joined_names
from gpuhaus.errors import InputError
from gpuhaus.io import opencv, output
from gpuhaus.io.labels import Pairs
from gpuhaus.retrieval import marking
from gpuhaus.retrieval.registering import Registration, registration_at
from gpuhaus.retrieval.report import drawing
from gpuhaus.retrieval.report.drawing import View
from gpuhaus.retrieval.report.files import Views, views_for
from gpuhaus.retrieval.results import Twins
from gpuhaus.retrieval.twins import TwinFinder

_AT_ONCE = 256
_SCRIPTS = "page.decisions.js", "page.viewer.js", "page.js"


class _Contents:
    """The groups and pairs to show. Pictures are numbered through the gallery, then the queries."""

    def __init__(
        self, finder: TwinFinder, twins: Twins, asked: Named, decisions: Pairs | None
    ) -> None:
        self.gallery = finder.gallery
        self.asked = asked
        self.is_one_collection = asked is finder.gallery
        self.first_query = 0 if self.is_one_collection else len(finder.names)
        query_names = [] if self.is_one_collection else asked.names
        self.names = joined_names(finder.names, query_names, asked.title)
        self.queries = (self.first_query + np.flatnonzero(asked.scans.digests())).tolist()
        numbers = finder.groups(asked, decisions=decisions)
        own_numbers = numbers[self.first_query :]
        self.groups: dict[int, list[int]] = {
            n: [] for n in sorted(set(own_numbers.tolist()) - {-1})
        }
        for picture, number in enumerate(numbers.tolist()):
            if number in self.groups:
                self.groups[number].append(picture)

        # Each member is also set against its group's first, so that any wrong link can be cut.
        firsts = np.array([self.groups.get(number, [-1])[0] for number in own_numbers.tolist()])
        is_a_query = firsts >= len(finder.names)
        is_itself = firsts == self.first_query + np.arange(len(firsts))
        firsts[is_a_query | is_itself] = -1
        with_firsts = finder.judged(firsts[:, None], asked, decisions=decisions)
        self.pairs: dict[tuple[int, int], Registration] = {}
        for found in (twins, with_firsts):
            for query, rank in np.argwhere(np.isfinite(found.turn)).tolist():
                a = self.first_query + query
                b = int(found.indices[query, rank])
                if (b, a) not in self.pairs:
                    self.pairs.setdefault((a, b), registration_at(found, query, rank))

    def collection_of(self, picture: int) -> tuple[Named, int]:
        if picture >= self.first_query:
            return self.asked, picture - self.first_query
        return self.gallery, picture

    def shown(self) -> list[int]:
        members = (each for group in self.groups.values() for each in group)
        return sorted({*self.queries, *members, *(b for _, b in self.pairs)})

    def key_of(self, picture: int) -> str:
        """A key by which a browser knows a picture again, in a later report too."""
        named, index = self.collection_of(picture)
        text = f"{named.scans.inks[index].digest} {named.names[index]}"
        return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _reversed(found: Registration) -> Registration:
    back = np.linalg.inv(np.vstack([found.matrix, [0, 0, 1]]))[:2]
    corners = [found.matrix @ (x, y, 1) for x in found.box[::2] for y in found.box[1::2]]
    box = np.concatenate([np.min(corners, axis=0), np.max(corners, axis=0)])
    turn = found.turn if found.mirrored else -found.turn
    return found._replace(matrix=back, scale=1 / found.scale, turn=turn, box=box)


def _pair(
    a: int, b: int, found: Registration, drawn: dict[int, View], views: Views
) -> dict[str, Any]:
    """Draw a pair, and give its data. A print goes before its page, or else the earlier first."""
    moved = drawing.between_views(found, drawn[a], drawn[b])
    covered = np.prod(drawn[a].size) * moved.scale**2 / np.prod(drawn[b].size)
    if covered > 2 or (covered > 1 / 2 and a > b):
        a, b = b, a
        found = _reversed(found)
        moved = drawing.between_views(found, drawn[a], drawn[b])
    back = np.linalg.inv(np.vstack([moved.matrix, [0, 0, 1]]))
    return {
        "a": a,
        "b": b,
        "score": round(found.score, 4),
        "twin": found.twin,
        "turn": round(found.turn),
        "mirrored": found.mirrored,
        "matrix": back[:2].T.ravel().round(5).tolist(),  # as CSS takes it
        "regions": drawing.draw_twins(drawn[a], drawn[b], moved, views) if found.twin else None,
    }


@opencv.one_thread()
def _data(contents: _Contents, views: Views, progress: Progress | None) -> dict[str, Any]:
    shown = contents.shown()
    counter = Counter(progress, len(shown) + sum(each.twin for each in contents.pairs.values()))

    def draw_picture(picture: int) -> View:
        view = drawing.draw_picture(*contents.collection_of(picture), views, str(picture))
        counter.add(1)
        return view

    def draw_pair(pair: tuple[int, int]) -> dict[str, Any]:
        described = _pair(*pair, contents.pairs[pair], drawn, views)
        counter.add(contents.pairs[pair].twin)
        return described

    drawn = dict(zip(shown, in_order(draw_picture, shown, _AT_ONCE), strict=True))
    return {
        "sizes": {picture: view.size for picture, view in drawn.items()},
        "pairs": list(in_order(draw_pair, list(contents.pairs), _AT_ONCE)),
        "groups": [[number + 1, members] for number, members in contents.groups.items()],
        "queries": contents.queries,
    }


def _described(contents: _Contents, picture: int) -> dict[str, str]:
    name = contents.names[picture]
    return {
        "name": output.printable(name),
        "cell": output.as_text(output.printable(name)),
        "key": contents.key_of(picture),
    }


def write_report(
    path: output.Destination,
    finder: TwinFinder,
    twins: Twins,
    queries: Any = None,
    *,
    decisions: Pairs | None = None,
    notes: Sequence[str] = (),
    progress: Progress | None = None,
) -> None:
    """Write an HTML page on which to look through twins, and to accept or reject them.

    The page needs no server or network. If its pictures pass 30 MB they go in a folder beside it,
    such as ``report_files`` for ``report.html``.

    Parameters
    ----------
    path : path or None
        The page to write, or None for stdout.
    finder : TwinFinder
        The finder that made the search.
    twins : Twins
        What its `search` or `judged` returned.
    queries : path, array, or Gallery, optional
        The queries of that call. By default the finder's own gallery.
    decisions : (pairs, similar), optional
        The decisions of that call, from `gpuhaus.io.read_decisions`. The page starts with them.
    notes : sequence of str, default ()
        Lines of text for the top of the page.
    progress : callable, optional
        Called with (pictures and twins drawn, in all).

    Raises
    ------
    InputError
        If the twins are not of these pictures, or another folder has the name that the page needs.

    Examples
    --------
    >>> import os, tempfile
    >>> import gpuhaus as gh
    >>> finder = gh.retrieval.TwinFinder(gh.synthetic.prints(4, 128))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gh.retrieval.write_report(f"{folder}/report.html", finder, finder.search(k=1))
    ...     os.listdir(folder)
    ['report.html']
    """
    asked = finder.read(queries)
    if len(twins.indices) != len(asked.names) or twins.indices.max() >= len(finder.names):
        raise InputError("the twins must come from a search of these same pictures")
    contents = _Contents(finder, twins, asked, decisions)
    given = [] if decisions is None else np.c_[decisions[0], decisions[1]].tolist()
    collections = [asked] if contents.is_one_collection else [asked, finder.gallery]
    source = resources.files(__package__)
    template = jinja2.Environment(autoescape=True).from_string(
        (source / "page.html").read_text("utf-8")
    )
    with views_for(output.STDOUT if path is None else Path(path)) as views:
        data = _data(contents, views, progress)
        named = {*data["sizes"], *(picture for a, b, _ in given for picture in (a, b))}
        data["pictures"] = {picture: _described(contents, picture) for picture in named}
        data["given"] = given
        data["leftOut"] = [output.printable(line) for each in collections for line in each.left_out]
        data["address"], data["embedded"] = views.publish()
        text = template.generate(
            data=data,
            titles=[output.printable(each.title) for each in collections],
            notes=list(map(output.printable, notes)),
            has_small_copies=any(each.source is None for each in collections),
            colours=list(map(marking.html_colour, marking.COLOURS)),
            style=(source / "page.css").read_text("utf-8"),
            script="".join((source / name).read_text("utf-8") for name in _SCRIPTS),
        )
        with output.text_file(path) as file:
            file.writelines(text)
