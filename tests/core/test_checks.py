"""Awkward arrays give the clean array's answer, and bad arguments a message with the cause."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuhaus as gh

MASKS = np.random.default_rng(0).random((4, 9, 12)) < 0.1
A, B = MASKS[:2]

FUNCTIONS = {
    "map": lambda x: gh.dissimilarity_map(x[0], x[1]),
    "cityblock": lambda x: gh.dissimilarity_map(x[0], x[1], metric="cityblock"),
    "difference": lambda x: gh.difference_map(x[0], x[1]),
    "histograms": lambda x: gh.pairwise_histograms(x, level=1),
    "search": lambda x: gh.Gallery(x).search(x, k=2)[0],
}


def read_only(masks):
    masks = masks.copy()
    masks.flags.writeable = False
    return masks


def unaligned(masks):
    return np.frombuffer(b"x" + masks.astype("f8").tobytes(), "f8", offset=1).reshape(masks.shape)


FORMS = {
    "0/255": lambda masks: masks * np.uint8(255),
    "0/256": lambda masks: masks * np.uint16(256),
    "negative": lambda masks: masks * np.int8(-1),
    "float": lambda masks: masks * np.float32(0.1),
    "half": lambda masks: masks.astype(np.float16),
    "bool holding 255": lambda masks: (masks * np.array([1, 255, 2], "u1").repeat(4)).view(bool),
    "fortran": np.asfortranarray,
    "read-only": read_only,
}
HOST_FORMS = {
    "big-endian": lambda masks: masks.astype(">i4"),
    "reversed": lambda masks: masks[:, ::-1].copy()[:, ::-1],
    "unaligned": unaligned,
    "lists": np.ndarray.tolist,
    "list of arrays": list,
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_forms_of_a_mask(device, function, form):
    masks = device.put(form(MASKS))
    assert_array_equal(device.get(function(masks)), device.call(function, MASKS), strict=True)
    assert device.get(masks).tobytes() == form(MASKS).tobytes()


@pytest.mark.parametrize("form", HOST_FORMS.values(), ids=HOST_FORMS)
def test_host_forms_computed_on_each_device(device, form):
    functions = [*FUNCTIONS.values(), lambda x: gh.median_pyramid(x[0], 1)[1]]
    with gh.use_device("cpu" if device.name == "cpu" else "cuda"):
        for function in functions:
            assert_array_equal(function(form(MASKS)), function(MASKS))


def test_a_memory_mapped_collection(tmp_path):
    np.save(tmp_path / "masks.npy", MASKS)
    mapped = np.load(tmp_path / "masks.npy", mmap_mode="r")
    assert_array_equal(gh.pairwise_distances(mapped), gh.pairwise_distances(MASKS))


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
@pytest.mark.parametrize(
    ("value", "message"),
    [(2, "not binary.*Threshold"), (0.5, "not binary"), (-1, "not binary"), (np.nan, "NaN")],
)
def test_grey_input_is_refused(device, function, value, message):
    grey = MASKS.astype(float)
    grey[1, -1, -1] = value
    with pytest.raises(gh.InputError, match=message):
        device.call(function, grey)


def test_a_second_value_in_a_later_part_is_refused(monkeypatch):
    monkeypatch.setattr("gpuhaus._core.checks._VALUES_PER_CHECK", 1)
    with pytest.raises(gh.InputError, match="both 1 and 255"):
        gh.Gallery(MASKS * np.array([0, 1, 1, 255], "u1")[:, None, None])


def huge(*shape):
    return np.broadcast_to(False, shape)


REFUSALS = {
    r"same shape, not \(9, 12\) and \(12, 9\)": lambda: gh.dissimilarity_map(A, B.T),
    r"same shape, not \(9, 12\) and \(1, 12\)": lambda: gh.difference_map(A, B[:1]),
    r"same shape, not \(4, 9, 12\) and \(9, 12\)": lambda: gh.dissimilarity_map(MASKS, A),
    r"same shape, not \(9, 12\) and \(9, 5\)": lambda: gh.pairwise_distances(MASKS, MASKS[..., :5]),
    r"same shape, not \(9, 12\) and \(3, 12\)": lambda: gh.Gallery(MASKS).search(MASKS[:, :3]),
    "do not broadcast": lambda: gh.dissimilarity_map(MASKS, MASKS[:3], axes=(1, 2)),
    "different shapes": lambda: gh.Gallery([A, B.T]),
    "2-D or 3-D, not 1-D": lambda: gh.dissimilarity_map(A[0], B[0]),
    "2-D, not 3-D": lambda: gh.median_pyramid(MASKS, 1),
    r"queries\[None\]": lambda: gh.Gallery(MASKS).search(A),
    "axis twice": lambda: gh.dissimilarity_map(A, B, axes=(0, -2)),
    "axis must be": lambda: gh.dissimilarity_map(A, B, axes=(0, 2)),
    "window must be a whole number from 1 to 1,023, not 0": lambda: gh.dissimilarity_map(A, B, 0),
    "window .* not 1024": lambda: gh.Gallery(MASKS, window=1024),
    "window .* not 2.5": lambda: gh.difference_map(A, B, 2.5),
    "window .* not True": lambda: gh.difference_map(A, B, True),
    "window needs one value": lambda: gh.dissimilarity_map(A, B, (3, 3, 3)),
    "step must be": lambda: gh.pairwise_histograms(MASKS, step=0),
    "level must be": lambda: gh.pairwise_histograms(MASKS, level=-1),
    "levels must be": lambda: gh.median_pyramid(A, 1.0),
    "metric must be one of": lambda: gh.dissimilarity_map(A, B, metric="manhattan"),
    "measure must be one of": lambda: gh.pairwise_distances(MASKS, measure="mean"),
    "spacing must be positive": lambda: gh.dissimilarity_map(A, B, spacing=(1, np.nan)),
    "not complex128": lambda: gh.dissimilarity_map(A * 1j, B),
    "masked array": lambda: gh.dissimilarity_map(np.ma.array(A), B),
    "nothing to match it to": lambda: gh.Gallery(MASKS[:1]).search(),
    "k must be": lambda: gh.Gallery(MASKS).search(k=0),
    "at least one image": lambda: gh.Gallery(MASKS[:0]),
    "no pixels": lambda: gh.pairwise_distances(MASKS[:, :0]),
    "32,767 pixels a side": lambda: gh.dissimilarity_map(huge(1, 32768), huge(1, 32768)),
    r"800,000.0 GB.*Gallery": lambda: gh.pairwise_distances(huge(10**7, 64, 64)),
    "the maps would take": lambda: gh.difference_map(
        huge(10**7, 999, 999), huge(999, 999), axes=(1, 2)
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(message):
    with pytest.raises(gh.InputError, match=message):
        REFUSALS[message]()
