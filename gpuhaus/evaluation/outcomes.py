"""What scoring a case gives, and what only the other cases can settle."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gpuhaus._core.progress import log
from gpuhaus.distances.results import SCORES

VOLUMES = "prediction_volume", "reference_volume"
NUMBERS = (*SCORES, *VOLUMES)

# Kinds of doubt. A side's shade is settled by most of its pictures, and the others by any one case.
VOID = "void"
NAMES = "names"
NUMBERING = "numbering"
BACKGROUND = "background"
PREDICTED_BACKGROUND = "the prediction's background"
SHADES = {"prediction": "the prediction's shade", "reference": "the reference's shade"}


@dataclass
class Findings:
    """What a case's files show of how the data set is to be read, and what they leave open."""

    notes: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # each kind's error, unless it is settled
    evidence: list[str] = field(default_factory=list)  # the kinds that this case helps to settle
    numbering: dict[str, int] = field(default_factory=dict)  # of segments that paired by number


@dataclass
class Outcome:
    """The result of scoring one case. `write_tables` turns these into tables.

    Attributes
    ----------
    name : str
        The case's name.
    error : str
        Why the case could not be scored, or "" if it was.
    note : str
        What was done to compare the files, such as "resampled".
    spacing : list of float
        The distance between voxels that was used, in the order of the reference's axes.
    unit : str
        The unit of the spacing and of the distances.
    is_binary : bool
        Whether both files were taken as binary masks.
    rows : list of list
        For each label and component: the label, the component's number or 0 for the whole label,
        and then a value for each of `columns`.
    columns : list of str
        The names of those values.
    doubts, evidence, numbering : dict, list and dict
        What the case leaves open, and what it shows, about how the data set's files are meant.
        `score_cases` has already weighed these against the other cases.
    """

    name: str
    error: str = ""
    note: str = ""
    spacing: list[float] = field(default_factory=list)
    unit: str = ""
    is_binary: bool = False
    rows: list[list[Any]] = field(default_factory=list)
    columns: list[str] = field(default_factory=lambda: list(NUMBERS))
    doubts: dict[str, str] = field(default_factory=dict)
    evidence: list[str] = field(default_factory=list)
    numbering: dict[str, int] = field(default_factory=dict)


def logged(outcome: Outcome) -> Outcome:
    """Say at once that a case has failed, since the others may take long."""
    if outcome.error:
        log.info(f"error: case {outcome.name}: {outcome.error}")
    return outcome


def _segment_numbers(outcomes: Sequence[Outcome]) -> dict[str, set[int]]:
    numbers = defaultdict(set)
    for each in outcomes:
        for name, number in each.numbering.items():
            numbers[name].add(number)
    return numbers


def unsettled(outcomes: Sequence[Outcome]) -> list[str]:
    """For each case of a data set, the error of a doubt that no other case settles, or ""."""
    evidence = Counter(kind for each in outcomes for kind in each.evidence)
    doubted = Counter(kind for each in outcomes for kind in each.doubts)
    numbers = _segment_numbers(outcomes)

    def errors(outcome: Outcome) -> list[str]:
        found = [
            error
            for kind, error in outcome.doubts.items()
            if evidence[kind] <= (doubted[kind] if kind in SHADES.values() else 0)
        ]
        return found + [
            f"the segment {name} has different numbers in different cases, and only one side has "
            f"names; say which number it stands for, as in --names '{name}=1'"
            for name in outcome.numbering
            if len(numbers[name]) > 1
        ]

    return [next(iter(errors(each)), "") for each in outcomes]


def settled(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """A whole data set's outcomes, in which a case fails if the others do not settle its doubts."""
    numbers = _segment_numbers(outcomes)

    def numbered(rows: list[list[Any]]) -> list[list[Any]]:
        """A segment scored against an empty file kept its name. Use other cases' number for it."""
        labels = {row[0]: min(numbers.get(row[0], [row[0]])) for row in rows}
        is_sound = len(set(labels.values())) == len(labels)
        return [[labels[label], *rest] for label, *rest in rows] if is_sound else rows

    results = []
    for outcome, error in zip(outcomes, unsettled(outcomes), strict=True):
        if error:
            results.append(logged(Outcome(outcome.name, error=error)))
        else:
            results.append(replace(outcome, doubts={}, rows=numbered(outcome.rows)))
    return results
