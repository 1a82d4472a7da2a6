"""The tables, the summary and the exit status of `gpuhaus masks`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TextIO

import typer

from gpuhaus.cli import messages
from gpuhaus.distances.results import SCORES
from gpuhaus.evaluation import tables
from gpuhaus.evaluation.scoring import Outcome, Settings

Summary = Annotated[Path | None, typer.Option(help="Also write the metrics' summary, as CSV.")]
Components = Annotated[
    Path | None, typer.Option(help="Also write a CSV row for each reference's components.")
]


def write(
    outcomes: Sequence[Outcome],
    settings: Settings,
    out: Path | None,
    summary: Path | None = None,
    components: Path | None = None,
) -> None:
    """Write the tables, and show the summary."""
    totals = tables.write_tables(outcomes, settings, out, summary, components)
    for note in sorted({outcome.note.partition(",")[0] for outcome in outcomes} - {""}):
        names = [outcome.name for outcome in outcomes if outcome.note.startswith(note)]
        messages.say(f"{note}: {messages.some_of(names)}")
    units = " and ".join(sorted({outcome.unit for outcome in outcomes} - {""})) or "none"
    messages.say(
        f"convention {settings.convention}, percentile {settings.percentile:g}, tolerance "
        f"{settings.tolerance:g}, empty {settings.empty}; unit of distance: {units}"
    )
    _show(totals, sys.stderr)


def _show(totals: list[tables.Row], file: TextIO) -> None:
    for row in totals:
        kinds = list(row)[2:7]
        counts = ", ".join(f"{row[kind]} {kind.replace('_', ' ')}" for kind in kinds if row[kind])
        print(
            f"label {row['label']}: {counts}; aggregated Dice {row['aggregated_dice']:.6f}",
            file=file,
        )
        if row["failed"] < row["cases"]:
            print(
                " " * 8 + "".join(f"{name:>{max(len(name) + 2, 9)}}" for name in SCORES), file=file
            )
            for figure in ("mean", "median"):
                cells = (f"{row[f'{figure}_{name}']:{max(len(name) + 2, 9)}.4g}" for name in SCORES)
                print(f"  {figure:<6}{''.join(cells)}", file=file)


def exit_on_failures(outcomes: Sequence[Outcome]) -> None:
    """Status 1 if some cases failed, and 2 if all did."""
    if failed := [outcome.name for outcome in outcomes if outcome.error]:
        messages.say(
            f"error: {len(failed)} of {len(outcomes)} cases failed: {messages.some_of(failed)}"
        )
        raise typer.Exit(2 if len(failed) == len(outcomes) else 1)
