import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import gpuhaus as gh
from gpuhaus import detection


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("dtypes", ["BB", "Bf", "HB"])
def test_background_scores_follow_the_formula(device, channels, dtypes):
    rng = np.random.default_rng(0)
    frames = rng.integers(90, 110, (8, 5, 6, *channels), np.uint8)
    frames[:, 0] = 100  # no change at all, so the floor applies
    frame = rng.integers(70, 130, frames.shape[1:], np.uint8)
    stored = frames.reshape(8, 5, 6, -1).astype(float)
    widths = np.maximum(np.median(abs(np.diff(stored, axis=0)), axis=0) / (0.68 * 2**0.5), 1)
    densities = norm.pdf(frame.reshape(5, 6, -1), stored, widths).prod(axis=-1)
    model = detection.BackgroundModel(device.put(frames.astype(dtypes[0])))
    frame = frame.astype(dtypes[1])
    for leave_out, kept in (((), densities), ([0, 1], densities[2:])):
        expected = -np.log(np.maximum(kept.mean(axis=0), np.exp(-255)))
        assert_allclose(device.call(model.score, frame, leave_out=leave_out), expected, rtol=1e-12)
    assert expected.max() == 255


def test_foreground_in_two_videos(device):
    rng, truth = np.random.default_rng(1), np.zeros((10, 32, 64), bool)
    for now in range(10):
        truth[now, 9:19, 6 * now : 6 * now + 6] = True
    scene = (
        rng.uniform(60, 160, (32, 64, 4))
        + rng.normal(0, 3, (10, 32, 64, 4))
        + 35 * truth[..., None]
    )
    masks, thresholds, _, quality = device.call(
        detection.detect_foreground, scene[..., 0].astype("u1"), scene[..., 1:] / 255
    )
    assert (masks & truth).sum() / (masks | truth).sum() > 0.95
    assert (thresholds.shape, quality.shape) == ((10, 2), (10,))


def test_a_no_data_pixel_does_not_widen_every_kernel(device):
    frames = np.random.default_rng(0).normal(0.5, 0.05, (9, 8, 8))
    clean = detection.BackgroundModel(frames[1:]).score(frames[0] + 0.3)
    frames[:, 0, 0] = -9999
    found = device.call(detection.BackgroundModel(device.put(frames[1:])).score, frames[0] + 0.3)
    assert_allclose(found[1:], clean[1:])


def walkers(seed, counts):
    """Frames of warm ellipses before a textured scene, and their boxes."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((72, 128))
    frames = rng.normal(70, 2, (len(counts), 72, 128)) + 9 * np.sin(x / 7)
    boxes = [[] for _ in counts]
    for frame, labelled, count in zip(frames, boxes, counts, strict=True):
        for across in rng.choice(np.arange(12, 120, 21), count, replace=False):
            down = rng.integers(10, 62)
            frame[((y - down) / 6) ** 2 + ((x - across) / 3) ** 2 < 1] += rng.uniform(60, 120)
            labelled.append((across - 5, down - 8, across + 5, down + 8))
    return frames.astype("u1"), boxes


@pytest.mark.parametrize("thresholds", ["mutual_information", "kapur"])
def test_people_are_found_and_empty_frames_stay_empty(device, thresholds):
    frames, boxes = walkers(2, [1, 2, 3, 1, 2])
    detector = detection.PersonDetector(thresholds).fit(device.put(frames), boxes)
    frames, boxes = walkers(3, [2, 0, 1, 3, 0])
    assert detection.match_boxes(device.call(detector.detect, frames), boxes) == (6, 0, 0)
    alone = device.call(detector.detect, frames[3:4] / 255, background=device.put(frames[1] / 255))
    assert detection.match_boxes(alone, boxes[3:4]) == (3, 0, 0)


def test_matching_is_one_to_one_and_as_large_as_can_be():
    labelled = [[(0, 0, 10, 10), (4, 0, 14, 10)], []]
    matches = detection.match_boxes([[(2, 0, 12, 10), (-2, 0, 8, 10)], [(0, 0, 1, 1)]], labelled)
    assert (*matches, matches.precision, matches.recall) == (2, 1, 0, 2 / 3, 1)


FRAMES, BOXES = walkers(0, [1, 1, 1])
REFUSALS = {
    "at least two frames": lambda: detection.BackgroundModel(FRAMES[:1]),
    "NaN": lambda: detection.BackgroundModel(FRAMES * np.nan),
    "stored frames' shape": lambda: detection.BackgroundModel(FRAMES).score(FRAMES[0].T),
    "at least 6 frames": lambda: detection.detect_foreground(FRAMES, FRAMES),
    "as many frames": lambda: detection.detect_foreground(FRAMES, FRAMES[:2]),
    "call fit first": lambda: detection.PersonDetector().detect(FRAMES),
    "for each of 3 frames": lambda: detection.PersonDetector().fit(FRAMES, BOXES[:2]),
    "no labelled boxes": lambda: detection.PersonDetector().fit(FRAMES, [[]] * 3),
    "left, top, right, bottom": lambda: detection.PersonDetector().fit(
        FRAMES, [[(50, 50, 9, 20)]] * 3
    ),
    "outside the picture": lambda: detection.PersonDetector().fit(FRAMES, [[(0, 90, 9, 99)]] * 3),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(message):
    with pytest.raises(gh.InputError, match=message):
        REFUSALS[message]()
