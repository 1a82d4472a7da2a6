"""Give the labels of a case numbers that both of its files share."""

from typing import NamedTuple

import numpy as np

from gpuhaus._core.values import occupied_box
from gpuhaus.errors import InputError
from gpuhaus.evaluation.settings import Key, Settings, folded, members_of
from gpuhaus.evaluation.sides import Side


class Paired(NamedTuple):
    """Both sides' layers, in which one number means one label."""

    layers: list[list[np.ndarray]]
    labels: dict[Key, tuple[int, ...]]  # what to score, with the numbers that it unites
    ignored: list[int]
    is_binary: bool


def _renumbered(layer: np.ndarray, values: list[int], numbers: list[int], most: int) -> np.ndarray:
    if numbers == values:
        return layer
    table = np.array(numbers, np.min_scalar_type(most))
    has_background = 0 in values and not numbers[values.index(0)]
    box = occupied_box(layer) if has_background else (slice(None),) * layer.ndim
    result = np.zeros(layer.shape, table.dtype, order="F" if layer.flags.f_contiguous else "C")
    if layer.dtype == np.uint8:
        lookup = np.zeros(256, table.dtype)
        lookup[values] = table
        result[box] = lookup[layer[box]]
    else:
        result[box] = table[np.searchsorted(values, layer[box])]
    return result


def _wanted(sides: list[Side], settings: Settings) -> dict[Key, list[Key]]:
    """Each label to score, with its `folded` members."""
    present = {folded(key): key for side in sides for key in sorted(side.labels, key=str)}
    if not settings.labels:
        return {key: [each] for each, key in present.items() if each not in settings.ignored}
    wanted = {
        label: [folded(label)] if folded(label) in present else members_of(label)
        for label in settings.labels
    }
    kinds = {type(key) for members in wanted.values() for key in members}
    if present and kinds.isdisjoint(map(type, present)):
        kind = "names" if int in kinds else "numbers"
        listed = ", ".join(sorted(map(str, present.values()))[:8])
        raise InputError(
            f"--labels must be {kind} here, as the files' are ({listed}), or give --names"
        )
    return wanted


def numbered(sides: list[Side], settings: Settings, is_binary: bool) -> Paired:
    """Number two sides in which equal `keys` mean the same. Plain label maps keep their values."""
    if 0 in settings.asked | settings.ignored and any(side.volume.is_layered for side in sides):
        raise InputError("segments in layers have no label 0")
    wanted = _wanted(sides, settings)
    keys = {folded(key) for side in sides for key in side.labels}
    keys |= {key for members in wanted.values() for key in members}
    is_as_stored = all(isinstance(key, int) for key in keys) and all(
        list(layer.items()) == [(value, value) for value in values if value]
        for side in sides
        for layer, values in zip(side.keys, side.values, strict=True)
    )
    if is_as_stored:
        numbers = {key: int(key) for key in keys}
        layers = [side.volume.layers for side in sides]
    else:
        numbers = {key: number for number, key in enumerate(sorted(keys - {0}, key=str), 1)}
        layers = [[], []]
        for own, side in zip(layers, sides, strict=True):
            for layer, values, named in zip(
                side.volume.layers, side.values, side.keys, strict=True
            ):
                new = [numbers[folded(named[value])] if value in named else 0 for value in values]
                own.append(_renumbered(layer, values, new, len(numbers)))
    numbers[0] = 0
    labels = {label: tuple(numbers[key] for key in members) for label, members in wanted.items()}
    ignored = [numbers[key] for key in settings.ignored if key in numbers]
    return Paired(layers, labels, ignored, is_binary)
