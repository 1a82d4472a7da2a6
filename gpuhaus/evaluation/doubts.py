"""Signs that a file's values are not simply its classes. Each names the option that settles it."""

import numpy as np

from gpuhaus._core.values import occupied_box
from gpuhaus.errors import InputError
from gpuhaus.evaluation.outcomes import (
    BACKGROUND,
    NUMBERING,
    PREDICTED_BACKGROUND,
    SHADES,
    VOID,
    Findings,
)
from gpuhaus.evaluation.settings import Settings
from gpuhaus.evaluation.sides import (
    LEAST_GREY,
    LEAST_WHITE,
    TRUE_VALUES,
    WHITES,
    WHOLE_EDGE,
    Side,
    is_grey,
    is_white,
)
from gpuhaus.io.volumes.volume import WHITE, brightness

_VOIDS = (*WHITES, -1, -100)
_VOID_COLOUR = "#e0e0c0"  # label 255 of PASCAL VOC's palette, which many data sets use
_EVEN_GREYS = {63, 64, 85, 127, 128, 170, 191, 192}  # of three to five classes, spread out to show
_DOUBTFUL_EDGE = 0.6  # the share of a picture's edge that its shape covers
_MOST_CHANNELS = 32
_MOST_GREY_LABELS = 16
_MOST_RIPPLE = 63  # grey levels from black or from white
_SAMPLED_VOXELS = 2**18
_MOSTLY = 0.9  # of a label's voxels; in noise, up to 0.875 are on a slope


def _numbers(side: Side) -> set[int]:
    return {key for key in side.labels if isinstance(key, int)}


def doubt_void(prediction: Side, reference: Side, settings: Settings, found: Findings) -> None:
    """Among small labels, 255 usually marks voxels that are not to be scored."""
    predicted = _numbers(prediction) - settings.ignored
    actual = _numbers(reference) - settings.ignored
    if settings.ignore == ():
        return
    if _VOID_COLOUR in reference.labels - settings.ignored - settings.asked:
        found.doubts[VOID] = (
            f"the reference's colour {_VOID_COLOUR} may be void; give --ignore '{_VOID_COLOUR}' if "
            "so, or --ignore none if not"
        )
    for void in actual.intersection(_VOIDS) - settings.asked:
        others = (predicted | actual) - {void}
        is_said = settings.binary or reference.shade
        is_shape = actual == {void} and (
            is_said or (len(predicted) < 2 and predicted <= TRUE_VALUES)
        )
        if not others or is_shape or void - 1 in others or 0 < void < max(others):
            continue
        if void > 0 and min(others) >= LEAST_GREY and void in predicted:
            found.evidence.append(VOID)
        elif void < 0 or not others <= _EVEN_GREYS:
            if_not = "--binary if it is the shape" if actual == {void} else "--ignore none if not"
            if settings.ignore:
                if_not = "name it in --labels if not"
            found.doubts[VOID] = (
                f"the reference's label {void} may be void; give --ignore {void} if so, or {if_not}"
            )


def _shade_error(side: Side) -> str:
    return (
        f"what would be scored covers most of the {side.name}'s edge, as a background does; say "
        "whether the shapes are light or dark, as in --foreground dark"
    )


def _possible_backgrounds(side: Side, settings: Settings, found: Findings) -> list[int] | None:
    """The values that would be scored, and that a background might have."""
    values = [value for value, key in side.keys[0].items() if key not in settings.ignored]
    if len(side.values[0]) == 2 and values:
        value = max(values, key=lambda each: brightness(side.colour(each)))
        colour = side.colour(value)
        return [value] if is_grey(colour) or brightness(colour) >= LEAST_WHITE else []
    has_indices = side.volume.palette and not side.volume.is_coloured
    is_said = settings.labels or settings.ignore is not None or VOID in found.doubts
    if len(side.values[0]) <= 2 or has_indices or is_said:
        return None
    return [value for value in values if side.colour(value) == WHITE]


def doubt_shades(sides: list[Side], settings: Settings, found: Findings) -> None:
    """A picture's background is what lies along its edge."""
    drawn = [side for side in sides if side.is_drawn and not side.shade and 0 not in settings.asked]
    if len(drawn) == 2 and all(len(each.values[0]) == 1 and each.labels for each in drawn):
        found.doubts[SHADES["reference"]] = _shade_error(sides[1])
    for side in drawn:
        if (values := _possible_backgrounds(side, settings, found)) is None:
            continue
        share = side.edge_share(values)
        if share >= WHOLE_EDGE:
            raise InputError(_shade_error(side))
        if share > _DOUBTFUL_EDGE:
            found.doubts[SHADES[side.name]] = _shade_error(side)
            found.notes.append(f"the {side.name}'s shape covers most of its edge")
        else:
            found.evidence.append(SHADES[side.name])


