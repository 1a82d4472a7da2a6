"""Find twins among scans, in any pose."""

from typing import Any

import numpy as np

from gpuhaus._core import checks, require_memory, to_host
from gpuhaus._core.dlpack import from_caller
from gpuhaus._core.progress import Counter, Progress
from gpuhaus.allpairs.collections import Collections, Named
from gpuhaus.allpairs.top_k import best_listed, checked_k, spare_matches
from gpuhaus.errors import InputError
from gpuhaus.io.choosing import Reading
from gpuhaus.io.labels import Pairs
from gpuhaus.retrieval.candidates import Shortlister
from gpuhaus.retrieval.decisions import ACCEPTED, REJECTED, Decided
from gpuhaus.retrieval.grouping import Grouping
from gpuhaus.retrieval.judging import TWIN_BELOW
from gpuhaus.retrieval.moves import turn_scale_mirrored
from gpuhaus.retrieval.results import Twins, places_by_name
from gpuhaus.retrieval.verdicts import Judge, as_matrices
from gpuhaus.scans.collection import Scans

_LEAST_SHORTLIST = 30
_PLAIN_POINTS = 640  # with more, a print's points say far more than its outline
_FEW_OUTLINES = 4  # the candidates by outline that such a print gets
_BYTES_PER_CANDIDATE = 512


def _usable_in_order(scans: Scans, places: np.ndarray) -> np.ndarray:
    """The pictures that are not blank, by their digests, so that no tie depends on a name."""
    digests = scans.digests()
    order = np.lexsort((places, digests))
    return order[digests[order] != 0]


