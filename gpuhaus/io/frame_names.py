"""What the names of two cameras' frames say about which belong together."""

import itertools
import re
import statistics
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

_LEAST_REGULAR = 0.6  # of the steps, for numbers to be a count or a clock
_LEAST_CLOCK = 10_000  # such a number may be hhmmss, which leaps at each minute
_LONGEST_DROP = 30  # frames, in a clock's numbers


def _stems(names: Sequence[str]) -> list[str]:
    return [str(PurePosixPath(name).with_suffix("")) for name in names]


def _numbers(stem: str) -> tuple[int, ...]:
    """Seconds since 1970 are one number with their decimals."""
    return tuple(map(int, re.findall(r"\d+", re.sub(r"(?<=\d{9})\.(?=\d)", "", stem))))


def _keys(names: Sequence[str]) -> list[Any]:
    """The numbers that vary from name to name, if they tell all apart; or else the stems."""
    stems = _stems(names)
    rows = list(map(_numbers, stems))
    if len(set(map(len, rows))) > 1 or not rows[0] or len(set(rows)) < len(rows):
        return stems
    varying = [column for column in zip(*rows, strict=True) if len(set(column)) > 1]
    # Where names have both a count and a time, the count is what two cameras share.
    if rising := [column for column in varying if list(column) == sorted(set(column))]:
        varying = [min(rising, key=max)]
    return list(zip(*varying, strict=True)) or [rows[0][-1:]]


def _shared_keys(first: Sequence[str], second: Sequence[str]) -> list[list[Any]]:
    """By whole stems where the two folders name their frames alike."""
    stems = [_stems(first), _stems(second)]
    return [_keys(first), _keys(second)] if set(stems[0]).isdisjoint(stems[1]) else stems


def common_places(first: Sequence[str], second: Sequence[str]) -> tuple[list[int], list[int]]:
    """The places, in each list, of the frames that both have."""
    own, theirs = _shared_keys(first, second)
    places = {key: place for place, key in enumerate(theirs)}
    kept = [place for place, key in enumerate(own) if key in places]
    return kept, [places[own[place]] for place in kept]


def _strides(keys: Sequence[Any]) -> list[int] | None:
    """How many frames each step passes, if the names have one number that rises evenly."""
    if len(keys) < 3 or not all(isinstance(key, tuple) and len(key) == 1 for key in keys):
        return None
    steps = [after - before for (before,), (after,) in itertools.pairwise(keys)]
    if (usual := statistics.median_low(steps)) <= 0:
        return None
    strides = [round(step / usual) for step in steps]
    if keys[-1][0] >= _LEAST_CLOCK:
        strides = [1 if stride > _LONGEST_DROP else stride for stride in strides]
    return strides if strides.count(1) >= _LEAST_REGULAR * len(strides) else None


def out_of_step(first: Sequence[str], second: Sequence[str]) -> str:
    """Why the names show that pairing by order is wrong, or nothing."""
    own, theirs = _shared_keys(first, second)
    if own == theirs:
        return ""
    strides = _strides(_keys(first)), _strides(_keys(second))
    keep_pace = strides[0] is not None and strides[0] == strides[1]
    counts_from_0_and_1 = keep_pace and {own[0], theirs[0]} == {(0,), (1,)}
    is_clock = isinstance(own[-1], tuple) and own[-1][-1] >= _LEAST_CLOCK
    shared = len(set(own) & set(theirs))
    # Two clocks may agree by chance now and then.
    are_named_alike = shared > (len(own) // 2 if is_clock else 0)
    if are_named_alike and not counts_from_0_and_1:
        for place, (key, other) in enumerate(zip(own, theirs, strict=False)):
            if key != other:
                return f"{first[place]} would meet {second[place]}"
        longer = max(first, second, key=len)
        return f"{longer[min(len(first), len(second))]} has no partner"
    if strides[0] and strides[1]:
        for place, (stride, other) in enumerate(zip(strides[0], strides[1], strict=False)):
            if stride != other:
                names = first if stride > other else second
                return f"a frame is missing between {names[place]} and {names[place + 1]}"
    return ""
