"""Join twins into groups that do not chain.

A link is a pair of twins. Links are followed best first: those that a person accepted, then those
between whole prints, then those from a print to its page. A link joins two groups unless

- a person rejected a pair between the two groups;
- some page shows a print of each group side by side, and those two prints differ; or
- no other pair of the two prints' copies confirms it.

The last two do not stop a link that a person accepted.

Each picture's best candidates are judged first. A later pair is spared if close twins already lead
from one of its pictures to the other, and is judged after all if they end in different groups.
"""

import collections
import copy
import itertools
import math
from typing import NamedTuple, TypeAlias

import numpy as np

from gpuhaus._core.progress import Progress
from gpuhaus.retrieval.candidates import MOST_VOTED, Shortlister
from gpuhaus.retrieval.decisions import ACCEPTED, REJECTED, Decided
from gpuhaus.retrieval.relations import APART, Pages, Pair, Partners, Sets
from gpuhaus.retrieval.verdicts import Judge
from gpuhaus.scans.collection import Scans

_MOST_ALIKE = 4  # candidates that a picture's outline may add
_LEAST_LIKENESS = 0.85  # of such a candidate's outline
_WHOLE = 0.65  # a link is partial if either picture shows less than this share of the other
_SLACK = 1.25  # a score under so many times the limit neither makes twins nor denies them
_CLOSE = 0.75  # times the limit: the score of twins that can spare other pairs
# Each round judges the pairs whose place in a list of candidates is under its number.
_ROUNDS = 1, 2, 4, math.inf
_MOST_ASKING = 4  # of a set of close twins, which would all find the same pictures
_WITNESSES = 2  # the most other pairs that are asked to confirm a link

_Places: TypeAlias = dict[Pair, int]  # for each pair, its best place in a list of candidates


class _Link(NamedTuple):
    """A pair of twins. Sorting puts the best link first."""

    is_undecided: bool
    is_partial: bool
    score: float
    ranks: Pair  # so that no tie depends on the order of the files
    a: int
    b: int


def _witnesses(copies: Sets, a: int, b: int) -> list[Pair]:
    """A few pairs of other copies of two pictures. A picture that has none stands for itself."""
    of_a, of_b = (
        [each for each in copies.members(picture)[: _WITNESSES + 1] if each != picture] or [picture]
        for picture in (a, b)
    )
    if of_a == [a] and of_b == [b]:
        return []
    tries = min(_WITNESSES, max(len(of_a), len(of_b)))
    return [(of_a[turn % len(of_a)], of_b[turn % len(of_b)]) for turn in range(tries)]


def _settled(former: np.ndarray, count: int, decided: Decided) -> np.ndarray:
    """Which pictures stay as they are: the first `count`, less groups that a decision touches."""
    touched = [a for a, _ in decided]
    is_settled = np.arange(len(former)) < count
    is_settled &= ~np.isin(former, former[touched]) | (former < 0)
    is_settled[touched] = False
    return is_settled


