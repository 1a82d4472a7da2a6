"""`gpuhaus index`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuhaus import retrieval
from gpuhaus.allpairs.collections import Collections
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.cli import matching, messages, options
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.choosing import Reading


@options.suggesting_skip_bad()
def index(
    pictures: Annotated[
        Path,
        typer.Argument(
            help="A folder, a picture, a list of files, a .npy or Zarr stack, or a gallery."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The gallery file to write.")],
    add: options.Add = False,
    prefix: options.Prefix = "",
    masks_only: Annotated[
        bool,
        typer.Option(
            "--masks-only",
            help="Save only the fitted masks. That is far quicker, and enough for `gpuhaus pairs`, "
            "but a search cannot then find prints that are turned, cut or on their page.",
        ),
    ] = False,
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    skip_bad: options.SkipBad = False,
    threads: options.Threads = None,
) -> None:
    """Read pictures once, and save them and their groups of twins as a gallery file.

    `gpuhaus search`, `report`, `pairs` and `train` take that file in place of a folder.
    """
    collections = Collections(pictures)
    with (
        output.sole_writer(out, collections.files, "gallery", add),
        options.computing_on("cpu", threads),
    ):
        old = Gallery.load(out) if add else None
        reading = Reading(foreground, fit, size, skip_bad)
        if old and masks_only and old.scans is not None:
            raise InputError(f"{out} holds more than masks, so --masks-only cannot add to it")
        keeps_inks = old.scans is not None if old else not masks_only
        _, new = matching.read(collections, reading, {out: old and old.preprocessing}, keeps_inks)
        before = len(old or ())
        if old:
            old.add(new, prefix=prefix)
        elif fit == "auto" and new.preprocessing and new.preprocessing.fit == "none":
            messages.say(
                "the pictures were not fitted, so queries for gpuhaus pairs must have their size; "
                "to allow other sizes, index with --fit moments"
            )
        whole = old or Gallery(new, **new.settings, names=[prefix + name for name in new.names])
        if keeps_inks and (whole.scans is not None or collections.holds_pictures):
            with messages.progress("grouping") as progress:
                # The gallery keeps the groups that are found in it.
                retrieval.TwinFinder(whole, progress=progress).groups()
        whole.save(out)
    messages.say(f"wrote {out}: {len(whole):,} pictures, {len(whole) - before:,} of them new")
