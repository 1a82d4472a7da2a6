"""`gpuhaus pairs`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuhaus import jobs
from gpuhaus._core import checks
from gpuhaus.allpairs.collections import Collections
from gpuhaus.allpairs.recall import checked_recall
from gpuhaus.cli import matching, messages, options, stores
from gpuhaus.io import output
from gpuhaus.io.choosing import Reading
from gpuhaus.io.matches import format_of
from gpuhaus.io.sources import open_source
from gpuhaus.jobs.plan import Keep

_TOP = 10


def pairs(
    folder: Annotated[
        Path, typer.Argument(help="The queries: a folder, a list, a multi-page TIFF or a stack.")
    ],
    other: Annotated[
        Path | None, typer.Argument(help="Where to look for matches. [default: FOLDER]")
    ] = None,
    out: options.Matches = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Matches for each query. [default: 10]")
    ] = None,
    recall: Annotated[
        float,
        typer.Option(
            help="Under 1, find this share of the best matches, far quicker, by an index."
        ),
    ] = 1.0,
    window: options.Window = None,
    step: options.Step = None,
    level: options.Level = None,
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
    more alike, and 0 is identical. Where the store keeps every pair, a .npy or .npz
    file without --top gets the whole matrix.
    """
    stores.refuse_without_store(store, keep=keep, shard=shard, scheduler=scheduler, tile=tile)
    checked_recall(recall)
    reading = Reading(foreground, fit, size, skip_bad)
    settings = checks.given(window=window, step=step, level=level)
    with options.computing_on(device, threads, scheduler):
        if store is None:
            collections = Collections(folder, other)
            output.check_destinations([out], collections.files)
            queries, gallery = matching.read(collections, reading)
            gallery = gallery.with_settings(**settings)
            matches = matching.search(queries, gallery, top or _TOP, recall)
            collections.write_matches(out, matches, top or _TOP)
            return
        share = stores.shard_of(shard, [out])
        sources = [open_source(each) for each in (folder, other) if each]
        output.check_destinations([out], [file for each in sources for file in each.files], store)
        keeps_all = keep not in (None, "top")
        with (
            stores.client_of(scheduler) as client,
            messages.progress("reading") as read,
            messages.progress("comparing") as compared,
        ):
            run = jobs.run_pairs(
                *sources,
                store=store,
                keep=keep or "top",
                top=None if out and keeps_all else top,  # then --top is for --out alone
                recall=recall,
                tile=tile,
                shard=share,
                client=client,
                progress=compared,
                reading_progress=read,
                **settings | vars(reading),
            )
    if recall < 1 and run.recall:
        matching.say_recall(run.recall)
    if out:
        run.export(out, top or (_TOP if format_of(out) == ".csv" else None))
    else:
        stores.say_state(store, run.status())
