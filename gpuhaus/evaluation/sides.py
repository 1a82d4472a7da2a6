"""One file of a case: which values it holds, and which of them is the background."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuhaus._core import checks
from gpuhaus._core.values import distinct_values, occupied_box
from gpuhaus.distances.labels import holding
from gpuhaus.errors import InputError
from gpuhaus.evaluation.settings import Key, Settings
from gpuhaus.io.volumes import Volume, read_volume
from gpuhaus.io.volumes.volume import BLACK, WHITE, brightness

WHITES = (255, 65535)
TRUE_VALUES = frozenset({1, *WHITES})  # each may stand for the shape of a binary mask
SIDES = "prediction", "reference"
LEAST_WHITE = 200
LEAST_GREY = 25  # a class that is drawn to be seen is at least this light
WHOLE_EDGE = 0.95  # a value that covers this share of an edge lies as a background does

_ONE_GREY = 0x010101


def is_white(value: float) -> bool:
    """Whether a picture's highest value may be its white."""
    return LEAST_WHITE <= value <= WHITES[0] or value in WHITES


def is_grey(code: int) -> bool:
    return code % _ONE_GREY == 0


def colour_name(code: int) -> str:
    return f"#{code:06x}"


def _values(layer: np.ndarray) -> list[int]:
    inside = layer[occupied_box(layer)]
    found = set(distinct_values(inside).tolist())
    return sorted(found | {0} if inside.size < layer.size else found)


