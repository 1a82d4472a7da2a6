"""`gpuhaus threshold`."""

import contextlib
import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer
from PIL import Image

from gpuhaus import detection, thresholding
from gpuhaus._backend.threads import in_order
from gpuhaus.cli import messages, options
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.frames import FrameSource
from gpuhaus.thresholding.fusion import Fusion
from gpuhaus.thresholding.tables import MOST_THRESHOLDS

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
        Path | None, typer.Option(help="Draw the surface of the frame with the most information.")
    ] = None,
    method: Annotated[
        Literal["full", "simplex", "track"],
        typer.Option(
            help="full tries the whole grid; simplex refines that; track follows a video."
        ),
    ] = "full",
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
    _check_outputs(first.files + second.files, out, masks, surface)
    tracker, rows, richest = thresholding.Tracker(thresholds), list[list[Any]](), None

    with contextlib.ExitStack() as stack:
        stack.enter_context(options.computing_on(device, threads))
        folder = stack.enter_context(output.new_folder(masks)) if masks else None

        def search(pair: tuple[np.ndarray, np.ndarray]) -> Any:
            if method == "track":
                return tracker.update(*pair)
            return thresholding.threshold_mutual_information(*pair, thresholds, method=method)

        def finish(item: tuple[int, Any, Any]) -> tuple[int, Any, Any]:
            index, pair, found = item
            found = found or search(pair)
            if folder:
                over_x, over_y = map(thresholding.detect, pair, found.thresholds)
                fused = thresholding.fuse(over_x, over_y, fusion)
                Image.fromarray(fused.mask).save(
                    folder / f"{index:0{len(str(len(first)))}}.png", compress_level=1
                )
            return index, pair, found

        # A tracker must see the frames in order; otherwise threads share out the searches too.
        pairs = enumerate(_pairs(first, second, background))
        items = (
            (index, pair, search(pair) if method == "track" else None) for index, pair in pairs
        )
        with messages.progress("thresholding") as progress:
            for index, pair, found in in_order(finish, items):
                names = map(output.as_text, (first.names[index], second.names[index]))
                figures = map(float, (*found.thresholds, found.mutual_information, found.quality))
                rows.append([index, *names, *figures, getattr(found, "method", method)])
                if richest is None or found.mutual_information > richest[2].mutual_information:
                    richest = index, pair, found
                progress(index + 1, len(first))

        if surface and richest:
            _draw(surface, *richest, thresholds)
        with options.table_file(out) as file:
            csv.writer(file, lineterminator="\n").writerows([_COLUMNS, *rows])
    for path in filter(None, (surface, masks)):
        messages.say(f"wrote {path}")
    if poor := sum(row[_COLUMNS.index("quality")] < _LOW_QUALITY for row in rows):
        messages.say(
            f"warning: in {poor} of {len(rows)} frames the signals share little "
            f"(quality under {_LOW_QUALITY})"
        )


def _check_outputs(
    inputs: list[Path], out: Path | None, masks: Path | None, surface: Path | None
) -> None:
    if surface:
        options.check_figure(surface, "--surface", inputs)
    if out:
        output.check_destination(out, inputs)
    chosen = [path.resolve() for path in (out, surface, masks) if path]
    if len(set(chosen)) < len(chosen) or (
        masks and masks.resolve() in [path.parent for path in chosen]
    ):
        raise InputError(
            "--out, --surface and --masks must be apart: no two the same, and none inside --masks"
        )


def _pairs(first: FrameSource, second: FrameSource, background: bool) -> Iterator[tuple[Any, Any]]:
    """The two signals of each frame."""
    signals: Iterator[tuple[Any, Any]]
    if background:
        signals = zip(
            detection.background_scores(first), detection.background_scores(second), strict=True
        )
    else:
        signals = in_order(lambda index: (first[index], second[index]), range(len(first)))
    for index, (a, b) in enumerate(signals):
        if a.shape != b.shape:
            sizes = [
                f"{source.names[index]} is {each.shape[1]}x{each.shape[0]}"
                for source, each in ((first, a), (second, b))
            ]
            raise InputError(f"the signals of frame {index} differ in size: {' and '.join(sizes)}")
        yield a, b


def _draw(path: Path, index: int, pair: Any, found: Any, thresholds: int) -> None:
    from gpuhaus import plot

    title = f"Frame {index}: {found.mutual_information:.3g} nats, quality {found.quality:.2f}"
    figure = plot.surface(
        *thresholding.mutual_information_surface(pair[0], pair[1], thresholds),
        found.thresholds,
        title,
    )
    options.save_figure(figure, path)
