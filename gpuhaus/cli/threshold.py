"""`gpuhaus threshold`."""

import contextlib
import csv
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import typer
from PIL import Image

from gpuhaus import detection, thresholding
from gpuhaus._backend.threads import in_order
from gpuhaus.cli import messages, options
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.frames import FrameSource
from gpuhaus.thresholding import Tracked
from gpuhaus.thresholding.counts import MOST_THRESHOLDS
from gpuhaus.thresholding.fusion import Fusion

_COLUMNS = [
    "frame",
    "x",
    "y",
    "threshold_x",
    "threshold_y",
    "mutual_information",
    "quality",
    "method",
]
_LOW_QUALITY = 0.05
_WORKING_BYTES = 2**29  # for the frames in hand
_SOURCE = "A picture, a .npy array, or a folder of frames."


def threshold(
    x: Annotated[Path, typer.Argument(help=_SOURCE)],
    y: Annotated[Path, typer.Argument(help="The second signal, aligned with the first.")],
    out: Annotated[
        Path | None, typer.Option(help="The CSV file to write. [default: stdout]")
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(help="A new folder for each frame's fused mask, as PNG.")
    ] = None,
    surface: Annotated[
        Path | None, typer.Option(help="Draw the surface of the most informative frame.")
    ] = None,
    method: Annotated[
        Literal["full", "simplex", "track"] | None,
        typer.Option(
            help="full tries the whole grid; simplex refines that; track follows a video. "
            "[default: track with --background, else full]"
        ),
    ] = None,
    thresholds: Annotated[
        int, typer.Option(min=2, max=MOST_THRESHOLDS, help="Candidates for each signal.")
    ] = 256,
    fusion: Annotated[
        Fusion, typer.Option(help="How the two detection maps become one mask.")
    ] = "support",
    background: Annotated[
        bool,
        typer.Option(
            "--background", help="X and Y are videos from fixed cameras: threshold what moves."
        ),
    ] = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Threshold two aligned signals so that their detections share the most information.

    A value at or above its threshold is detected. Frames pair by their order, with numbers in file
    names taken as numbers.
    """
    first, second = FrameSource(x), FrameSource(y)
    if len(first) != len(second):
        raise InputError(f"{x} has {len(first)} frames, but {y} has {len(second)}")
    _check_outputs([x, y], first.files + second.files, out, masks, surface)
    chosen = method or ("track" if background else "full")
    if background and not method:
        messages.say("method track: the frames are a video")
    rows, poor, richest = list[list[Any]](), list[int](), None

    with contextlib.ExitStack() as stack:
        stack.enter_context(options.computing_on(device, threads))
        folder = stack.enter_context(output.new_folder(masks)) if masks else None
        at_once = max(1, _WORKING_BYTES // (32 * first[0].size + 24 * thresholds**2))
        tracker = thresholding.Tracker(thresholds, least_quality=_LOW_QUALITY)

        def start(index: int, pair: tuple[Any, Any]) -> _Frame:
            """A tracker must see the frames in order. Other searches are left to the threads."""
            return _Frame(index, pair, tracker.update(*pair) if chosen == "track" else None)

        def finish(frame: _Frame) -> _Frame:
            if chosen != "track":
                found = thresholding.threshold_mutual_information(
                    *frame.pair, thresholds, method=chosen
                )
                frame = frame._replace(found=Tracked(*found, chosen, 0))
            if folder:
                name = f"{frame.number:0{len(str(len(first)))}}.png"
                Image.fromarray(frame.mask(fusion)).save(folder / name, compress_level=1)
            return frame

        frames = itertools.starmap(start, enumerate(_pairs(first, second, background, at_once)))
        with messages.progress("thresholding") as progress:
            for frame in in_order(finish, frames, at_once):
                number, found = frame.number, frame.found
                names = map(output.as_text, (first.names[number], second.names[number]))
                figures = map(float, (*found.thresholds, found.mutual_information, found.quality))
                rows.append([number, *names, *figures, found.method])
                poor += [number] * (not frame.shares)
                richest = max(richest or frame, frame, key=_Frame.worth)
                progress(number + 1, len(first))

        if surface and richest:
            _draw(surface, richest, thresholds)
        with options.table_file(out) as file:
            csv.writer(file, lineterminator="\n").writerows([_COLUMNS, *rows])
    for path in filter(None, (surface, masks)):
        messages.say(f"wrote {path}")
    if poor:
        fate = "they have Kapur's thresholds" if chosen == "track" else "their masks are empty"
        messages.say(
            f"warning: the signals share little in {len(poor)} of {len(rows)} frames, so {fate}: "
            f"{messages.some_of(poor)}"
        )


class _Frame(NamedTuple):
    number: int
    pair: tuple[Any, Any]
    found: Any  # a `Tracked`, once searched

    @property
    def shares(self) -> bool:
        return self.found.method != "kapur" and self.found.quality >= _LOW_QUALITY

    def worth(self) -> tuple[bool, float]:
        return self.shares, self.found.mutual_information

    def mask(self, fusion: Fusion) -> np.ndarray:
        if not self.shares and self.found.method != "kapur":  # the peak is noise, and would fill it
            return np.zeros(self.pair[0].shape, bool)
        over_x, over_y = map(thresholding.detect, self.pair, self.found.thresholds)
        return thresholding.fuse(over_x, over_y, fusion).mask


def _check_outputs(
    sources: list[Path],
    files: list[Path],
    out: Path | None,
    masks: Path | None,
    surface: Path | None,
) -> None:
    if surface:
        options.check_figure(surface, "--surface", files)
    if out:
        output.check_destination(out, files)
    for path, source in itertools.product(filter(None, (masks, surface)), sources):
        if output.real(source) in output.real(path).parents:
            raise InputError(f"cannot write {path}: inside {source} it would be taken for frames")
    chosen = [output.real(path) for path in (out, surface, masks) if path]
    if len(set(chosen)) < len(chosen) or (
        masks and output.real(masks) in [path.parent for path in chosen]
    ):
        raise InputError(
            "--out, --surface and --masks must be apart: no two the same, and none inside --masks"
        )


def _scores(source: FrameSource) -> Iterator[np.ndarray]:
    try:
        yield from detection.background_scores(source)
    except InputError as error:
        raise InputError(f"no background for {source.path}: {error}") from error


def _pairs(
    first: FrameSource, second: FrameSource, background: bool, at_once: int
) -> Iterator[tuple[Any, Any]]:
    """The two signals of each frame."""
    signals: Iterator[tuple[Any, Any]]
    if background:
        signals = zip(_scores(first), _scores(second), strict=True)
    else:
        signals = in_order(lambda index: (first[index], second[index]), range(len(first)), at_once)
    for index, (a, b) in enumerate(signals):
        if a.shape != b.shape:
            sizes = [
                f"{source.names[index]} is {each.shape[1]}x{each.shape[0]}"
                for source, each in ((first, a), (second, b))
            ]
            raise InputError(f"the signals of frame {index} differ in size: {' and '.join(sizes)}")
        yield a, b


def _draw(path: Path, frame: _Frame, thresholds: int) -> None:
    from gpuhaus import plot

    index, pair, found = frame
    title = f"Frame {index}: {found.mutual_information:.3g} nats, quality {found.quality:.2f}"
    figure = plot.surface(
        *thresholding.mutual_information_surface(pair[0], pair[1], thresholds),
        found.thresholds,
        title,
    )
    options.save_figure(figure, path)
