"""`gpuhaus threshold`."""

import contextlib
import itertools
from pathlib import Path
from typing import Annotated

import typer
from PIL import Image

from gpuhaus import detection, thresholding
from gpuhaus.cli import messages, options
from gpuhaus.detection.videos import Method
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.frames import FrameSource, Pairing
from gpuhaus.thresholding.counts import MOST_THRESHOLDS
from gpuhaus.thresholding.fusion import Fusion

_COLUMNS = "frame,x,y,threshold_x,threshold_y,mutual_information,quality,method"
_SOURCE = "The first signal: a picture, a multi-page TIFF, a .npy array, or a folder of frames."


def threshold(
    x: Annotated[Path, typer.Argument(help=_SOURCE)],
    y: Annotated[Path, typer.Argument(help="The second signal, aligned with the first.")],
    out: options.Table = None,
    masks: Annotated[
        Path | None,
        typer.Option(
            help="Write each frame's mask into this new folder, as PNG. White is detected."
        ),
    ] = None,
    surface: Annotated[
        Path | None,
        typer.Option(
            help="Draw the mutual information at every pair of thresholds into this picture, for "
            "the frame in which the signals share the most."
        ),
    ] = None,
    method: Annotated[
        Method | None,
        typer.Option(
            help="full tries every pair of candidate thresholds. simplex then refines the best "
            "pair. track starts from the last frame's thresholds, so that they change smoothly. "
            "[default: track with --background, else full]"
        ),
    ] = None,
    thresholds: Annotated[
        int,
        typer.Option(min=2, max=MOST_THRESHOLDS, help="How many thresholds to try on each signal."),
    ] = 256,
    fusion: Annotated[
        Fusion,
        typer.Option(
            help="How the two signals' detections become one mask. support lets the neighbouring "
            "pixels settle each disagreement."
        ),
    ] = "support",
    background: Annotated[
        bool,
        typer.Option(
            "--background",
            help="X and Y are videos from fixed cameras. Learn each one's background, and detect "
            "what moves.",
        ),
    ] = False,
    pair: Annotated[
        Pairing,
        typer.Option(
            help="How the frames of two folders pair. name keeps those whose number or name is in "
            "both. order ignores the names. auto goes by order, but stops if the names show that a "
            "camera dropped a frame."
        ),
    ] = "auto",
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Threshold two aligned signals so that their detections share the most information.

    A value at or above its threshold is detected. The frames in a folder are taken in order of
    name, with f2 before f10. Video files, such as .mp4, must be split into frames first.
    """
    first, second = FrameSource(x).paired_with(FrameSource(y), pair)
    if surface:
        options.check_figure(surface, "--surface", [])
    output.check_destinations([out], first.files + second.files, masks, figure=surface)
    for path, source in itertools.product(filter(None, (masks, surface)), (x, y)):
        if output.real(source) in output.real(path).parents:
            raise InputError(f"cannot write {path}: inside {source} it would be taken for frames")
    chosen = method or ("track" if background else "full")
    if background and not method:
        messages.say("using --method track, since --background says that the frames are a video")
    rows = []
    poor = []
    richest = None

    def save_mask(frame: detection.ThresholdedFrame) -> None:
        if folder:
            digits = len(str(len(first)))
            name = f"{frame.number:0{digits}}.png"
            Image.fromarray(frame.mask(fusion)).save(folder / name, compress_level=1)

    with (
        options.computing_on(device, threads),
        output.new_folder(masks) if masks else contextlib.nullcontext() as folder,
    ):
        frames = detection.threshold_frames(
            first, second, thresholds, method=chosen, background=background, each=save_mask
        )
        with messages.progress("thresholding") as progress:
            for frame in frames:
                number, _, found = frame
                names = map(output.as_text, (first.names[number], second.names[number]))
                figures = map(float, (*found.thresholds, found.mutual_information, found.quality))
                rows.append([number, *names, *figures, found.method])
                if not frame.shares:
                    poor.append(number)
                richest = max(richest or frame, frame, key=_worth)
                progress(number + 1, len(first))
        if surface and richest:
            _draw(surface, richest, thresholds)
        output.write_table(out, _COLUMNS.split(","), rows)
    for path in filter(None, (surface, masks)):
        messages.say(f"wrote {path}")
    if poor:
        fate = "they have Kapur's thresholds" if chosen == "track" else "their masks are empty"
        messages.say(
            f"warning: the signals share little in {len(poor)} of {len(rows)} frames, so {fate}: "
            f"{messages.some_of(poor)}"
        )


def _worth(frame: detection.ThresholdedFrame) -> tuple[bool, float]:
    return frame.shares, frame.found.mutual_information


def _draw(path: Path, frame: detection.ThresholdedFrame, thresholds: int) -> None:
    from gpuhaus import plot

    index, pair, found = frame
    title = f"Frame {index}: {found.mutual_information:.3g} nats, quality {found.quality:.2f}"
    figure = plot.surface(
        *thresholding.mutual_information_surface(pair[0], pair[1], thresholds),
        found.thresholds,
        title,
    )
    options.save_figure(figure, path)
