"""Run the demo, and a command on each dependency, with the lowest versions that are declared.

    python ci/check_lowest.py

It needs uv and the test extra. The inputs are written here, and read in a new environment.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from gpuhaus import synthetic

ROOT = Path(__file__).parents[1]
FORMATS = ("avif", "heic", "pdf", "png", "tif", "webp")
TOUR = """
import csv, importlib, pkgutil, sys
import numpy as np
import gpuhaus
from gpuhaus import cli, io

def run(line):
    sys.argv = ["gpuhaus", *line.split()]
    try:
        cli.main()
    except SystemExit as stop:
        assert not stop.code, line

for module in pkgutil.walk_packages(gpuhaus.__path__, "gpuhaus."):
    if not any(part in module.name for part in (".cuda", ".torch", "__main__")):
        importlib.import_module(module.name)
for line in ("--help", "masks --help", "colour search --help", "demo --designs 20"):
    run(line)
run("pairs scans --top 1 --size 64 --store run.zarr --out twins.csv")
with open("twins.csv") as file:
    designs = [(row["query"][0], row["match"][0]) for row in csv.DictReader(file)]
assert len(designs) == 12 and all(query == match for query, match in designs), designs
run("compare scans/3a.png scans/3b.png --out figure.png")
for name in ("mask.nii.gz", "mask.nrrd", "mask.tif"):
    assert io.read_volume(name).labels.sum() == np.load("mask.npy").sum(), name
"""


def write_inputs(folder: Path) -> None:
    pillow_heif.register_heif_opener()
    prints = synthetic.prints(2 * len(FORMATS), 128)
    (folder / "scans").mkdir()
    for index, mask in enumerate(prints):
        picture = Image.fromarray(np.where(mask, 30, 220).astype(np.uint8))
        picture.save(folder / f"scans/{index // 2}{'ab'[index % 2]}.{FORMATS[index // 2]}")
    volume = prints[:5].astype(np.uint8)
    np.save(folder / "mask.npy", volume)
    nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), folder / "mask.nii.gz")
    nrrd.write(str(folder / "mask.nrrd"), volume)
    tifffile.imwrite(folder / "mask.tif", volume, compression="zlib")


def check(folder: Path) -> None:
    uv = [sys.executable, "-m", "uv", "--quiet"]
    python = folder / "venv/bin/python"
    subprocess.run([*uv, "venv", "--python", sys.executable, folder / "venv"], check=True)
    lowest = ["--resolution", "lowest-direct", "--only-binary", ":all:"]
    declared = ["--requirements", ROOT / "pyproject.toml"]
    subprocess.run([*uv, "pip", "install", "--python", python, *lowest, *declared], check=True)
    write_inputs(folder)
    tour = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{TOUR}"
    subprocess.run([python, "-c", tour], cwd=folder, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        check(Path(work))
    print("lowest versions: passed")
