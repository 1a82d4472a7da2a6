"""`gpuhaus masks` on files whose values are more than integers, and on grids that differ."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from numpy import s_
from numpy.testing import assert_allclose
from PIL import Image

import gpuhaus as gh
from tests import reference

nibabel = pytest.importorskip("nibabel")
nrrd = pytest.importorskip("nrrd")

STEPS = np.diag([0.5, 0.8, 2])
GRID = {"space": "LPS", "space directions": STEPS, "space origin": np.array([3.0, 4, 5])}
COLOURS = np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]])


def box(part, shape=(20, 24, 9)):
    mask = np.zeros(shape, np.uint8)
    mask[part] = 1
    return mask


ONE, TWO, MOVED = (box(s_[a:b, 5:15], (40, 50)) for a, b in ((4, 12), (20, 28), (22, 30)))


@pytest.fixture
def table(command):
    """The rows of a run that must succeed."""

    def run(*args):
        status, out, err = command("masks", *args)
        assert status == 0, err
        return list(csv.DictReader(io.StringIO(out)))

    return run


@pytest.fixture
def dice(table):
    """Each label's Dice, but for those in neither mask."""
    return lambda *args: {
        row["label"]: round(float(row["dice"]), 3)
        for row in table(*args)
        if row["status"] != "both_empty"
    }


@pytest.fixture
def refusal(command):
    def run(*args):
        status, _, err = command("masks", *args)
        assert status, err
        return err

    return run


def save(name, values, palette=None):
    Path(name).parent.mkdir(exist_ok=True)
    if name.endswith(".npy"):
        return np.save(name, values)
    picture = Image.fromarray(values)
    if palette is not None:
        picture.putpalette(palette.tobytes())
    picture.save(name)


def segmentation(name, labels, *segments, corner=(0, 0, 0)):
    """As 3D Slicer saves it. A segment is its name, layer and value."""
    header = GRID | {"space origin": GRID["space origin"] + STEPS @ corner}
    if labels.ndim == 4:
        header["space directions"] = np.r_[[[np.nan] * 3], STEPS]
    for number, segment in enumerate(segments):
        for key, value in zip(("Name", "Layer", "LabelValue"), segment, strict=False):
            header[f"Segment{number}_{key}"] = str(value).encode().hex() if key == "Name" else value
    Path(name).parent.mkdir(exist_ok=True)
    nrrd.write(name, labels, header)
    data = Path(name).read_bytes()
    for title, *_ in segments:  # pynrrd writes only ASCII
        data = data.replace(f":={title.encode().hex()}\n".encode(), f":={title}\n".encode())
    Path(name).write_bytes(data)


def test_segments_pair_by_name_in_any_layer(dice, refusal):
    organ, tumour, found = box(s_[2:15]), box(s_[5:9]), box(s_[4:8])
    segmentation("r.seg.nrrd", np.stack([organ, tumour]), ("肾", 0, 1), ("=瘤", 1, 1))
    segmentation("old.seg.nrrd", np.stack([found, organ]), ("=瘤",), ("肾",))
    assert dice("old.seg.nrrd", "r.seg.nrrd") == {"./=瘤": 0.75, "肾": 1}
    segmentation("p.seg.nrrd", 2 * organ - found, ("=瘤", 0, 1), ("肾", 0, 2))
    assert dice("p.seg.nrrd", "r.seg.nrrd", "--labels", "肾+=瘤") == {"肾+=瘤": 1}
    assert dice("p.seg.nrrd", "r.seg.nrrd", "--ignore", "=瘤") == {"肾": 0.941}
    nrrd.write("plain.nrrd", 7 * organ - 4 * found, GRID)
    assert "--names" in refusal("plain.nrrd", "r.seg.nrrd")
    assert dice("plain.nrrd", "r.seg.nrrd", "--names", "肾=7,=瘤=3") == {"3": 0.75, "7": 0.818}
    segmentation("other.seg.nrrd", organ, ("Segment_1", 0, 1))
    assert "--names" in refusal("other.seg.nrrd", "r.seg.nrrd")
    assert dice("other.seg.nrrd", "r.seg.nrrd", "--binary") == {"1": 1}


