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


@options.suggesting_skip_bad()
def pairs(
    folder: Annotated[
        Path,
        typer.Argument(
            help="The queries: a folder, a list of files, a multi-page TIFF or PDF, a .npy or Zarr "
            "stack, or (without --store) a gallery."
        ),
    ],
    other: Annotated[
        Path | None, typer.Argument(help="Where to look for matches. [default: FOLDER]")
    ] = None,
    out: options.Matches = None,
    top: Annotated[
        int | None,
        typer.Option(min=1, help="How many matches to list for each query. [default: 10]"),
    ] = None,
    recall: Annotated[
        float,
        typer.Option(
            help="Under 1, score only the pairs that an index suggests, and find about this share "
            "of the true best matches. With 0.95, a large job is far quicker."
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
    keep: Annotated[
        Keep | None,
        typer.Option(
            help="What the store holds: each query's best matches, every pair's score, or the "
            "histogram of every pair's map. [default: top]"
        ),
    ] = None,
    shard: stores.Shard = None,
    scheduler: stores.Scheduler = None,
    tile: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The store's unit of work is this many queries by this many pictures. "
            "[default: chosen by the job's size]",
        ),
    ] = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """List each picture's best matches, from the dissimilarity maps of all pairs.

    Pictures are compared as they lie, once they have one size. That suits glyphs, masks and other
    images that are in line. For scans that may be turned, mirrored or cut, use `gpuhaus search`.

    The columns are query, rank, match and score. The score is the map's mean, in pixels: 0 for
    identical pictures, and at most half the window.

    With --keep scores or histograms, and no --top, a .npy or .npz file gets every pair.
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
