"""The options that commands share, and what they do."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuhaus._backend.device import asking_for, requested_device, use_device
from gpuhaus._backend.threads import thread_count, use_threads
from gpuhaus._core.checks import MOST_LEVELS
from gpuhaus.errors import InputError
from gpuhaus.io import choosing, output, preparing


def _sides(name: str, help_text: str) -> Any:
    """An option that is one number, or becomes (height, width)."""

    def parse(text: str) -> int | tuple[int, int]:
        if not (found := re.fullmatch(r"([1-9]\d{0,8})(?:[xX]([1-9]\d{0,8}))?", text)):
            raise InputError(
                f"--{name} must be a number from 1, or WIDTHxHEIGHT, such as 16x8, not {text!r}"
            )
        return int(found[1]) if found[2] is None else (int(found[2]), int(found[1]))

    return typer.Option(parser=parse, metavar="N|WIDTHxHEIGHT", help=help_text)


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
    Any, _sides("window", "The window's side, in pixels. [default: 10, or a gallery's own]")
]
Step = Annotated[
    Any, _sides("step", "Pixels between the map's sample points. [default: 1, or a gallery's own]")
]
Level = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=MOST_LEVELS,
        help="Halve the images this many times first. [default: 0, or a gallery's own]",
    ),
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
Size = Annotated[Any, _sides("size", f"The size to fit to. [default: {choosing.DEFAULT_SIZE}]")]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Go on past unreadable pictures, and list them.")
]
Table = Annotated[Path | None, typer.Option(help="The CSV file to write. [default: stdout]")]
Matches = Annotated[
    Path | None,
    typer.Option(help="A .csv, a .npy, or a .npz for a sparse graph. [default: CSV on stdout]"),
]
Top = Annotated[int, typer.Option(min=1, help="Matches for each query.")]
Add = Annotated[bool, typer.Option("--add", help="Add to the file that is at --out.")]
Prefix = Annotated[str, typer.Option(help="Put this before each new name, such as box2/.")]

_FIGURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


@contextlib.contextmanager
def computing_on(
    device: str | None, threads: int | None, scheduler: str | None = None
) -> Iterator[None]:
    """Apply --device and --threads. With a scheduler, the device is that of its workers."""
    thread_count()  # so that a bad setting is refused first
    with (
        (asking_for if scheduler else use_device)(device or requested_device()),
        use_threads(threads) if threads else contextlib.nullcontext(),
    ):
        yield


def check_figure(path: Path, option: str, inputs: Sequence[Path]) -> None:
    """Refuse, before any work, a figure that cannot be written."""
    if path.suffix.lower() not in _FIGURE_SUFFIXES:
        raise InputError(f"{option} must end in one of {' '.join(_FIGURE_SUFFIXES)}, not {path}")
    output.check_destination(path, inputs)


def save_figure(figure: Any, path: Path) -> None:
    """Write a figure whole, in the format of its suffix."""
    kind = path.suffix[1:].lower()
    # On scans, more compression gains little and takes longer than the comparison.
    quickly = {"pil_kwargs": {"compress_level": 1}} if kind == "png" else {}
    with output.replacing(path) as draft:
        figure.savefig(draft, format=kind, **quickly)


def describe_device(name: str) -> str:
    """A device's name for a message, with the CPU's threads."""
    count = thread_count()
    return f"the CPU ({count} thread{'s' * (count > 1)})" if name == "cpu" else name


def numbers(text: str | None, kind: Callable[[str], Any], option: str) -> tuple[Any, ...]:
    """An option's list of numbers."""
    try:
        return () if text is None else tuple(map(kind, re.split(r"\s*[,x ]\s*", text.strip())))
    except ValueError:
        raise InputError(f"{option} must be numbers with commas between, not {text!r}") from None