def test_segments_across_cases(table, refusal):
    labels = box(s_[2:9]) + 2 * box(s_[12:16])
    for case in "ab":
        segmentation(f"r/{case}.nrrd", labels, ("liver", 0, 1), ("tumour", 0, 2))
    segmentation("p/a.nrrd", labels, ("LIVER", 0, 1))
    segmentation("p/b.nrrd", 0 * labels)
    rows = [(row["label"], row["status"]) for row in table("p", "r")]
    assert rows[1:3] == [("liver", "ok"), ("tumour", "prediction_empty")]
    assert rows[4:] == [("liver", "prediction_empty"), ("tumour", "prediction_empty")]
    segmentation("p/a.nrrd", labels)
    rows = [(row["label"], row["dice"]) for row in table("p", "r")]
    assert rows == [("1", "1.0"), ("2", "1.0"), ("1", "0.0"), ("2", "0.0")]
    segmentation("p/b.nrrd", labels)
    segmentation("r/b.nrrd", labels, ("liver", 0, 2), ("tumour", 0, 1))
    assert "different numbers in different cases" in refusal("p", "r")


def test_colours_pair_by_colour(dice, refusal):
    save("r.png", COLOURS[ONE + 2 * TWO])
    save("p.png", COLOURS[ONE + 2 * MOVED])
    save("palette.png", 2 * ONE + MOVED, COLOURS[[0, 2, 1]])
    save("reference.png", ONE + 2 * TWO, COLOURS)
    for pair in ("p.png", "r.png"), ("palette.png", "r.png"), ("palette.png", "reference.png"):
        assert dice(*pair) == {"#ff0000": 1, "#00ff00": 0.75}
    save("blank.png", COLOURS[0 * ONE])
    assert dice("blank.png", "r.png") == {"#ff0000": 0, "#00ff00": 0}
    save("p.npy", ONE + 2 * MOVED)
    assert "--names" in refusal("p.npy", "r.png")
    assert dice("p.npy", "r.png", "--names", "#FF0000=1,#00ff00=2") == {"1": 1, "2": 0.75}
    save("p/a.png", COLOURS[ONE])
    save("r/a.png", COLOURS[2 * ONE])
    assert "--binary" in refusal("p", "r")
    for side in "pr":  # a case that shows the colours to be classes
        save(f"{side}/b.png", COLOURS[ONE])
    assert dice("p", "r") == {"#ff0000": 1, "#00ff00": 0}


def test_a_gif_keeps_its_grey_labels(dice):
    save("p.gif", 3 * ONE + 5 * MOVED)
    save("r.png", 3 * ONE + 5 * TWO)
    assert dice("p.gif", "r.png") == {"3": 1, "5": 0.75}


@pytest.mark.parametrize(("dtype", "void"), [("u1", 255), ("u2", 65535), ("i2", -100)])
def test_a_void_label_is_asked_about(dice, refusal, dtype, void):
    truth = np.where(box(s_[20:22], ONE.shape) | box(s_[28:], ONE.shape), void, np.int32(TWO))
    save("r.npy", truth.astype(dtype))
    for prediction in MOVED, MOVED * np.uint8(255), truth:
        save("p.npy", prediction)
        for options in [], ["--binary"]:
            assert f"--ignore {void}" in refusal("p.npy", "r.npy", *options)
            assert dice("p.npy", "r.npy", "--ignore", void, *options) == {"1": 1}
    for options in ("--ignore", 254), ("--labels", 1):
        assert f"--ignore {void}" in refusal("p.npy", "r.npy", *options)
    assert dice("r.npy", "r.npy", "--ignore", "none") == {"1": 1, str(void): 1}


