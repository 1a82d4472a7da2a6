"""`gpuhaus status` and `gpuhaus export`, and the options of commands that fill a store."""

import contextlib
import datetime
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuhaus._core import checks
from gpuhaus._core.memory import describe_bytes
from gpuhaus.cli import mask_results, matching, messages
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.matches import format_of
from gpuhaus.jobs import Run, Status, workers
from gpuhaus.jobs.cases import CaseRun
from gpuhaus.jobs.store import Store

StorePath = Annotated[
    Path | None,
    typer.Option(
        help="Keep the results in this folder as they come. If the command is stopped, "
        "run it again to go on from there."
    ),
]
Shard = Annotated[
    str | None,
    typer.Option(
        metavar="I/N",
        help="Cut the store's work into N shares, and do only share I, counting from 0.",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Do the store's work on the Dask cluster that has this scheduler."
    ),
]
_Made = Annotated[
    Path, typer.Argument(help="The folder that `pairs --store` or `masks --store` made.")
]

_ALWAYS_VERIFIED_BYTES = 2**28


def refuse_without_store(store: Path | None, **given: object) -> None:
    for name, value in given.items():
        if store is None and value is not None:
            raise InputError(f"--{name} needs --store")


def shard_of(text: str | None, outputs: list[Path | None]) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not found or int(found[1]) >= int(found[2]):
        raise InputError(
            f"--shard must be I/N, with I from 0 to N - 1, not {text!r}; in a job array, "
            "write N as a number and take the task's id modulo N"
        )
    if any(outputs):
        raise InputError(
            "a shard computes only a part of the results, so it cannot write them; "
            "when all shards are done, use gpuhaus export"
        )
    return int(found[1]), int(found[2])


@contextlib.contextmanager
def client_of(address: str | None) -> Iterator[Any]:
    with contextlib.nullcontext() if address is None else workers.connect(address) as client:
        yield client


def say_state(store: Path, state: Status) -> None:
    if state.finished:
        messages.say(f"{store} is finished; gpuhaus export writes its results")
    else:
        messages.say(f"this share is done; {store} has {state.tiles_left:,} tiles left")


def _opened(path: Path) -> tuple[Store, Run | CaseRun]:
    store = Store(path)
    if store.record["options"]["command"] == "pairs":
        return store, Run(store)
    return store, CaseRun(store)


def _duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


def _progress_lines(state: Status, unit: str) -> dict[str, str]:
    finished = "finished" if state.finished else "unfinished"
    percent = 1000 * state.done // state.total / 10  # rounded down, so that only all is 100%
    lines = {
        "state": finished if state.verified else f"{finished}, checksums not tested",
        "done": f"{state.done:,} of {state.total:,} {unit} ({percent}%)",
        "left": f"{state.total - state.done:,} {unit} in {state.tiles_left:,} tiles",
    }
    if state.rate:
        decimals = 2 if state.rate < 100 else 0
        lines["rate"] = f"{state.rate:,.{decimals}f} {unit} a second"
    if state.seconds_left:
        lines["time remaining"] = _duration(state.seconds_left)
    if state.idle_seconds is not None:
        lines["last tile"] = f"{_duration(state.idle_seconds)} ago"
    return lines


def status(
    store: _Made,
    verify: Annotated[
        bool,
        typer.Option(
            "--verify",
            help="Read every result and test its checksum. A store under 256 MiB is always tested.",
        ),
    ] = False,
) -> None:
    """Show how much of a store's work is done, how fast it goes, and how long the rest needs."""
    opened, run = _opened(store)
    sizes = [stat.st_size for _, stat in opened.files()]
    is_small = sum(sizes) < _ALWAYS_VERIFIED_BYTES
    unit = "pairs" if isinstance(run, Run) else "cases"
    state = run.status(verify=verify or is_small)
    lines = _progress_lines(state, unit)
    lines["size"] = f"{describe_bytes(sum(sizes))} in {len(sizes):,} files"
    given = checks.given(**opened.record["options"])
    lines["options"] = ", ".join(f"{name} {value}" for name, value in given.items())
    if isinstance(run, Run):
        if run.options.get("recall") and (recall := run.recall):
            lines["recall"] = f"{matching.shown_recall(recall)}, as measured"
        lines["masks"] = str(run.preprocessing)
        for why, names in (run.left_out() if state.verified else {}).items():
            lines[why] = messages.some_of(names)
    elif failed := run.failed():
        lines["failed"] = f"{len(failed):,}: {messages.some_of(failed)}"
    for name, text in lines.items():
        if text:
            print(f"{name:<16}{output.printable(text)}")


def export(
    store: _Made,
    out: Annotated[
        Path | None,
        typer.Option(
            help="Where to write: a .csv table, or for pairs also .npy records or a .npz sparse "
            "matrix. If the store keeps every pair, a .npy without --top gets the whole matrix. "
            "[default: the table, on stdout]"
        ),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(
            min=1, help="How many matches to list for each query. [default: all that are kept]"
        ),
    ] = None,
    names: Annotated[
        Path | None,
        typer.Option(help="Also write a CSV table that names each row and column of a matrix."),
    ] = None,
    summary: mask_results.Summary = None,
    components: mask_results.Components = None,
) -> None:
    """Write the results of a finished store."""
    _, run = _opened(store)
    output.check_destinations([out or output.STDOUT, names, summary, components], [], store)
    if isinstance(run, CaseRun):
        if top or names or format_of(out) != ".csv":
            raise InputError(f"{store} holds mask metrics, which are written only as CSV tables")
        if components and not run.settings.per_component:
            raise InputError(f"{store} was started without --per-component")
        outcomes = run.outcomes()
        mask_results.write(outcomes, run.settings, out, summary, components)
        mask_results.exit_on_failures(outcomes)
        return
    if summary or components:
        raise InputError("--summary and --components are for a store of mask metrics")
    run.export(out, top)
    if names:
        run.export_names(names)
