"""Scans as files, through the commands."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from gpuhaus import io, synthetic

SCANS = synthetic.scans(9, 256)
RELEASED = Path(__file__).parents[1] / "formats" / "1"


def firsts(table):
    rows = csv.DictReader(table.splitlines())
    return {row["query"]: (row["match"], row["twin"]) for row in rows if row["rank"] == "1"}


def test_a_saved_gallery_needs_no_picture_and_keeps_its_numbers(command):
    for folder, indices in (("old", (2, 4, 5, 6)), ("new", (0, 1, 3, 8))):
        Path(folder).mkdir()
        for index in indices:
            Image.fromarray(SCANS[index]).save(f"{folder}/{index}.png")
    assert command("index", "old", "--out", "g")[0] == 0
    expected = command("search", "new", "old")[1]
    shutil.rmtree("old")
    assert command("search", "new", "g", "--groups", "placed.csv")[1] == expected
    assert command("index", "new", "--out", "g", "--add")[0] == 0
    assert command("search", "g", "--groups", "grown.csv")[0] == 0
    for table in ("placed.csv", "grown.csv"):
        rows = Path(table).read_text().split()
        assert rows[1:] == ["4.png,1", "5.png,1", "2.png,2", "3.png,2", "0.png,3", "1.png,3"]


def test_every_file_in_a_folder_is_accounted_for(command):
    Path("scans").mkdir()
    pictures = [Image.fromarray(each) for each in SCANS]
    pictures[0].save("scans/a.png")
    twelve_bits = np.dstack([SCANS[2]] * 3).astype(np.uint16) * 16
    tifffile.imwrite("scans/deep.tif", twelve_bits, photometric="rgb")
    pictures[1].save("scans/book.pdf", save_all=True, append_images=[pictures[3], pictures[4]])
    Path("scans/soft.png").symlink_to("a.png")
    os.link("scans/a.png", "scans/hard.png")
    for name in ("one.CR2", "two.cr2", "notes.docx"):
        Path("scans", name).write_text("no picture")
    status, table, said = command("search", "scans", "--top", 1)
    found = firsts(table)
    assert (status, found.pop("book.pdf#3")[1]) == (0, "no")
    assert found == {
        "a.png": ("book.pdf#1", "yes"),
        "book.pdf#1": ("a.png", "yes"),
        "book.pdf#2": ("deep.tif", "yes"),
        "deep.tif": ("book.pdf#2", "yes"),
    }
    assert all(part in said for part in ("2 .cr2", "1 .docx", "soft.png", "hard.png"))


def test_heic_is_read(tmp_path):
    writer = pytest.importorskip("pillow_heif")
    writer.from_pillow(Image.fromarray(SCANS[0]).convert("RGB")).save(
        tmp_path / "a.heic", quality=90
    )
    assert np.abs(io.read_grey(tmp_path / "a.heic") - SCANS[0].astype(int)).mean() < 4


def test_a_released_gallery_is_searched_by_its_masks(command):
    status, table, _ = command("search", RELEASED / "prints.gallery", "--top", 1)
    assert status == 0
    assert [match for match, _ in firsts(table).values()] == list("103254")


def test_a_gallery_of_fitted_masks_says_what_indexing_again_gains(command):
    np.save("scans.npy", SCANS[:4])
    assert command("index", "scans.npy", "--out", "g", "--masks-only")[0] == 0
    status, table, said = command("search", "scans.npy", "g", "--top", 2)
    assert status == 0 and "index its pictures again" in said
    assert [row.split(",")[2] for row in table.split()[1:]] == list("01102332")


def test_compare_lists_regions_in_the_first_pictures_pixels(command):
    blotted = SCANS[0].copy()
    blotted[60:80, 150:170] = 20
    Image.fromarray(SCANS[0]).save("a.png")
    Image.fromarray(np.rot90(blotted)).save("b.png")
    Image.fromarray(SCANS[2]).save("c.png")
    status, printed, _ = command("compare", "a.png", "b.png", "--regions", "r.csv")
    assert status == 0 and "turned 90.0 degrees" in printed
    headings, first = Path("r.csv").read_text().split()[:2]
    assert headings == "rank,left,top,right,bottom,kind,pixels"
    assert list(map(int, first.split(",")[:5])) == pytest.approx([1, 150, 60, 170, 80], abs=4)
    assert "not twins" in command("compare", "a.png", "c.png")[2]


def test_compare_aligns_the_black_and_white_pages_of_a_book(command):
    pages = [Image.fromarray(each > 128) for each in (SCANS[0], np.rot90(SCANS[0]))]
    pages[0].save("book.tif", save_all=True, append_images=pages[1:])
    _, printed, said = command("compare", "book.tif#1", "book.tif#2")
    assert "twins" not in printed and "--align" in said
    assert "turned 90.0 degrees" in command("compare", "book.tif#1", "book.tif#2", "--align")[1]
    assert "name one, as in book.tif#1" in command("compare", "book.tif", "book.tif#2")[2]
    assert "pages are 1 to 2" in command("compare", "book.tif#3", "book.tif#2")[2]


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_ten_bits_in_a_sixteen_bit_colour_tiff(tmp_path, channels, planar):
    grey = SCANS[0].astype(np.uint16) * 4
    planes = np.stack([grey, grey, grey, np.full_like(grey, 1023)][:channels])
    stored = planes if planar == "separate" else np.moveaxis(planes, 0, -1)
    options = {"photometric": "rgb", "planarconfig": planar, "compression": "zlib"}
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    assert np.array_equal(io.read_grey(tmp_path / "a.tif"), grey)


def test_a_decision_may_spell_out_the_stray_bytes_of_a_name(tmp_path):
    (tmp_path / "d.csv").write_text("a,b,similar\ncaf\\udce9.png,b.png,yes\n")
    found = io.read_decisions(tmp_path / "d.csv", ["b.png", os.fsdecode(b"caf\xe9.png")])
    assert found.pairs.tolist() == [[0, 1]]
