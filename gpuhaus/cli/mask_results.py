"""The tables, the summary and the exit status of `gpuhaus masks`."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from gpuhaus.cli import messages
from gpuhaus.distances.results import SCORES
from gpuhaus.evaluation import tables
from gpuhaus.evaluation.outcomes import Outcome
from gpuhaus.evaluation.settings import Settings
from gpuhaus.io.output import printable

Summary = Annotated[
    Path | None, typer.Option(help="Also write each label's means and medians to this CSV file.")
]
Components = Annotated[
    Path | None,
    typer.Option(
        help="Also write a row for each connected component of each reference to this CSV file."
    ),
]

_MOST_SHOWN = 32


def write(
    outcomes: Sequence[Outcome],
    settings: Settings,
    out: Path | None,
    summary: Path | None = None,
    components: Path | None = None,
) -> None:
    """Write the tables, and show the summary."""
    totals = tables.write_tables(outcomes, settings, out, summary, components)
    noted = defaultdict(list)
    for outcome in outcomes:
        for note in filter(None, outcome.note.split("; ")):
            noted[note].append(outcome.name)
    for note, names in sorted(noted.items()):
        messages.say(f"{note}: {messages.some_of(names)}")
    units = sorted({outcome.unit for outcome in outcomes} - {""})
    messages.say(
        f"convention {settings.convention}, percentile {_listed(settings.percentile)}, tolerance "
        f"{_listed(settings.tolerance)}, empty {settings.empty}; unit of distance: "
        f"{' and '.join(units) or 'none'}"
    )
    if len(units) > 1:
        messages.say("each unit has its own summary; give --spacing to put all cases in one unit")
    for row in totals[:_MOST_SHOWN]:
        _show(row, settings, f" ({row['unit']})" if len(units) > 1 else "")
    if len(totals) > _MOST_SHOWN:
        messages.say(f"and {len(totals) - _MOST_SHOWN:,} more labels, which --summary writes")


def _listed(values: float | tuple[float, ...]) -> str:
    return ",".join(f"{each:g}" for each in np.ravel(values))


def _show(row: tables.Row, settings: Settings, unit: str) -> None:
    counts = [f"{row[kind]} {kind.replace('_', ' ')}" for kind in tables.STATUSES if row[kind]]
    lines = [
        f"label {printable(str(row['label']))}{unit}: {', '.join(counts)}; "
        f"aggregated Dice {row['aggregated_dice']:.6f}"
    ]
    if row["failed"] < row["cases"]:
        widths = {name: max(len(name) + 2, 9) for name in SCORES}
        headings = (f"{name:>{width}}" for name, width in widths.items())
        lines.append(f"  {'':<6}{''.join(headings)}")
        for figure in ("mean", "median"):
            cells = (f"{row[f'{figure}_{name}']:{width}.4g}" for name, width in widths.items())
            lines.append(f"  {figure:<6}{''.join(cells)}")
    if settings.empty == "nan" and (misses := row["prediction_empty"] + row["reference_empty"]):
        lines.append(f"  the distances leave out {misses} missed or invented, as --empty is nan")
    if settings.lesion_iou is not None:
        lines.append(
            f"  lesions: {row['lesions_found']} found, {row['lesions_missed']} missed, "
            f"{row['lesions_invented']} invented; F1 {row['aggregated_lesions_f1']:.4g}"
        )
    print(*lines, sep="\n", file=sys.stderr)


def exit_on_failures(outcomes: Sequence[Outcome]) -> None:
    """Status 1 if some cases failed, and 2 if all did."""
    if failed := [outcome.name for outcome in outcomes if outcome.error]:
        messages.say(
            f"error: {len(failed)} of {len(outcomes)} cases failed: {messages.some_of(failed)}"
        )
        raise typer.Exit(2 if len(failed) == len(outcomes) else 1)