class TwinFinder:
    """Finds a print among scans: turned, mirrored, scaled, stained, cut, or on its page.

    Two pictures are twins if they show one design, as two impressions of one block do. For images
    that are already in line, `gpuhaus.Gallery` is far quicker.

    Parameters
    ----------
    gallery : path, array, iterable, or Gallery
        The pictures to search: a folder or any other source of `gpuhaus.io.load_pictures`, a
        gallery, or a gallery's file. They are read at once, and may differ in size.
    upright : bool, default False
        Allow no mirror, and a turn of at most 25 degrees, as for handwriting.
    reading : Reading, optional
        Its `foreground` and `skip_bad` apply to the gallery and the queries. By default each
        picture's rarer tone is its ink, and an unreadable picture is an error.
    progress : callable, optional
        Called with (done, in all). It starts again for each stage of the work.

    Attributes
    ----------
    names : sequence of str
        The names of the gallery's pictures, blank ones included.

    Raises
    ------
    InputError
        If a picture cannot be read, or all are blank.

    Examples
    --------
    >>> import numpy as np
    >>> import gpuhaus as gh
    >>> prints = gh.synthetic.prints(6, 128)
    >>> finder = gh.retrieval.TwinFinder(prints)
    >>> finder
    <TwinFinder of 6 pictures>
    >>> found = finder.search([np.rot90(prints[4])], k=2)
    >>> found.indices.tolist(), found.twin.tolist(), found.turn.round().tolist()
    ([[4, 5]], [[True, True]], [[-90.0, -90.0]])
    >>> finder.groups().tolist()
    [0, 0, 1, 1, 2, 2]
    """

    def __init__(
        self,
        gallery: Any,
        *,
        upright: bool = False,
        reading: Reading | None = None,
        progress: Progress | None = None,
    ) -> None:
        if not isinstance(reading, Reading | None):
            raise InputError(f"reading must be a gpuhaus.io.Reading, not {reading!r}")
        self._reading = reading or Reading()
        self._progress = progress
        self.gallery = self._read(gallery)
        self.names = self.gallery.names
        self._judge = Judge(upright)
        self._places = places_by_name(self.names)
        self._order = _usable_in_order(self.gallery.scans, self._places)
        self._shortlister = Shortlister(self.gallery.scans, self._order, upright)

    def __repr__(self) -> str:
        upright = ", upright" if self._judge.upright else ""
        return f"<TwinFinder of {len(self.names):,} pictures{upright}>"

    def _read(self, pictures: Any, like: Named | None = None) -> Named:
        if not isinstance(pictures, Named):
            (pictures,) = Collections(pictures).read_scans(self._reading, like, self._progress)
        pictures.scans.describe(self._progress)
        return pictures

    def read(self, queries: Any) -> Named:
        """Read some queries once, so that several calls can use them.

        Parameters
        ----------
        queries : path, array, iterable, Gallery, or None
            Pictures in any form that the gallery may have. None stands for the gallery itself.

        Returns
        -------
        collection
            Pass it as the `queries` of `search`, `judged`, `groups` or `write_report`.

        Raises
        ------
        InputError
            If a picture cannot be read, or all are blank.
        """
        return self.gallery if queries is None else self._read(queries, self.gallery)

    def _decided(self, asked: Named, decisions: Pairs | None) -> Decided:
        queries = None if asked is self.gallery else asked.scans
        return Decided(decisions, self.gallery.scans, queries)

    def _listed(self, queries: Named, k: int, shortlist: int | None) -> np.ndarray:
        """Rows of a query and a picture to judge."""
        length = shortlist or max(_LEAST_SHORTLIST, 2 * k)
        chosen = np.flatnonzero(queries.scans.digests())
        require_memory(_BYTES_PER_CANDIDATE * len(chosen) * length, "the short lists", "lower k")
        own = chosen if queries is self.gallery else np.full(len(chosen), -1)
        labels = np.arange(len(self.names))
        advance = Counter(self._progress, len(chosen)).add
        found = self._shortlister.candidates(queries.scans, chosen, own, labels, length, advance)
        sizes = np.diff(queries.scans.points.starts)
        rows = [np.zeros((0, 2), np.int64)]
        for query, each in zip(chosen.tolist(), found, strict=True):
            has_few_points = sizes[query] < _PLAIN_POINTS
            takes_all = has_few_points or shortlist or len(self._order) <= length
            alike = each.alike.tolist()
            taken = alike if takes_all else alike[:_FEW_OUTLINES]
            listed = dict.fromkeys([*each.voted.tolist(), *taken])
            filled = list(listed | dict.fromkeys(alike))[: max(k, len(listed))]
            rows.append(np.c_[np.full(len(filled), query), np.array(filled, np.int64)])
        return np.concatenate(rows)

    def search(
        self,
        queries: Any = None,
        k: int = 10,
        *,
        shortlist: int | None = None,
        decisions: Pairs | None = None,
    ) -> Twins:
        """Find the best matches of each query, twins first.

        Parameters
        ----------
        queries : path, array, iterable, or Gallery, optional
            Pictures in any form that the gallery may have. By default each picture of the gallery,
            which is left out of its own matches.
        k : int, default 10
            How many matches to return for each query. If there are fewer pictures, all are given.
        shortlist : int, optional
            How many of the pictures that are most alike in outline to align with each query,
            beside those that share small details with it. By default up to 30, or twice `k`.
        decisions : (pairs, similar), optional
            Pairs that a person accepted or rejected, from `gpuhaus.io.read_decisions`. They
            decide `Twins.twin`, and leave the scores alone. An accepted match comes first, and a
            rejected one after the twins.

        Returns
        -------
        Twins
            The matches, their scores and their moves.

        Raises
        ------
        InputError
            If a query cannot be read, there is no other picture, or `shortlist` is under `k`.
        """
        gallery = self.gallery
        asked = self.read(queries)
        decided = self._decided(asked, decisions)
        k = checked_k(k, len(self.names), within=asked is gallery)
        if shortlist is not None and checks.whole_number(shortlist, "shortlist", 1) < k:
            raise InputError(f"a short list of {shortlist} cannot give {k} matches")
        pairs = self._listed(asked, k, shortlist)
        if asked is gallery:
            pairs = np.concatenate([pairs, pairs[:, ::-1]])
        pairs = np.unique(np.concatenate([pairs, decided.accepted()]), axis=0)
        scores = self._judge.verdicts(asked.scans, gallery.scans, pairs, self._progress)["score"]
        answers = decided.answers(pairs)
        scores = np.where(answers == REJECTED, np.maximum(scores, TWIN_BELOW), scores)
        if decided:  # the scores only rank here, and accepted matches go first
            scores[answers != ACCEPTED] += scores.max(initial=0) + 1
        best = spare_matches((len(asked.names), k))
        best_listed(pairs[:, 0], self._places[pairs[:, 1]], scores, best)
        indices = np.append(np.argsort(self._places), -1)[best.indices]
        return self.judged(indices, asked, decisions=decisions)

    def judged(
        self,
        indices: Any,
        queries: Any = None,
        *,
        scores: Any = None,
        decisions: Pairs | None = None,
    ) -> Twins:
        """Score matches that you choose, such as a `Searcher`'s, and find their moves.

        Parameters
        ----------
        indices : array of int, shape (queries, k)
            Each query's matches, as places in the gallery, with -1 where there is none.
        queries : path, array, iterable, or Gallery, optional
            The pictures that the rows stand for. By default those of the gallery.
        scores : array, shape (queries, k), optional
            Scores to report in place of the finder's. They do not decide what is a twin.
        decisions : (pairs, similar), optional
            Pairs that a person accepted or rejected, from `gpuhaus.io.read_decisions`. They
            decide `Twins.twin`.

        Returns
        -------
        Twins
            The same matches, in the same order.

        Raises
        ------
        InputError
            If the indices do not fit the queries and the gallery.
        """
        gallery = self.gallery
        asked = self.read(queries)
        indices = to_host(from_caller(indices))
        if (
            indices.ndim != 2
            or len(indices) != len(asked.names)
            or indices.max() >= len(self.names)
        ):
            raise InputError("the matches must come from a search of these same pictures")
        is_usable = np.append(gallery.scans.digests(), 0)[indices] != 0
        at = np.nonzero(is_usable & (asked.scans.digests()[:, None] != 0))
        pairs = np.c_[at[0], indices[at]]
        verdicts = self._judge.verdicts(asked.scans, gallery.scans, pairs, self._progress)
        matrices = np.full((*indices.shape, 3, 3), np.nan)
        into_ink = np.linalg.inv(asked.scans.frames()[pairs[:, 0]])
        matrices[at] = gallery.scans.frames()[pairs[:, 1]] @ as_matrices(verdicts) @ into_ink
        twin = np.zeros(indices.shape, bool)
        answers = self._decided(asked, decisions).answers(pairs)
        twin[at] = np.where(answers, answers == ACCEPTED, verdicts["score"] < TWIN_BELOW)
        own_scores = np.full(indices.shape, np.inf)
        own_scores[at] = verdicts["score"]
        scores = own_scores if scores is None else to_host(from_caller(scores))
        overlap = np.zeros(indices.shape)
        overlap[at] = verdicts["shares"].max(axis=1)
        boxes = np.full((*indices.shape, 4), np.nan)
        frames = asked.scans.frames()[pairs[:, 0]]
        steps = np.tile(frames[:, [0, 1], [0, 1]], 2)
        starts = np.tile(frames[:, :2, 2], 2)
        boxes[at] = verdicts["boxes"][:, 0] * steps + starts
        boxes[own_scores >= TWIN_BELOW] = np.nan
        move = *turn_scale_mirrored(matrices), overlap, matrices[..., :2, :], boxes
        return Twins(scores, indices, twin, *move, asked.names, self.names)

    def _grouped(
        self,
        scans: Scans,
        places: np.ndarray,
        known: np.ndarray,
        limit: float,
        decisions: Pairs | None = None,
    ) -> np.ndarray:
        if len(known) == len(scans) and decisions is None:
            return known.copy()
        order = _usable_in_order(scans, places)
        shortlister = self._shortlister
        if scans is not self.gallery.scans:
            shortlister = Shortlister(scans, order, self._judge.upright)
        decided = Decided(decisions, scans)
        grouping = Grouping(scans, order, shortlister, self._judge, limit, known, decided)
        is_new = np.arange(len(scans)) >= len(known)
        return grouping.numbers(np.lexsort((places, is_new)), self._progress)

    def groups(
        self, queries: Any = None, *, below: float | None = None, decisions: Pairs | None = None
    ) -> np.ndarray:
        """Join twins into groups, one for each design.

        A gallery keeps its group numbers, and saves them. Pictures that are added later, and the
        queries, join its groups or start new ones.

        Parameters
        ----------
        queries : path, array, iterable, or Gallery, optional
            More pictures to group with the gallery's. By default there are none.
        below : float, optional
            Join two pictures if their score is under this. By default 0.55, as for twins.
        decisions : (pairs, similar), optional
            Pairs that a person accepted or rejected, from `gpuhaus.io.read_decisions`. An
            accepted pair is joined, and a rejected pair never shares a group.

        Returns
        -------
        array of int, shape (pictures + queries,)
            The group of each gallery picture and then of each query, from 0, or -1 for no group.

        Raises
        ------
        InputError
            If a query cannot be read, or `below` is negative.
        """
        limit = TWIN_BELOW if below is None else checks.distance_option(below, "below")
        scans = self.gallery.scans
        places = self._places
        is_usual = below is None and not self._judge.upright
        # The numbers that a gallery keeps hold only for the default settings.
        known = scans.groups if is_usual else scans.groups[:0]
        numbers = self._grouped(scans, places, known, limit)
        if is_usual:
            scans.groups = numbers.copy()
        if (asked := self.read(queries)) is not self.gallery:
            places = np.concatenate([places, len(numbers) + places_by_name(asked.names)])
            scans = scans.extended(asked.scans)
        return self._grouped(scans, places, numbers, limit, decisions)
