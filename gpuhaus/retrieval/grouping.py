"""Join twins into groups that do not chain.

A link is a pair of twins. Links are followed best first: those that a person accepted, then those
between whole prints, then those from a print to its page. A link joins two groups unless

- a person rejected a pair between the two groups;
- some page shows a print of each group side by side, and those two prints differ; or
- no other pair of the two prints' copies confirms it.

The last two do not stop a link that a person accepted.
"""

import collections
import itertools
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from gpuhaus._core.progress import Progress
from gpuhaus.retrieval.candidates import MOST_VOTED, Shortlister
from gpuhaus.retrieval.decisions import ACCEPTED, REJECTED, Decided
from gpuhaus.retrieval.verdicts import Judge
from gpuhaus.scans.collection import Scans

_MOST_ALIKE = 4  # candidates that a picture's outline may add
_LEAST_LIKENESS = 0.85  # of such a candidate's outline
_WHOLE = 0.65  # a link is partial if either picture shows less than this share of the other
_SLACK = 1.25  # a score under so many times the limit neither makes twins nor denies them
_APART = 0.25  # two boxes are apart if they share less than this much of the smaller one
_WITNESSES = 2  # the most other pairs that are asked to confirm a link

_Pair: TypeAlias = tuple[int, int]
_Partners: TypeAlias = dict[int, set[int]]


class _Link(NamedTuple):
    """A pair of twins. Sorting puts the best link first."""

    is_undecided: bool
    is_partial: bool
    score: float
    ranks: _Pair  # so that no tie depends on the order of the files
    a: int
    b: int


