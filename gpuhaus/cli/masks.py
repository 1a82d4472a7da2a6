"""`gpuhaus masks`."""

import re
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from gpuhaus.cli import mask_results, messages, options, stores
from gpuhaus.distances.options import BothEmpty, Convention, EmptyRule
from gpuhaus.errors import InputError
from gpuhaus.evaluation.cases import ANY_NAME, find_cases
from gpuhaus.evaluation.data_set import score_cases
from gpuhaus.evaluation.settings import Settings
from gpuhaus.io import output
from gpuhaus.jobs.cases import CaseRun

_PredictionPattern = Annotated[
    str,
    typer.Option(
        help="The form of the predictions' file names, such as '{case}_pred'. {case} stands for "
        "the case's name, and * for any text."
    ),
]
_ReferencePattern = Annotated[
    str, typer.Option(help="The form of the references' file names, such as '{case}_mask'.")
]


def _labels(text: str) -> tuple[str, ...]:
    """Split a list of labels at its commas, and at the spaces between plain numbers."""
    labels = re.split(r"\s*,\s*|(?<=\d)\s+(?=\d[\d\s,]*$)", text.strip())
    if not all(labels):
        raise InputError(f"labels must be numbers or names with commas between, not {text!r}")
    return tuple(labels)


def _names(text: str) -> tuple[tuple[str, int], ...]:
    pairs = [re.fullmatch(r"(.+?)\s*=\s*(-?[0-9]+)", each) for each in _labels(text)]
    if not all(pairs):
        raise InputError(f"--names must be as in liver=1,tumour=2, not {text!r}")
    return tuple((pair[1], int(pair[2])) for pair in pairs if pair)


def _empty(text: str) -> Any:
    """A rule or a number. `Settings` refuses anything else."""
    try:
        return text if text in get_args(EmptyRule) else float(text)
    except ValueError:
        return text


def _ignored(texts: list[str]) -> tuple[str, ...]:
    return tuple(label for text in texts for label in _labels(text) if label.lower() != "none")


def masks(
    predictions: Annotated[
        Path, typer.Argument(help="A predicted label map, or a folder of them.")
    ],
    references: Annotated[
        Path, typer.Argument(help="The ground truth: a file, or a folder of them.")
    ],
    out: options.Table = None,
    summary: mask_results.Summary = None,
    components: mask_results.Components = None,
    pictures: Annotated[
        Path | None, typer.Option(help="Draw each case's errors into this new folder.")
    ] = None,
    prediction_pattern: _PredictionPattern = ANY_NAME,
    reference_pattern: _ReferencePattern = ANY_NAME,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="1,2,1+2",
            help="The labels to score. 1+2 is the union of two. [default: all but 0]",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL",
            help="Leave out the voxels that have this label in the reference, such as 255. Give "
            "'none' to say that no label marks such voxels.",
        ),
    ] = None,
    names: Annotated[
        str | None,
        typer.Option(
            metavar="NAME=1,...",
            help="The label number that each segment name or #rrggbb colour stands for.",
        ),
    ] = None,
    foreground: Annotated[
        str | None,
        typer.Option(
            metavar="light|dark",
            help="Whether the shapes in pictures are light or dark. Give two, as in dark,light, if "
            "the predictions and the references differ.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            help="Make masks of probabilities or grey levels, by cutting them at this value."
        ),
    ] = None,
    binary: Annotated[
        bool, typer.Option("--binary", help="Merge all the labels of each file into one mask.")
    ] = False,
    spacing: Annotated[
        str | None,
        typer.Option(
            metavar="A,B[,C]",
            help="The distance between voxels, in the order of the reference's stored axes. "
            "[default: from the headers]",
        ),
    ] = None,
    resample: Annotated[
        bool,
        typer.Option(
            "--resample",
            help="If a prediction is on another grid, resample it onto its reference's.",
        ),
    ] = False,
    as_stored: Annotated[
        bool,
        typer.Option(
            "--as-stored", help="Compare voxel for voxel, whatever the prediction's header says."
        ),
    ] = False,
    percentile: Annotated[
        str,
        typer.Option(
            metavar="P[,...]",
            help="The percentile of the distances that hd_percentile gives. Several add a column "
            "each.",
        ),
    ] = "95",
    tolerance: Annotated[
        str,
        typer.Option(
            metavar="T[,...]",
            help="The largest distance at which surface_dice counts a point as matched, in the "
            "spacing's unit. Give one value, or one for each label.",
        ),
    ] = "1",
    convention: Annotated[
        Convention,
        typer.Option(
            help="Which tool's definitions of the surface and the percentile to follow. MONAI uses "
            "metrics-reloaded."
        ),
    ] = "metrics-reloaded",
    empty: Annotated[
        str,
        typer.Option(
            metavar="inf|nan|diagonal|raise|D",
            help="The distances to report for a label that just one file has: inf, nan, the length "
            "of the image's diagonal, or a number D. raise fails the case.",
        ),
    ] = "inf",
    both_empty: Annotated[
        BothEmpty,
        typer.Option(
            help="The scores of a label that neither file has: all NaN, or distances 0 and "
            "overlaps 1."
        ),
    ] = "nan",
    directed: Annotated[
        bool,
        typer.Option(
            "--directed",
            help="Add columns for the distances to the reference, and for those to the prediction.",
        ),
    ] = False,
    boundary_width: Annotated[
        float | None,
        typer.Option(
            help="Add boundary_iou: the IoU of the voxels that are nearer than this to their own "
            "mask's boundary, in the spacing's unit."
        ),
    ] = None,
    lesion_iou: Annotated[
        float | None,
        typer.Option(
            help="Add lesion-wise scores. Two connected components can match if their IoU is above "
            "this, so 0 asks for any overlap."
        ),
    ] = None,
    store: stores.StorePath = None,
    shard: stores.Shard = None,
    scheduler: stores.Scheduler = None,
    per_component: Annotated[
        bool,
        typer.Option(
            "--per-component",
            help="With --store, also score each connected component, for export --components.",
        ),
    ] = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Score segmentations: Hausdorff and surface distances, surface Dice, Dice and IoU.

    Reads NIfTI, NRRD, MetaImage, TIFF, PNG and .npy label maps, and writes a row for each case and
    label. If a case fails, the others are still written, and the exit status is not 0.
    """
    settings = Settings(
        labels=None if labels is None else _labels(labels),
        binary=binary,
        spacing=options.numbers(spacing, float, "--spacing") or None,
        resample=resample,
        as_stored=as_stored,
        percentile=options.numbers(percentile, float, "--percentile"),
        tolerance=options.numbers(tolerance, float, "--tolerance"),
        convention=convention,
        empty=_empty(empty),
        per_component=per_component or components is not None,
        both_empty=both_empty,
        ignore=_ignored(ignore) if ignore else None,
        foreground=tuple(foreground.split(",")) if foreground and "," in foreground else foreground,
        threshold=threshold,
        names=None if names is None else _names(names),
        directed=directed,
        boundary_width=boundary_width,
        lesion_iou=lesion_iou,
    )
    stores.refuse_without_store(
        store, shard=shard, scheduler=scheduler, **{"per-component": per_component or None}
    )
    if store and pictures:
        raise InputError("--pictures cannot be drawn from a store; run those cases without one")
    share = stores.shard_of(shard, [out, summary, components])
    cases = find_cases(predictions, references, (prediction_pattern, reference_pattern))
    inputs = [file for case in cases for file in case.files()]
    output.check_destinations(
        [out or output.STDOUT, summary, components], inputs, pictures or store
    )
    with options.computing_on(device, threads, scheduler), messages.progress("scoring") as progress:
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