def test_white_as_a_class_is_not_void(dice):
    save("r/a.png", 100 * ONE + 255 * TWO)
    save("r/b.png", 100 * ONE + 255 * TWO)
    save("p/a.png", 100 * ONE + 255 * TWO)
    save("p/b.png", 100 * ONE)
    assert dice("p", "r") == {"100": 1, "255": 0}
    save("white.png", 255 * (ONE + TWO))
    assert dice("p/a.png", "white.png", "--binary") == {"1": 1}


def test_dark_shapes(dice, refusal):
    forms = {
        "grey.png": lambda mask: 255 - 255 * mask,
        "bits.png": lambda mask: mask == 0,
        "paper.tif": lambda mask: 240 - 210 * mask,
        "wide.png": lambda mask: (mask == 0) * np.uint16(65535),
        "red.png": lambda mask: np.uint8([[255, 255, 255], [255, 0, 0]])[mask],
    }
    save("light.png", 255 * TWO)
    save("plain.npy", TWO)
    for name, form in forms.items():
        save(f"p-{name}", form(MOVED))
        save(f"r-{name}", form(TWO))
        for other, shades in (
            (f"r-{name}", "dark"),
            ("light.png", "dark,light"),
            ("plain.npy", "dark"),
        ):
            assert "--foreground" in refusal(f"p-{name}", other)
            assert dice(f"p-{name}", other, "--foreground", shades) == {"1": 0.75}, (name, other)
    save("blank.png", 255 + 0 * ONE)
    assert dice("blank.png", "r-grey.png", "--foreground", "dark") == {"1": 0}
    assert dice("p-grey.png", "r-grey.png", "--foreground", "light") == {"1": 0.99}
    save("p.png", 255 - 255 * ONE - 127 * MOVED)
    save("r.png", 255 - 255 * ONE - 127 * TWO)
    assert "--foreground" in refusal("p.png", "r.png")
    assert dice("p.png", "r.png", "--foreground", "dark") == {"255": 1, "127": 0.75}


def test_dark_shapes_saved_as_numbers(dice, refusal):
    save("dark.png", 255 - 255 * TWO)
    for suffix, white in ("npy", 255), ("npy", 1), ("png", 1), ("png", 180):
        save(f"p.{suffix}", white - white * MOVED)
        save(f"r.{suffix}", white - white * TWO)
        assert "--foreground" in refusal(f"p.{suffix}", f"r.{suffix}")
        for truth in f"r.{suffix}", "dark.png":
            assert dice(f"p.{suffix}", truth, "--foreground", "dark") == {"1": 0.75}
        assert dice(f"p.{suffix}", f"r.{suffix}", "--foreground", "light") == {"1": 0.99}
    for name, mask in ("p/a", 1 - MOVED), ("r/a", 1 - TWO):  # among others, it is a large shape
        save(f"{name}.npy", mask)
    for name in "p/b", "p/c", "r/b", "r/c":
        save(f"{name}.npy", ONE)
    assert dice("p", "r") == {"1": 1}


def test_a_background_that_is_not_black(dice, refusal):
    viridis = np.uint8([[68, 1, 84], [253, 231, 37], [33, 145, 140]])
    for shades in viridis, np.uint8([20, 220]), np.uint8([50, 150]):
        save("p.png", shades[MOVED])
        save("r.png", shades[TWO])
        assert "--foreground" in refusal("p.png", "r.png")
        assert dice("p.png", "r.png", "--foreground", "light") == {"1": 0.75}
    save("p.png", viridis[ONE + 2 * MOVED])
    save("r.png", viridis[ONE + 2 * TWO])
    assert "--labels '#21918c,#fde725'" in refusal("p.png", "r.png")
    assert dice("p.png", "r.png", "--labels", "#21918c,#fde725") == {"#21918c": 0.75, "#fde725": 1}