def doubt_inverted_arrays(sides: list[Side], settings: Settings, found: Findings) -> None:
    """Arrays saved from black shapes on white would be scored by their backgrounds, and do well."""
    reference = sides[1]
    if reference.is_drawn or settings.foreground or settings.labels:
        return
    if len(reference.values[0]) == 2 and all(side.looks_inverted() for side in sides):
        found.doubts[SHADES[reference.name]] = _shade_error(reference)
    else:
        found.evidence.append(SHADES[reference.name])


def _along_the_edge(side: Side) -> int:
    """The value that covers the edge, if one does."""
    return int(np.median(side.volume.labels[..., 0, :]))


def doubt_background(reference: Side, settings: Settings, found: Findings) -> None:
    """In a picture with no black, as a colour map draws it, another shade may be the background."""
    keys = reference.keys[0]
    values = reference.values[0]
    has_shades = reference.is_drawn or (reference.volume.is_picture and values[0] >= LEAST_GREY)
    if not has_shades or settings.labels or len(values) < 2:
        return
    commonest = _along_the_edge(reference)
    if len(keys) < len(values) or reference.edge_share([commonest]) < WHOLE_EDGE:
        found.evidence.append(BACKGROUND)
    elif keys[commonest] not in settings.ignored:
        others = ",".join(str(key) for value, key in keys.items() if value != commonest)
        shade = ", or give --foreground light or dark" if len(keys) == 2 else ""
        found.doubts[BACKGROUND] = (
            f"the reference has no black, and {keys[commonest]} covers its edge, as a background "
            f"does; name what to score, as in --labels '{others}'{shade}"
        )


def doubt_predicted_background(sides: list[Side], settings: Settings, found: Findings) -> None:
    """A colour map, or a tool that counts classes from 1, leaves a prediction without a 0."""
    prediction, reference = sides
    if prediction.has_background:
        found.evidence.append(PREDICTED_BACKGROUND)
        return
    if settings.labels or len(prediction.values[0]) < 2 or not reference.has_background:
        return
    commonest = _along_the_edge(prediction)
    is_framed = reference.edge_share(list(reference.keys[0])) < _DOUBTFUL_EDGE
    if is_framed and prediction.edge_share([commonest]) >= WHOLE_EDGE:
        is_two_shades = prediction.volume.is_picture and len(prediction.values[0]) == 2
        remedy = "give --foreground light or dark" if is_two_shades else "save that as 0"
        found.doubts[PREDICTED_BACKGROUND] = (
            f"only the reference has a background, and {prediction.keys[0][commonest]} covers the "
            f"prediction's edge as one does; {remedy}, or name the --labels to score as they are"
        )


def doubt_numbering(sides: list[Side], settings: Settings, found: Findings) -> None:
    """Labels that were stretched up to 255 for display no longer match the other file's."""
    predicted, actual = (_numbers(side) - settings.ignored for side in sides)
    both = predicted | actual
    if predicted & actual:
        found.evidence.append(NUMBERING)
    elif predicted and actual and not settings.labels and not both.isdisjoint(WHITES):
        own, theirs = (", ".join(map(str, sorted(each)[:8])) for each in (predicted, actual))
        found.doubts[NUMBERING] = (
            f"no label is in both files: the prediction has {own}, and the reference {theirs}; "
            "take all as one with --binary, or name the --labels to score as they are"
        )


def _is_one_hot(labels: np.ndarray, axis: int) -> bool:
    channels = np.moveaxis(labels, axis, -1)
    if not 1 < channels.shape[-1] <= _MOST_CHANNELS or np.count_nonzero(channels[0, 0]) != 1:
        return False
    is_set = channels != 0
    return bool((is_set.sum(axis=-1) == 1).all() and is_set.any(axis=(0, 1)).sum() > 1)


def refuse_channels(sides: list[Side], settings: Settings) -> None:
    """A 2-D image with an axis of classes or of colours would be scored as a thin volume."""
    for side in sides:
        volume = side.volume
        if settings.as_stored or volume.labels.ndim != 3 or volume.segments:
            continue
        is_array = not volume.is_picture and not volume.x_first
        if side.is_bare_mask and any(_is_one_hot(volume.labels, axis) for axis in (0, -1)):
            sign = "be one-hot; save it as one label map"
        elif is_array and volume.labels.shape[-1] == 3 and side.values[0][-1] == WHITES[0]:
            sign = "hold colours; save it as PNG"
        else:
            continue
        raise InputError(
            f"the {side.name} of shape {volume.labels.shape} seems to {sign}, or give --as-stored "
            "if it is a volume"
        )


