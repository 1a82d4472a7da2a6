"""The outcomes of all cases as tables. No empty or failed case is left out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from gpuhaus.distances.results import SCORES
from gpuhaus.evaluation.scoring import NUMBERS, Outcome, Settings
from gpuhaus.io.output import Destination, as_text, write_table

Row: TypeAlias = dict[str, Any]

_STATUSES = ("ok", "prediction_empty", "reference_empty", "both_empty", "failed")
_OF_TWO_EMPTY_MASKS = [0.0] * 4 + [1.0] * 3 + [0.0] * 2


def _row(outcome: Outcome, settings: Settings, keys: Row, numbers: Sequence[float]) -> Row:
    empties = 4 if outcome.error else (not numbers[-2]) + 2 * (not numbers[-1])
    return {
        "case": as_text(outcome.name),
        **keys,
        **dict(zip(NUMBERS, [""] * len(NUMBERS) if outcome.error else numbers, strict=True)),
        "status": _STATUSES[empties],
        "convention": settings.convention,
        "percentile": settings.percentile,
        "tolerance": settings.tolerance,
        "empty": settings.empty,
        "spacing": " x ".join(f"{each:.7g}" for each in outcome.spacing),
        "unit": as_text(outcome.unit),
        "note": outcome.error or outcome.note,
    }


def with_plain_labels(outcomes: Sequence[Outcome]) -> Sequence[Outcome]:
    """Where every case is binary, its one label is 1, whatever value stood for it."""
    if not all(each.is_binary or each.error for each in outcomes):
        return outcomes
    return [replace(each, rows=[[1, *row[1:]] for row in each.rows]) for each in outcomes]


def case_rows(outcomes: Sequence[Outcome], settings: Settings) -> Iterator[Row]:
    """A row for each case and each label that any case has."""
    labels = settings.labels or sorted({row[0] for each in outcomes for row in each.rows}) or [1]
    for outcome in outcomes:
        found = {label: numbers for label, component, *numbers in outcome.rows if not component}
        for label in labels:
            yield _row(outcome, settings, {"label": label}, found.get(label, _OF_TWO_EMPTY_MASKS))


def component_rows(outcomes: Sequence[Outcome], settings: Settings) -> Iterator[Row]:
    """A row for each connected component of each reference."""
    for outcome in outcomes:
        for label, component, *numbers in outcome.rows:
            if component:
                yield _row(outcome, settings, {"label": label, "component": component}, numbers)


def summary_rows(rows: Sequence[Row]) -> Iterator[Row]:
    """For each label, the cases of each status, and figures over all that did not fail."""
    by_label = defaultdict(list)
    for row in rows:
        by_label[row["label"]].append(row)
    for label, own in by_label.items():
        counts = Counter(row["status"] for row in own)
        scored = [row for row in own if row["status"] != "failed"]
        values = {name: np.array([row[name] for row in scored] or [np.nan]) for name in NUMBERS}
        volumes = values["prediction_volume"] + values["reference_volume"]
        pooled = np.average(values["dice"], weights=volumes if volumes.any() else None)
        yield {
            "label": label,
            "cases": len(own),
            **{status: counts[status] for status in _STATUSES},
            "aggregated_dice": float(pooled),
            **{f"mean_{name}": float(np.mean(values[name])) for name in SCORES},
            **{f"median_{name}": float(np.median(values[name])) for name in SCORES},
        }


def write_tables(
    outcomes: Sequence[Outcome],
    settings: Settings,
    out: Destination,
    summary: Destination = None,
    components: Destination = None,
) -> list[Row]:
    """Write the tables of ``gpuhaus masks`` as CSV, and return the summary's rows."""
    outcomes = with_plain_labels(outcomes)
    rows = list(case_rows(outcomes, settings))
    totals = list(summary_rows(rows))
    write_table(out, list(rows[0]), (row.values() for row in rows))
    if summary:
        write_table(summary, list(totals[0]), (row.values() for row in totals))
    if components:
        columns = ["case", "label", "component", *list(rows[0])[2:]]
        write_table(
            components, columns, (row.values() for row in component_rows(outcomes, settings))
        )
    return totals
