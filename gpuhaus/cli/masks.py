"""`gpuhaus masks`."""

import contextlib
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, TextIO

import numpy as np
import typer

from gpuhaus._backend.threads import for_each
from gpuhaus.cli import messages, options
from gpuhaus.distances.scoring import SCORES, Convention, Empty
from gpuhaus.evaluation import tables
from gpuhaus.evaluation.case import Inspector, Outcome, Settings, score_case
from gpuhaus.io import output
from gpuhaus.io.cases import ANY_NAME, Case, find_cases

_Pattern = Annotated[
    str,
    typer.Option(help="Where the case is in these names, such as '{case}_mask'. * is any text."),
]


def masks(
    predictions: Annotated[Path, typer.Argument(help="A file, or a folder of them.")],
    references: Annotated[Path, typer.Argument(help="Their ground truth.")],
    out: options.Table = None,
    summary: Annotated[Path | None, typer.Option(help="Also write the summary, as CSV.")] = None,
    components: Annotated[
        Path | None, typer.Option(help="Also write a CSV row for each reference's components.")
    ] = None,
    pictures: Annotated[
        Path | None, typer.Option(help="Draw each case's errors into this new folder.")
    ] = None,
    prediction_pattern: _Pattern = ANY_NAME,
    reference_pattern: _Pattern = ANY_NAME,
    labels: Annotated[
        str | None,
        typer.Option(metavar="1,2,...", help="The labels to score. [default: all but 0]"),
    ] = None,
    binary: Annotated[bool, typer.Option("--binary", help="Take all labels as one mask.")] = False,
    spacing: Annotated[
        str | None,
        typer.Option(
            metavar="A,B[,C]", help="In place of the headers', in the reference's order of axes."
        ),
    ] = None,
    resample: Annotated[
        bool,
        typer.Option("--resample", help="Move a prediction on another grid onto its reference's."),
    ] = False,
    as_stored: Annotated[
        bool,
        typer.Option(
            "--as-stored", help="Compare voxel for voxel, whatever the prediction's header says."
        ),
    ] = False,
    percentile: Annotated[float, typer.Option(help="For hd_percentile.")] = 95,
    tolerance: Annotated[float, typer.Option(help="For surface_dice, in the spacing's unit.")] = 1,
    convention: Annotated[
        Convention, typer.Option(help="Whose numbers to give.")
    ] = "metrics-reloaded",
    empty: Annotated[Empty, typer.Option(help="The distances where one mask is empty.")] = "inf",
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Score segmentations: Hausdorff and surface distances, surface Dice, Dice and IoU.

    Reads NIfTI, NRRD, TIFF, PNG and .npy label maps, and writes a row for each case and label.
    If a case fails, the others are still written, and the exit status is not 0.
    """
    settings = Settings(
        labels=tuple(dict.fromkeys(options.numbers(labels, int, "--labels"))) or None,
        binary=binary,
        spacing=options.numbers(spacing, float, "--spacing") or None,
        resample=resample,
        as_stored=as_stored,
        percentile=percentile,
        tolerance=tolerance,
        convention=convention,
        empty=empty,
        per_component=components is not None,
    )
    cases = find_cases(predictions, references, (prediction_pattern, reference_pattern))
    inputs = [file for case in cases for file in case.predictions + case.references]
    output.check_destinations([out or output.STDOUT, summary, components], inputs, pictures)
    with options.computing_on(device, threads), _drawing_into(pictures) as draw:
        outcomes = _score_all(cases, settings, draw)
        write_results(outcomes, settings, out, summary, components)
    exit_on_failures(outcomes)


@contextlib.contextmanager
def _drawing_into(folder: Path | None) -> Iterator[Inspector | None]:
    if folder is None:
        yield None
        return
    from gpuhaus.evaluation.pictures import error_figure

    drawing = threading.Lock()  # Matplotlib's threads would share its fonts

    def draw(outcome: Outcome, prediction: np.ndarray, reference: np.ndarray) -> None:
        with drawing:
            if figure := error_figure(
                outcome, prediction, reference, messages.printable(outcome.name)
            ):
                path = draft / f"{outcome.name.lstrip('./')}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                figure.savefig(path)

    with output.new_folder(folder) as draft:
        yield draw
    messages.say(f"drew the errors into {folder}")


def _score_all(cases: list[Case], settings: Settings, draw: Inspector | None) -> list[Outcome]:
    outcomes, reporting = dict[int, Outcome](), threading.Lock()

    def score(index: int) -> None:
        outcomes[index] = outcome = score_case(cases[index], settings, draw)
        with reporting:
            if outcome.error:
                messages.say(f"error: case {outcome.name}: {outcome.error}")
            progress(len(outcomes), len(cases))

    with messages.progress("scoring") as progress:
        for_each(score, range(len(cases)))
    return [outcomes[index] for index in range(len(cases))]


def write_results(
    outcomes: Sequence[Outcome],
    settings: Settings,
    out: Path | None,
    summary: Path | None = None,
    components: Path | None = None,
) -> None:
    """Write the tables, and show the summary."""
    outcomes = tables.with_plain_labels(outcomes)
    rows = list(tables.case_rows(outcomes, settings))
    totals = list(tables.summary_rows(rows))
    with options.table_file(out) as file:
        output.write_rows(file, list(rows[0]), rows)
    if summary:
        with options.table_file(summary) as file:
            output.write_rows(file, list(totals[0]), totals)
    if components:
        with options.table_file(components) as file:
            columns = ["case", "label", "component", *list(rows[0])[2:]]
            output.write_rows(file, columns, tables.component_rows(outcomes, settings))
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
