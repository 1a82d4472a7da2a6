"""`gpuhaus compare`."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from gpuhaus._core.checks import Metric
from gpuhaus.cli import collections, messages, options
from gpuhaus.errors import InputError
from gpuhaus.io.sources import Pictures
from gpuhaus.maps import dissimilarity_map
from gpuhaus.pyramid import median_pyramid


def compare(
    a: Annotated[Path, typer.Argument(help="A picture.")],
    b: Annotated[Path, typer.Argument(help="The picture to compare it with.")],
    out: Annotated[
        Path | None, typer.Option(help="Draw both images and their map: .png, .jpg, .pdf or .svg.")
    ] = None,
    window: options.Window = 10,
    step: options.Step = 1,
    level: options.Level = 0,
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
        (loaded,) = collections.load([pictures], collections.Reading(foreground, fit, size))
        for name in collections.blank_names(pictures, loaded):
            messages.say(f"warning: {name} is blank")
        first, second = median_pyramid(loaded.masks, level, axes=(1, 2))[-1]
        distances = dissimilarity_map(first, second, window, step=step, metric=metric)

    largest = (window + 1) // 2
    print(f"size              {first.shape[1]}x{first.shape[0]}")
    print(f"map mean          {distances.mean():.6f}")
    print(f"map maximum       {distances.max():g} (window {window} allows {largest})")
    print(f"differing pixels  {np.mean(first != second):.2%}")
    for value in range(math.ceil(distances.max()) + 1):
        share = np.count_nonzero(distances <= value) / distances.size
        print(f"{f'map at most {value}':<18}{share:.2%}", flush=True)

    if not out:
        messages.say("add --out map.png for a picture")
        return
    from gpuhaus import plot

    titles = (a.name, b.name) if a.name != b.name else (str(a), str(b))
    shown = messages.printable(titles[0]), messages.printable(titles[1])
    options.save_figure(plot.comparison(first, second, distances, shown, largest), out)
    messages.say(f"wrote {out}")
