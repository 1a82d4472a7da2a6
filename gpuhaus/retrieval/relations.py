"""What a grouping knows of its pictures: which belong together, and which share a page."""

import collections
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

APART = 0.25  # two boxes are apart if they share less than this much of the smaller one

Pair: TypeAlias = tuple[int, int]
Partners: TypeAlias = dict[int, set[int]]


def _are_apart(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two boxes, each (left, top, right, bottom), hardly overlap."""
    shared = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0)
    smaller = min((box[2:] - box[:2]).prod() for box in (first, second))
    return bool(shared.prod() < APART * smaller)


class Sets:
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

    def pairs_between(self, a: int, b: int, partners: Partners) -> Iterator[Pair]:
        """The pairs of partners that have one picture in a's set and the other in b's."""
        smaller, larger = sorted([self.members(a), self.members(b)], key=len)
        for member in smaller:
            for other in partners.get(member, ()):
                if self.are_joined(other, larger[0]):
                    yield member, other


class Pages:
    """Which prints lie side by side on some page, going by where the page's twins lie on it."""

    def __init__(self) -> None:
        self.beside: Partners = collections.defaultdict(set)
        self._boxes: dict[int, dict[int, np.ndarray]] = collections.defaultdict(dict)

    def note(self, page: int, twin: int, box: np.ndarray) -> None:
        """Record that a twin shows only this box of a page."""
        box = box.astype(np.float64)
        for other, other_box in self._boxes[page].items():
            if _are_apart(box, other_box):
                self.beside[twin].add(other)
                self.beside[other].add(twin)
        self._boxes[page][twin] = box
