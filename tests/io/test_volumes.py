"""Label maps as their tools save them. ITK is the reference for its own formats."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from gpuhaus import InputError
from gpuhaus.io import read_grey, read_volume
from gpuhaus.io.sources import open_source
from tests import reference

nibabel = pytest.importorskip("nibabel")
nrrd = pytest.importorskip("nrrd")
tifffile = pytest.importorskip("tifffile")

LABELS = sum(reference.blobs(seed, (6, 20, 24)).astype(np.uint8) for seed in (1, 2, 3))
GRID = {"space directions": np.diag([0.5, 0.8, 2]), "space origin": [1, 2, 3]}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("axes", [2, 3])
def test_what_itk_writes(axes):
    itk = pytest.importorskip("SimpleITK")
    labels = LABELS if axes == 3 else LABELS[0]
    direction = np.linalg.qr(np.random.default_rng(0).normal(size=(axes, axes)))[0]
    spacing = [0.5, 0.8, 2][:axes]
    for suffix, dtype, is_compressed in [
        ("mha", "u1", False),
        ("mha", "i8", True),
        ("mhd", "u2", False),
        ("mhd", "f4", True),
        ("nhdr", "i2", True),
        ("nrrd", "u1", False),
        ("nii.gz", "f8", True),
    ]:
        image = itk.GetImageFromArray(labels.astype(dtype))
        image.SetSpacing(spacing)
        image.SetOrigin([10, -20, 5][:axes])
        image.SetDirection(direction.ravel().tolist())
        itk.WriteImage(image, f"a b.{suffix}", is_compressed)
        volume = read_volume(f"a b.{suffix}")
        assert_array_equal(volume.labels, labels.T)
        assert_allclose(volume.spacing, spacing, rtol=1e-6)
        index = [3, 4, 5][:axes]
        place = volume.affine @ [*index, *[0] * (3 - axes), 1] * [-1, -1, 1, 1]
        assert_allclose(place[:axes], image.TransformIndexToPhysicalPoint(index), rtol=1e-5)


def test_metaimage_by_other_writers():
    head = "NDims = 3\r\nDimSize = 24 20 6\r\nElementSize = 1 2 3\r\nElementType = MET_USHORT\r\n"
    head += "ElementByteOrderMSB = True\r\n"
    voxels = LABELS.astype(">u2")
    for number, plane in enumerate(voxels, 1):
        Path(f"slice{number:02d}.raw").write_bytes(plane.tobytes())
    Path("padded.raw").write_bytes(b"preamble" + voxels.tobytes())
    for tail in (
        "ElementDataFile = slice%02d.raw 1 6 1",
        "ElementDataFile = LIST\n" + "".join(f"slice0{n}.raw\n" for n in range(1, 7)),
        "HeaderSize = -1\nElementDataFile = padded.raw",
        "HeaderSize = 8\nElementDataFile = padded.raw",
    ):
        Path("a.mhd").write_text(head + tail)
        assert_array_equal(read_volume("a.mhd").labels, LABELS.T)
    assert read_volume("a.mhd").spacing == (1, 2, 3)
    for name, cause in {
        "padded.raw": "do not fit",
        "slice01.raw": "truncated",
        "x": "exist",
    }.items():
        Path("a.mhd").write_text(f"{head}ElementDataFile = {name}")
        with pytest.raises(InputError, match=cause):
            read_volume("a.mhd")


@pytest.mark.parametrize(
    ("space", "signs"),
    [
        ("Left-Posterior-Superior", [-1, -1]),
        ("lps", [-1, -1]),
        ("left_anterior_superior", [-1, 1]),
        ("Right-Anterior-Superior", [1, 1]),
        ("scanner-xyz", [-1, -1]),
    ],
)
def test_nrrd_in_any_letter_case(space, signs):
    nrrd.write("a.nrrd", LABELS, GRID | {"space": space})
    data = Path("a.nrrd").read_bytes()
    for word in (b"space directions", b"space origin", b"gzip", b"uint8"):
        data = data.replace(word, word.title(), 1)
    Path("a.nrrd").write_bytes(data)
    assert_allclose(read_volume("a.nrrd").affine[:2].sum(axis=1), np.multiply(signs, [1.5, 2.8]))


@pytest.mark.parametrize("top", [14, 117])
def test_labels_on_a_coarse_scale(top):
    labels = np.array([0, 1, 5, top])[LABELS]
    nibabel.save(nibabel.Nifti1Image(labels * 1.0, np.eye(4), dtype=np.uint8), "a.nii")
    assert np.abs(nibabel.load("a.nii").get_fdata() - labels).max() > 0.01
    assert_array_equal(read_volume("a.nii").labels, labels)
    np.save("a.npy", LABELS * 0.03)
    with pytest.raises(InputError, match="no label"):
        read_volume("a.npy")


@pytest.mark.parametrize("mode", ["ome", "shaped"])
def test_two_images_in_one_tiff_are_refused(mode):
    with tifffile.TiffWriter("a.tif", ome=mode == "ome") as file:
        for _ in range(2):
            file.write(LABELS, metadata={"axes": "ZYX"})
    with pytest.raises(InputError, match="2 images"):
        read_volume("a.tif")
    for first in [LABELS, LABELS[0]] if mode == "ome" else [LABELS]:
        with tifffile.TiffWriter("a.tif", ome=mode == "ome") as file:
            for values in first, first[..., ::2, ::2]:
                file.write(values, metadata={"axes": "ZYX"[-values.ndim :]})
        with pytest.raises(InputError, match="2 images"):
            read_volume("a.tif")


@pytest.mark.parametrize("counts", ["images=6\n", "images=6\nslices=6\n"])
def test_an_imagej_stack_with_one_directory(counts):
    stack = LABELS.astype(">u2")
    tifffile.imwrite("a.tif", stack[0], metadata=None, description=f"ImageJ=1.54\n{counts}")
    data = Path("a.tif").read_bytes() + stack[1:].tobytes()
    Path("a.tif").write_bytes(data)
    assert_array_equal(read_volume("a.tif").labels, LABELS)
    Path("a.tif").write_bytes(data[:-9])
    with pytest.raises(InputError, match="truncated"):
        read_volume("a.tif")


@pytest.mark.parametrize("labels", [LABELS, LABELS[0]], ids=["stack", "picture"])
@pytest.mark.parametrize("kind", [0, 1], ids=["unmarked", "marked"])
def test_a_thumbnail_is_passed_over(labels, kind):
    pages = [(labels, 0), (np.zeros((5, 6, 3), np.uint8), kind)]
    for options in {}, {"ome": True}, {"shaped": False}:
        for order in pages, pages[::-1]:
            with tifffile.TiffWriter("a.tif", **options) as file:
                for values, subfiletype in order:
                    axes = "ZYX"[-values.ndim :] if values is labels else "YXS"
                    file.write(values, subfiletype=subfiletype, metadata={"axes": axes})
            assert_array_equal(read_volume("a.tif").labels, labels)
    first, *rest = [*map(Image.fromarray, labels.reshape(-1, 20, 24)), Image.new("L", (6, 5))]
    first.save("a.tif", save_all=True, append_images=rest, compression="tiff_lzw")
    assert_array_equal(read_volume("a.tif").labels, labels)


def test_each_axis_may_have_its_own_unit():
    metadata = {"axes": "ZYX", "spacing": 2000, "unit": "micron", "zunit": "nm"}
    tifffile.imwrite("a.tif", LABELS, imagej=True, resolution=(2, 4), metadata=metadata)
    sizes = {"PhysicalSizeZ": 20_000, "PhysicalSizeY": 0.25, "PhysicalSizeX": 0.5}
    metadata = {"axes": "ZYX", "PhysicalSizeZUnit": "Å", **sizes}
    tifffile.imwrite("a.ome.tif", LABELS, metadata=metadata)
    for volume in map(read_volume, ("a.tif", "a.ome.tif")):
        assert (volume.spacing, volume.unit) == (pytest.approx((2, 0.25, 0.5)), "µm")


def test_flat_colours_are_labels_and_a_photograph_is_not():
    colours = np.uint8([[0, 0, 0], [0, 0, 255], [255, 0, 0], [0, 255, 0]])
    for name in ("a.png", "a.tif"):
        Image.fromarray(colours[LABELS[2]]).save(name)
        volume = read_volume(name)
        assert_array_equal(volume.labels, LABELS[2])
        assert volume.palette == (0, 0x0000FF, 0xFF0000, 0x00FF00)
    tifffile.imwrite("a.tif", colours[LABELS[2]], photometric="rgb")
    assert_array_equal(read_volume("a.tif").labels, LABELS[2])
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)).save("a.png")
    with pytest.raises(InputError, match="photograph"):
        read_volume("a.png")


@pytest.mark.parametrize("dtype", ["u1", ">u2", "f4"])
def test_a_stack_with_one_directory_is_a_collection_of_its_planes(dtype):
    stack = LABELS.astype(dtype)
    tifffile.imwrite("a.tif", stack, imagej=True, truncate=True, rowsperstrip=7)
    source = open_source("a.tif")
    assert_array_equal([source.grey(index) for index in range(len(source))], stack)
    with pytest.raises(InputError, match="several pages"):
        read_grey("a.tif")
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:-99])
    with pytest.raises(InputError, match="truncated"):
        open_source("a.tif").grey(0)
