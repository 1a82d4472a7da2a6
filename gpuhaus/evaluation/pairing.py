"""Decide which values of a prediction and of its reference stand for the same label."""

from gpuhaus.errors import InputError
from gpuhaus.evaluation import doubts
from gpuhaus.evaluation.numbering import Paired, numbered
from gpuhaus.evaluation.outcomes import NAMES, Findings
from gpuhaus.evaluation.settings import Key, Settings, folded, key_of
from gpuhaus.evaluation.sides import TRUE_VALUES, Side, colour_name, is_grey
from gpuhaus.io.volumes.volume import WHITE


def _rename(side: Side, new: dict[Key, Key]) -> None:
    """`new` has `folded` keys. What is renamed to 0 becomes background."""
    for layer in side.keys:
        for value, key in list(layer.items()):
            layer[value] = new.get(folded(key), key)
            if layer[value] == 0:
                del layer[value]


def _names(side: Side) -> list[str]:
    return sorted(key for key in side.labels if isinstance(key, str))


def _colours(side: Side) -> dict[int, int]:
    return {side.colour(value): value for value in side.values[0]}


def _has_been_renumbered(first: Side, second: Side) -> bool:
    """Optimising a palette moves its colours to other indices."""
    one = _colours(first)
    other = _colours(second)
    if len(one) < len(first.values[0]) or len(other) < len(second.values[0]):
        return False
    is_nested = one.keys() <= other.keys() or other.keys() <= one.keys()
    is_moved = any(one[colour] != other[colour] for colour in one.keys() & other.keys())
    return is_nested and is_moved and max(len(one), len(other)) > 2


def _shown_greys(side: Side, other: Side) -> dict[int, Key] | None:
    """A palette's greys, if they agree with the other file's values better than its indices do."""
    shown = {value: side.colour(value) for value in side.keys[0]}
    greys: dict[int, Key] = {
        value: colour & 255 for value, colour in shown.items() if colour and is_grey(colour)
    }
    gain = len(other.labels & set(greys.values())) - len(other.labels & side.labels)
    return greys if len(greys) == len(shown) and gain > 0 else None


def _use_palettes(sides: list[Side], settings: Settings, found: Findings) -> None:
    """Name a picture's labels by colour, if colours are what it shares with the other file."""
    indexed = [side.volume.palette and not side.volume.is_coloured for side in sides]
    if all(indexed) and not settings.as_stored and _has_been_renumbered(*sides):
        found.notes.append("palettes paired by colour")
        for side in sides:
            side.name_by_colour()
        return
    named = {folded(name) for name, _ in settings.names or ()}
    for side, other in (sides, sides[::-1]):
        if side.volume.is_coloured or not side.volume.is_picture or not side.keys[0]:
            continue
        colours = {colour_name(side.colour(value)) for value in side.keys[0]}
        is_white_on_black = colours == {colour_name(WHITE)}
        is_binary = len(other.labels) == 1 and (is_white_on_black or side.labels == {1})
        is_shared = other.volume.is_coloured and (
            bool(colours & other.labels) or (side.is_drawn and not is_binary)
        )
        if is_shared or colours & named:
            side.name_by_colour()
        elif side.volume.palette and not (other.volume.palette or settings.as_stored or side.shade):
            side.keys = [_shown_greys(side, other) or side.keys[0]]


def _ask_for_names(side: Side) -> str:
    example = ",".join(f"{name}={number}" for number, name in enumerate(_names(side)[:3], 1))
    return f"give each its number, as in --names '{example}', or take all as one with --binary"


def _pair_with_numbers(named: Side, other: Side, settings: Settings, found: Findings) -> None:
    """One file has names or colours, and the other only numbers, or nothing at all."""
    names = [name for name in _names(named) if folded(name) not in settings.ignored]
    numbers = other.labels - settings.ignored
    if not names or not (numbers or any(isinstance(key, int) for key in settings.asked)):
        return
    values = [(key, value) for layer in named.keys for value, key in layer.items() if key in names]
    is_one_to_one = len(values) == len(names) == len({value for _, value in values})
    if not settings.names and named.volume.segments and is_one_to_one:
        _rename(named, {folded(key): value for key, value in values})
        found.numbering.update({str(key): value for key, value in values})
        found.notes.append("segments paired by their numbers")
    elif not settings.names and len(names) == 1 and len(numbers) < 2 and numbers <= TRUE_VALUES:
        _rename(named, {folded(names[0]): 1})
        found.numbering[names[0]] = 1
    else:
        raise InputError(
            f"the {named.name} has {', '.join(names)}, and the {other.name} has only numbers; "
            + _ask_for_names(named)
        )


