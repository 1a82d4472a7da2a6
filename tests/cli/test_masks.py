"""`gpuhaus masks`, and the files that it reads."""

import csv
import gzip
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import gpuhaus as gh
from tests import peers, reference

nibabel = pytest.importorskip("nibabel")
nrrd = pytest.importorskip("nrrd")
tifffile = pytest.importorskip("tifffile")

SCORES = gh.MaskMetrics._fields[:7]
SPACING = 0.5, 0.75, 2
AFFINE = np.array([[-0.5, 0, 0, 10], [0, 0.75, 0, -20], [0, 0, 2, 5], [0, 0, 0, 1]])
A, B = (reference.blobs(seed, (20, 24, 9)).astype(np.uint8) for seed in (1, 2))
EXPECTED = reference.mask_metrics(A > 0, B > 0, SPACING)


def nifti(path, labels, affine=AFFINE):
    path.parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(labels, affine), path)
    return path


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def scores_of(result):
    status, out, err = result
    assert status == 0, err
    (row,) = rows_of(out)
    return [float(row[name]) for name in SCORES]


def test_orientations_and_formats_are_reconciled(command, tmp_path):
    nifti(tmp_path / "ref.nii.gz", B)
    turned = nibabel.Nifti1Image(A, AFFINE).as_reoriented([[2, -1], [0, 1], [1, -1]])
    nibabel.save(turned, "turned.nii")
    scaled = nibabel.Nifti1Image(A[..., None] * 1.0, AFFINE, dtype=np.int16)
    nibabel.save(scaled, "SCALED.NII.GZ")
    lps = np.diag([-1, -1, 1, 1]) @ turned.affine
    header = {
        "space": "left-posterior-superior",
        "space directions": lps[:3, :3].T,
        "space origin": lps[:3, 3],
    }
    nrrd.write("turned.nrrd", np.asarray(turned.dataobj), header)
    np.save("plain.npy", A * np.uint8(255))
    for name in ("turned.nii", "SCALED.NII.GZ", "turned.nrrd", "plain.npy"):
        assert_allclose(scores_of(command("masks", name, "ref.nii.gz")), EXPECTED, rtol=1e-12)


def test_tiff_stacks_give_their_spacing(command):
    sizes = dict(zip(("PhysicalSizeZ", "PhysicalSizeY", "PhysicalSizeX"), SPACING, strict=True))
    tifffile.imwrite("a.ome.tif", A, metadata={"axes": "ZYX", **sizes})
    metadata = {"axes": "ZYX", "spacing": 0.5, "unit": "um"}
    tifffile.imwrite("b.tif", B, imagej=True, resolution=(1 / 2, 1 / 0.75), metadata=metadata)
    assert_allclose(scores_of(command("masks", "a.ome.tif", "b.tif")), EXPECTED, rtol=1e-9)
    pages = [Image.fromarray(page) for page in A]
    pages[0].save("lzw.tif", save_all=True, append_images=pages[1:], compression="tiff_lzw")
    np.save("b.npy", B)
    found = scores_of(command("masks", "lzw.tif", "b.npy", "--spacing", "0.5,0.75,2"))
    assert_allclose(found, EXPECTED, rtol=1e-12)


def test_pictures_of_one_mask_agree(command):
    a, b = A[..., 4], B[..., 4]
    Image.fromarray(b * 255).save("b.png")
    Image.fromarray(a > 0).save("bits.png")
    Image.fromarray(a.astype(np.uint16) * 65535).save("wide.png")
    Image.fromarray(a[..., None] * np.uint8([255, 0, 0])).save("red.png")
    Image.fromarray(a[..., None] * np.uint8([0, 0, 0, 255])).save("alpha.png")
    palette = Image.fromarray(a)
    palette.putpalette([255, 255, 255, 0, 0, 0])
    palette.save("palette.png")
    tifffile.imwrite("min-is-white.tif", a > 0)
    tifffile.imwrite("int64.tif", a.astype(np.int64))
    for name in (
        "bits.png",
        "wide.png",
        "red.png",
        "alpha.png",
        "palette.png",
        "min-is-white.tif",
        "int64.tif",
    ):
        assert_allclose(
            scores_of(command("masks", name, "b.png")),
            reference.mask_metrics(a > 0, b > 0),
            err_msg=name,
        )


def test_another_grid_is_refused_or_resampled(command, tmp_path):
    nifti(tmp_path / "ref.nii", B)
    finer = AFFINE @ [[0.5, 0, 0, -0.25], [0, 1, 0, -3], [0, 0, 1, 0], [0, 0, 0, 1]]
    nifti(tmp_path / "finer.nii", np.pad(A.repeat(2, axis=0), [(0, 0), (3, 0), (0, 1)]), finer)
    nifti(tmp_path / "moved.nii", A, AFFINE + np.eye(4, k=3) / 4)
    for name in ("finer.nii", "moved.nii"):
        status, _, err = command("masks", name, "ref.nii")
        assert status == 2 and "case ref: the grids differ" in err and "--resample" in err
    assert_allclose(scores_of(command("masks", "finer.nii", "ref.nii", "--resample")), EXPECTED)


