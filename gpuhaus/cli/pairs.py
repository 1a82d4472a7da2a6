"""`gpuhaus pairs`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuhaus.cli import options
from gpuhaus.cli.collections import Reading
from gpuhaus.cli.matching import find_matches


def pairs(
    folder: Annotated[Path, typer.Argument(help="The queries, subfolders included.")],
    other: Annotated[
        Path | None,
        typer.Argument(help="Where to look for matches. [default: FOLDER]"),
    ] = None,
    out: options.Table = None,
    top: options.Top = 10,
    window: options.Window = 10,
    step: options.Step = 1,
    level: options.Level = 0,
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """List each picture's best matches, from the dissimilarity maps of all pairs.

    The columns are query, rank, match and score. The score is the map's mean, in pixels: lower is
    more alike, and 0 is identical.
    """
    with options.computing_on(device, threads):
        reading = Reading(foreground, fit, size, skip_bad)
        find_matches(
            folder, other, [out], reading, top, rerank=False, window=window, step=step, level=level
        ).write(out)