def _surroundings(labels: np.ndarray, values: list[int]) -> list[np.ndarray]:
    """From a sample, for each value: its voxels, those that lie between a lower and a higher one,
    and those that touch another label."""
    labels = labels[occupied_box(labels, margin=1)]
    step = labels.size // _SAMPLED_VOXELS + 1
    while np.gcd(step, labels.size) > 1:  # or it would see only some columns
        step += 1
    places = np.unravel_index(np.arange(0, labels.size, step), labels.shape)
    own = labels[places]
    places = tuple(each[own != 0] for each in places)
    own = own[own != 0]
    is_between, is_touching = np.zeros((2, len(own)), bool)
    for axis, side in enumerate(labels.shape):
        before, after = (
            labels[*places[:axis], np.clip(places[axis] + move, 0, side - 1), *places[axis + 1 :]]
            for move in (-1, 1)
        )
        is_between |= (np.minimum(before, after) < own) & (own < np.maximum(before, after))
        is_touching |= ((before != own) & (before != 0)) | ((after != own) & (after != 0))
    ranks = np.searchsorted(values, own)
    return [
        step * np.bincount(ranks, each, len(values)) for each in (None, is_between, is_touching)
    ]


def _is_rippled(side: Side) -> bool:
    """A mask that has once been a JPEG has specks of nearly black and of nearly white."""
    values = side.values[0]
    specks = [value for value in values if 0 < value < WHITES[0]]
    if not side.is_drawn or side.volume.palette or values[-1] > WHITES[0] or len(specks) < 2:
        return False
    is_near_the_ends = all(min(value, WHITES[0] - value) <= _MOST_RIPPLE for value in specks)
    if not is_near_the_ends or not specks[0] <= _MOST_RIPPLE < specks[-1]:
        return False
    labels = side.volume.labels
    middle = labels[..., 1:-1, 1:-1]
    is_flat = (middle == labels[..., :-2, 1:-1]) & (middle == labels[..., 2:, 1:-1])
    is_flat &= (middle == labels[..., 1:-1, :-2]) & (middle == labels[..., 1:-1, 2:])
    is_speck = (middle > 0) & (middle < WHITES[0])
    return bool(np.count_nonzero(is_speck & ~is_flat) > _MOSTLY * np.count_nonzero(is_speck))


def _is_smoothed(side: Side, other: Side) -> bool:
    values = [value for value in side.values[0] if value]
    least_rims = 3
    if side.is_drawn and not side.volume.palette:
        least_rims = 1 if len(other.labels) == 1 else 2
    if len(values) <= least_rims:
        return False
    sizes, between, touching = _surroundings(side.volume.labels, values)
    is_seen = sizes > 0
    # Probabilities have scattered greys, of which few make a flat region.
    has_gaps = values[-1] - values[0] >= len(values)
    is_rough = np.count_nonzero(touching > _MOSTLY * sizes) > is_seen.sum() / 2
    is_grey_scale = is_white(values[-1]) and (has_gaps or len(values) == WHITES[0])
    if len(values) > _MOST_GREY_LABELS and is_grey_scale and is_rough:
        return True
    is_rim = is_seen & (between >= _MOSTLY * sizes)
    if is_rim.sum() < max(least_rims, is_seen.sum() / 2):
        return False
    if sizes[is_rim].sum() < np.sqrt(sizes.sum()):  # a few strays, and no rim round the shape
        return False
    # Layers one voxel thick are on a slope too, but are all of like size and numbered in turn.
    has_core = sizes[~is_rim].max(initial=0) > 2 * sizes[is_rim].max()
    return has_gaps or has_core or other.labels == {values[-1]}


def refuse_smoothed(sides: list[Side], settings: Settings) -> None:
    """Resizing a mask smoothly, or saving probabilities, makes labels of the greys at its rim."""
    if settings.asked - {1}:
        return
    for side, other in (sides, sides[::-1]):
        if not side.volume.segments and (_is_rippled(side) or _is_smoothed(side, other)):
            kind = "colours" if side.volume.is_coloured else "grey levels"
            remedy = "save flat colours" if side.volume.is_coloured else "cut it at a --threshold"
            raise InputError(
                f"the {side.name} has {len(side.labels)} {kind}, as probabilities or a smoothed "
                f"or once compressed mask have; {remedy}, or name its --labels"
            )