def _are_apart(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two boxes, each (left, top, right, bottom), hardly overlap."""
    shared = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0)
    smaller = min((box[2:] - box[:2]).prod() for box in (first, second))
    return bool(shared.prod() < _APART * smaller)


class _Sets:
    """Disjoint sets of pictures. Two pictures are in one set if their `labels` are equal."""

    def __init__(self, count: int) -> None:
        self.labels = np.arange(count)
        self._members: dict[int, list[int]] = {}

    def members(self, picture: int) -> list[int]:
        """A picture's set, in the order of joining. When two sets join, the larger goes first."""
        return self._members.get(self.labels[picture], [picture])

    def are_joined(self, a: int, b: int) -> bool:
        return bool(self.labels[a] == self.labels[b])

    def join(self, a: int, b: int) -> None:
        if self.are_joined(a, b):
            return
        larger, smaller = sorted([self.members(a), self.members(b)], key=len, reverse=True)
        self._members.pop(self.labels[smaller[0]], None)
        self.labels[smaller] = self.labels[larger[0]]
        larger += smaller
        self._members[self.labels[a]] = larger

    def pairs_between(self, a: int, b: int, partners: _Partners) -> Iterator[_Pair]:
        """The pairs of partners that have one picture in a's set and the other in b's."""
        smaller, larger = sorted([self.members(a), self.members(b)], key=len)
        for member in smaller:
            for other in partners.get(member, ()):
                if self.are_joined(other, larger[0]):
                    yield member, other


class _Pages:
    """Which prints lie side by side on some page, going by where the page's twins lie on it."""

    def __init__(self) -> None:
        self.beside: _Partners = collections.defaultdict(set)
        self._boxes: dict[int, dict[int, np.ndarray]] = collections.defaultdict(dict)

    def note(self, page: int, twin: int, box: np.ndarray) -> None:
        """Record that a twin shows only this box of a page."""
        box = box.astype(np.float64)
        for other, other_box in self._boxes[page].items():
            if _are_apart(box, other_box):
                self.beside[twin].add(other)
                self.beside[other].add(twin)
        self._boxes[page][twin] = box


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
        self._rejected: _Partners = collections.defaultdict(set)
        for (a, b), answer in decided.items():
            if answer == REJECTED:
                self._rejected[a].add(b)

        self._former = np.pad(known, (0, len(scans) - len(known)), constant_values=-1)
        self._is_settled = _settled(self._former, len(known), decided)
        self._numbers = np.where(self._is_settled, self._former, -1)
        self._groups = _Sets(len(scans))
        first_members: dict[int, int] = {}
        for picture in np.flatnonzero(self._numbers >= 0).tolist():
            self._groups.join(first_members.setdefault(known[picture], picture), picture)

        self._copies = _Sets(len(scans))  # within a group, the pictures that whole links join
        self._pages = _Pages()
        self._judged: set[_Pair] = set()

    def numbers(self, names_order: np.ndarray, progress: Progress | None) -> np.ndarray:
        """Each picture's group, or -1. New groups are numbered in the order of their first name."""
        links, crowded = self._first_links(progress)
        while links:
            grown = [link.a for link in sorted(links) if self._follow(link)]
            links = self._links_past_own_group(crowded, grown)
        self._number_new_groups(names_order)
        return self._numbers

    def _first_links(self, progress: Progress | None) -> tuple[list[_Link], set[int]]:
        """The links of the pictures that are not settled, and those that may have more."""
        own_labels = np.arange(len(self._scans))
        unsettled = [each for each in self._order.tolist() if not self._is_settled[each]]
        pairs, crowded = self._candidates(unsettled, own_labels)
        accepted = self._decided.accepted().tolist()
        pairs |= {(a, b) for a, b in accepted if self._ranks[a] < self._ranks[b]}
        links = self._links(pairs, progress)
        # A settled twin's own links are needed too: they tell what else is on its page.
        linked = {each for link in links for each in (link.a, link.b)}
        if settled := sorted(each for each in linked if self._is_settled[each]):
            pairs, _ = self._candidates(settled, own_labels)
            links += self._links(pairs)
        return links, crowded

    def _links_past_own_group(self, crowded: set[int], grown: list[int]) -> list[_Link]:
        """Many copies of a print fill its short list, so it looks again once they are its group."""
        labels = self._groups.labels
        grown_labels = set(labels[grown].tolist())
        asking = [
            each
            for each in sorted(crowded)
            if labels[each] in grown_labels and len(self._groups.members(each)) >= _MOST_ALIKE
        ]
        pairs, _ = self._candidates(asking, labels)
        return self._links(pairs)

    def _candidates(self, pictures: list[int], labels: np.ndarray) -> tuple[set[_Pair], set[int]]:
        """The pairs to judge, and the crowded pictures, which may have more twins than were listed.

        No picture is paired with one that has its own label.
        """
        asked = np.array(pictures, np.int64)
        found = self._shortlister.candidates(self._scans, asked, labels[asked], labels, _MOST_ALIKE)
        pairs = set()
        crowded = set()
        for picture, listed in zip(pictures, found, strict=True):
            alike = listed.alike[listed.likenesses > _LEAST_LIKENESS]
            for other in (*listed.voted.tolist(), *alike.tolist()):
                first, second = sorted([picture, other], key=self._ranks.__getitem__)
                pairs.add((first, second))
            if len(listed.voted) >= MOST_VOTED // 2 or len(alike) == _MOST_ALIKE:
                crowded.add(picture)
        return pairs, crowded

    def _links(self, pairs: set[_Pair], progress: Progress | None = None) -> list[_Link]:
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
            for side, (picture, twin) in enumerate(((a, b), (b, a))):
                shows_only_a_part = verdict["shares"][side] < 1 - _APART / 2
                if is_twin[place] and shows_only_a_part:
                    self._pages.note(picture, twin, verdict["boxes"][side])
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
        return self._is_confirmed(a, b)

    def _witnesses(self, picture: int) -> list[int]:
        """A few other copies of a picture, or the picture itself if it has none."""
        first_copies = self._copies.members(picture)[: _WITNESSES + 1]
        return [each for each in first_copies if each != picture] or [picture]

    def _is_confirmed(self, a: int, b: int) -> bool:
        """Whether other copies of the two could be twins too. It is true if there are none."""
        of_a = self._witnesses(a)
        of_b = self._witnesses(b)
        if of_a == [a] and of_b == [b]:
            return True
        tries = min(_WITNESSES, max(len(of_a), len(of_b)))
        return any(
            self._could_be_twins(of_a[turn % len(of_a)], of_b[turn % len(of_b)])
            for turn in range(tries)
        )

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
