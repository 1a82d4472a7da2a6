"""Start or resume an all-pairs run."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

from gpuhaus._backend.device import requested_device
from gpuhaus._backend.limits import free_host_bytes
from gpuhaus._backend.threads import thread_count
from gpuhaus._core import HOST, Device, checks
from gpuhaus._core.checks import PerAxis
from gpuhaus._core.memory import describe_bytes
from gpuhaus._core.progress import Counter, Progress, log
from gpuhaus.allpairs.comparison import checked_settings
from gpuhaus.allpairs.estimates import advise_recall
from gpuhaus.allpairs.recall import checked_recall
from gpuhaus.allpairs.tiling import Tile
from gpuhaus.errors import InputError
from gpuhaus.io import claims
from gpuhaus.io.choosing import Reading, choose
from gpuhaus.io.preparing import Fit, Foreground
from gpuhaus.io.sources import Pictures, Source, open_source
from gpuhaus.jobs import images, inputs, shortlists, workers
from gpuhaus.jobs.inputs import Inputs
from gpuhaus.jobs.plan import Keep, Plan
from gpuhaus.jobs.reader import Run
from gpuhaus.jobs.results import Tiles, comparison_of
from gpuhaus.jobs.status import Journal
from gpuhaus.jobs.store import Store, require_disk

_MOST_TILES = 5_000_000
_REMEDY = "keep only the top matches, or fewer of them"


def _check_room(path: Path, plan: Plan, share_left: float) -> None:
    size, files = plan.storage()
    log.info(
        f"{plan.pairs:,} pairs in {plan.tile_count:,} tiles; the store takes at most about "
        f"{describe_bytes(size)} in {files:,} files"
    )
    require_disk(path, int(size * share_left), int(files * share_left), _REMEDY)
    if plan.tile_count > _MOST_TILES:
        raise InputError(
            f"{plan.tile_count:,} tiles are past the limit of {_MOST_TILES:,}; {_REMEDY}"
        )


def _create(path: Path, sources: list[Source], options: dict[str, Any], reading: Reading) -> None:
    fingerprints = list(map(inputs.fingerprint, sources))
    preprocessing, decisions, _ = choose(sources, reading)
    comparison = comparison_of(preprocessing, options)
    plan = Plan.make(
        comparison, options["keep"], options["top"] or 1, list(map(len, sources)), options["tile"]
    )
    _check_room(path, plan, 1)
    record = {
        "options": options,
        "preprocessing": dataclasses.asdict(preprocessing),
        "decisions": decisions,
        "sides": list(map(dataclasses.asdict, plan.sides)),
    }
    notes = {
        f"{side.name}_inputs": known | {"digests": inputs.digests(source, side)}
        for side, source, known in zip(plan.sides, sources, fingerprints, strict=True)
    }
    grids = plan.grids() | (shortlists.grids(plan) if options["recall"] else {})
    Store.create(path, record, grids, notes)


def _prepare(
    tiles: Tiles, collections: list[Inputs], skip_bad: bool, client: Any, progress: Progress | None
) -> None:
    """Put every mask in the store, with the help of any other process that is doing the same."""
    store = tiles.store
    missing = {
        f"{each.side.name}.{number}": (each.chunk(number), each.source, each.side.in_chunk(number))
        for each in collections
        for number in range(each.side.chunks)
        if not store.has(each.side.name, number, verify=True)
    }
    advance = Counter(progress, sum(len(indices) for _, _, indices in missing.values())).add

    def prepare_here(name: str) -> None:
        chunk, source, indices = missing[name]
        if store.has(chunk.side.name, chunk.number, verify=True):
            advance(len(indices))
            return
        for line in tiles.prepare(chunk, source, indices, skip_bad, advance)[1]:
            log.info(line)

    if not missing:
        return
    if client is None or not all(each.source.files for each in collections):
        claims.share_out(store.scratch, missing, prepare_here)
        return
    jobs = (
        (tiles, chunk, *source.portable(indices), skip_bad)
        for chunk, source, indices in missing.values()
    )
    for count, lines in workers.on_cluster(client, Tiles.prepare, jobs):
        advance(count)
        for line in lines:
            log.info(line)


def _remote_tile(tiles: Tiles, tile: Tile) -> int:
    device = tiles.plan.comparison.choose_device(HOST, 0, tiles.plan.pairs)
    tiles.compute(tile, device, lambda: None)
    return tile.pairs


def _advise_recall(tiles: Tiles, pairs: int, is_gpu: bool, at_once: int) -> None:
    """For a process that has these pairs to do. A shard stands for several that are like it."""
    plan = tiles.plan
    if plan.keep == "top" and pairs and not tiles.store.record["options"].get("recall"):
        sizes = plan.y.count, None if plan.within else plan.x.count, plan.k
        advise_recall(plan.comparison.geometry, *sizes, is_gpu, at_once * plan.pairs / pairs)


def _compute(
    tiles: Tiles, pending: list[Tile], client: Any, journal: Journal, is_resumed: bool
) -> None:
    plan = tiles.plan
    pairs = sum(tile.pairs for tile in pending)
    if client is not None:
        is_gpu = requested_device().startswith("cuda")
        if not is_resumed:
            _advise_recall(tiles, pairs, is_gpu, max(1, sum(client.nthreads().values())))
        for done in workers.on_cluster(client, _remote_tile, ((tiles, tile) for tile in pending)):
            journal.add(done)
        return

    def work(tile: Tile, device: Device, check_stop: Callable[[], None]) -> None:
        tiles.compute(tile, device, check_stop)
        journal.add(tile.pairs)

    device = plan.comparison.choose_device(HOST, 0, pairs)
    is_gpu = device.gpu is not None
    if not is_resumed:
        _advise_recall(tiles, pairs, is_gpu, 1 if is_gpu else thread_count())
    log.info(f"computing {len(pending):,} tiles on {'the CPU' if device.gpu is None else 'CUDA'}")
    at_once = min(thread_count(), free_host_bytes() // 4 // plan.tile_bytes)
    workers.on_this_node(work, pending, device, max(at_once, 1))


def run_pairs(
    x: Any,
    y: Any = None,
    *,
    store: str | os.PathLike[str],
    keep: Keep = "top",
    top: int | None = None,
    recall: float = 1.0,
    window: PerAxis = 10,
    step: PerAxis = 1,
    level: int = 0,
    foreground: Foreground = "auto",
    fit: Fit = "auto",
    size: int | Sequence[int] | None = None,
    skip_bad: bool = False,
    tile: int | None = None,
    shard: tuple[int, int] | None = None,
    client: Any = None,
    progress: Progress | None = None,
    reading_progress: Progress | None = None,
) -> Run:
    """Compare all pairs of images, and keep the results in a store on disk.

    If it is stopped, call it again with the same arguments. It goes on from where it was, and
    computes again any result that is damaged.

    Parameters
    ----------
    x : path, list of paths, or array
        The queries: a folder, a list file, a multi-page TIFF, or a ``.npy`` or Zarr stack; or a
        NumPy or Zarr array of shape (n, height, width). Blank images match nothing.
    y : path, list of paths, or array, optional
        Where to look for matches. By default `x` is compared with itself.
    store : path
        A folder to make, or the one that the same inputs and options made.
    keep : {"top", "scores", "histograms"}, default "top"
        What to store: each query's best matches, every pair's score, or the histogram of every
        pair's dissimilarity map. A score is the mean of that map, in pixels.
    top : int, optional
        How many matches to keep for each query, with ``keep="top"``. By default 10.
    recall : float, default 1
        Under 1, with ``keep="top"``, an index chooses the pairs to score, so that on average this
        share of the true best matches is found. `Run.recall` gives the measured share.
    window : int or (height, width), default 10
        The side of the map's window, in pixels of `level`.
    step : int or (down, across), default 1
        The distance between the pixels at which the map is taken.
    level : int, default 0
        How many times to halve the images before comparing them.
    foreground : {"auto", "dark", "light"}, default "auto"
        Which tone is the ink. ``auto`` decides as `gpuhaus.io.load_pictures` does.
    fit : {"auto", "none", "stretch", "moments"}, default "auto"
        How the pictures get one size. ``stretch`` scales the whole picture, and ``moments``
        centres and scales its print. ``auto`` is ``none`` if the pictures have one size and are
        two-valued or at most 64x64, and otherwise ``moments``.
    size : int or (height, width), optional
        The size to fit to, in pixels. By default 256.
    skip_bad : bool, default False
        Leave out a picture that cannot be read, in place of raising an error.
    tile : int, optional
        The unit of work is a tile of so many queries by so many images. By default each
        collection is cut into about 8 to 64 blocks.
    shard : (index, count), optional
        Do only share `index` of `count` shares of the tiles, counting from 0. By default do all.
    client : distributed.Client, optional
        Do the work on this Dask cluster, whose workers must see the same files.
    progress : callable, optional
        Called with (pairs done, pairs in all).
    reading_progress : callable, optional
        Called with (images read, images to read).

    Returns
    -------
    Run
        A reader of the store. It refuses to give results until every shard is done.

    Raises
    ------
    InputError
        If a picture cannot be read, or an option or an input differs from the first call's.
    TooLargeError
        If the store would not fit on the disk.

    Examples
    --------
    >>> import tempfile
    >>> import gpuhaus as gh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     run = gh.jobs.run_pairs(gh.synthetic.prints(4), store=folder, top=1)
    ...     run.top().indices.ravel()
    array([1, 0, 3, 2])
    """
    if checks.one_of(keep, "keep", get_args(Keep)) != "top" and top is not None:
        raise InputError(f"top has no use with keep {keep}; give it when exporting")
    if (recall := checked_recall(recall)) < 1 and keep != "top":
        raise InputError(f"recall has no use with keep {keep}, which needs every pair")
    reading = Reading(foreground, fit, size, skip_bad)
    workers.share_of([], shard)  # refuses a bad shard before any store is made
    if keep == "top":
        top = checks.whole_number(10 if top is None else top, "top", 1)
    options = {
        "command": "pairs",
        "collections": 1 if y is None else 2,
        "keep": keep,
        "top": top,
        "recall": recall if recall < 1 else None,
        **checked_settings(window, step, level),
        "foreground": foreground,
        "fit": fit,
        "size": reading.shape,
        "tile": None if tile is None else checks.whole_number(tile, "tile", 1),
    }
    path = Path(store)
    sources = [open_source(each) for each in (x, y) if each is not None]
    is_new = not Store.is_at(path)
    opened = Store.open_or(path, lambda: _create(path, sources, options, reading))
    opened.check_options(options)
    tiles = Tiles(opened)
    plan = tiles.plan
    every = tiles.plan.tiles()
    for decision in opened.record["decisions"]:
        log.info(decision)
    if opened.record["version"] == 1:
        sources = [
            source.named(images.names_in(opened, side)) if isinstance(source, Pictures) else source
            for side, source in zip(plan.sides, sources, strict=True)
        ]
    collections = [Inputs(opened, *each) for each in zip(plan.sides, sources, strict=True)]
    for each in collections:
        each.check(tiles.preprocessing)
    if not is_new:
        _check_room(path, plan, len(tiles.pending(every, verify=False)) / len(every))

    own = list(workers.share_of(every, shard))
    _prepare(tiles, collections, skip_bad, client, reading_progress)
    is_indexed = recall < 1 and shortlists.fill(tiles, shard, client, progress)
    if not is_indexed and (pending := tiles.pending(own, verify=True)):
        total, to_do = (sum(tile.pairs for tile in each) for each in (own, pending))
        journal = Journal(opened, total, total - to_do, progress)
        _compute(tiles, pending, client, journal, is_resumed=to_do < total)
    tiles.merge()
    opened.sweep()
    for each in collections:  # they may have been rewritten, or read by another job, meanwhile
        each.check(tiles.preprocessing)
    return Run(opened)
