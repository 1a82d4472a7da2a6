import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytest.importorskip("skimage")
from PIL import Image
from skimage.filters import threshold_otsu

import gpuhaus as gh
from gpuhaus import io, synthetic
from gpuhaus.io.binarise import dark_pixels

INK = np.pad(synthetic.prints(1, 48)[0, :, :40], 4)
GREY = np.where(INK, 30, 220).astype(np.uint8)


def rgba(colour, alpha):
    return Image.fromarray(np.dstack([colour, colour, colour, alpha]).astype(np.uint8))


def palette():
    image = Image.frombytes("P", INK.shape[::-1], INK.tobytes())
    image.putpalette([250, 240, 200, 20, 0, 60])
    return image


def turned():
    exif = Image.Exif()
    exif[274] = 6
    return Image.fromarray(np.rot90(GREY)), {"exif": exif}


SAVED = {
    "1-bit.png": lambda: (Image.fromarray(~INK), {}),
    "fax.tif": lambda: (Image.fromarray(~INK), {"compression": "group4"}),
    "0-1.png": lambda: (Image.fromarray((~INK).astype(np.uint8)), {}),
    "16-bit.png": lambda: (Image.fromarray(GREY * np.uint16(200) + 300), {}),
    "float.tif": lambda: (Image.fromarray(GREY / np.float32(255)), {}),
    "palette.gif": lambda: (palette(), {}),
    "black-on-clear.png": lambda: (rgba(0 * GREY, INK * 255), {}),
    "white-on-clear.png": lambda: (rgba(0 * GREY + 255, INK * 255), {}),
    "cmyk.tif": lambda: (Image.fromarray(GREY).convert("CMYK"), {}),
    "colour.JPG": lambda: (Image.fromarray(GREY).convert("RGB"), {"quality": 90}),
    "turned.jpg": turned,
    "turned.tif": turned,
    "grabado ñ 版画.bmp": lambda: (Image.fromarray(GREY), {}),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(tmp_path, name):
    image, options = SAVED[name]()
    image.save(tmp_path / name, **options)
    assert_array_equal(io.load_pictures(io.find_pictures(tmp_path), foreground="dark").masks, [INK])


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_min_is_white_tiffs(tmp_path, dtype):
    pytest.importorskip("tifffile").imwrite(
        tmp_path / "a.tif", (INK * 200).astype(dtype), photometric="miniswhite"
    )
    assert_array_equal(io.load_pictures([tmp_path / "a.tif"], foreground="dark").masks, [INK])


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_is_otsus(seed):
    rng = np.random.default_rng(seed)
    grey = rng.normal(np.where(INK, 90, 170), 25).clip(0, 255).astype(np.uint8)
    expected = grey <= threshold_otsu(grey)
    for same in (grey, grey * np.uint16(257), grey / np.float32(255)):
        assert_array_equal(dark_pixels(same), expected)


def test_folders_are_read_recursively_without_litter(tmp_path):
    names = ["a.PNG", "b/c.tif", "b/._c.tif", ".hidden/d.png", "__MACOSX/e.png", "Thumbs.db"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert io.find_pictures(tmp_path) == [tmp_path / name for name in names[:2]]
    os.mkfifo(tmp_path / "pipe.png")
    with pytest.raises(gh.InputError, match=r"pipe\.png"):
        io.read_grey(next(path for path in io.find_pictures(tmp_path) if path.name == "pipe.png"))


def test_unreadable_files_are_named(tmp_path):
    picture = Image.fromarray(GREY)
    picture.save(tmp_path / "pages.tif", save_all=True, append_images=[picture])
    picture.save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:-300])
    (tmp_path / "text.png").write_text("not a picture")
    Image.new("1", (32768, 1)).save(tmp_path / "long.png")
    Image.new("F", (2, 2), np.nan).save(tmp_path / "nan.tif")
    for name, cause in {
        "pages.tif": "several pages",
        "cut.jpg": "truncated",
        "text.png": "not a picture",
        "long.png": "32,767",
        "nan.tif": "NaN",
        "absent.png": "No such file",
    }.items():
        with pytest.raises(gh.InputError, match=f"cannot read .*{name}: .*{cause}"):
            io.read_grey(tmp_path / name)


def test_every_pngsuite_file_is_read(data):
    paths = io.find_pictures(data / "pngsuite")
    assert len(io.load_pictures(paths, size=32).masks) == len(paths) == 161


def test_pngsuite_against_opencv(data):
    """Grey and palette files without transparency, on which two decoders must agree."""
    cv2, compared = pytest.importorskip("cv2"), 0
    for path in data.glob("pngsuite/[bcfgopsz]*[03][gp]??.png"):
        theirs = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
        if b"gAMA" not in path.read_bytes() or path.stem[-3] == "g":
            assert np.abs(io.read_grey(path).astype(int) - theirs).max() <= 1, path.name
            compared += 1
    assert compared > 20
    for path in data.glob("pngsuite/basi*.png"):
        assert_array_equal(
            io.read_grey(path), io.read_grey(path.with_name(path.name.replace("basi", "basn")))
        )


def test_tiff_samples(data):
    loaded = io.load_pictures(data / "tiff-samples")
    assert not loaded.bits.blank().any()
    assert sum("shapes_tiled_multi.tif#" in name for name in loaded.names) == 3
    twins = [
        path
        for path in data.glob("tiff-samples/libtiff/*.p[bg]m")
        if path.with_suffix(".tiff").exists()
    ]
    for path in twins:
        assert_array_equal(io.read_grey(path), io.read_grey(path.with_suffix(".tiff")))
    fax = data / "tiff-samples/libtiff/testfax4.tiff"
    assert twins and 0 < np.mean(io.read_grey(fax) == 0) < 0.2
    assert_array_equal(io.read_volume(fax).labels, io.read_grey(fax) == 0)


@pytest.mark.parametrize(("name", "foreground"), [("kimia216", "dark"), ("mpeg7-shape1", "light")])
def test_pictures_go_by_colour_and_masks_by_index(data, name, foreground):
    paths = io.find_pictures(data / name)[::37]
    chosen, forced = (io.load_pictures(paths, foreground=each) for each in ("auto", foreground))
    assert_array_equal(chosen.masks, forced.masks)
    for path in paths:
        shape = io.load_pictures([path], foreground=foreground).masks[0]
        assert_array_equal(io.read_volume(path).labels != 0, shape)


def test_transparency_hides_what_is_under_it(tmp_path):
    Image.fromarray(INK * np.uint16(3000)).save(tmp_path / "wide.png", transparency=0)
    Image.fromarray(np.dstack([INK * np.uint8(255)] * 4)).save(tmp_path / "white.png")
    assert_array_equal(io.load_pictures(tmp_path, foreground="dark").masks, [INK, INK])


def test_a_bare_page_is_blank_but_faint_print_is_not(tmp_path):
    grain = np.random.default_rng(0).normal(0, 3, INK.shape)
    pages = {
        "even": 225 + grain,
        "shaded": np.linspace(190, 230, INK.shape[1]) + grain,
        "black": 10 + grain / 2,
        "faint": 225 + grain - 25 * INK,
    }
    for name, page in pages.items():
        Image.fromarray(page.astype(np.uint8)).save(tmp_path / f"{name}.png")
    loaded = io.load_pictures(tmp_path, foreground="dark")
    assert dict(zip(loaded.names, loaded.bits.blank(), strict=True)) == {
        f"{name}.png": name != "faint" for name in pages
    }
