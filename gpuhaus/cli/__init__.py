"""The `gpuhaus` command: arguments and messages only."""

import contextlib
import contextvars
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator

import typer
from PIL import Image

from gpuhaus import __version__
from gpuhaus._backend import compiling
from gpuhaus.cli import (
    colour,
    compare,
    demo,
    index,
    info,
    masks,
    messages,
    pairs,
    search,
    stores,
    threshold,
    train,
)
from gpuhaus.errors import DeviceError, InputError
from gpuhaus.io import output

# For the commands with the most to compile: the stage that a first run prepares on another core.
_LATE_STAGES = {
    "compare": "judging",
    "index": "judging",
    "report": "judging",
    "search": "judging",
    "pairs": "listing",
}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# Each has its own line for the list of commands, which would cut a longer one short.
for _command, _summary in (
    (demo.demo, "Find the twins among generated prints."),
    (info.info, "Show the versions, the threads and the devices."),
    (search.search, "Find twins among scans, even if turned, stained or cut off."),
    (compare.compare, "Show where two scans differ."),
    (search.report, "Write a web page on which to review the twins."),
    (index.index, "Read pictures once, and save them as a gallery."),
    (train.train, "Learn from labelled pictures what counts as similar."),
    (pairs.pairs, "Rank the best matches among images that are already in line."),
    (masks.masks, "Score segmentations by Dice, HD95 and more."),
    (stores.status, "Show the progress of a job that has a --store."),
    (stores.export, "Write the results of a job that has a --store."),
    (threshold.threshold, "Choose thresholds for two aligned signals or videos."),
):
    app.command(short_help=_summary)(_command)
app.add_typer(colour.app, name="colour", short_help="Find pictures with like colours.")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"gpuhaus {__version__}")
        raise typer.Exit


@app.callback()
def _gpuhaus(
    context: typer.Context,
    _version: bool = typer.Option(
        False, "--version", callback=_show_version, help="Show the version."
    ),
) -> None:
    """Compare images by Hausdorff distance, on a GPU or the CPU."""
    if stage := _LATE_STAGES.get(context.invoked_subcommand or ""):
        context.with_resource(compiling.ahead(stage))


@contextlib.contextmanager
def _keeping_interrupts() -> Iterator[None]:
    """Python drops an interrupt that arrives while a finaliser runs, so send it again."""
    usual = sys.unraisablehook

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGTERM)).start()
        else:
            usual(dropped)

    sys.unraisablehook = on_dropped
    try:
        yield
    finally:
        sys.unraisablehook = usual


def main() -> None:
    """Run a command. Exit status: 0 done, 2 wrong usage or input, 1 otherwise."""
    Image.MAX_IMAGE_PIXELS = None  # the reader applies our own limits on size and memory
    warnings.filterwarnings("ignore", module="PIL")  # a file that it cannot read is named anyway
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    with _keeping_interrupts(), output.outliving_closed_pipes():
        _run()


def _run() -> None:
    try:
        with messages.showing_notices():
            contextvars.copy_context().run(app, prog_name="gpuhaus")
    except (InputError, DeviceError) as error:
        messages.say(f"error: {error}")
        sys.exit(2)
    except (OSError, MemoryError) as error:
        messages.say(f"error: {str(error) or 'out of memory'}")
        sys.exit(1)
    except SystemExit as stop:
        if stop.code == 130:  # Typer's answer to Ctrl-C
            messages.say("interrupted")
            os._exit(1)  # without waiting for a thread that is stuck on a slow disk
        raise
