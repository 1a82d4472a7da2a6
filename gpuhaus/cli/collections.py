"""Read the collections that a command names, and say what was chosen and left out."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuhaus.cli import messages, options
from gpuhaus.errors import InputError
from gpuhaus.io import archive
from gpuhaus.io.binarise import dark_border_share
from gpuhaus.io.loading import Loaded, load_together
from gpuhaus.io.preparing import Fit, Foreground, Preprocessing
from gpuhaus.io.sources import Source, open_source
from gpuhaus.retrieval import SavedGallery

_BORDERS_CHECKED = 16


class Reading(NamedTuple):
    """--foreground, --fit, --size and --skip-bad."""

    foreground: Foreground = "auto"
    fit: Fit = "auto"
    size: str | None = None
    skip_bad: bool = False

    @property
    def request(self) -> tuple[Foreground, Fit, tuple[int, int] | None]:
        return self.foreground, self.fit, options.shape_of(self.size)

    def agreed(self, saved: dict[Path, Preprocessing]) -> Preprocessing | None:
        """The preprocessing that saved files hold, if they and the options agree."""
        first = next(iter(saved), None)
        for path, own in saved.items():
            if first and own != saved[first]:
                raise InputError(f"{first} has {saved[first]}, but {path} has {own}")
            asked = zip(
                ("foreground", "fit", "size"),
                self.request,
                (own.foreground, own.fit, own.shape),
                strict=True,
            )
            for option, given, held in asked:
                if given not in ("auto", None, held):
                    raise InputError(f"{path} has {own}, so --{option} cannot change it")
        if first:
            messages.say(f"{saved[first]}, from {first}")
        return saved[first] if first else None


def load(
    sources: Sequence[Source], reading: Reading, fixed: Preprocessing | None = None
) -> list[Loaded]:
    """Masks, with the decisions and the skipped files said."""
    with messages.progress("reading") as progress:
        loaded = load_together(sources, fixed or reading.request, reading.skip_bad, progress)
    for decision in loaded[0].decisions:
        messages.say(decision)
    for fault in (fault for each in loaded for fault in each.faults.values()):
        messages.say(f"skipped: {fault}")
    for each in loaded:
        sample = each.bits[:: -(-len(each.bits) // _BORDERS_CHECKED)]
        if (
            reading.foreground == "auto"
            and np.median([dark_border_share(mask) for mask in sample if not mask.all()] or [0])
            > 0.9
        ):
            messages.say(
                f"warning: {each.names[0]} has foreground all round its edge; is it inverted?"
            )
    return loaded


def blank_names(source: Source, loaded: Loaded) -> list[str]:
    blanks = np.flatnonzero(loaded.bits.blank()).tolist()
    return [source.describe(index) for index in blanks if index not in loaded.faults]


class Inputs:
    """Saved galleries, or any source of pictures. Nothing is decoded until `galleries`."""

    def __init__(self, *paths: Path | None) -> None:
        self._paths = [path for path in paths if path is not None]
        self._saved = {
            path: SavedGallery.load(path) for path in self._paths if archive.is_archive(path)
        }
        self.sources = {path: open_source(path) for path in self._paths if path not in self._saved}
        self.files = [
            *self._saved,
            *(file for each in self.sources.values() for file in each.files),
        ]

    def names(self, path: Path) -> Sequence[str]:
        """Of all its pictures, blank or not."""
        return (self._saved[path] if path in self._saved else self.sources[path]).names

    def galleries(
        self, reading: Reading, held: dict[Path, Preprocessing] | None = None
    ) -> list[SavedGallery]:
        """One for each path, without its blank and skipped pictures."""
        found, sources = dict(self._saved), list(self.sources.values())
        fixed = reading.agreed(
            (held or {}) | {path: each.preprocessing for path, each in found.items()}
        )
        for path, source, loaded in zip(
            self.sources, sources, load(sources, reading, fixed) if sources else [], strict=True
        ):
            for name in blank_names(source, loaded):
                messages.say(f"left out, being blank: {name}")
            found[path] = SavedGallery.of(loaded)
            if not len(found[path]):
                raise InputError(f"{path} has no picture with any foreground")
        return [found[path] for path in self._paths]
