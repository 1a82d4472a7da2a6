"""`gpuhaus status` and `gpuhaus export`, and the options of commands that fill a store."""

import contextlib
import datetime
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuhaus._core.memory import describe_bytes
from gpuhaus.cli import mask_results, messages, options
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.matches import format_of
from gpuhaus.jobs import Run, Status, workers
from gpuhaus.jobs.cases import CaseRun
from gpuhaus.jobs.store import Store

StorePath = Annotated[
    Path | None, typer.Option(help="Keep the work in this folder, and resume from it.")
]
Shard = Annotated[
    str | None, typer.Option(metavar="I/N", help="Do only share I of N, counting from 0.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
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
        raise InputError("a shard holds only a part; when all are done, write with gpuhaus export")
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
    return store, (Run if store.record["options"]["command"] == "pairs" else CaseRun)(store)


def _duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


def status(
    store: Annotated[Path, typer.Argument(help="What --store made.")],
    verify: Annotated[
        bool, typer.Option("--verify", help="Test every checksum, even in a large store.")
    ] = False,
) -> None:
    """Say what is done and left, how fast it goes, and how long it should take."""
    opened, run = _opened(store)
    sizes = [stat.st_size for _, stat in opened.files()]
    is_small = sum(sizes) < _ALWAYS_VERIFIED_BYTES
    unit = "pairs" if isinstance(run, Run) else "cases"
    state = run.status(verify=verify or is_small)
    lines = {
        "state": ("finished" if state.finished else "unfinished")
        + ", checksums not tested" * (not state.verified),
        "done": f"{state.done:,} of {state.total:,} {unit} "
        f"({1000 * state.done // state.total / 10}%)",
        "left": f"{state.total - state.done:,} {unit} in {state.tiles_left:,} tiles",
        "rate": state.rate and f"{state.rate:,.{2 * (state.rate < 100)}f} {unit} a second",
        "time remaining": state.seconds_left and _duration(state.seconds_left),
        "last tile": state.idle_seconds is not None and f"{_duration(state.idle_seconds)} ago",
        "size": f"{describe_bytes(sum(sizes))} in {len(sizes):,} files",
        "options": ", ".join(
            f"{k} {v}" for k, v in opened.record["options"].items() if v is not None
        ),
    }
    if isinstance(run, Run):
        if run.options.get("recall") and (recall := run.recall):
            lines["recall"] = f"{recall:.3f}, as measured"
        lines["masks"] = str(run.preprocessing)
        for why, names in (run.left_out() if state.verified else {}).items():
            lines[why] = messages.some_of(names)
    elif failed := run.failed():
        lines["failed"] = f"{len(failed):,}: {messages.some_of(failed)}"
    for name, text in lines.items():
        if text:
            print(f"{name:<16}{output.printable(str(text))}")


def export(
    store: Annotated[Path, typer.Argument(help="What --store made.")],
    out: options.Matches = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Matches for each query. [default: all]")
    ] = None,
    names: Annotated[
        Path | None, typer.Option(help="Also write the name of each row and column.")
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