@dataclass
class Side:
    """`keys` says what each layer's values stand for. A value that it lacks is background."""

    name: str
    volume: Volume
    values: list[list[int]]  # of each layer, rising
    keys: list[dict[int, Key]]
    shade: str | None  # of the shape, if the user has said
    is_drawn: bool  # its values are shades that someone chose, and not the numbers of labels

    @property
    def labels(self) -> set[Key]:
        return {key for layer in self.keys for key in layer.values()}

    @property
    def has_background(self) -> bool:
        """Whether some value stands for no label."""
        layers = zip(self.keys, self.values, strict=True)
        return any(len(keys) < len(values) for keys, values in layers)

    @property
    def white(self) -> int:
        """The highest value of a picture's range."""
        top = self.values[0][-1]
        if top <= 1:
            return 1
        return WHITES[0] if top <= WHITES[0] else WHITES[1]

    @property
    def is_bare_mask(self) -> bool:
        """Whether it is binary, and has no names to say what its shape is."""
        values = set(self.values[0]) - {0}
        is_binary = len(values) < 2 and (self.volume.is_picture or values <= TRUE_VALUES)
        return is_binary and not self.volume.segments

    def edge_share(self, values: list[int]) -> float:
        """How much of the edge of its slices these values cover."""
        labels = self.volume.labels.T if self.volume.x_first else self.volume.labels
        edges = labels[..., 0, :], labels[..., -1, :], labels[..., :, 0], labels[..., :, -1]
        return float(holding(np.concatenate(edges, axis=-1), values).mean())

    def looks_inverted(self) -> bool:
        """Whether it is a bare mask whose shape covers its whole edge."""
        # The corners come first, since a large volume's edges are slow to gather.
        corners = self.volume.labels[np.ix_(*[[0, -1]] * self.volume.labels.ndim)]
        if not self.is_bare_mask or not corners.any():
            return False
        return self.edge_share(self.values[0][-1:]) >= WHOLE_EDGE

    def colour(self, value: int) -> int:
        """The colour, as 0xrrggbb, in which a picture shows a value."""
        if palette := self.volume.palette:
            return palette[value] if 0 <= value < len(palette) else BLACK
        grey = min(max(value, 0) * 255 // self.white, 255)
        return (255 - grey if self.volume.is_inverted else grey) * _ONE_GREY

    def name_by_colour(self) -> None:
        """Black is the background, or white where the shapes are dark."""
        background = WHITE if self.shade == "dark" else BLACK
        colours = {value: self.colour(value) for value in self.values[0]}
        if self.shade and len(colours) == 2 and background not in colours.values():
            choose = max if self.shade == "dark" else min
            background = choose(colours.values(), key=brightness)
        shapes = {value: colour for value, colour in colours.items() if colour != background}
        self.keys = [{value: colour_name(colour) for value, colour in shapes.items()}]


def _cut(volume: Volume, side: str, threshold: float, ignored: list[int]) -> Volume:
    """Probabilities or grey levels as 0 and 1. A mask that is binary already is left alone."""
    labels = volume.labels
    values = distinct_values(labels)
    if np.isnan(values).any():
        raise InputError(f"the {side} holds NaN")
    void = [each for each in ignored if each in values] if side == "reference" else []
    rest = np.setdiff1d(values, [0, *void])
    is_whole = not (rest % 1).any()
    is_binary = len(rest) < 2 and set(rest.tolist()) <= TRUE_VALUES
    may_have_void = is_whole and len(rest) > 1 and rest[-1] in WHITES and rest[-2] < LEAST_GREY
    if is_binary or (may_have_void and side == "reference"):
        return volume._replace(
            labels=labels.astype(np.int32) if labels.dtype.kind == "f" else labels
        )
    if side == "reference" and rest[-1] < threshold and is_whole:
        raise InputError(f"--threshold leaves nothing of the reference, which reaches {rest[-1]:g}")
    cut = (labels >= threshold).view(np.uint8)
    if void:
        cut = np.where(holding(labels, void), labels, cut).astype(np.int32)
    return volume._replace(labels=cut)


def _segment_keys(volume: Volume, values: list[list[int]]) -> list[dict[int, Key]]:
    keys: list[dict[int, Key]] = [{each: each for each in layer if each} for layer in values]
    for name, layer, value in volume.segments:
        for each in [value] if value else list(keys[layer]):
            if each in keys[layer] and name:
                keys[layer][each] = name
    return keys


def _take_the_shade(side: Side, ignored: list[int]) -> None:
    """Apply the shade that the user gave. Dark shapes are inverted, so that black is label 255."""
    values = side.values[0]
    void = [each for each in values if each in ignored and side.name == "reference"]
    shades = {each: brightness(side.colour(each)) for each in values if each not in void}
    is_dark = side.shade == "dark"
    keys: dict[int, int] = {}
    if len(shades) <= 2 and (side.is_drawn or is_dark or len(shades) == 2):
        middle = sum(shades.values()) / 2 if len(shades) == 2 else 127.5
        for value in (each for each, shade in shades.items() if (shade < middle) == is_dark):
            keys[value] = value if value and value == max(shades) else side.white - value
    elif side.is_drawn and not side.volume.palette and is_dark != side.volume.is_inverted:
        keys = {value: side.white - value for value in shades if value != side.white}
    else:
        return
    side.keys = [{value: 1 if key in void else key for value, key in keys.items()}]
    side.keys[0].update({each: each for each in void})


def _ignored_numbers(settings: Settings) -> list[int]:
    return [each for each in settings.ignored if isinstance(each, int)]


def _is_drawn(volume: Volume) -> bool:
    if not volume.is_picture:
        return False
    return bool(volume.palette) or volume.labels.dtype == bool or is_white(volume.labels.max())


def _read_side(name: str, path: Path, settings: Settings) -> Side:
    volume = read_volume(path, whole=settings.threshold is None)
    is_drawn = _is_drawn(volume)
    if volume.labels.dtype == bool:
        volume = volume._replace(labels=(checks.as_mask(volume.labels) != 0).view(np.uint8))
    if settings.threshold is not None:
        if volume.palette and all(map(is_grey, volume.palette)):
            greys = np.array(volume.palette, np.uint32).astype(np.uint8)
            volume = volume._replace(labels=greys.take(volume.labels, mode="clip"), palette=())
        if not volume.palette and (not volume.segments or volume.labels.dtype.kind == "f"):
            volume = _cut(volume, name, settings.threshold, _ignored_numbers(settings))
    values = list(map(_values, volume.layers))
    return Side(name, volume, values, _segment_keys(volume, values), None, is_drawn)


def read_sides(paths: list[Path], settings: Settings) -> list[Side]:
    """The prediction and the reference, each with the shade that the user gave for it."""
    sides = [_read_side(name, path, settings) for name, path in zip(SIDES, paths, strict=True)]
    # Beside a picture, one shade for both sides is meant for the picture.
    is_for_pictures = isinstance(settings.foreground, str) and any(
        side.volume.is_picture for side in sides
    )
    for side, shade in zip(sides, settings.shades, strict=True):
        if shade == "dark" and side.is_bare_mask and not side.volume.is_picture:
            side.shade = None if is_for_pictures and not side.looks_inverted() else shade
        elif side.volume.is_picture:
            side.shade = shade
        if side.volume.is_coloured:
            side.name_by_colour()
        elif side.shade:
            _take_the_shade(side, _ignored_numbers(settings))
    return sides
