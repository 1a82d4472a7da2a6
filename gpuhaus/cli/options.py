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

_WINDOW_HELP = (
    "The side of the window in which the map compares two pictures, in pixels. "
    "A difference counts for at most half of it."
)
_STEP_HELP = "Take the map only at every Nth pixel."
_LEVEL_HELP = "Halve the pictures this many times before comparing them."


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
Window = Annotated[Any, _sides("window", f"{_WINDOW_HELP} [default: 10, or a saved gallery's own]")]
Step = Annotated[Any, _sides("step", f"{_STEP_HELP} [default: 1, or a saved gallery's own]")]
Level = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=MOST_LEVELS,
        help=f"{_LEVEL_HELP} [default: 0, or a saved gallery's own]",
    ),
]
# The same three, for a command that takes no gallery.
PlainWindow = Annotated[Any, _sides("window", f"{_WINDOW_HELP} [default: 10]")]
PlainStep = Annotated[Any, _sides("step", f"{_STEP_HELP} [default: 1]")]
PlainLevel = Annotated[
    int | None, typer.Option(min=0, max=MOST_LEVELS, help=f"{_LEVEL_HELP} [default: 0]")
]
Foreground = Annotated[
    preparing.Foreground,
    typer.Option(
        help="Which tone is the ink. auto takes the rarer tone of each scan; for two-valued "
        "pictures of one size, it takes the opposite of most border pixels."
    ),
]
Fit = Annotated[
    preparing.Fit,
    typer.Option(
        help="How to bring the pictures to one size. stretch scales the whole picture, and "
        "moments centres and scales its print. auto is none if the pictures have one size and "
        "are two-valued or at most 64x64, and otherwise moments."
    ),
]
Size = Annotated[
    Any,
    _sides(
        "size",
        f"The size that --fit brings pictures to, in pixels. [default: {choosing.DEFAULT_SIZE}]",
    ),
]
SkipBad = Annotated[
    bool,
    typer.Option(
        "--skip-bad", help="Name the pictures that cannot be read, and go on without them."
    ),
]
Table = Annotated[Path | None, typer.Option(help="The CSV file to write. [default: stdout]")]
Matches = Annotated[
    Path | None,
    typer.Option(
        help="Where to write the matches: a .csv table, .npy records of score and index, or a "
        ".npz sparse matrix for SciPy. [default: the table, on stdout]"
    ),
]
Top = Annotated[int, typer.Option(min=1, help="How many matches to list for each query.")]
Add = Annotated[bool, typer.Option("--add", help="Add the pictures to the existing file at --out.")]
Prefix = Annotated[str, typer.Option(help="Put this before each new name, such as box2/.")]

_FIGURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")


@contextlib.contextmanager
def computing_on(
    device: str | None, threads: int | None, scheduler: str | None = None
) -> Iterator[None]:
    """Apply --device and --threads. With a scheduler, the device is that of its workers."""
    thread_count()  # so that a bad setting is refused first
    on_device = asking_for if scheduler else use_device
    with (
        on_device(device or requested_device()),
        use_threads(threads) if threads else contextlib.nullcontext(),
    ):
        yield


@contextlib.contextmanager
def suggesting_skip_bad() -> Iterator[None]:
    """For a command that has --skip-bad: name that option when a picture cannot be read."""
    try:
        yield
    except preparing.BadPicture as error:
        raise InputError(f"{error}; give --skip-bad to go on without it") from error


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
    if name != "cpu":
        return name
    count = thread_count()
    return "the CPU (1 thread)" if count == 1 else f"the CPU ({count} threads)"


def numbers(text: str | None, kind: Callable[[str], Any], option: str) -> tuple[Any, ...]:
    """An option's list of numbers."""
    try:
        return () if text is None else tuple(map(kind, re.split(r"\s*[,x ]\s*", text.strip())))
    except ValueError:
        raise InputError(f"{option} must be numbers with commas between, not {text!r}") from None