def test_bad_and_empty_cases_are_counted_and_lose_nothing(command, tmp_path):
    for name, labels in {
        "1": A,
        "2": A * 0,
        "=3": A * 2,
        "cut": A,
        "flipped": A,
        "grey": A / 2,
    }.items():
        nifti(tmp_path / "p" / f"{name}_pred.nii.gz", labels)
    for name in ("1", "2", "=3", "cut", "flipped", "grey", "lone"):
        nifti(tmp_path / "r" / f"seg-{name}.nii.gz", B)
    whole = (tmp_path / "p/cut_pred.nii.gz").read_bytes()
    (tmp_path / "p/cut_pred.nii.gz").write_bytes(whole[:-60])
    (tmp_path / "p/flipped_pred.nii.gz").write_bytes(whole[:-8] + b"\0\0\0\0" + whole[-4:])
    status, _, err = command("masks", "p", "r")
    assert (
        status == 2 and "--prediction-pattern '{case}_pred' --reference-pattern 'seg-{case}'" in err
    )

    patterns = "--prediction-pattern", "{case}_*.nii.gz", "--reference-pattern", "seg-{case}"
    more = "--summary", "s.csv", "--components", "c.csv", "--pictures", "errors"
    status, out, err = command("masks", "p", "r", *patterns, *more)
    assert status == 1 and "4 of 7 cases failed: cut, flipped, grey, lone" in err
    rows = {(row["case"], int(row["label"])): row for row in rows_of(out)}
    assert len(rows) == 14 and list(rows["1", 1])[:9] == ["case", "label", *SCORES]
    assert_allclose([float(rows["1", 1][name]) for name in SCORES], EXPECTED)
    assert (rows["2", 1]["hd"], rows["2", 1]["status"]) == ("inf", "prediction_empty")
    assert [rows[case, 2]["status"] for case in ("1", "./=3")] == ["both_empty", "reference_empty"]
    assert "no label" in rows["grey", 1]["note"] and "no prediction" in rows["lone", 1]["note"]
    first = rows_of((tmp_path / "s.csv").read_text())[0]
    assert [first[key] for key in ("cases", "ok", "prediction_empty", "failed", "mean_hd")] == [
        "7",
        "1",
        "2",
        "4",
        "inf",
    ]
    assert {row["case"] for row in rows_of((tmp_path / "c.csv").read_text())} == {"1", "2", "./=3"}
    assert sorted(path.name for path in (tmp_path / "errors").iterdir()) == [
        "1.png",
        "2.png",
        "=3.png",
    ]


def test_axes_between_formats_go_by_shape(command, tmp_path):
    nifti(tmp_path / "ref.nii", B)
    tifffile.imwrite("itk.tif", A.T, compression="lzma")
    assert_allclose(scores_of(command("masks", "itk.tif", "ref.nii")), EXPECTED)
    nifti(tmp_path / "lost.nii", A, np.eye(4))
    assert_allclose(scores_of(command("masks", "lost.nii", "ref.nii", "--as-stored")), EXPECTED)
    nifti(tmp_path / "square.nii", B[:, :20, 4])
    Image.fromarray(A[:, :20, 4]).save("square.png")
    assert "both orders fit" in command("masks", "square.png", "square.nii")[2]


@pytest.mark.filterwarnings("ignore")
def test_few_slices_are_not_colours(command):
    np.save("b.npy", B[None, :4])
    tifffile.imwrite("a.tif", A[:4], photometric="rgb", planarconfig="separate", compression="lzma")
    assert_allclose(
        scores_of(command("masks", "a.tif", "b.npy")), reference.mask_metrics(A[:4] > 0, B[:4] > 0)
    )
    tifffile.imwrite("a.tif", A[..., :4], photometric="rgb")
    assert "slices or colours" in command("masks", "a.tif", "a.tif")[2]


def test_white_is_label_1_only_if_every_case_is_binary(command, tmp_path):
    (tmp_path / "m").mkdir()
    np.save("m/white.npy", A * np.uint8(255))
    assert [row["label"] for row in rows_of(command("masks", "m", "m")[1])] == ["1"]
    np.save("m/both.npy", np.where(B, 128, A * np.uint8(255)))
    rows = rows_of(command("masks", "m", "m")[1])
    assert [(row["label"], row["status"]) for row in rows[2:]] == [
        ("128", "both_empty"),
        ("255", "ok"),
    ]


