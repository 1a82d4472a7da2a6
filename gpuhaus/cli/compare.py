"""`gpuhaus compare`."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from gpuhaus._core import checks
from gpuhaus._core.checks import Metric
from gpuhaus.cli import messages, options
from gpuhaus.errors import InputError
from gpuhaus.io import output
from gpuhaus.io.loading import load_pictures
from gpuhaus.io.preparing import pixels
from gpuhaus.io.sources import Pictures
from gpuhaus.maps import dissimilarity_map
from gpuhaus.pyramid import median_pyramid


def compare(
    a: Annotated[Path, typer.Argument(help="A picture.")],
    b: Annotated[Path, typer.Argument(help="The picture to compare it with.")],
    out: Annotated[
        Path | None, typer.Option(help="Draw both images and their map: .png, .jpg, .pdf or .svg.")
    ] = None,
    window: options.Window = None,
    step: options.Step = None,
    level: options.Level = None,
    metric: Annotated[Metric, typer.Option(help="The distance between pixels.")] = "chebyshev",
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Show where two pictures differ, and by how much."""
    if out:
        options.check_figure(out, "--out", [a, b])
    with options.computing_on(device, threads):
        if len(pictures := Pictures([a, b])) > 2:
            raise InputError("compare takes two pictures, and a file here holds several pages")
        loaded = load_pictures(pictures, foreground=foreground, fit=fit, size=size)
        for index in np.flatnonzero(loaded.bits.blank()).tolist():
            messages.say(f"warning: {pictures.describe(index)} is blank")
        first, second = median_pyramid(loaded.masks, level or 0, axes=(1, 2))[-1]
        window = 10 if window is None else window
        distances = dissimilarity_map(
            first, second, window, metric=metric, **checks.given(step=step)
        )

    sides = pixels(window) if isinstance(window, tuple) else window
    largest = checks.depth_of(window)
    print(f"size              {first.shape[1]}x{first.shape[0]}")
    print(f"map mean          {distances.mean():.6f}")
    print(f"map maximum       {distances.max():g} (window {sides} allows {largest})")
    print(f"differing pixels  {np.mean(first != second):.2%}")
    for value in range(math.ceil(distances.max()) + 1):
        share = np.count_nonzero(distances <= value) / distances.size
        print(f"{f'map at most {value}':<18}{share:.2%}", flush=True)

    if not out:
        messages.say("add --out map.png for a picture")
        return
    from gpuhaus import plot

    titles = (a.name, b.name) if a.name != b.name else (str(a), str(b))
    shown = output.printable(titles[0]), output.printable(titles[1])
    options.save_figure(plot.comparison(first, second, distances, shown, largest), out)
    messages.say(f"wrote {out}")
