"""The outcomes of all cases as tables. No missed, invented or failed case is left out."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from gpuhaus._core.progress import log
from gpuhaus.distances.results import SCORES
from gpuhaus.evaluation.columns import AMOUNTS, COUNTS, LESION_COUNTS, columns_of, is_distance
from gpuhaus.evaluation.outcomes import NUMBERS, VOLUMES, Outcome
from gpuhaus.evaluation.settings import Key, Settings, folded
from gpuhaus.io.output import Destination, as_text, write_table

Row: TypeAlias = dict[str, Any]

STATUSES = ("ok", "prediction_empty", "reference_empty", "both_empty", "failed")
_FEW_LABELS = 16  # up to this many, every case has a row for every label


def _with_plain_labels(outcomes: Sequence[Outcome]) -> Sequence[Outcome]:
    """Call the label 1 if every case is binary, unless the cases have different colours."""
    colours = {row[0] for each in outcomes for row in each.rows if isinstance(row[0], str)}
    if len(colours) > 1 or not all(each.is_binary or each.error for each in outcomes):
        return outcomes
    return [replace(each, rows=[[1, *row[1:]] for row in each.rows]) for each in outcomes]


def _with_overlaps(numbers: Row) -> Row:
    """A store of format 1 lacks precision and recall, which follow from Dice and the volumes."""
    if "precision" not in numbers:
        predicted, actual = (numbers[name] for name in VOLUMES)
        shared = numbers["dice"] * (predicted + actual) / 2
        numbers["precision"] = shared / predicted if predicted else 0.0
        numbers["recall"] = shared / actual if actual else 0.0
    return numbers


def _means_and_medians(values: np.ndarray) -> tuple[list[float], list[float]]:
    """Of each column's numbers, passing over NaN."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    rising = np.sort(np.vstack([values, np.full(len(counts), np.nan)]), axis=0)
    low, high = rising[[np.maximum(counts - 1, 0) // 2, counts // 2], np.arange(len(counts))]
    means = np.nansum(values, axis=0) / np.where(counts, counts, np.nan)
    return means.tolist(), (low / 2 + high / 2).tolist()


class _Tables:
    def __init__(self, outcomes: Sequence[Outcome], settings: Settings) -> None:
        self._outcomes = _with_plain_labels(outcomes)
        self._settings = settings
        self._columns = list(columns_of(settings))
        self._scores = [name for name in self._columns if name not in AMOUNTS]
        options = settings.options()
        self._of_nothing: Row = dict.fromkeys(self._columns, options.overlap_of_nothing)
        for name in self._columns:
            if name in AMOUNTS:
                self._of_nothing[name] = 0 if name in COUNTS else 0.0
            elif is_distance(name):
                self._of_nothing[name] = options.distance_of_nothing
        # A name is spelt as in the first case that has it.
        spellings = {folded(row[0]): row[0] for each in self._outcomes[::-1] for row in each.rows}
        found = sorted(spellings.values(), key=lambda key: (isinstance(key, str), key))
        self._labels: Sequence[Key] = settings.labels or found or [1]
        self._places = {folded(label): place for place, label in enumerate(self._labels)}
        self._present = [
            {self._places[folded(label)]: own for label, part, own in self._parts(each) if not part}
            for each in self._outcomes
        ]

    def _parts(self, outcome: Outcome) -> Iterator[tuple[Key, int, Row]]:
        """The label, component and numbers of each row in which either mask has anything."""
        for label, component, *values in outcome.rows:
            numbers = dict(zip(outcome.columns, values, strict=True))
            if any(numbers[name] for name in VOLUMES):
                yield label, component, _with_overlaps(numbers)

    def _row(self, outcome: Outcome, label: Key, numbers: Row, **component: int) -> Row:
        settings = self._settings
        cells = [(name, numbers.get(name, "")) for name in self._columns]
        return {
            "case": as_text(outcome.name),
            "label": _label_cell(label),
            **component,
            **dict(cells[: len(NUMBERS)]),
            "status": _status(numbers),
            "convention": settings.convention,
            "percentile": np.ravel(settings.percentile)[0].item(),
            "tolerance": settings.tolerance_of(label),
            "empty": settings.empty,
            "spacing": " x ".join(f"{each:.7g}" for each in outcome.spacing),
            "unit": as_text(outcome.unit),
            "note": outcome.error or outcome.note,
            **dict(cells[len(NUMBERS) :]),
        }

    def case_columns(self, **component: int) -> list[str]:
        return list(self._row(Outcome(""), 1, {}, **component))

    def case_rows(self) -> Iterator[Row]:
        """A row for each case and label. With many labels, rows of two empty masks may be cut."""
        sound = sum(not each.error for each in self._outcomes)
        absent = sound * len(self._labels) - sum(map(len, self._present))
        is_sparse = len(self._labels) > _FEW_LABELS and 2 * absent >= sound * len(self._labels)
        is_sparse &= not self._settings.labels
        if is_sparse:
            log.info(f"left out {absent:,} rows for labels that neither mask of a case has")
        for outcome, present in zip(self._outcomes, self._present, strict=True):
            missing = {} if outcome.error else self._of_nothing
            if is_sparse and not present:
                yield self._row(outcome, "", missing)
            for place in sorted(present) if is_sparse else range(len(self._labels)):
                yield self._row(outcome, self._labels[place], present.get(place, missing))

    def component_rows(self) -> Iterator[Row]:
        """A row for each connected component of each reference."""
        for outcome in self._outcomes:
            for label, component, numbers in self._parts(outcome):
                if component:
                    spelt = self._labels[self._places[folded(label)]]
                    yield self._row(outcome, spelt, numbers, component=component)

    def _summary(self, label: Key, unit: str, present: list[Row], absent: int, failed: int) -> Row:
        counts = Counter(map(_status, present)) + Counter(both_empty=absent, failed=failed)
        values = np.array([[row.get(name, math.nan) for name in self._scores] for row in present])
        values = values.reshape(-1, len(self._scores))
        if self._settings.both_empty == "perfect":
            perfect = [self._of_nothing[name] for name in self._scores]
            values = np.vstack([values, np.tile(perfect, (absent, 1))])
        means, medians = _means_and_medians(values)
        figures = {f"mean_{name}": each for name, each in zip(self._scores, means, strict=True)}
        figures |= {
            f"median_{name}": each for name, each in zip(self._scores, medians, strict=True)
        }
        volumes = [row["prediction_volume"] + row["reference_volume"] for row in present]
        pooled = figures["mean_dice"]
        if present:
            pooled = float(np.average([row["dice"] for row in present], weights=volumes))
        first = [f"{figure}_{name}" for figure in ("mean", "median") for name in SCORES]
        row: Row = {
            "label": _label_cell(label),
            "cases": counts.total(),
            **{status: counts[status] for status in STATUSES},
            "aggregated_dice": pooled,
            **{name: figures.pop(name) for name in first},
            "unit": as_text(unit),
            **figures,
        }
        if self._settings.lesion_iou is not None:
            row |= {name: sum(each[name] for each in present) for name in LESION_COUNTS}
            found, missed, invented = (row[name] for name in LESION_COUNTS)
            total = 2 * found + missed + invented
            row["aggregated_lesions_f1"] = 2 * found / total if total else self._of_nothing["dice"]
        return row

    def summary_rows(self) -> Iterator[Row]:
        """A row for each label and unit. Failed cases count with the commonest unit."""
        units = Counter(each.unit for each in self._outcomes if not each.error)
        groups = defaultdict(list)
        for outcome, present in zip(self._outcomes, self._present, strict=True):
            for place, numbers in present.items():
                groups[place, outcome.unit].append(numbers)
        by_use = units.most_common() or [("", 0)]
        for place, label in enumerate(self._labels):
            for rank, (unit, count) in enumerate(by_use):
                own = groups[place, unit]
                failed = len(self._outcomes) - units.total() if rank == 0 else 0
                yield self._summary(label, unit, own, count - len(own), failed)


def _label_cell(label: Key) -> Key:
    return as_text(label) if isinstance(label, str) else label


def _status(numbers: Row) -> str:
    if not numbers:
        return "failed"
    if numbers["reference_volume"]:
        return "ok" if numbers["prediction_volume"] else "prediction_empty"
    return "reference_empty" if numbers["prediction_volume"] else "both_empty"


def write_tables(
    outcomes: Sequence[Outcome],
    settings: Settings,
    out: Destination,
    summary: Destination = None,
    components: Destination = None,
) -> list[Row]:
    """Write the tables of ``gpuhaus masks`` as CSV.

    Parameters
    ----------
    outcomes : list of Outcome
        The scored cases, from `score_cases`.
    settings : Settings
        The settings that the cases were scored with.
    out : path or None
        The file for the main table, which has a row for each case and label. None is stdout.
    summary : path, optional
        The file for the summary, which has a row for each label and unit of distance.
    components : path, optional
        The file for a table with a row for each connected component of each reference. It needs
        ``per_component=True`` in the settings.

    Returns
    -------
    list of dict
        The summary's rows. Means and medians pass over NaN.

    Raises
    ------
    OSError
        If a file cannot be written. Each appears whole or not at all.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_tables([Outcome("a", error="lost")], Settings(), f"{folder}/m.csv")[0]["failed"]
    1
    """
    tables = _Tables(outcomes, settings)
    totals = list(tables.summary_rows())
    write_table(out, tables.case_columns(), (row.values() for row in tables.case_rows()))
    if summary:
        write_table(summary, list(totals[0]), (row.values() for row in totals))
    if components:
        columns = tables.case_columns(component=0)
        write_table(components, columns, (row.values() for row in tables.component_rows()))
    return totals
