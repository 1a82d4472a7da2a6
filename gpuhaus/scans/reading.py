"""Pictures and masks to `Scans`."""

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus._core import Array, checks, to_host
from gpuhaus._core.progress import Advance, Counter, Progress, ignore, log
from gpuhaus.io import opencv
from gpuhaus.io.choosing import Reading
from gpuhaus.io.cleaning import Print
from gpuhaus.io.inks import BLANK, Ink, ink_of, print_of_mask
from gpuhaus.io.preparing import checked_grey, holds_masks, left_out_lines, read_each, say_tones
from gpuhaus.io.sources import Source
from gpuhaus.scans.collection import Scans


def scans_of_masks(masks: Array, advance: Advance = ignore) -> Scans:
    inks = [BLANK] * len(masks)

    def read(index: int) -> None:
        inks[index] = ink_of(print_of_mask(to_host(masks[index]) != 0))
        advance(1)

    with opencv.one_thread():
        for_each(read, range(len(masks)))
    return Scans(inks)


def print_of(source: Source, grey: np.ndarray, foreground: str) -> Print:
    """Find the print in one of a source's images, which may be a mask."""
    if holds_masks(source):
        return print_of_mask((checks.as_mask(grey) != 0) ^ (foreground == "dark"))
    return Print(grey, foreground)


def read_scans(
    source: Source, reading: Reading, progress: Progress | None = None
) -> tuple[Scans, list[str]]:
    """The scans, and a message for each blank or skipped picture, which keeps its place."""
    tones: dict[int, str] = {}

    def read(index: int) -> Ink:
        found = print_of(source, checked_grey(source, index), reading.foreground)
        if not found.is_blank and not holds_masks(source):
            tones[index] = found.tone
        return ink_of(found)

    inks = [BLANK] * len(source)
    counter = Counter(progress, len(source))
    with opencv.one_thread():
        faults = read_each(
            range(len(source)), lambda _: read, inks, skip_bad=reading.skip_bad, advance=counter.add
        )
    if reading.foreground == "auto":
        say_tones(source, tones)
    blanks = [index for index, ink in enumerate(inks) if ink is BLANK]
    lines = left_out_lines(source, blanks, faults)
    for line in lines:
        log.info(line)
    return Scans(inks), lines
