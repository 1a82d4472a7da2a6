"""The options that commands share, and what they do."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from gpuhaus._backend.device import requested_device, use_device
from gpuhaus._backend.threads import thread_count, use_threads
from gpuhaus._core.checks import LARGEST_WINDOW, MOST_LEVELS
from gpuhaus.cli import messages
from gpuhaus.errors import InputError
from gpuhaus.io import choosing, output, preparing

Device = Annotated[
    str | None,
    typer.Option(
        metavar="auto|cpu|cuda|cuda:N", help="Where to compute. [default: GPUHAUS_DEVICE, or auto]"
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(min=1, help="The most CPU threads to use. [default: all that are allowed]"),
]
Window = Annotated[
    int, typer.Option(min=1, max=LARGEST_WINDOW, help="The window's side, in pixels.")
]
Step = Annotated[int, typer.Option(min=1, help="Pixels between the map's sample points.")]
Level = Annotated[
    int, typer.Option(min=0, max=MOST_LEVELS, help="Halve the images this many times first.")
]
Foreground = Annotated[
    preparing.Foreground, typer.Option(help="Which pixels are the shape; auto goes by the borders.")
]
Fit = Annotated[
    preparing.Fit,
    typer.Option(
        help="How to reach one size; auto is none for pictures of one size, else moments."
    ),
]
Size = Annotated[
    str | None,
    typer.Option(
        metavar="N|WIDTHxHEIGHT", help=f"The size to fit to. [default: {choosing.DEFAULT_SIZE}]"
    ),
]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Go on past unreadable pictures, and list them.")
]
Table = Annotated[Path | None, typer.Option(help="The CSV file to write. [default: stdout]")]
Top = Annotated[int, typer.Option(min=1, help="Matches for each query.")]
Add = Annotated[bool, typer.Option("--add", help="Add to the file that is at --out.")]
Prefix = Annotated[str, typer.Option(help="Put this before each new name, such as box2/.")]

_FIGURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


@contextlib.contextmanager
def computing_on(device: str | None, threads: int | None) -> Iterator[None]:
    """Apply --device and --threads."""
    thread_count()  # so that a bad setting is refused first
    with (
        use_device(device or requested_device()),
        use_threads(threads) if threads else contextlib.nullcontext(),
    ):
        yield


@contextlib.contextmanager
def table_file(out: Path | None) -> Iterator[TextIO]:
    """Apply --out: a file that appears whole, or stdout."""
    if out and out != output.STDOUT:
        with output.replacing(out) as draft, draft.open("w", **output.TABLE_TEXT) as file:
            yield file
        messages.say(f"wrote {out}")
    else:
        sys.stdout.reconfigure(**output.TABLE_TEXT)  # type: ignore[union-attr]
        yield sys.stdout
        sys.stdout.flush()


def check_figure(path: Path, option: str, inputs: Sequence[Path]) -> None:
    """Refuse, before any work, a figure that cannot be written."""
    if path.suffix.lower() not in _FIGURE_SUFFIXES:
        raise InputError(f"{option} must end in one of {' '.join(_FIGURE_SUFFIXES)}, not {path}")
    output.check_destination(path, inputs)


def save_figure(figure: Any, path: Path) -> None:
    """Write a figure whole, in the format of its suffix."""
    with output.replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower())


def describe_device(name: str) -> str:
    """A device's name for a message, with the CPU's threads."""
    count = thread_count()
    return f"the CPU ({count} thread{'s' * (count > 1)})" if name == "cpu" else name


def shape_of(size: str | None) -> tuple[int, int] | None:
    """--size as (height, width)."""
    if size is None:
        return None
    if not (found := re.fullmatch(r"(\d{1,9})(?:[xX](\d{1,9}))?", size)):
        raise InputError(f"--size must be a number or WIDTHxHEIGHT, such as 256x128, not {size!r}")
    return int(found[2] or found[1]), int(found[1])


def numbers(text: str | None, kind: Callable[[str], Any], option: str) -> tuple[Any, ...]:
    """An option's list of numbers."""
    try:
        return () if text is None else tuple(map(kind, re.split(r"\s*[,x ]\s*", text.strip())))
    except ValueError:
        raise InputError(f"{option} must be numbers with commas between, not {text!r}") from None