def test_refusals(command, tmp_path):
    Image.fromarray(np.arange(256, dtype=np.uint8).reshape(16, 16)).save("grey.png")
    np.save("a.npy", A)
    for args, cause in {
        ("grey.png", "grey.png"): "grey levels",
        ("a.npy", "a.npy", "--out", "a.npy"): "one of the inputs",
        ("a.npy", "a.npy", "--out", "x", "--summary", "x"): "two results",
        ("a.npy", "a.npy", "--spacing", "1,2"): "3 spatial axes",
        ("a.npy", "a.npy", "--labels", "liver"): "must be numbers",
        ("a.npy", "a.npy", "--pictures", "p", "--out", "p/x"): "nothing else may go in p",
        ("a.npy", "."): "two files or two folders",
    }.items():
        status, _, err = command("masks", *args)
        assert status == 2 and cause in err, args


def summary_of(command, *args):
    status, _, err = command("masks", *args, "--summary", "s.csv")
    assert status == 0, err
    return rows_of(Path("s.csv").read_text("utf-8"))


def test_means_leave_out_absent_labels_and_nothing_else(command, tmp_path):
    for case, pair in enumerate([(A, B), (0 * A, B), (A, 0 * B), (0 * A, 0 * B)]):
        for side, labels in zip("pr", pair, strict=True):
            nifti(tmp_path / side / f"{case}.nii", labels)
    hd, dice = EXPECTED[0], EXPECTED[5]
    for options, expected in {
        (): [np.inf, np.inf, dice / 3],
        ("--empty", "nan"): [hd, hd, dice / 3],
        ("--empty", "374"): [(hd + 748) / 3, 374, dice / 3],
        ("--empty", "374", "--both-empty", "perfect"): [
            (hd + 748) / 4,
            hd / 2 + 187,
            (dice + 1) / 4,
        ],
    }.items():
        (row,) = summary_of(command, "p", "r", *options)
        assert_allclose(
            [float(row[key]) for key in ("mean_hd", "median_hd", "mean_dice")], expected
        )
        assert (row["cases"], row["both_empty"]) == ("4", "1")
    rows = rows_of(command("masks", "p", "r", "--empty", "diagonal")[1])
    assert_allclose(float(rows[1]["hd"]), np.linalg.norm(np.multiply(A.shape, SPACING)))
    assert {rows[3][name] for name in SCORES} == {"nan"}
    assert "3 of 4 cases failed" in command("masks", "p", "r", "--empty", "raise")[2]


def test_units_are_not_averaged_together(command, tmp_path):
    for side, labels in ("p", A), ("r", B):
        nifti(tmp_path / side / "a.nii", labels)
        np.save(f"{side}/b.npy", labels)
    found = {row["unit"]: float(row["mean_hd"]) for row in summary_of(command, "p", "r")}
    assert found == pytest.approx({"mm": EXPECTED[0], "pixel": gh.mask_metrics(A, B).hd})


def test_instance_numbers_that_run_on_give_no_rows_of_nothing(command, tmp_path):
    (tmp_path / "m").mkdir()
    for case in range(12):
        labels = np.zeros((3, 75), np.uint16)
        labels[1, 1::3] = np.arange(1, 26) + 25 * case
        np.save(f"m/{case}.npy", labels)
    status, out, err = command("masks", "m", "m", "--summary", "s.csv")
    assert status == 0 and [row["dice"] for row in rows_of(out)] == ["1.0"] * 300
    assert "left out 3,300 rows" in err and err.count("\n") < 150
    assert {row["both_empty"] for row in rows_of(Path("s.csv").read_text())} == {"11"}


def test_every_file_is_scored_or_named(command, tmp_path):
    for side in "pr":
        (tmp_path / side).mkdir()
        nrrd.write(f"{side}/a_mask.nhdr", A)
        np.save(f"{side}/b_msak.npy", A)
        Image.fromarray(A[0]).save(f"{side}/c_mask.jpg")
    patterns = "--prediction-pattern", "{case}_mask", "--reference-pattern", "{case}_mask"
    status, out, err = command("masks", "p", "r", *patterns, "--store", "s")
    assert status == 0 and [row["case"] for row in rows_of(out)] == ["a"]
    assert "b_msak.npy" in err and "c_mask.jpg" in err and ".raw" not in err
    assert "one of the inputs" in command("masks", "p", "r", "--out", "p/a_mask.raw.gz")[2]
    Path("p/a_mask.raw.gz").write_bytes(gzip.compress(B.tobytes("F")))
    assert "has changed" in command("masks", "p", "r", *patterns, "--store", "s")[2]


