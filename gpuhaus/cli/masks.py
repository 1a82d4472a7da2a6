"""`gpuhaus masks`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuhaus.cli import mask_results, messages, options, stores
from gpuhaus.distances.options import Convention
from gpuhaus.distances.options import EmptyRule as Empty
from gpuhaus.errors import InputError
from gpuhaus.evaluation.cases import ANY_NAME, find_cases
from gpuhaus.evaluation.data_set import score_cases
from gpuhaus.evaluation.scoring import Settings
from gpuhaus.io import output
from gpuhaus.jobs.cases import CaseRun

_Pattern = Annotated[
    str,
    typer.Option(help="Where the case is in these names, such as '{case}_mask'. * is any text."),
]


def masks(
    predictions: Annotated[Path, typer.Argument(help="A file, or a folder of them.")],
    references: Annotated[Path, typer.Argument(help="Their ground truth.")],
    out: options.Table = None,
    summary: mask_results.Summary = None,
    components: mask_results.Components = None,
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
    store: stores.StorePath = None,
    shard: stores.Shard = None,
    scheduler: stores.Scheduler = None,
    per_component: Annotated[
        bool, typer.Option("--per-component", help="Keep the components in the store, to export.")
    ] = False,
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
        per_component=per_component or components is not None,
    )
    stores.refuse_without_store(
        store, shard=shard, scheduler=scheduler, **{"per-component": per_component or None}
    )
    if store and pictures:
        raise InputError("--pictures cannot be drawn from a store; run those cases without one")
    share = stores.shard_of(shard, [out, summary, components])
    cases = find_cases(predictions, references, (prediction_pattern, reference_pattern))
    inputs = [file for case in cases for file in case.predictions + case.references]
    output.check_destinations(
        [out or output.STDOUT, summary, components], inputs, pictures or store
    )
    with options.computing_on(device, threads), messages.progress("scoring") as progress:
        if store is None:
            outcomes = score_cases(cases, settings, pictures=pictures, progress=progress)
        else:
            run = CaseRun.start(store, cases, settings)
            with stores.client_of(scheduler) as client:
                outcomes = run.work(cases, share, client, progress)
            stores.say_state(store, run.status())
            outcomes = outcomes if share else run.outcomes()
    if not share:
        mask_results.write(outcomes, settings, out, summary, components)
    mask_results.exit_on_failures(outcomes)