class Grouping:
    """Finds the groups of a collection.

    `order` lists the pictures that are not blank, in the order that breaks ties. A pair is a link
    if its score is under `limit`. The first pictures may have `known` group numbers, or -1, from an
    earlier grouping. They keep them, unless a decision touches their group.
    """

    def __init__(
        self,
        scans: Scans,
        order: np.ndarray,
        shortlister: Shortlister,
        judge: Judge,
        limit: float,
        known: np.ndarray,
        decided: Decided,
    ) -> None:
        self._scans = scans
        self._order = order
        self._ranks = dict(zip(order.tolist(), itertools.count()))
        self._shortlister = shortlister
        self._judge = judge
        self._limit = limit
        self._decided = decided
        self._rejected: Partners = collections.defaultdict(set)
        for (a, b), answer in decided.items():
            if answer == REJECTED:
                self._rejected[a].add(b)

        self._former = np.pad(known, (0, len(scans) - len(known)), constant_values=-1)
        self._is_settled = _settled(self._former, len(known), decided)
        self._numbers = np.where(self._is_settled, self._former, -1)
        self._groups = Sets(len(scans))
        first_members: dict[int, int] = {}
        for picture in np.flatnonzero(self._numbers >= 0).tolist():
            self._groups.join(first_members.setdefault(known[picture], picture), picture)

        self._copies = Sets(len(scans))  # within a group, the pictures that whole links join
        self._close = Sets(len(scans))  # joined by close twins, before any link is followed
        self._spared: set[Pair] = set()
        self._pages = Pages()
        self._judged: set[Pair] = set()

    def numbers(self, names_order: np.ndarray, progress: Progress | None) -> np.ndarray:
        """Each picture's group, or -1. New groups are numbered in the order of their first name."""
        links, crowded = self._first_links(progress)
        while links:
            links.sort()
            self._judge_witnesses(links)
            grown = [link.a for link in links if self._follow(link)]
            links = self._links_past_own_group(crowded, grown)
            still_apart = {pair for pair in self._spared if not self._groups.are_joined(*pair)}
            links += self._links(still_apart)
        self._number_new_groups(names_order)
        return self._numbers

    def _first_links(self, progress: Progress | None) -> tuple[list[_Link], set[int]]:
        """The links of the pictures that are not settled, and those that may have more."""
        own_labels = np.arange(len(self._scans))
        unsettled = [each for each in self._order.tolist() if not self._is_settled[each]]
        pairs, crowded = self._candidates(unsettled, own_labels)
        accepted = self._decided.accepted().tolist()
        pairs |= {(a, b): 0 for a, b in accepted if self._ranks[a] < self._ranks[b]}
        links = self._needed_links(pairs, progress)
        # A settled twin's own links are needed too: they tell what else is on its page.
        linked = {each for link in links for each in (link.a, link.b)}
        if settled := sorted(each for each in linked if self._is_settled[each]):
            pairs, _ = self._candidates(settled, own_labels)
            links += self._needed_links(pairs)
        return links, crowded

    def _links_past_own_group(self, crowded: set[int], grown: list[int]) -> list[_Link]:
        """Many copies of a print fill its short list, so it looks again once they are its group."""
        labels = self._groups.labels
        grown_labels = set(labels[grown].tolist())
        close_twins = collections.defaultdict(list)
        for each in sorted(crowded, key=self._ranks.__getitem__):
            if labels[each] in grown_labels and len(self._groups.members(each)) >= _MOST_ALIKE:
                close_twins[labels[each], self._close.labels[each]].append(each)
        asking = [each for twins in close_twins.values() for each in twins[:_MOST_ASKING]]
        pairs, _ = self._candidates(asking, labels)
        return self._needed_links(pairs)

    def _candidates(self, pictures: list[int], labels: np.ndarray) -> tuple[_Places, set[int]]:
        """The pairs to judge, and the crowded pictures, which may have more twins than were listed.

        No picture is paired with one that has its own label.
        """
        asked = np.array(pictures, np.int64)
        found = self._shortlister.candidates(self._scans, asked, labels[asked], labels, _MOST_ALIKE)
        pairs: _Places = {}
        crowded = set()
        for picture, listed in zip(pictures, found, strict=True):
            alike = listed.alike[listed.likenesses > _LEAST_LIKENESS]
            for place, other in enumerate([*listed.voted.tolist(), *alike.tolist()]):
                first, second = sorted([picture, other], key=self._ranks.__getitem__)
                pairs[first, second] = min(place, pairs.get((first, second), place))
            if len(listed.voted) >= MOST_VOTED // 2 or len(alike) == _MOST_ALIKE:
                crowded.add(picture)
        return pairs, crowded

    def _needed_links(self, pairs: _Places, progress: Progress | None = None) -> list[_Link]:
        """The links among some candidates, less those that close twins make needless."""
        links = []
        before = 0

        def report(done: int, _total: int = 0) -> None:
            if progress is not None and pairs:
                progress(before + done, len(pairs))

        for start, end in itertools.pairwise((0, *_ROUNDS)):
            listed = {pair for pair, place in pairs.items() if start <= place < end}
            spared = {pair for pair in listed if self._close.are_joined(*pair)}
            self._spared |= spared
            links += self._links(listed - spared, report)
            report(len(listed))
            before += len(listed)
        return links

    def _links(self, pairs: set[Pair], progress: Progress | None = None) -> list[_Link]:
        """Judge the pairs that are new, and keep the twins and the accepted ones."""
        new = sorted(pairs - self._judged)
        self._judged.update(new)
        rows = np.array(new, np.int64).reshape(-1, 2)
        verdicts = self._judge.verdicts(self._scans, self._scans, rows, progress)
        answers = self._decided.answers(rows)
        is_twin = verdicts["score"] < self._limit
        is_link = np.where(answers, answers == ACCEPTED, is_twin)
        links = []
        for place in np.flatnonzero(is_link).tolist():
            a, b = new[place]
            verdict = verdicts[place]
            shows_only_a_part = verdict["shares"] < 1 - APART / 2
            for side, (picture, twin) in enumerate(((a, b), (b, a))):
                if is_twin[place] and shows_only_a_part[side]:
                    self._pages.note(picture, twin, verdict["boxes"][side])
            is_close = verdict["score"] < _CLOSE * self._limit and not shows_only_a_part.any()
            # A rejection cuts a group somewhere, and with few links it would cut off far more.
            if is_close and not self._rejected:
                self._close.join(a, b)
            is_undecided = not answers[place]
            is_partial = bool(verdict["shares"].min() < _WHOLE)
            ranks = self._ranks[a], self._ranks[b]
            links.append(_Link(is_undecided, is_partial, verdict["score"], ranks, a, b))
        return links

    def _follow(self, link: _Link) -> bool:
        """Join the groups of a link's two pictures, if allowed. Returns whether a group grew."""
        joins_two = not self._groups.are_joined(link.a, link.b)
        if joins_two:
            if not self._may_join(link.a, link.b):
                return False
            number = max(self._numbers[link.a], self._numbers[link.b])
            self._groups.join(link.a, link.b)
            if number >= 0:
                self._numbers[self._groups.members(link.a)] = number
        if not link.is_partial:
            self._copies.join(link.a, link.b)
        return joins_two

    def _may_join(self, a: int, b: int) -> bool:
        both_have_numbers = self._numbers[a] >= 0 and self._numbers[b] >= 0
        if both_have_numbers or (self._is_settled[a] and self._is_settled[b]):
            return False
        if any(self._groups.pairs_between(a, b, self._rejected)):
            return False
        if (a, b) in self._decided:
            return True
        # Prints that lie side by side may still be twins, since a page can show one block twice.
        side_by_side = self._groups.pairs_between(a, b, self._pages.beside)
        if not all(self._could_be_twins(*pair) for pair in side_by_side):
            return False
        witnesses = _witnesses(self._copies, a, b)
        return not witnesses or any(self._could_be_twins(*pair) for pair in witnesses)

    def _judge_witnesses(self, links: list[_Link]) -> None:
        """Judge in one go, and so on all threads, what these links will ask if none is stopped."""
        groups, copies = copy.deepcopy((self._groups, self._copies))
        pairs = []
        for link in links:
            if not groups.are_joined(link.a, link.b):
                are_settled = self._is_settled[link.a] and self._is_settled[link.b]
                if link.is_undecided and not are_settled:
                    pairs += _witnesses(copies, link.a, link.b)[:1]
                groups.join(link.a, link.b)
            if not link.is_partial:
                copies.join(link.a, link.b)
        self._judge.verdicts(self._scans, self._scans, np.array(pairs, np.int64).reshape(-1, 2))

    def _could_be_twins(self, a: int, b: int) -> bool:
        (verdict,) = self._judge.verdicts(self._scans, self._scans, np.array([[a, b]]))
        return bool(verdict["score"] < self._limit or verdict["close"] < _SLACK * self._limit)

    def _number_new_groups(self, names_order: np.ndarray) -> None:
        """A group that was formed again takes a member's former number, if that is still free."""
        fresh = itertools.count(self._former.max(initial=-1) + 1)
        free = set(self._former.tolist()) - set(self._numbers.tolist()) - {-1}
        for picture in names_order.tolist():
            members = self._groups.members(picture)
            if self._numbers[picture] < 0 and len(members) > 1:
                former = free.intersection(self._former[members].tolist())
                number = min(former) if former else next(fresh)
                self._numbers[members] = number
                free.discard(number)
