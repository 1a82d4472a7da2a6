"""`gpuhaus compare`."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from gpuhaus import retrieval
from gpuhaus._core import checks
from gpuhaus._core.checks import Metric
from gpuhaus.cli import messages, options
from gpuhaus.io import output
from gpuhaus.io.preparing import Fit, pixels
from gpuhaus.io.sources import file_of


def _print_registration(found: "retrieval.Registration") -> None:
    print(f"twins             {'yes' if found.twin else 'no'} (score {found.score:.3f})")
    mirrored = "mirrored, " if found.mirrored else ""
    turn = round(found.turn, 1) + 0.0  # adding 0 makes -0.0 print as 0.0
    print(f"move              {mirrored}turned {turn} degrees, scaled by {found.scale:.3f}")


def _print_map(distances: np.ndarray, window: int | tuple[int, int]) -> None:
    sides = pixels(window) if isinstance(window, tuple) else window
    shares = [
        np.count_nonzero(distances <= value) / distances.size
        for value in range(math.ceil(distances.max()) + 1)
    ]
    is_whole = distances.dtype.kind != "f"
    median = np.searchsorted(shares, 0.5) if is_whole else np.median(distances)
    print(f"map mean          {distances.mean():.6f}")
    print(f"map median        {median:g}")
    print(
        f"map maximum       {distances.max():g} (window {sides} allows {checks.depth_of(window)})"
    )
    for value, share in enumerate(shares):
        print(f"{f'map at most {value}':<18}{share:.2%}")


def compare(
    a: Annotated[Path, typer.Argument(help="A picture, or a page such as book.pdf#2.")],
    b: Annotated[Path, typer.Argument(help="The picture to lay on the first.")],
    out: Annotated[
        Path | None,
        typer.Option(help="Draw where they differ, in this .png, .jpg, .pdf or .svg file."),
    ] = None,
    regions: Annotated[
        Path | None, typer.Option(help="List the places that differ most, in this CSV file.")
    ] = None,
    top: Annotated[int, typer.Option(min=0, help="The most places to list and draw.")] = 10,
    upright: Annotated[
        bool, typer.Option("--upright", help="Allow no mirror and a turn of at most 25 degrees.")
    ] = False,
    align: Annotated[
        bool,
        typer.Option(
            "--align", help="Align the pictures even if they are two-valued and of one size."
        ),
    ] = False,
    window: options.PlainWindow = None,
    step: options.PlainStep = None,
    level: options.PlainLevel = None,
    metric: Annotated[
        Metric, typer.Option(help="How the map measures the distance between pixels.")
    ] = "chebyshev",
    foreground: options.Foreground = "auto",
    fit: Annotated[
        Fit,
        typer.Option(
            help="Skip the alignment, fit both pictures to one size, and compare them pixel for "
            "pixel. stretch scales the whole picture, moments centres and scales its print, and "
            "none leaves it as it is."
        ),
    ] = "auto",
    size: options.Size = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Lay one print on another at full resolution, and show where they differ.

    B is turned, scaled and bent onto A. The command prints whether they are twins, the move, and
    statistics of their dissimilarity map, in pixels. Two-valued pictures of one size are not moved,
    but compared pixel for pixel. So are any two with --fit or --size.
    """
    inputs = [file_of(a), file_of(b)]
    if out:
        options.check_figure(out, "--out", inputs)
    output.check_destinations([regions], inputs, figure=out)
    window = 10 if window is None else window
    with options.computing_on(device, threads):
        found = retrieval.compare(
            a,
            b,
            regions=top,
            upright=upright,
            align=align,
            foreground=foreground,
            fit=fit,
            size=size,
        )
        distances = found.map(window, metric=metric, **checks.given(step=step, level=level))

    if found.registration and not found.registration.twin:
        messages.say("the two are not twins, so where they differ means little")
    if regions:
        found.write_regions(regions)
    if regions != output.STDOUT:
        first = found.box.of(found.a)
        second = found.box.of(found.b)
        if found.registration:
            _print_registration(found.registration)
        print(f"size              {pixels(first.shape)}")
        print(f"differing pixels  {np.count_nonzero(first != second) / first.size:.2%}")
        _print_map(distances, window)
    if not out:
        messages.say("add --out map.png for a picture")
        return
    titles = (a.name, b.name) if a.name != b.name else (str(a), str(b))
    shown = output.printable(titles[0]), output.printable(titles[1])
    figure = retrieval.draw_differences(found, distances, shown, checks.depth_of(window))
    options.save_figure(figure, out)
    messages.say(f"wrote {out}")
