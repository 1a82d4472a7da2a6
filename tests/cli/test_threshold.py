import csv
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytest.importorskip("matplotlib")
pytest.importorskip("typer")
from PIL import Image

import gpuhaus as gh
from gpuhaus import detection, thresholding
from gpuhaus.io import frame_names
from tests import reference

X, Y = (each.astype("u1") for each in reference.scores(0, (11, 24, 32))[:2])


@pytest.fixture
def run(command, tmp_path):
    """Run a command beside x/, with frames numbered 1 to 11, and y.npy."""
    (tmp_path / "x").mkdir()
    for number, frame in enumerate(X, 1):
        Image.fromarray(frame).save(tmp_path / f"x/f{number}.png")
    np.save(tmp_path / "y.npy", Y)
    return lambda args: command("threshold", *args.split())


def figures(text):
    names = "threshold_x", "threshold_y", "mutual_information", "quality"
    return [[float(row[name]) for row in csv.DictReader(text.splitlines())] for name in names]


@pytest.mark.parametrize("method", ["full", "simplex"])
def test_table_masks_and_surface(run, tmp_path, method):
    status, _, _ = run(
        f"x y.npy --out t.csv --masks m --surface s.png --method {method} --fusion and"
    )
    expected = gh.threshold_mutual_information(X, Y, method=method, axes=(1, 2))
    text = (tmp_path / "t.csv").read_text()
    assert status == 0
    assert text.splitlines()[10].startswith("9,f10.png,09,")
    assert_array_equal(figures(text), [*expected.thresholds, *expected[1:]])
    masks = [np.asarray(Image.open(path)) for path in sorted(tmp_path.glob("m/*"))]
    over_x, over_y = (
        s >= t[:, None, None] for s, t in zip((X, Y), expected.thresholds, strict=True)
    )
    assert_array_equal(masks, over_x & over_y)
    assert Image.open(tmp_path / "s.png").format == "PNG"


def test_tracking_what_moves(run):
    expected = detection.detect_foreground(X, Y, tracker=thresholding.Tracker(64))
    assert_array_equal(figures(run("x y.npy --background --thresholds 64")[1])[3], expected.quality)


def test_two_pictures_that_share_nothing(run):
    Image.new("L", (32, 24)).save("flat.png")
    status, out, err = run("x/f1.png flat.png --surface s.png --masks m --fusion or --out -")
    assert (status, figures(out)[3]) == (0, [0])
    assert "share little in 1 of 1 frames" in err
    assert not np.asarray(Image.open("m/0.png")).any()


def test_a_peak_that_chance_explains_gives_an_empty_mask(run):
    for name, noise in zip("ab", np.random.default_rng(0).integers(0, 256, (2, 8, 8)), strict=True):
        np.save(f"{name}.npy", noise.astype("u1"))
    _, out, err = run("a.npy b.npy --masks m")
    assert figures(out)[3][0] > 0.05 and "share little" in err
    assert not np.asarray(Image.open("m/0.png")).any()


def test_each_camera_drops_a_frame(run, tmp_path):
    shutil.copytree("x", "y")
    (tmp_path / "x/f11.png").unlink()
    (tmp_path / "y/f3.png").unlink()
    status, _, err = run("x y")
    assert status == 2 and "f3.png would meet f4.png" in err
    with pytest.raises(gh.InputError, match="out of step"):
        detection.detect_foreground(gh.io.FrameSource("x"), gh.io.FrameSource("y"))
    assert figures(run("x y --pair name")[1])[3] == pytest.approx([1] * 9)
    assert "2,f3.png,f4.png" in run("x y --pair order")[1]


def clock(*tenths):
    return " ".join(f"{1305031102 + each / 10:.6f}" for each in tenths)


@pytest.mark.parametrize(
    ("first", "second", "is_in_step"),
    [
        ("cam1_0 cam1_1 cam1_3", "cam2_00 cam2_01 cam2_03", True),
        ("ir0 ir1 ir2", "vis1 vis2 vis3", True),
        ("f0 f2 f4", "f1 f3 f5", True),
        ("10000 10040 10081 10120", "10007 10046 10087 10127", True),
        ("ir120058 ir120059 ir120100 ir120101", "v130010 v130011 v130012 v130013", True),
        ("dawn dusk", "morning night", True),
        ("f0 f1 f2", "f1 f2 f3", False),
        ("ir1 ir2 ir3 ir4", "vis1 vis3 vis4 vis5", False),
        ("ir1 ir2 ir3 ir4", "vis501 vis502 vis504 vis505", False),
        ("10000 10040 10081 10120", "10007 10046 10127 10168", False),
        ("a1_t1033 a2_t1066 a3_t1099", "b1_t1036 b2_t1069 b3_t1102", True),
        ("a1_t1033 a2_t1066 a4_t1132", "b1_t1036 b2_t1069 b3_t1102", False),
        (clock(1, 5, 9, 13), clock(2, 6, 10, 14), True),
        (clock(1, 5, 9, 13), clock(2, 6, 14, 18), False),
        ("ash elm oak", "ash oak yew", False),
    ],
)
def test_what_names_show(first, second, is_in_step):
    names = ([f"{stem}.png" for stem in each.split()] for each in (first, second))
    assert (frame_names.out_of_step(*names) == "") == is_in_step


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("x x/f1.png", "x has 11 frames, but x/f1.png has 1"),
        ("x turned.npy --masks m --out t.csv", "f1.png is 32x24 and 00 is 24x32"),
        ("absent x", "absent does not exist"),
        ("x y.npy --masks x/m", "taken for frames"),
        ("x y.npy --out loop", "loop of links"),
        ("x colour.npy", "colour picture"),
        ("x text.npy", "cannot read text.npy"),
        ("x y.npy --masks x", "not an empty folder"),
        ("x y.npy --out y.npy", "one of the inputs"),
        ("x y.npy --out s.png --surface s.png", "two results"),
        ("x/f1.png x/f2.png --background", "at least 6 frames"),
    ],
)
def test_wrong_input_writes_nothing(run, tmp_path, args, cause):
    np.save("turned.npy", Y.swapaxes(1, 2))
    np.save("colour.npy", np.zeros((11, 32, 3)))
    (tmp_path / "text.npy").write_text("not an array")
    (tmp_path / "loop").symlink_to("loop")
    before = set(tmp_path.rglob("*"))
    status, out, err = run(args)
    assert (status, out, set(tmp_path.rglob("*"))) == (2, "", before)
    assert cause in err
