"""Find twins among scans, in any pose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuhaus._core import checks, require_memory, to_host
from gpuhaus._core.dlpack import from_caller
from gpuhaus._core.progress import Counter, Progress, log
from gpuhaus.allpairs.collections import Collections, Named
from gpuhaus.allpairs.top_k import best_listed, checked_k, spare_matches
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.choosing import Reading
from gpuhaus.io.labels import Pairs
from gpuhaus.io.matches import write_matches
from gpuhaus.retrieval.candidates import Shortlister
from gpuhaus.retrieval.decisions import ACCEPTED, REJECTED, Decided
from gpuhaus.retrieval.grouping import Grouping
from gpuhaus.retrieval.judging import TWIN_BELOW
from gpuhaus.retrieval.moves import turn_scale_mirrored
from gpuhaus.retrieval.verdicts import Judge, as_matrices
from gpuhaus.scans.collection import Scans

_LEAST_SHORTLIST = 30
_PLAIN_POINTS = 640  # with more, a print's points say far more than its outline
_FEW = 4
_BYTES_PER_CANDIDATE = 512


@dataclass(frozen=True)
class Twins:
    """Each query's best matches, lowest score first. Every array is (queries, k).

    Attributes
    ----------
    scores : float64
        0 for identical prints, and about 1 for unrelated ones.
    indices : int64
        Into the gallery. A spare place, as for a blank query, holds -1 and a score of inf.
    twin : bool
        Whether the two show one design.
    turn, scale, mirrored
        The move that takes the query onto the match: a left-right mirror if there is one, then an
        anticlockwise turn in degrees, and a scale.
    overlap : float64
        The share of the smaller print that both show.
    matrices : float64, (queries, k, 2, 3)
        The whole move, from the query's pixels (x, y) to the match's.
    boxes : float64, (queries, k, 4)
        For twins, the left, top, right and bottom of the part that both show, in the query.
    query_names, gallery_names : sequence of str
    """

    scores: np.ndarray
    indices: np.ndarray
    twin: np.ndarray
    turn: np.ndarray
    scale: np.ndarray
    mirrored: np.ndarray
    overlap: np.ndarray
    matrices: np.ndarray
    boxes: np.ndarray
    query_names: Sequence[str]
    gallery_names: Sequence[str]

    def write(self, path: output.Destination) -> None:
        """As ``gpuhaus search --out``. A ``.npy`` or ``.npz`` file holds the scores and indices."""
        answers = np.array(["no", "yes"])
        columns = {
            "twin": answers[self.twin.astype(int)],
            "turn": self.turn.round(1) + 0.0,
            "scale": self.scale.round(3),
            "mirrored": answers[self.mirrored.astype(int)],
            "overlap": self.overlap.round(3),
        }
        found = self.scores, self.indices
        write_matches(path, found, self.query_names, self.gallery_names, columns)


def _by_name(names: Sequence[str]) -> np.ndarray:
    """Each picture's place in order of name. Numbers go by their value."""
    listed = list(names)
    keys = list(map(int, listed)) if all(map(str.isdecimal, listed)) else listed
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))


def _usable_in_order(scans: Scans, places: np.ndarray) -> np.ndarray:
    """The pictures that are not blank, by their digests, so that no tie depends on a name."""
    digests = scans.digests()
    order = np.lexsort((places, digests))
    return order[digests[order] != 0]


class TwinFinder:
    """Finds a print among scans: turned, mirrored, scaled, stained, cut, or on its page.

    Parameters
    ----------
    gallery : pictures, array, or Gallery
        Any source of `gpuhaus.io.load_pictures`, a gallery, or a gallery's file.
    upright : bool
        Allow no mirror and only a small turn, as for handwriting.
    reading : Reading
        Its `foreground` and `skip_bad` are used, for the queries too.
    progress : callable
        Called with (done, in all), afresh for each stage of the work.

    Examples
    --------
    >>> from gpuhaus import synthetic
    >>> prints = synthetic.prints(6, 128)
    >>> found = TwinFinder(prints).search([np.rot90(prints[4])], k=2)
    >>> found.indices.tolist(), found.twin.tolist(), found.turn.round().tolist()
    ([[4, 5]], [[True, True]], [[-90.0, -90.0]])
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
        self._places = _by_name(self.names)
        self._order = _usable_in_order(self.gallery.scans, self._places)
        self._shortlister = Shortlister(self.gallery.scans, self._order, upright)

    def _read(self, pictures: Any, like: Named | None = None) -> Named:
        if not isinstance(pictures, Named):
            (pictures,) = Collections(pictures).read_scans(self._reading, like, self._progress)
        pictures.scans.describe(self._progress)
        return pictures

    def read(self, queries: Any) -> Named:
        """Read some queries once, for several calls. None stands for the gallery itself."""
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
            listed = dict.fromkeys([*each.voted.tolist(), *alike[: None if takes_all else _FEW]])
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
        """Each query's `k` best matches, twins first.

        Parameters
        ----------
        queries : pictures, array, or Gallery
            By default each gallery picture, which is left out of its own matches.
        k : int
            If there are fewer possible matches, all are given.
        shortlist : int
            How many of the pictures that are most alike in outline to judge, beside those that
            points find. By default up to 30, or twice `k`.
        decisions : (pairs, similar)
            From `gpuhaus.io.read_decisions`. They replace the verdicts, and leave the scores alone.
            An accepted match comes first, and a rejected one after the twins.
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
        """The verdict and the move for matches that you choose, such as a `Searcher`'s.

        Parameters
        ----------
        indices : array of int, shape (queries, k)
            Into the gallery, with -1 in a spare place.
        queries, decisions
            As in `search`.
        scores : array, optional
            To report in place of ours.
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
        grouping = Grouping(scans, order, self._judge, limit, known, decided)
        is_new = np.arange(len(scans)) >= len(known)
        return grouping.numbers(shortlister, np.lexsort((places, is_new)), self._progress)

    def groups(
        self, queries: Any = None, *, below: float | None = None, decisions: Pairs | None = None
    ) -> np.ndarray:
        """A group number for each gallery picture, and then each query. With no twin it is -1.

        A gallery keeps its numbers, and saves them. Later pictures, and the queries, join its
        groups or start new ones.

        Parameters
        ----------
        queries
            As in `search`.
        below : float, optional
            A score to join by, in place of the verdict.
        decisions : (pairs, similar)
            Accepted pairs are joined, and a rejected pair never shares a group.
        """
        limit = TWIN_BELOW if below is None else checks.distance_option(below, "below")
        scans = self.gallery.scans
        places = self._places
        is_usual = below is None and not self._judge.upright
        numbers = self._grouped(scans, places, scans.groups[: None if is_usual else 0], limit)
        if is_usual:
            scans.groups = numbers.copy()
        if (asked := self.read(queries)) is not self.gallery:
            places = np.concatenate([places, len(numbers) + _by_name(asked.names)])
            scans = scans.extended(asked.scans)
        return self._grouped(scans, places, numbers, limit, decisions)


def write_groups(path: output.Destination, numbers: np.ndarray, names: Sequence[str]) -> None:
    """Write a table of file and group, counting from 1, without the pictures that have no twin."""
    if len(names) != len(numbers):
        raise InputError(f"there are {len(names)} names for {len(numbers)} pictures")
    members = [index for index in np.lexsort((_by_name(names), numbers)) if numbers[index] >= 0]
    log.info(f"{len(members):,} pictures in {len(set(numbers[members].tolist())):,} groups")
    rows = ((output.as_text(names[index]), numbers[index] + 1) for index in members)
    output.write_table(path, ["file", "group"], rows)
