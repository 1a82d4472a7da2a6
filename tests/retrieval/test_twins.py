"""The search in any pose, on generated scans."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageFont

import gpuhaus as gh
from gpuhaus import io, retrieval, synthetic
from gpuhaus.retrieval.grouping import Grouping
from tests.alterations import ALTERATIONS, IN_LINE, on_a_page, scaled, turned

SCANS = synthetic.scans(16)
FIRSTS = SCANS[::2]
SECONDS = SCANS[1::2]


def picture(grey):
    return Image.fromarray(grey).convert("RGB")


def altered(kind, greys):
    rng = np.random.default_rng(0)
    return [np.asarray(ALTERATIONS[kind](picture(each), rng).convert("L")) for each in greys]


def rescans(grey, count):
    rng = np.random.default_rng(0)
    copies = (scaled(picture(grey), rng.uniform(0.8, 1)) for _ in range(count))
    return [np.asarray(turned(each, rng.uniform(-3, 3)).convert("L")) for each in copies]


@pytest.fixture(scope="module")
def finder():
    return retrieval.TwinFinder(FIRSTS)


@pytest.fixture(scope="module")
def gallery():
    return gh.Gallery(io.load_pictures(FIRSTS))


@pytest.mark.parametrize("kind", ALTERATIONS)
def test_an_altered_print_has_its_twin_and_no_other(finder, kind):
    found = finder.search(altered(kind, SECONDS[:2]), k=2)
    assert found.indices[:, 0].tolist() == [0, 1]
    assert found.twin.tolist() == [[True, False]] * 2


@pytest.mark.parametrize("kind", IN_LINE)
def test_all_pairs_sees_through_what_leaves_a_print_in_line(gallery, kind, tmp_path):
    for index, grey in enumerate(altered(kind, SECONDS[:2])):
        Image.fromarray(grey).save(tmp_path / f"{index}.bmp")
    assert gallery.search(tmp_path, k=1).indices.ravel().tolist() == [0, 1]


@pytest.mark.parametrize(("degrees", "factor", "is_mirrored"), [(33, 0.7, False), (-120, 2, True)])
def test_the_move_is_the_one_that_was_made(degrees, factor, is_mirrored):
    second = SCANS[1][:, ::-1] if is_mirrored else SCANS[1]
    moved = np.asarray(turned(scaled(picture(second), factor), degrees).convert("L"))
    found = retrieval.register(SCANS[0], moved)
    assert (found.twin, found.mirrored) == (True, is_mirrored)
    assert found.turn == pytest.approx(degrees, abs=0.5)
    assert found.scale == pytest.approx(factor, rel=0.01)
    assert_allclose(found.matrix @ [159.5, 159.5, 1], (len(moved) - 1) / 2, atol=1.5)
    assert not retrieval.register(SCANS[0], moved, upright=True).twin


def test_a_score_depends_on_the_two_pictures_alone(finder):
    among_many = finder.search(SECONDS[:3], k=8)
    for query, rank in ((0, 0), (2, 5)):
        pair = SECONDS[query], FIRSTS[among_many.indices[query, rank]]
        for a, b in (pair, pair[::-1]):
            assert retrieval.register(a, b).score == among_many.scores[query, rank]
    assert retrieval.register(SCANS[0], SCANS[0]).score == 0


def test_every_device_gives_the_same_table(device):
    pictures = synthetic.scans(4, 200)
    expected = retrieval.TwinFinder(pictures[:2]).search(pictures[1:3], k=1)
    with gh.use_device("cpu" if device.name == "cpu" else "cuda"):
        found = retrieval.TwinFinder(pictures[:2]).search(pictures[1:3], k=1)
    assert_array_equal(found.scores, expected.scores)
    assert_array_equal(found.twin, [[True], [False]])


def test_no_thread_count_or_order_of_files_changes_the_table(tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(9)]
    for path, grey in zip(paths, [*SCANS[:8], SCANS[0]], strict=True):
        Image.fromarray(grey).save(path)
    tables = []
    for threads, listed in ((1, paths), (2, paths[::-1])):
        with gh.use_threads(threads):
            finder = retrieval.TwinFinder(listed)
            finder.search(k=3).write(tmp_path / "m.csv")
            retrieval.write_groups(tmp_path / "g.csv", finder.groups(), finder.names)
        tables.append([sorted((tmp_path / f"{n}.csv").read_text().splitlines()) for n in "mg"])
    assert tables[0] == tables[1]


def test_many_copies_are_one_group_with_their_other_twin():
    groups = retrieval.TwinFinder([*rescans(SCANS[0], 14), *SCANS[1:3], SCANS[4]]).groups()
    assert groups.tolist() == [0] * 15 + [-1, -1]


def test_many_copies_need_few_verdicts():
    finder = retrieval.TwinFinder(rescans(SCANS[0], 24))
    reports = []
    finder._progress = lambda *report: reports.append(report)
    assert not finder.groups().any()
    assert len(finder._judge._known) < 3 * 24
    assert reports == sorted(reports) and reports[-1][0] == reports[-1][1]


def test_copies_stay_together_when_the_one_that_linked_them_may_not_join(monkeypatch):
    monkeypatch.setattr(Grouping, "_may_join", lambda _, a, b: 0 not in (a, b))
    assert retrieval.TwinFinder([SCANS[0]] * 4).groups().tolist() == [-1, 0, 0, 0]


def test_a_page_with_two_prints_does_not_merge_their_groups():
    page = np.full((800, 500), 215, np.uint8)
    page[40:360, 60:380] = SCANS[1]
    page[430:750, 120:440] = SCANS[3]
    finder = retrieval.TwinFinder([*SCANS[:4], page])
    groups = finder.groups()
    assert groups[:4].tolist() == [0, 0, 1, 1] and groups[4] >= 0
    assert finder.search(k=4).twin[4].all()


def test_a_print_is_found_from_its_page_and_its_page_from_it():
    rng = np.random.default_rng(1)
    pages = [np.asarray(on_a_page(picture(each), rng).convert("L")) for each in FIRSTS[:3]]
    finder = retrieval.TwinFinder(pages)
    assert finder.search(SECONDS[1:2], k=2).twin.tolist() == [[True, False]]
    assert finder.groups().tolist() == [-1] * 3  # their text does not make them twins


def page_of(grey, seed, stamp=None):
    """Over lines of text that lie alike on every page."""
    page = Image.new("L", (760, 1080), 215)
    page.paste(Image.fromarray(grey), (40 + 30 * seed, 40))
    if stamp is not None:
        page.paste(Image.fromarray(stamp).resize((220, 220)), (500, 60))
    rng = np.random.default_rng(seed)
    font = ImageFont.load_default(19)
    for top in range(400, 1020, 26):
        line = "".join(rng.choice(list("etaoinshrdlucm  "), 70))
        ImageDraw.Draw(page).text((50, top), line, 40, font)
    return np.asarray(page)


@pytest.mark.parametrize("stamp", [None, SCANS[15]], ids=["plain", "stamped"])
def test_pages_are_twins_by_their_prints_alone(stamp):
    pages = [page_of(SCANS[index], seed, stamp) for seed, index in enumerate([0, 2, 4, 6, 1])]
    finder = retrieval.TwinFinder(pages)
    assert finder.groups().tolist() == [0, -1, -1, -1, 0]
    assert finder.search(k=4).twin.sum() == 2


@pytest.mark.parametrize(("lines", "width"), [(1, 800), (3, 500), (9, 400), (15, 600)])
def test_blocks_of_text_are_twins_only_if_their_words_are(lines, width):
    rng = np.random.default_rng(0)
    blocks = [Image.new("L", (width, 32 * lines), 215) for _ in range(5)]
    for block, top in itertools.product(blocks, range(0, 32 * lines, 32)):
        line = "".join(rng.choice(list("etaoinshrdlucm  "), 90))
        ImageDraw.Draw(block).text((0, top), line, 40, ImageFont.load_default(24))
    scans = [turned(each.convert("RGB"), rng.uniform(-3, 3)) for each in [*blocks, blocks[0]]]
    finder = retrieval.TwinFinder([np.asarray(each.convert("L")) for each in scans])
    assert finder.search(k=5).twin.sum(axis=1).tolist() == [1, 0, 0, 0, 0, 1]


def test_a_shared_border_makes_no_twins():
    border = synthetic.scans(1, 520, seed=9)[0]
    framed = [border.copy() for _ in range(3)]
    for each, grey in zip(framed, SCANS[:3], strict=True):
        each[100:420, 100:420] = grey
    assert retrieval.TwinFinder(framed).search(k=1).twin[:, 0].tolist() == [True, True, False]


def test_a_page_that_shows_one_block_twice_does_not_split_its_group():
    page = np.full((800, 500), 215, np.uint8)
    page[40:360, 60:380] = SCANS[0]
    page[430:750, 120:440] = SCANS[1]
    assert retrieval.TwinFinder([*SCANS[:2], page]).groups().tolist() == [0, 0, 0]


def test_a_reader_can_join_the_two_halves_of_a_print():
    whole = synthetic.scans(1, 600)[0]
    finder = retrieval.TwinFinder([whole, whole[:290], whole[310:]])
    decisions = np.array([[0, 1], [0, 2]]), np.array([True, True])
    assert finder.groups(decisions=decisions).tolist() == [0, 0, 0]


def test_decisions_outrank_the_verdicts():
    finder = retrieval.TwinFinder([*SCANS[:3], *rescans(SCANS[0], 1), SCANS[4]])
    decisions = np.array([[0, 1], [0, 3], [4, 2]]), np.array([False, True, True])
    assert finder.groups().tolist() == [0, 0, -1, 0, -1]
    assert finder.groups(decisions=decisions).tolist() == [0, -1, 1, 0, 1]
    found = finder.search(k=2, decisions=decisions)
    assert found.indices[[0, 2], 0].tolist() == [3, 4]
    assert found.twin[[0, 2]].tolist() == [[True, False]] * 2
    assert found.scores[2, 0] == retrieval.register(SCANS[2], SCANS[4]).score
