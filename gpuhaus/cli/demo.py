"""`gpuhaus demo`."""

import time
from typing import Annotated

import numpy as np
import typer

from gpuhaus import synthetic
from gpuhaus._backend.device import use_device
from gpuhaus._core import require_memory
from gpuhaus.allpairs.gallery import Gallery
from gpuhaus.cli import messages, options

_SIDE = 64
_WARM_UP = 512


def demo(
    designs: Annotated[
        int, typer.Option(min=2, help="How many designs to generate. Each is printed twice.")
    ] = 2000,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Find the twins among generated prints, by comparing all pairs."""
    count = 2 * designs
    with options.computing_on(device, threads):
        require_memory(count * _SIDE**2, f"{count:,} prints", "ask for fewer designs")
        prints = synthetic.prints(count, _SIDE)
        print(f"Made {count:,} prints of {_SIDE}x{_SIDE}: {designs:,} designs, each printed twice")
        print("with different ink, position, wear and specks.", flush=True)
        with use_device(Gallery(prints).device):  # compile now, so that the timing leaves it out
            for _ in range(2):  # on a GPU, the second run compiles a kernel for this window
                Gallery(prints[:_WARM_UP]).search(k=2)
        with messages.progress("comparing") as progress:
            started = time.perf_counter()
            gallery = Gallery(prints)
            scores, indices = gallery.search(k=2, progress=progress)
            seconds = time.perf_counter() - started
        where = options.describe_device(gallery.device)

    pairs = count * (count - 1) // 2
    twins = np.arange(count) ^ 1  # prints 2i and 2i + 1 are of one design
    found = np.sum(indices[:, 0] == twins)
    best, runner_up = np.median(scores, axis=0)
    print(f"Compared all {pairs:,} pairs in {seconds:.2f} s on {where}:")
    print(f"{pairs / seconds:,.0f} dissimilarity maps a second.")
    print(f"The best match was the true twin for {found:,} of {count:,} prints.")
    print(f"Median score (lower is more alike): best match {best:.2f}, next {runner_up:.2f}.")
    print("Try your own: gpuhaus pairs FOLDER --out matches.csv --top 5")
