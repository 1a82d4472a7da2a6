"""Join twins into groups that do not chain.

Links are taken best first: those that a reader accepted, then those between whole prints, then
those of a print to its page. No link joins two groups between which a reader rejected a pair. One
that no reader accepted must also be confirmed by the groups' first members, and no picture may show
two different prints of the two groups side by side.
"""

import collections
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuhaus._core.progress import Progress
from gpuhaus.retrieval.candidates import MOST_VOTED, Shortlister
from gpuhaus.retrieval.decisions import ACCEPTED, REJECTED, Decided
from gpuhaus.retrieval.verdicts import Judge
from gpuhaus.scans.collection import Scans

_MOST_ALIKE = 4
_LEAST_LIKENESS = 0.85
_WHOLE = 0.65  # of each print, that the other shows
_SLACK = 1.25  # times the limit: a score that does not make twins, and does not deny them
_APART = 0.25  # of the smaller of two parts of one picture, that the other covers
_WITNESSES = 2


class Link(NamedTuple):
    is_undecided: bool
    is_partial: bool
    score: float
    ranks: tuple[int, int]  # so that no tie depends on the order of the files
    a: int
    b: int


def _are_apart(first: np.ndarray, second: np.ndarray) -> bool:
    """Of two boxes."""
    both = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0)
    smaller = min((box[2:] - box[:2]).prod() for box in (first, second))
    return bool(both.prod() < _APART * smaller)


class _Sets:
    """Disjoint sets of pictures. Each lists its members as they joined, the larger set's first."""

    def __init__(self, count: int) -> None:
        self.labels = np.arange(count)
        self._members: dict[int, list[int]] = {}

    def of(self, picture: int) -> list[int]:
        return self._members.get(self.labels[picture], [picture])

    def join(self, a: int, b: int) -> None:
        if self.labels[a] != self.labels[b]:
            larger, smaller = sorted([self.of(a), self.of(b)], key=len, reverse=True)
            self._members.pop(self.labels[smaller[0]], None)
            self.labels[smaller] = self.labels[larger[0]]
            larger += smaller
            self._members[self.labels[a]] = larger