def test_what_challenges_score_is_the_librarys(command, tmp_path):
    a, b = A + 2 * np.roll(A, 3, 0), B + 2 * np.roll(A, 4, 0)
    nifti(tmp_path / "p/x.nii", np.pad(a, 3))
    nifti(tmp_path / "r/x.nii", np.pad(b, 3))
    options = "--labels 2,1+2,9 --tolerance 1,2,3 --percentile 90,50 --ignore 3 --directed"
    options += " --boundary-width 2 --lesion-iou 0.1"
    status, out, err = command("masks", "p", "r", *options.split(), "--store", "s")
    assert status == 0 and command("export", "s")[1] == out, err
    expected = gh.label_metrics(
        a,
        b,
        [2, (1, 2), 9],
        spacing=SPACING,
        tolerance=[1, 2, 3],
        percentile=[90, 50],
        ignore=3,
        boundary_width=2,
        lesion_iou=0.1,
    )
    assert [row["label"] for row in rows_of(out)] == ["2", "1+2", "9"]
    for row, metrics in zip(rows_of(out), expected.values(), strict=True):
        columns = {
            "hd_percentile": metrics.hd_percentile[0],
            "hd_percentile_50": metrics.hd_percentile[1],
            "surface_dice": metrics.surface_dice,
            "precision": metrics.precision,
            "false_negatives": metrics.false_negatives,
            "asd_to_prediction": metrics.to_prediction.asd,
            "boundary_iou": metrics.boundary_iou,
            "lesions_invented": metrics.lesions.invented,
            "lesions_dice": metrics.lesions.dice,
        }
        assert_allclose([float(row[name]) for name in columns], list(columns.values()))
    lesions = expected[2].lesions
    row = summary_of(command, "p", "r", *options.split())[0]
    assert_allclose(float(row["aggregated_lesions_f1"]), lesions.f1)


def test_a_store_of_format_1_gives_its_table(command):
    store = shutil.copytree(Path(__file__).parents[1] / "formats/1/metrics.zarr", "old.zarr")
    (row,) = rows_of(command("export", store)[1])
    masks = np.load(Path(__file__).parents[1] / "formats/1/masks.npy")
    expected = gh.mask_metrics(*masks[:2])
    for name in (*SCORES, "precision", "recall"):
        assert_allclose(float(row[name]), getattr(expected, name))


def test_hntsmrg_has_the_published_dice(command, data, tmp_path):
    folders = [data / "hntsmrg-2024" / f"{side}_masks" for side in ("prediction", "groundtruth")]
    patterns = "--prediction-pattern", "{case}_preRT*", "--reference-pattern", "{case}_midRT_mask"
    assert command("masks", *folders, *patterns, "--summary", "s.csv")[0] == 0
    rows = rows_of((tmp_path / "s.csv").read_text())
    assert [round(float(row["aggregated_dice"]), 6) for row in rows] == [0.225167, 0.724949]
    assert [(row["reference_empty"], row["both_empty"]) for row in rows] == [("2", "2"), ("0", "2")]
    assert round(float(rows[0]["mean_dice"]), 3) == 0.259


REAL_SETS = {
    "hntsmrg-2024": ("prediction_masks/*", "groundtruth_masks/*"),
    "picai-prostate-zones": ("Yuan23/*", "HeviAI23/*"),
    "spine-semantic": ("pred.*", "ref.*"),
    "chase-db1": ("2nd_label/*", "1st_label/*"),
}


@pytest.mark.parametrize("convention", ["medpy", "deepmind"])
@pytest.mark.parametrize("name", REAL_SETS)
def test_real_sets_against_the_packages(command, data, request, name, convention):
    """Every case with --large, else one. The packages get a crop, which changes only their time."""
    from scipy.ndimage import find_objects

    def read(path):
        if path.suffix == ".png":
            return np.asarray(Image.open(path)) * 1, (1, 1)
        image = nibabel.load(path)
        return np.rint(image.dataobj), np.float64(image.header.get_zooms())

    pairs = list(zip(*(sorted((data / name).glob(each)) for each in REAL_SETS[name]), strict=True))
    compared = 0
    for files in pairs if request.config.getoption("--large") else pairs[-1:]:
        (a, _), (b, spacing) = map(read, files)
        status, out, _ = command("masks", *files, "--convention", convention)
        if a.shape != b.shape:  # tests/cli/test_mask_labels.py has other grids
            continue
        assert status == 0
        for row in (row for row in rows_of(out) if row["status"] == "ok"):
            p, q = a == int(row["label"]), b == int(row["label"])
            (box,) = find_objects((p | q).view(np.uint8))
            expected = getattr(peers, convention)(p[box], q[box], spacing)
            assert_allclose(
                [float(row[field]) for field in expected], list(expected.values()), rtol=1e-9
            )
            compared += 1
    assert compared
