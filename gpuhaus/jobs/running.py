"""Start or resume an all-pairs run."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

from gpuhaus._backend.limits import free_host_bytes
from gpuhaus._backend.threads import thread_count
from gpuhaus._core import HOST, Device, checks
from gpuhaus._core.checks import PerAxis
from gpuhaus._core.memory import describe_bytes
from gpuhaus._core.progress import Counter, Progress, log
from gpuhaus.allpairs.comparison import checked_settings
from gpuhaus.allpairs.tiling import Tile
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.choosing import Reading, choose
from gpuhaus.io.preparing import Fit, Foreground
from gpuhaus.io.sources import Pictures, Source, open_source
from gpuhaus.jobs import claims, images, workers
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
    if Store.is_at(path):  # another shard has just made it
        return
    notes = {
        f"{name}_inputs": images.fingerprint(each)
        for name, each in zip("xy", sources, strict=False)
    }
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
    Store.create(path, record, plan.grids(), notes)


def _prepare(
    tiles: Tiles, sources: list[Source], skip_bad: bool, client: Any, progress: Progress | None
) -> None:
    """Put every mask in the store, with the help of any other process that is doing the same."""
    store = tiles.store
    missing = {
        f"{side.name}.{chunk}": (side, chunk, source)
        for side, source in zip(tiles.plan.sides, sources, strict=True)
        for chunk in range(side.chunks)
        if not store.has(side.name, chunk, verify=True)
    }
    total = sum(len(side.in_chunk(chunk)) for side, chunk, _ in missing.values())

    advance = Counter(progress, total).add

    def prepare_here(name: str) -> None:
        side, chunk, source = missing[name]
        if store.has(side.name, chunk, verify=True):
            advance(len(side.in_chunk(chunk)))
            return
        chunk_job = side, chunk, source, side.in_chunk(chunk), skip_bad
        for line in tiles.prepare(*chunk_job, advance)[1]:
            log.info(line)

    if not missing:
        return
    if client is None or not all(source.files for source in sources):
        claims.share_out(store.scratch, missing, prepare_here)
        return
    jobs = (
        (tiles, side, chunk, *source.portable(side.in_chunk(chunk)), skip_bad)
        for side, chunk, source in missing.values()
    )
    for count, lines in workers.on_cluster(client, Tiles.prepare, jobs):
        advance(count)
        for line in lines:
            log.info(line)


def _remote_tile(tiles: Tiles, tile: Tile) -> int:
    device = tiles.plan.comparison.choose_device(HOST, 0, tiles.plan.pairs)
    tiles.compute(tile, device, lambda: None)
    return tile.pairs


def _compute(tiles: Tiles, pending: list[Tile], client: Any, journal: Journal) -> None:
    plan = tiles.plan
    if client is not None:
        for pairs in workers.on_cluster(client, _remote_tile, ((tiles, tile) for tile in pending)):
            journal.add(pairs)
        return

    def work(tile: Tile, device: Device, check_stop: Callable[[], None]) -> None:
        tiles.compute(tile, device, check_stop)
        journal.add(tile.pairs)

    device = plan.comparison.choose_device(HOST, 0, sum(tile.pairs for tile in pending))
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
    """Compare all pairs into a store on disk. Calling it again resumes, and repairs any damage.

    Parameters
    ----------
    x, y : path, list of paths, or array
        A folder, list file, multi-page TIFF, or .npy or Zarr stack; or a NumPy or Zarr array.
        Without `y`, `x` is compared with itself. Blank images are matched to nothing.
    store : path
        A folder to make, or the one that the same inputs and options made.
    keep : {"top", "scores", "histograms"}
        Each query's `top` best matches (10 by default), or every pair's map mean or histogram.
    window, step, level
        As in `pairwise_histograms`.
    foreground, fit, size, skip_bad
        As in `gpuhaus.io.load_pictures`.
    tile : int
        Images on a side of the unit of work. By default there are 8 to 64 such blocks.
    shard : (index, count)
        Do only this share of the tiles, counting from 0.
    client : distributed.Client
        Do the work on its cluster, whose workers must see the same files.
    progress, reading_progress : callable
        Called with (done, in all), of pairs and of images.

    Returns
    -------
    Run
        A reader. After one shard it may be unfinished, and then it refuses to give results.
    """
    if checks.one_of(keep, "keep", get_args(Keep)) != "top" and top is not None:
        raise InputError(f"top has no use with keep {keep}; give it when exporting")
    reading = Reading(foreground, fit, size, skip_bad)
    workers.share_of([], shard)
    options = {
        "command": "pairs",
        "collections": 1 + (y is not None),
        "keep": keep,
        "top": checks.whole_number(10 if top is None else top, "top", 1) if keep == "top" else None,
        **checked_settings(window, step, level),
        "foreground": foreground,
        "fit": fit,
        "size": reading.shape,
        "tile": None if tile is None else checks.whole_number(tile, "tile", 1),
    }
    path, sources = Path(store), [open_source(each) for each in (x, y) if each is not None]
    is_new = not Store.is_at(path)
    if is_new:
        output.check_parent(path)
        claims.share_out(
            path.absolute().parent,
            [path.absolute().name],
            lambda _: _create(path, sources, options, reading),
        )
    opened = Store(path)
    opened.check_options(options)
    tiles = Tiles(opened)
    plan, every = tiles.plan, tiles.plan.tiles()
    for decision in opened.record["decisions"]:
        log.info(decision)
    if opened.record["version"] == 1:
        sources = [
            source.named(images.names_in(opened, side)) if isinstance(source, Pictures) else source
            for side, source in zip(plan.sides, sources, strict=True)
        ]
    for side, source in zip(plan.sides, sources, strict=True):
        images.check_inputs(opened, side, source, tiles.preprocessing)
    if not is_new:
        _check_room(path, plan, len(tiles.pending(every, verify=False)) / len(every))

    own = list(workers.share_of(every, shard))
    _prepare(tiles, sources, skip_bad, client, reading_progress)
    if pending := tiles.pending(own, verify=True):
        total, to_do = (sum(tile.pairs for tile in each) for each in (own, pending))
        _compute(tiles, pending, client, Journal(opened, total, total - to_do, progress))
    tiles.merge()
    opened.sweep()
    return Run(opened)
