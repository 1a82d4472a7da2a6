"""Where two impressions differ."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy import ndimage

from gpuhaus import retrieval, synthetic
from tests import reference
from tests.alterations import in_shadow, on_a_page, scaled, turned

SIDE = 640
FIRST, _, STRANGER = synthetic.scans(3, SIDE)
PAPER = int(np.percentile(FIRST, 80))


def stretched(picture, _):
    y, x = np.mgrid[:SIDE, :SIDE]
    places = y + 4 * np.sin(x / 150), x + 4 * np.cos(y / 170)
    bent = ndimage.map_coordinates(
        np.asarray(picture.convert("L")), places, order=1, mode="nearest"
    )
    return Image.fromarray(bent)


CHANGES = {
    "the same scan": lambda p, _: p,
    "stretched paper": stretched,
    "heavier ink": lambda p, _: p.filter(ImageFilter.MinFilter(3)),
    "turned, mirrored and smaller": lambda p, _: scaled(turned(ImageOps.mirror(p), 70), 0.8),
    "in shadow": in_shadow,
    "a negative": lambda p, _: ImageOps.invert(p),
    "on its page": on_a_page,
}


def changed(kind, picture):
    return np.asarray(CHANGES[kind](picture.convert("RGB"), np.random.default_rng(0)).convert("L"))


@pytest.mark.parametrize("kind", CHANGES)
def test_an_erased_piece_and_a_blot_are_the_first_regions(kind):
    second = FIRST.copy()
    second[22:52, 300:330] = PAPER  # of the frame
    second[400:430, 200:230] = FIRST.min()
    found = retrieval.compare(FIRST, changed(kind, Image.fromarray(second)))
    assert found.registration.twin and np.median(found.map()) <= 1
    gained, lost = sorted(found.regions[:2], key=lambda region: region.kind)
    assert (gained.kind, lost.kind) == ("gained", "lost")
    assert np.abs(np.subtract(gained[:4], (200, 400, 230, 430))).max() < 12
    assert lost.left < 305 < 325 < lost.right < lost.left + 100 and lost.top < 40 < lost.bottom
    assert found.lost[30:48, 300:330].any() and found.gained[400:430, 200:230].any()
    assert found.scan_b.shape == FIRST.shape


def test_a_crack_is_one_region_and_a_copy_has_none():
    cracked = Image.fromarray(FIRST.copy())
    ImageDraw.Draw(cracked).line([200, 0, 400, SIDE], PAPER, 4)
    first = retrieval.compare(FIRST, np.asarray(cracked)).regions[0]
    assert first.kind == "lost" and first.bottom - first.top > 0.8 * SIDE
    same = retrieval.compare(FIRST, FIRST)
    assert same.regions == [] and not same.changes.any()


def test_a_large_loss_does_not_hide_a_small_blot():
    second = FIRST.copy()
    second[60:300, 60:300] = PAPER
    second[400:430, 200:230] = FIRST.min()
    regions = retrieval.compare(FIRST, second).regions
    assert [each.kind for each in regions] == ["lost", "gained"]
    assert np.abs(np.subtract(regions[1][:4], (200, 400, 230, 430))).max() < 12


def test_masks_of_one_size_are_compared_pixel_for_pixel():
    a, b = synthetic.prints(2)
    found = retrieval.compare(a, b)
    assert found.registration is None
    assert_array_equal(found.lost, a & ~b)
    assert_array_equal(found.gained, b & ~a)
    assert_array_equal(found.map(6), reference.chebyshev_maps(a, b, 6))
    b = a.copy()
    b[63, 5] ^= True
    assert [region[:4] for region in retrieval.compare(a, b).regions] == [(5, 63, 6, 64)]


@pytest.mark.parametrize("shape", [(SIDE, SIDE), (3, 200), (200, 2), (9, 9)])
def test_strangers_of_any_shape_are_said_to_be_so(shape):
    found = retrieval.compare(FIRST, STRANGER[38 : 38 + shape[0], 38 : 38 + shape[1]])
    assert found.registration is None or not found.registration.twin
    assert retrieval.draw_differences(found).axes
