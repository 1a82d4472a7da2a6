"""`gpuhaus index`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from gpuhaus.cli import messages, options
from gpuhaus.cli.collections import Inputs, Reading
from gpuhaus.io import output
from gpuhaus.retrieval import SavedGallery


def index(
    pictures: Annotated[
        Path, typer.Argument(help="A folder, a picture, a list, a stack or a gallery.")
    ],
    out: Annotated[Path, typer.Option(help="The gallery to write.")],
    add: options.Add = False,
    prefix: options.Prefix = "",
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    skip_bad: options.SkipBad = False,
    threads: options.Threads = None,
) -> None:
    """Save pictures as a gallery, so that searches need not read them again."""
    inputs = Inputs(pictures)
    check = output.guard_against_other_writers(out, inputs.files, "gallery", add)
    with options.computing_on("cpu", threads):
        old = SavedGallery.load(out) if add else None
        (new,) = inputs.galleries(
            Reading(foreground, fit, size, skip_bad), {out: old.preprocessing} if old else {}
        )
        new = dataclasses.replace(new, names=[prefix + name for name in new.names])
        whole = old.extended(new) if old else new
        if not old and whole.preprocessing.fit == "none" and fit == "auto":
            messages.say(
                "queries must have this size too; for other sizes, index with --fit moments"
            )
        check()
        whole.save(out)
    messages.say(
        f"wrote {out}: {len(whole):,} pictures, {len(whole) - len(old or ()):,} of them new"
    )