def _pair_names(sides: list[Side], settings: Settings, found: Findings) -> None:
    prediction, reference = sides
    if not all(side.volume.segments or _names(side) for side in sides):
        _pair_with_numbers(prediction, reference, settings, found)
        _pair_with_numbers(reference, prediction, settings, found)
        return
    # An empty segment counts too, since it shows how its file is labelled.
    predicted, actual = (
        set(map(folded, side.labels | {each.name for each in side.volume.segments}))
        for side in sides
    )
    if predicted & actual or (prediction.volume.is_coloured and len(predicted | actual) > 2):
        found.evidence.append(NAMES)
    elif prediction.labels and reference.labels:
        found.doubts[NAMES] = (
            f"no label is in both files: the prediction has {', '.join(_names(prediction))}, "
            f"and the reference {', '.join(_names(reference))}; {_ask_for_names(reference)}"
        )
    _rename(prediction, {folded(key): key for key in reference.labels})


def _binary_label(
    sides: list[Side], predicted: set[Key], actual: set[Key], settings: Settings
) -> Key | None:
    """The one label of two masks, if that is what they are. A 0/255 picture meets a 0/1 array."""
    if settings.binary:
        if all(len(side.labels) > 1 and not side.has_background for side in sides):
            raise InputError(
                "neither file has a 0, so --binary would fill both; name the --labels, as in 2+3"
            )
        return 1
    both = predicted | actual
    if max(len(predicted), len(actual)) > 1 or settings.asked - {1}:
        return None
    is_one_colour = len(both) == 1 and str(min(both)).startswith("#")
    if len(both) > 1 and all(isinstance(key, str) for key in both):
        return None
    own = zip(sides, (predicted, actual), strict=True)
    if not (is_one_colour or all(side.shade or keys <= TRUE_VALUES for side, keys in own)):
        return None
    if settings.labels:
        return 1
    return min((actual or predicted) - settings.ignored, default=1)


def _merge_binary(sides: list[Side], settings: Settings) -> bool:
    """Give two binary masks one label. Returns whether they were so, with no label asked for."""
    ignored = settings.ignored
    predicted, actual = ({k for k in side.labels if folded(k) not in ignored} for side in sides)
    if len(sides[0].labels) == 1 and sides[0].labels <= TRUE_VALUES:
        predicted = sides[0].labels  # its white is its shape, even where the reference's is void
    if (label := _binary_label(sides, predicted, actual, settings)) is None:
        return False
    for side, own in zip(sides, (predicted, actual), strict=True):
        _rename(side, dict.fromkeys(map(folded, own), label))
    return not settings.labels


def paired(sides: list[Side], settings: Settings, found: Findings) -> Paired:
    """Change the `keys` of the two sides until equal keys mean the same label, and number them."""
    doubts.refuse_channels(sides, settings)
    doubts.refuse_smoothed(sides, settings)
    _use_palettes(sides, settings, found)
    for side in sides:
        _rename(side, {folded(key): key_of(key) for key in side.labels})
        _rename(side, {folded(key_of(name)): number for name, number in settings.names or ()})
    doubts.doubt_void(sides[0], sides[1], settings, found)
    doubts.doubt_shades(sides, settings, found)
    doubts.doubt_inverted_arrays(sides, settings, found)
    doubts.doubt_background(sides[1], settings, found)
    doubts.doubt_predicted_background(sides, settings, found)
    if not settings.binary:
        _pair_names(sides, settings, found)
    is_binary = _merge_binary(sides, settings)
    if not is_binary:
        doubts.doubt_numbering(sides, settings, found)
    return numbered(sides, settings, is_binary)