def test_a_prediction_whose_background_is_not_0(dice, refusal):
    save("r.png", 255 * TWO)
    save("viridis.png", np.uint8([[68, 1, 84], [253, 231, 36]])[MOVED])
    assert "--foreground" in refusal("viridis.png", "r.png")
    assert "--foreground" in refusal("viridis.png", "r.png", "--binary")
    assert dice("viridis.png", "r.png", "--foreground", "light") == {"1": 0.75}
    save("r/a.npy", TWO)
    save("p/a.npy", 1 + MOVED)
    assert "save that as 0" in refusal("p", "r")
    for side in "pr":  # a case that shows the first to be merely bad
        save(f"{side}/b.npy", TWO)
    assert dice("p", "r") == {"1": 1, "2": 0}


def test_labels_that_were_stretched_to_be_seen(dice, refusal):
    save("r.png", ONE + 2 * TWO)
    save("p.png", 128 * ONE + 255 * MOVED)
    assert "no label is in both" in refusal("p.png", "r.png")
    assert dice("p.png", "r.png", "--binary") == {"1": 0.875}
    save("r.png", 255 * TWO)
    save("p.png", 254 * MOVED)
    assert "--binary" in refusal("p.png", "r.png")


@pytest.mark.parametrize("quality", [60, 95, 100])
def test_a_mask_that_was_once_a_jpeg(dice, refusal, quality):
    save("r.png", 255 * TWO)
    Image.fromarray(255 * MOVED).save("p.jpg", quality=quality)
    with Image.open("p.jpg") as picture:
        picture.save("p.png")
    assert "--threshold" in refusal("p.png", "r.png")
    assert dice("p.png", "r.png", "--threshold", "128") == {"1": 0.75}


def test_slicers_suffix_is_no_part_of_the_name(dice):
    segmentation("r/a.seg.nrrd", box(s_[4:8]), ("liver", 0, 1))
    segmentation("p/a.nrrd", box(s_[5:9]))
    assert dice("p", "r") == dice("r", "p") == {"1": 0.75}


def test_the_colour_of_void(dice, refusal):
    voc = np.uint8([[0, 0, 0], [128, 0, 0], [224, 224, 192]])
    save("p.png", voc[ONE + TWO])
    save("r.png", voc[ONE + 2 * TWO])
    assert "--ignore '#e0e0c0'" in refusal("p.png", "r.png")
    assert dice("p.png", "r.png", "--ignore", "#e0e0c0") == {"1": 1}


def test_channels_are_not_slices(dice, refusal):
    one_hot = np.stack([1 - TWO, TWO])
    for values in one_hot, one_hot.T, np.dstack([255 * TWO] * 3):
        save("r.npy", values)
        assert "--as-stored" in refusal("r.npy", "r.npy")
        assert dice("r.npy", "r.npy", "--as-stored") == {"1": 1}
    save("plane.npy", box(s_[3]))
    assert dice("plane.npy", "plane.npy") == {"1": 1}


def test_other_cases_show_that_a_large_light_shape_is_one(table, refusal):
    for side in "pr":
        save(f"{side}/large.png", 255 * box(s_[:35], ONE.shape))
    assert "--foreground" in refusal("p", "r")
    for name in ("p/a.png", "p/b.png", "r/a.png", "r/b.png"):
        save(name, 255 * ONE)
    assert [row["dice"] for row in table("p", "r")] == ["1.0"] * 3


@pytest.mark.parametrize("method", ["BILINEAR", "BICUBIC", "LANCZOS"])
@pytest.mark.parametrize("factor", [2, 3, 8])
def test_a_smoothly_enlarged_mask_is_not_many_labels(dice, refusal, method, factor):
    for mask in TWO, reference.blobs(1, TWO.shape, 0.2).view(np.uint8):
        size = factor * 50, factor * 40
        Image.fromarray(mask * 255).resize(size, Image.Resampling[method]).save("p.png")
        Image.fromarray(mask * 255).resize(size, Image.Resampling.NEAREST).save("r.png")
        assert "--threshold" in refusal("p.png", "r.png")
        assert dice("p.png", "r.png", "--threshold", 128)["1"] > 0.95


