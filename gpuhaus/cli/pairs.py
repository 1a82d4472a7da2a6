"""`gpuhaus pairs`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from gpuhaus import io
from gpuhaus.cli import messages, options
from gpuhaus.errors import InputError
from gpuhaus.gallery import Gallery
from gpuhaus.io import output


def pairs(
    folder: Annotated[Path, typer.Argument(help="The queries, subfolders included.")],
    other: Annotated[
        Path | None,
        typer.Argument(help="Where to look for matches. [default: FOLDER]"),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The CSV file to write. [default: stdout]")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="Matches for each picture.")] = 10,
    window: options.Window = 10,
    step: options.Step = 1,
    level: options.Level = 0,
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """List each picture's best matches, from the dissimilarity maps of all pairs.

    The columns are query, rank, match and score. The score is the map's mean, in pixels: lower is
    more alike, and 0 is identical.
    """
    with options.computing_on(device, threads):
        paths = io.find_pictures(folder)
        other_paths = io.find_pictures(other) if other else []
        if out:
            output.check_destination(out, paths + other_paths)
        if not (possible := len(other_paths) or len(paths) - 1):
            raise InputError(f"{folder} holds only one picture, so there is nothing to match it to")
        masks = options.load_masks(paths + other_paths, foreground, fit, size)
        if top > possible:
            messages.say(f"top {possible}: there are no more pictures to match")

        started, count = time.perf_counter(), len(paths)
        with messages.progress("comparing") as progress:
            gallery = Gallery(
                masks[count:] if other else masks, window=window, step=step, level=level
            )
            queries = masks[:count] if other else None
            scores, indices = gallery.search(queries, min(top, possible), progress=progress)
        compared = count * possible // (1 if other else 2)
        messages.say(
            f"compared {compared:,} pairs of {len(masks):,} pictures "
            f"in {time.perf_counter() - started:.2f} s on {options.describe_device(gallery.device)}"
            + ", compiling included"
            * messages.has_compiled()
        )

    names = _names(paths, folder)
    with options.table_file(out) as file:
        matches = _names(other_paths, other) if other else names
        output.write_matches(file, names, matches, scores, indices)


def _names(paths: list[Path], folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in paths]
