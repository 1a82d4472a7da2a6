"""The collection: growing, saving, close pairs, and its device."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import gpuhaus as gh
from gpuhaus import io, retrieval, synthetic
from tests import reference
from tests.reference import random_masks

MASKS = random_masks(0, 80, (5, 7))
MEANS = reference.chebyshev_maps(MASKS[:, None], MASKS[None], 4).mean(axis=(2, 3))
PRINTS = synthetic.prints(8, 32)


def save_pictures(folder, masks, first=0):
    folder.mkdir(exist_ok=True)
    for index, mask in enumerate(masks, first):
        Image.fromarray(~np.pad(mask, 2)).save(folder / f"{index}.png")
    return folder


def test_a_gallery_grows_between_searches(device):
    gallery = gh.Gallery(device.put(MASKS[:3]), window=4)
    for stop in (3, 33, 34, 34, 80):
        gallery.add(device.put(MASKS[len(gallery) : stop]))
        scores, indices = device.call(gallery.search, MASKS[:4], 5)
        assert_array_equal(indices, np.argsort(MEANS[:4, :stop], kind="stable")[:, :5])
        assert_array_equal(scores, np.sort(MEANS[:4, :stop])[:, :5])
    assert_array_equal(device.get(gallery.images[:]), MASKS)
    assert list(gallery.names) == list(map(str, range(80)))


def test_names_are_kept_apart(device):
    gallery = gh.Gallery(device.put(MASKS[:2]), names=["a", "b"])
    gallery.add(device.put(MASKS[1:3]), ["b", "c"])
    gallery.add(device.put(MASKS[3:4]))
    for images, names, cause in [
        (MASKS[5:7], ["d", "a"], "already called a"),
        (MASKS[5:7], ["d"], "1 names for 2"),
        (MASKS[5:7], ["d", "d"], "d is the name of two"),
        (MASKS[5:7, :4], None, "same shape"),
    ]:
        with pytest.raises(gh.InputError, match=cause):
            gallery.add(device.put(images), names)
    gallery.add(device.put(MASKS[4:5]), ["a"], prefix="box/")
    assert gallery.names == ["a", "b", "c", "3", "box/a"]
    assert_array_equal(device.get(gallery.images[:]), MASKS[:5])


@pytest.mark.parametrize("names", [None, list("abcde")])
def test_it_is_saved_with_its_settings_and_names(device, tmp_path, names):
    masks = MASKS[:5].copy()
    masks[2] = False  # an array's blank images keep their indices
    gallery = gh.Gallery(device.put(masks), window=(4, 6), step=2, level=1, names=names)
    gallery.save(tmp_path / "saved")
    loaded = gh.Gallery.load(tmp_path / "saved")
    assert loaded.settings == {"window": (4, 6), "step": 2, "level": 1}
    assert list(loaded.names) == (names or list("01234"))
    assert_array_equal(loaded.images[:], masks)
    assert_array_equal(loaded.search(), device.call(gallery.search))


def test_pictures_are_read_as_the_first_were(tmp_path):
    save_pictures(tmp_path / "first", [*PRINTS[::2], PRINTS[0] & False])
    larger = save_pictures(tmp_path / "more", PRINTS[1::2].repeat(2, axis=1), 10)
    gallery = gh.Gallery(io.load_pictures(tmp_path / "first", fit="stretch", size=32))
    assert gallery.names == ["0.png", "1.png", "2.png", "3.png"]
    assert gallery.search(larger, k=1).indices.ravel().tolist() == [0, 1, 2, 3]
    gallery.add(larger)
    gallery.save(tmp_path / "saved")
    loaded = gh.Gallery.load(tmp_path / "saved")
    assert loaded.names[4:] == ["10.png", "11.png", "12.png", "13.png"]
    assert retrieval.Searcher(loaded).search(k=1).indices.ravel().tolist() == [
        4,
        5,
        6,
        7,
        0,
        1,
        2,
        3,
    ]
    with pytest.raises(gh.InputError, match=r"the gallery has .*stretch"):
        gallery.search(gh.Gallery(tmp_path / "first"))


@pytest.mark.parametrize("score", [0, MEANS[0, 1], np.nextafter(MEANS[0, 1], 0), 1e9])
def test_within_has_every_pair_at_or_under_the_score(device, small_tiles, score):
    masks = MASKS.copy()
    gallery = gh.Gallery(device.put(masks), window=4)
    for queries, means in (
        (None, MEANS + np.diag([np.inf] * 80)),
        (device.put(masks[:3]), MEANS[:3]),
    ):
        found = gallery.within(queries, score)
        assert found.format == "csr"
        assert found.shape == means.shape
        assert_array_equal(found.tocoo().coords, np.nonzero(means <= score))
        assert_array_equal(found.data, means[means <= score])


def test_the_device_follows_the_job(cuda, monkeypatch):
    monkeypatch.setattr("gpuhaus.allpairs.comparison.CPU_SECONDS_PER_PIXEL", 1e-8)
    monkeypatch.setattr("gpuhaus._core.cost_model._GPU_START_SECONDS", 0)
    gallery = gh.Gallery(MASKS[:4], window=4)
    with gh.use_threads(1):
        for queries, name in ((MASKS[:2], "cpu"), (np.tile(MASKS, (20, 1, 1)), "cuda:0")):
            scores, _ = gallery.search(queries, k=1)
            assert gallery.device == name
            assert_array_equal(scores[:2, 0], 0)


def test_a_stack_that_fits_only_when_reduced(monkeypatch):
    expected = gh.Gallery(MASKS, level=1).search()
    monkeypatch.setattr("gpuhaus._backend.limits.free_host_bytes", lambda: 100)
    gallery = gh.Gallery(masks := MASKS.copy(), level=1)
    assert gallery.images is masks
    masks[:] = False
    assert_array_equal(gallery.search(), expected)


@pytest.mark.parametrize(
    "index",
    [
        np.s_[:, :4],
        np.s_[-1],
        np.s_[2, 1:, ::2],
        np.s_[1, :, [0, 3]],
        np.s_[[3, 1]],
        np.s_[[3, 1], [0, 2]],
        np.s_[..., 2],
        np.s_[None],
        np.s_[5:5],
        MASKS[:, 0, 0],
        MASKS,
    ],
    ids=lambda index: type(index).__name__,
)
def test_images_index_as_an_array_does(index):
    assert_array_equal(gh.Gallery(MASKS).images[index], MASKS[index], strict=True)


def test_an_index_past_the_end_is_refused():
    for index in (80, -81):
        with pytest.raises(IndexError):
            gh.Gallery(MASKS).images[index]