class Grouping:
    """The groups of a collection, of which the first pictures may have their numbers already."""

    def __init__(
        self,
        scans: Scans,
        order: np.ndarray,
        judge: Judge,
        limit: float,
        numbers: np.ndarray,
        decided: Decided,
    ) -> None:
        self._scans = scans
        self._judge = judge
        self._limit = limit
        self._order = order
        self._ranks = dict(zip(order.tolist(), itertools.count()))
        self._decided = decided
        self._former = np.pad(numbers, (0, len(scans) - len(numbers)), constant_values=-1)
        self._is_placed = np.arange(len(scans)) < len(numbers)
        # The groups that a decision touches are formed again.
        touched = [a for a, _ in decided]
        self._is_placed &= ~np.isin(self._former, self._former[touched]) | (self._former < 0)
        self._is_placed[touched] = False
        self._groups = _Sets(len(scans))
        self._designs = _Sets(len(scans))  # within the groups: pictures that show all the same
        self._numbers = np.where(self._is_placed, self._former, -1)
        firsts: dict[int, int] = {}
        for picture in np.flatnonzero(self._numbers >= 0).tolist():
            self._groups.join(firsts.setdefault(numbers[picture], picture), picture)
        self._judged: set[tuple[int, int]] = set()
        self._parts: dict[int, dict[int, np.ndarray]] = collections.defaultdict(dict)
        self._beside: dict[int, set[int]] = collections.defaultdict(set)  # on some page
        self._rejected: dict[int, set[int]] = collections.defaultdict(set)
        for (a, b), answer in decided.items():
            if answer == REJECTED:
                self._rejected[a].add(b)

    def _note_part(self, picture: int, twin: int, box: np.ndarray) -> None:
        """A twin shows this part of a picture. Those that show other parts lie beside it."""
        box = box.astype(np.float64)
        for other, own in self._parts[picture].items():
            if _are_apart(box, own):
                self._beside[twin].add(other)
                self._beside[other].add(twin)
        self._parts[picture][twin] = box

    def _links(self, pairs: set[tuple[int, int]], progress: Progress | None) -> Iterator[Link]:
        new = sorted(pairs - self._judged)
        self._judged.update(new)
        listed = np.array(new, np.int64).reshape(-1, 2)
        verdicts = self._judge.verdicts(self._scans, self._scans, listed, progress)
        answers = self._decided.answers(listed)
        is_twin = verdicts["score"] < self._limit
        for place in np.flatnonzero(np.where(answers, answers == ACCEPTED, is_twin)).tolist():
            (a, b) = new[place]
            verdict = verdicts[place]
            for side, (picture, twin) in enumerate(((a, b), (b, a))):
                if is_twin[place] and verdict["shares"][side] < 1 - _APART / 2:
                    self._note_part(picture, twin, verdict["boxes"][side])
            is_partial = bool(verdict["shares"].min() < _WHOLE)
            ranks = self._ranks[a], self._ranks[b]
            yield Link(not answers[place], is_partial, verdict["score"], ranks, a, b)

    def _could_be_twins(self, a: int, b: int) -> bool:
        (verdict,) = self._judge.verdicts(self._scans, self._scans, np.array([[a, b]]))
        return bool(verdict["score"] < self._limit or verdict["close"] < _SLACK * self._limit)

    def _between(self, a: int, b: int, partners: dict[int, set[int]]) -> Iterator[tuple[int, int]]:
        """The pairs of partners that have one end in a's group and one in b's."""
        labels = self._groups.labels
        fewer, more = sorted([self._groups.of(a), self._groups.of(b)], key=len)
        for member in fewer:
            for other in partners.get(member, ()):
                if labels[other] == labels[more[0]]:
                    yield member, other

    def _is_confirmed(self, a: int, b: int) -> bool:
        """By another pair from the same two designs, if there is any."""
        sides = [
            [each for each in self._designs.of(own)[: _WITNESSES + 1] if each != own] or [own]
            for own in (a, b)
        ]
        if sides == [[a], [b]]:
            return True
        turns = range(min(_WITNESSES, max(map(len, sides))))
        return any(
            self._could_be_twins(*(side[turn % len(side)] for side in sides)) for turn in turns
        )

    def _may_join(self, a: int, b: int) -> bool:
        if self._is_placed[[a, b]].all() or min(self._numbers[a], self._numbers[b]) >= 0:
            return False
        if any(self._between(a, b, self._rejected)):
            return False
        if (a, b) in self._decided:
            return True
        # A page may show one block twice.
        if not all(self._could_be_twins(*pair) for pair in self._between(a, b, self._beside)):
            return False
        return self._is_confirmed(a, b)

    def _follow(self, link: Link) -> bool:
        """Whether it joined two groups."""
        a = link.a
        b = link.b
        is_new = self._groups.labels[a] != self._groups.labels[b]
        if is_new:
            if not self._may_join(a, b):
                return False
            number = max(self._numbers[a], self._numbers[b])
            self._groups.join(a, b)
            if number >= 0:
                self._numbers[self._groups.of(a)] = number
        if not link.is_partial:
            self._designs.join(a, b)
        return bool(is_new)

    def _pairs(
        self, shortlister: Shortlister, chosen: list[int], labels: np.ndarray
    ) -> tuple[set[tuple[int, int]], set[int]]:
        """The pairs to judge, and the pictures that may have more twins than were listed."""
        asked = np.array(chosen, np.int64)
        found = shortlister.candidates(self._scans, asked, labels[asked], labels, _MOST_ALIKE)
        pairs = set()
        crowded = set()
        for picture, each in zip(chosen, found, strict=True):
            alike = each.alike[each.likenesses > _LEAST_LIKENESS]
            for other in (*each.voted.tolist(), *alike.tolist()):
                first, second = sorted([picture, other], key=self._ranks.__getitem__)
                pairs.add((first, second))
            if len(each.voted) >= MOST_VOTED // 2 or len(alike) == _MOST_ALIKE:
                crowded.add(picture)
        return pairs, crowded

    def numbers(
        self, shortlister: Shortlister, names_order: np.ndarray, progress: Progress | None
    ) -> np.ndarray:
        """Each picture's group, or -1. New groups are numbered in the order of their first name."""
        alone = np.arange(len(self._scans))
        pending = [each for each in self._order.tolist() if not self._is_placed[each]]
        pairs, crowded = self._pairs(shortlister, pending, alone)
        accepted = self._decided.accepted().tolist()
        pairs |= {(a, b) for a, b in accepted if self._ranks[a] < self._ranks[b]}
        links = list(self._links(pairs, progress))
        # What is known of a placed twin, such as the other prints on its page, is needed again.
        ends = {each for link in links for each in (link.a, link.b)}
        if placed := [each for each in ends if self._is_placed[each]]:
            links += self._links(self._pairs(shortlister, sorted(placed), alone)[0], None)
        while links:
            grown = [link.a for link in sorted(links) if self._follow(link)]
            # Many copies of a print hide its other twins, so those look again, past their group.
            labels = self._groups.labels
            changed = set(labels[grown].tolist())
            pending = [
                each
                for each in sorted(crowded)
                if labels[each] in changed and len(self._groups.of(each)) >= _MOST_ALIKE
            ]
            links = list(self._links(self._pairs(shortlister, pending, labels)[0], None))
        following = itertools.count(self._former.max(initial=-1) + 1)
        free = set(self._former.tolist()) - set(self._numbers.tolist()) - {-1}
        for picture in names_order.tolist():
            if self._numbers[picture] < 0 and len(members := self._groups.of(picture)) > 1:
                former = free.intersection(self._former[members].tolist())
                self._numbers[members] = number = min(former) if former else next(following)
                free.discard(number)
        return self._numbers
