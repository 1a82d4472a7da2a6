import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytest.importorskip("skimage")
from PIL import Image
from scipy import ndimage

import gpuhaus as gh
from gpuhaus import io, synthetic
from gpuhaus.io import fit

INK = np.pad(synthetic.prints(1)[0], 3)


def saved(folder, *light_pixels):
    for index, picture in enumerate(light_pixels):
        Image.fromarray(picture).save(folder / f"{index:03}.png")
    return io.find_pictures(folder)


def test_the_foreground_is_decided_once_for_all(tmp_path):
    framed = INK.copy()
    framed[[0, -1]] = framed[:, [0, -1]] = True  # alone, its border would say the opposite
    loaded = io.load_pictures(saved(tmp_path, INK, framed, INK))
    assert (loaded.preprocessing.foreground, loaded.preprocessing.fit) == ("light", "none")
    assert_array_equal(loaded.masks, [INK, framed, INK])
    assert_array_equal(
        io.load_pictures(io.find_pictures(tmp_path), foreground="dark").masks[0], ~INK
    )


def test_one_odd_size_outside_the_sample_changes_the_fit_of_all(tmp_path, monkeypatch):
    monkeypatch.setattr("gpuhaus.io.choosing._SAMPLE", 2)
    paths = saved(tmp_path, ~INK, ~INK, ~INK, ~np.pad(INK, (0, 9)))
    loaded = io.load_pictures(paths, size=(40, 50))
    assert loaded.preprocessing.fit == "moments"
    assert (loaded.masks != fit.closed_moments(INK, (40, 50))).mean(axis=(1, 2)).max() < 0.02
    assert "003.png is 79x79" in loaded.decisions[0]
    with pytest.raises(gh.InputError, match=r"003.png is 79x79 and .*000.png is 70x70"):
        io.load_pictures(paths, fit="none")


def test_heavier_inking_on_one_side_does_not_move_the_fit():
    light = np.zeros((300, 300), bool)
    light[20:281:10, 20:281] = True
    heavy = light.copy()
    heavy[:, :150] |= np.roll(light, 1, 0)[:, :150] | np.roll(light, 2, 0)[:, :150]
    columns = [fit.closed_moments(each, (128, 128)).any(axis=0) for each in (light, heavy)]
    assert np.count_nonzero(columns[0] != columns[1]) <= 1


@pytest.mark.parametrize("side", [300, 455, 700, 1220])
@pytest.mark.parametrize("size", [64, 256])
def test_the_fit_keeps_every_hairline(side, size):
    grid = np.zeros((side, side), bool)
    lines = np.linspace(0, side - 1, 7).astype(int)
    grid[lines] = grid[:, lines] = True
    assert ndimage.label(~fit.closed_moments(grid, (size, size)))[1] == 6 * 6 + 1


def test_moments_undo_shift_and_scale_on_each_axis():
    moved = np.pad(INK.repeat(3, 0).repeat(5, 1), [(100, 7), (0, 300)])
    first, second = fit.moments(INK, (128, 128)), fit.moments(moved, (128, 128))
    assert np.mean(first != second) < 0.03
    assert_allclose(np.argwhere(second).mean(axis=0), 63.5, atol=0.7)
    assert_allclose(np.argwhere(second).std(axis=0), 128 / 5, atol=0.7)


def test_thin_shapes_stay_thin_and_do_not_vanish():
    line = np.zeros((3000, 3000), bool)
    line[700, 100:2900] = True
    for fitted in (fit.moments(line, (64, 64)), fit.stretch(line, (64, 64))):
        assert 1 <= fitted.any(axis=1).sum() <= 2
        assert fitted.any(axis=0).sum() > 40


def test_empty_full_and_one_pixel():
    empty = np.zeros((9, 7), bool)
    assert not fit.moments(empty, (8, 8)).any()
    assert not fit.stretch(empty, (8, 8)).any()
    assert fit.stretch(~empty, (8, 8)).all()
    assert fit.moments(np.ones((1, 1), bool), (9, 9))[4, 4]


def test_two_far_specks_survive_in_little_memory():
    specks = np.zeros((8, 32767), bool)
    specks[4, [5, -5]] = True
    tracemalloc.start()
    fitted = fit.moments(specks, (256, 256))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fitted[:, :128].any() and fitted[:, 128:].any()
    assert peak < 20e6


def test_any_iterable_of_files_or_of_arrays(tmp_path):
    greys = [np.where(each, 30, 220).astype(np.uint8) for each in (INK, np.pad(INK, (0, 9)))]
    expected = io.load_pictures(saved(tmp_path, *greys))
    assert expected.preprocessing.fit == "moments"
    for source in (greys, iter(greys), (path for path in sorted(tmp_path.glob("*.png")))):
        assert_array_equal(io.load_pictures(source).masks, expected.masks)
    assert len(io.load_pictures(tmp_path.glob("*.png")).names) == 2
    assert_array_equal(io.load_pictures([INK, INK * 255]).masks, [INK, INK])
    for source, cause in [
        (5, "no pictures"),
        (tmp_path.glob("*.jpg"), "no pictures"),
        ([INK, tmp_path / "000.png"], "only picture files, or only arrays"),
        ([INK, INK[0]], r"image 1 of the list must be \(height, width\)"),
    ]:
        with pytest.raises(gh.InputError, match=cause):
            io.load_pictures(source)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_turned_picture_outside_the_sample_changes_the_fit(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("gpuhaus.io.choosing._SAMPLE", 2)
    for index in range(4):
        exif = Image.Exif()
        exif[274] = 6 if index == 3 else 1
        Image.fromarray(~INK[:50]).convert("L").save(tmp_path / f"{index}.{suffix}", exif=exif)
    assert io.load_pictures(tmp_path).preprocessing.fit == "moments"


def test_a_turn_that_only_xmp_records_changes_the_fit(tmp_path, monkeypatch):
    monkeypatch.setattr("gpuhaus.io.choosing._SAMPLE", 2)
    for index in range(4):
        xmp = b'<x tiff:Orientation="6"/>' if index == 3 else b""
        Image.fromarray(~INK[:50]).convert("L").save(tmp_path / f"{index}.jpg", xmp=xmp)
    assert io.load_pictures(tmp_path).preprocessing.fit == "moments"
