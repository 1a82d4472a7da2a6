"""`gpuhaus pairs`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpuhaus import jobs
from gpuhaus.cli import messages, options, stores
from gpuhaus.cli.collections import Reading
from gpuhaus.cli.matching import find_matches
from gpuhaus.io import output
from gpuhaus.io.sources import open_source
from gpuhaus.jobs.plan import Keep


def pairs(
    folder: Annotated[
        Path, typer.Argument(help="The queries: a folder, a list, a multi-page TIFF or a stack.")
    ],
    other: Annotated[
        Path | None,
        typer.Argument(help="Where to look for matches. [default: FOLDER]"),
    ] = None,
    out: options.Table = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Matches for each query. [default: 10]")
    ] = None,
    window: options.Window = 10,
    step: options.Step = 1,
    level: options.Level = 0,
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    skip_bad: options.SkipBad = False,
    store: stores.StorePath = None,
    keep: Annotated[Keep | None, typer.Option(help="What the store holds. [default: top]")] = None,
    shard: stores.Shard = None,
    scheduler: stores.Scheduler = None,
    tile: Annotated[
        int | None, typer.Option(min=1, help="Images on a side of the store's unit of work.")
    ] = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """List each picture's best matches, from the dissimilarity maps of all pairs.

    The columns are query, rank, match and score. The score is the map's mean, in pixels: lower is
    more alike, and 0 is identical.
    """
    stores.refuse_without_store(store, keep=keep, shard=shard, scheduler=scheduler, tile=tile)
    reading, settings = (
        Reading(foreground, fit, size, skip_bad),
        dict[str, Any](window=window, step=step, level=level),
    )
    with options.computing_on(device, threads):
        if store is None:
            find_matches(folder, other, [out], reading, top or 10, rerank=False, **settings).write(
                out
            )
            return
        share, sources = (
            stores.shard_of(shard, [out]),
            [open_source(each) for each in (folder, other) if each],
        )
        output.check_destinations([out], [file for each in sources for file in each.files], store)
        settings |= reading._asdict() | {"size": options.shape_of(size), "keep": keep or "top"}
        kept = None if out and settings["keep"] != "top" else top  # then --top is for --out alone
        with (
            stores.client_of(scheduler) as client,
            messages.progress("reading") as read,
            messages.progress("comparing") as compared,
        ):
            run = jobs.run_pairs(
                *sources,
                store=store,
                top=kept,
                tile=tile,
                shard=share,
                client=client,
                progress=compared,
                reading_progress=read,
                **settings,
            )
    if out:
        stores.write_run(run, out, None if kept else top)
    else:
        stores.say_state(store, run.status())