def test_probabilities_and_labels_that_look_like_them(dice, refusal):
    noise = np.random.default_rng(0).random(TWO.shape)
    save("r.npy", TWO)
    save("p.npy", (noise + MOVED) / 2)
    save("p.png", np.uint8((noise + MOVED) * 127.9))
    for name, threshold in ("p.npy", 0.5), ("p.png", 128):
        assert "--threshold" in refusal(name, "r.npy")
        assert dice(name, "r.npy", "--threshold", threshold) == {"1": 0.75}
    save("void.npy", TWO + 255 * ONE)
    assert "--ignore" in refusal("p.png", "void.npy", "--threshold", 128)
    assert dice("p.npy", "void.npy", "--threshold", 0.5, "--ignore", 255) == {"1": 0.75}
    save("stray.png", 255 * TWO + 128 * box(s_[19, 7:9], TWO.shape))
    save("white.png", 255 * TWO)
    assert dice("stray.png", "white.png") == {"128": 0, "255": 1}
    for labels in np.uint8(noise * 9), np.indices(TWO.shape, np.uint8)[0] % 9:
        save("p.png", labels)
        assert len(dice("p.png", "p.png")) == 8


@pytest.mark.parametrize("options", [[], ["--resample"]])
def test_grids_on_one_lattice_meet_on_their_union(table, options):
    a, b = box(s_[3:14, 6:15, 2:4]), box(s_[5:12, 4:13, 3:4])
    segmentation("r.nrrd", b[5:12, 4:13, 3:4], corner=(5, 4, 3))
    flipped = np.diag([-1, -1, 1, 1.0])
    flipped[:3] = flipped[:3, :3] @ np.c_[STEPS, GRID["space origin"] + STEPS @ (3, 6, 2)]
    cropped = nibabel.Nifti1Image(a[3:14, 6:15, 2:4], flipped)
    nibabel.save(cropped.as_reoriented([[2, -1], [0, 1], [1, -1]]), "p.nii")
    (row,) = table("p.nii", "r.nrrd", *options)
    found = [float(row[name]) for name in gh.MaskMetrics._fields[:7]]
    assert_allclose(found, reference.mask_metrics(a > 0, b > 0, np.diag(STEPS)), rtol=1e-6)
    assert "union" in row["note"]


def test_resampling_drops_no_foreground(table):
    fine = box(s_[3:27], (60, 30, 30)) + 2 * box(s_[45, 15, 15], (60, 30, 30))
    fine[57, 3, 3] = 1
    affine = np.diag([1 / 3, 1 / 3, 1 / 3, 1])
    affine[:3, 3] = -1 / 3
    nibabel.save(nibabel.Nifti1Image(fine, affine), "p.nii")
    nibabel.save(nibabel.Nifti1Image(box(s_[1:], (5, 10, 10)), np.eye(4)), "r.nii")
    large, speck = table("p.nii", "r.nii", "--resample")
    assert (large["true_positives"], large["false_positives"]) == ("400", "401")
    assert speck["false_positives"] == "1"


def test_a_lost_position_is_not_taken_for_a_shift(dice, refusal):
    affine = np.eye(4)
    nibabel.save(nibabel.Nifti1Image(box(s_[3:9]), affine), "p.nii")
    affine[:3, 3] = -10, -12, -4
    nibabel.save(nibabel.Nifti1Image(box(s_[3:9]), affine), "r.nii")
    assert "--as-stored" in refusal("p.nii", "r.nii")
    assert dice("p.nii", "r.nii", "--as-stored") == {"1": 1}
    assert dice("p.nii", "r.nii", "--resample") == {"1": 0}
