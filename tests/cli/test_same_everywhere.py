"""One choice gives one result: in memory or a store, by a command or the library."""

import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import sparse

import gpuhaus as gh
from gpuhaus import colour, io, jobs, retrieval, synthetic

PRINTS = np.pad(synthetic.prints(14, 28), ((0, 0), (2, 2), (2, 2)))


@pytest.fixture
def prints(tmp_path):
    """A folder in which picture 3 is blank."""
    (tmp_path / "prints").mkdir()
    for index, mask in enumerate(PRINTS):
        Image.fromarray(~mask | (index == 3)).save(tmp_path / f"prints/{index:02}.png")
    return tmp_path / "prints"


def test_a_window_with_two_sides(command, tmp_path):
    expected = gh.Gallery(PRINTS, window=(4, 6), step=(1, 2)).search(k=3)
    settings = {"window": (4, 6), "step": (1, 2)}
    assert_array_equal(retrieval.Searcher(PRINTS, rerank=False, **settings).search(k=3), expected)
    for _ in range(2):  # the second resumes
        assert_array_equal(jobs.run_pairs(PRINTS, store="s", top=3, **settings).top(), expected)
    np.save("x.npy", PRINTS)
    gh.Gallery(PRINTS, **settings).save("x.gallery")
    for source in ("x.npy --window 6x4 --step 2x1", "x.gallery"):
        assert command(*f"pairs {source} --top 3 --out m.npy".split())[0] == 0
        assert_array_equal(np.load("m.npy")["score"], expected.scores)

    pairs, similar = retrieval.pairs_of_groups(np.arange(14) // 2)
    retrieval.train(PRINTS, pairs, similar, **settings).save("model")
    model = retrieval.Model.load("model")
    scores, indices = retrieval.Searcher(PRINTS, model=model).search(k=1)
    assert model.window == (4, 6)
    listed = np.c_[np.arange(14), indices]
    assert_array_equal(scores[:, 0], retrieval.score_pairs(PRINTS, listed, model=model))


def test_too_large_a_k_gives_every_match(tmp_path):
    rings = np.random.default_rng(0).dirichlet(np.ones(72), (14, 2))
    run = jobs.run_pairs(PRINTS, store=tmp_path / "s", top=99)
    for search in (
        gh.Gallery(PRINTS).search,
        retrieval.Searcher(PRINTS).search,
        colour.ColourIndex(rings).search,
        run.top,
    ):
        assert search(k=99).indices.shape == (14, 13)


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".NPZ"])
@pytest.mark.parametrize("top", ["", "--top 99"])
def test_a_store_changes_no_output(command, prints, suffix, top):
    for name, more in (("memory", ""), ("store", "--store s")):
        assert command(*f"pairs prints {top} {more} --out {name}{suffix}".split())[0] == 0
    files = [prints.parent / f"{name}{suffix}" for name in ("memory", "store")]
    if suffix == ".NPZ":
        assert_array_equal(*(sparse.load_npz(file).toarray() for file in files))
    else:
        assert files[0].read_bytes() == files[1].read_bytes()
    if suffix == ".npy":
        assert np.load(files[0])["index"][[2, 3, 4], 0].tolist()[1:] == [-1, 5]


def test_a_table_has_ten_ranks_whatever_the_store_keeps(command, prints):
    assert (
        command(*["pairs", "prints", "--store", "s", "--keep", "scores", "--out", "c.csv"])[0] == 0
    )
    with (prints.parent / "c.csv").open() as file:
        assert max(int(row["rank"]) for row in csv.DictReader(file)) == 10


def test_the_library_writes_what_the_commands_do(command, prints):
    assert command(*["search", "prints", "--out", "m.csv", "--groups", "g.csv"])[0] == 0
    finder = retrieval.TwinFinder(prints)
    finder.search().write("m2.csv")
    retrieval.write_groups("g2.csv", finder.groups(), finder.names)
    for name in "mg":
        first, second = (prints.parent / f"{name}{copy}.csv" for copy in ("", 2))
        assert first.read_text() == second.read_text()


def test_a_blank_query_matches_nothing(prints):
    gallery = gh.Gallery(prints)
    for search in (gallery.search, retrieval.Searcher(gallery).search):
        scores, indices = search(prints, 2)
        assert (scores[3].tolist(), indices[3].tolist()) == ([np.inf] * 2, [-1, -1])
        assert indices[4, 0] == 3
    assert gallery.within(prints, score=99).getnnz(axis=1).tolist()[2:5] == [13, 0, 13]


def test_a_gallery_brings_its_settings(command, prints):
    gallery = gh.Gallery(prints, window=(4, 6))
    gallery.save("g")
    for made in (gh.Gallery(gallery), gh.Gallery("g"), *gh.Collections("g", prints).read()):
        assert made.settings == gallery.settings
    assert retrieval.Searcher(retrieval.SavedGallery.load("g")).gallery.settings == gallery.settings
    assert retrieval.train(gallery, [[0, 1], [0, 2]], [1, 0]).window == (4, 6)
    with pytest.raises(gh.InputError, match="is a saved gallery"):
        io.load_pictures("g")


def test_a_model_brings_its_preprocessing(prints):
    loaded = io.load_pictures(prints, fit="moments", size=32)
    model = retrieval.train(loaded, [[0, 1], [0, 2]], [1, 0])
    assert retrieval.Searcher(prints, model=model).gallery.preprocessing == loaded.preprocessing
    with pytest.raises(gh.InputError, match=r"the model has .* fit moments"):
        retrieval.Searcher(gh.Gallery(prints), model=model)


def test_a_framed_picture_is_not_inverted_for_a_gallery_of_arrays(tmp_path):
    masks = np.pad(PRINTS, ((0, 0), (9, 9), (9, 9)))
    masks[0, [0, -1]] = masks[0, :, [0, -1]] = True
    for tone, picture in enumerate((masks[0], ~masks[0])):
        Image.fromarray(picture).save(path := tmp_path / f"{tone}.png")
        assert gh.Gallery(masks).search(path, 1).scores.tolist() == [[0]]


def test_images_without_names_take_free_numbers(tmp_path):
    np.save(tmp_path / "more.npy", PRINTS[3:5])
    gallery = gh.Gallery(PRINTS[:3])
    gallery.add(tmp_path / "more.npy")
    gallery.add(PRINTS[5:6], prefix="box/")
    assert list(gallery.names) == [*"01234", "box/5"]
    gallery = gh.Gallery(PRINTS[:3], names=[1, 2, 3])
    gallery.add(PRINTS[3:5])
    assert list(gallery.names) == list("12345")


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".npz"])
def test_matches_that_do_not_fit_their_names_are_not_written(tmp_path, suffix):
    gallery = gh.Gallery(PRINTS)
    for queries, images in ((5, 14), (20, 14), (14, 5)):
        with pytest.raises(gh.InputError, match="names"):
            io.write_matches(tmp_path / f"m{suffix}", gallery.search(), "a" * queries, "b" * images)
    assert not list(tmp_path.iterdir())
