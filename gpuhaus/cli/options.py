"""The options that commands share, and what they do."""

import contextlib
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TextIO

import numpy as np
import typer

from gpuhaus import io
from gpuhaus._backend.dispatch import requested_device, use_device
from gpuhaus._backend.threads import thread_count, use_threads
from gpuhaus._checks import LARGEST_WINDOW, MOST_LEVELS
from gpuhaus.cli import messages
from gpuhaus.errors import InputError
from gpuhaus.io import loading, output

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
    loading.Foreground, typer.Option(help="Which pixels are the shape; auto goes by the borders.")
]
Fit = Annotated[
    loading.Fit,
    typer.Option(
        help="How to reach one size; auto is none for pictures of one size, else moments."
    ),
]
Size = Annotated[
    str | None,
    typer.Option(
        metavar="N|WIDTHxHEIGHT", help=f"The size to fit to. [default: {loading.DEFAULT_SIZE}]"
    ),
]

_FIGURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


@contextlib.contextmanager
def computing_on(device: str | None, threads: int | None) -> Iterator[None]:
    """Apply --device and --threads."""
    with use_device(device or requested_device()), use_threads(threads or thread_count()):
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


def _shape(size: str | None) -> tuple[int, int] | None:
    if size is None:
        return None
    if not (found := re.fullmatch(r"(\d{1,9})(?:[xX](\d{1,9}))?", size)):
        raise InputError(f"--size must be a number or WIDTHxHEIGHT, such as 256x128, not {size!r}")
    return int(found[2] or found[1]), int(found[1])


def load_masks(
    paths: Sequence[Path], foreground: loading.Foreground, fit: loading.Fit, size: str | None
) -> np.ndarray:
    """Apply --foreground, --fit and --size to some pictures, and say what was chosen."""
    with messages.progress("reading") as progress:
        loaded = io.load_pictures(
            paths, foreground=foreground, fit=fit, size=_shape(size), progress=progress
        )
    for decision in loaded.decisions:
        messages.say(decision)
    if blank := [str(paths[i]) for i in np.flatnonzero(~loaded.masks.any(axis=(1, 2))).tolist()]:
        messages.say(f"warning: no foreground in {messages.some_of(blank)}")
    return loaded.masks
