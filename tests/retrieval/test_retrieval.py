"""The classifier, alignment, re-ranking, groups and saved galleries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpuhaus as gh
from gpuhaus import io, retrieval, synthetic
from tests import reference

PRINTS = synthetic.prints(12, 32)
PAIRS, SIMILAR = retrieval.pairs_of_groups(np.arange(12) // 2)


def turned(mask, degrees, scale, shift):
    cos, sin = np.cos(np.radians(degrees)) * scale, np.sin(np.radians(degrees)) * scale
    matrix, middle = np.array([[cos, -sin], [sin, cos]]), np.array(mask.shape) / 2
    return (
        ndimage.affine_transform(mask * 1.0, matrix, middle - matrix @ middle + shift, order=1)
        > 0.5
    )


def test_pairs_of_groups():
    groups = np.random.default_rng(0).choice(list("abcdef"), 40)
    pairs, similar = retrieval.pairs_of_groups(groups)
    assert len({tuple(sorted(pair)) for pair in pairs}) == len(pairs) == 780
    for found, same in ((pairs, similar), retrieval.pairs_of_groups(groups, 50)):
        assert_array_equal(groups[found[:, 0]] == groups[found[:, 1]], same)
    assert same.sum() == (~same).sum() == 50


@pytest.mark.parametrize("cumulative", [False, True])
def test_the_classifier_takes_the_nearer_reference(device, cumulative):
    X = PRINTS[PAIRS[:20]]
    classifier = retrieval.PairClassifier(
        8, levels=range(3), proportional=True, cumulative=cumulative
    )
    classifier.fit(device.put(X), SIMILAR[:20] * 1)
    y, results = SIMILAR[:20], {}
    for level, pairs in enumerate(gh.median_pyramid(X, 2, axes=(2, 3))):
        maps = gh.dissimilarity_map(pairs[:, 0], pairs[:, 1], 8 >> level, axes=(1, 2))
        shares = np.array(
            [np.bincount(m.ravel(), minlength=(4 >> level) + 1) / m.size for m in maps]
        )
        shares = shares.cumsum(axis=1) if cumulative else shares
        near, far = (np.linalg.norm(shares - shares[side].mean(axis=0), axis=1) for side in (y, ~y))
        results[level] = near < far
        assert classifier.rates_[level] == ((near < far)[y].mean(), (near >= far)[~y].mean())
    assert classifier.level_ == max(
        classifier.rates_, key=lambda each: sum(classifier.rates_[each])
    )
    assert_array_equal(device.call(classifier.predict, X), results[classifier.level_])


def test_scikit_learn_can_tune_it():
    from sklearn.model_selection import GridSearchCV

    tuned = GridSearchCV(retrieval.PairClassifier(levels=[0]), {"window": [1, 6]}, cv=2)
    assert tuned.fit(PRINTS[PAIRS], SIMILAR).best_score_ > 0.9


@pytest.mark.parametrize("window", [1, 10])
def test_a_model_ranks_inside_the_search(device, window):
    model = retrieval.train(PRINTS, PAIRS, SIMILAR, window=window, levels=[1], cumulative=False)
    scores, indices = retrieval.Searcher(device.put(PRINTS), model=model).search(k=4)
    shares = gh.pairwise_histograms(PRINTS, window=window, level=1) / 16**2
    near, far = (((shares - each) ** 2).sum(axis=2) for each in model.references)
    expected = 0.5 + (near - far) / (2 * np.sum(np.diff(model.references, axis=0) ** 2))
    np.fill_diagonal(expected, np.inf)
    assert_allclose(device.get(scores), np.sort(expected, axis=1)[:, :4], atol=1e-5)
    best = np.stack([np.arange(12), device.get(indices)[:, 0]], axis=1)
    assert_array_equal(retrieval.score_pairs(PRINTS, best, model=model), device.get(scores)[:, 0])


def test_a_model_finds_a_copy_similar():
    model = retrieval.train(PRINTS, PAIRS, SIMILAR, align=True, levels=[0])
    assert retrieval.score_pairs(PRINTS, [[0, 0]], model=model) < 0


def test_warp_and_sums_against_scipy(device):
    rng, backend = np.random.default_rng(1), device.module("warp")
    images = rng.integers(0, 256, (2, 21, 37), np.uint8)
    maps = np.array([[[1.125, -0.25, 3.5], [0.0625, 0.75, -2.25]]] * 2)
    found = device.call(backend.warp, images, np.array([1, 0]), (maps * 2**16).astype(np.int64))
    expected = ndimage.affine_transform(images[1] * 1.0, maps[0], order=1, mode="grid-constant")
    assert_array_equal(found[0], np.floor(expected + 0.5))
    a, b = images.astype(np.int64)
    v, h, e = (each[1:-1, 1:-1] for each in (*(2 * g for g in np.gradient(a + b)), a - b))
    y, x = np.mgrid[-9:10, -17:18]
    sums = [
        [(p * m).sum() for m in (y * y, y * x, y, x * x, x, 1)]
        for p in (v * v, v * h, h * h, v * e, h * e)
    ]
    assert_array_equal(device.call(backend.alignment_sums, images[:1], images[1:])[0], sums)


@pytest.mark.parametrize("shape", [(128, 128), (301, 190)])
def test_alignment_undoes_a_small_move(device, shape):
    a = np.pad(reference.blobs(1, (14, 14)), 3).repeat(16, 0).repeat(16, 1)
    a = ndimage.zoom(a, np.divide(shape, 320), order=0)
    b = turned(a, 5, 1.07, (4, -5))
    aligned, shown = retrieval.explain(device.put(a), device.put(b))
    first, second, moves = map(device.get, aligned)
    assert np.mean(first != second) < np.mean(a != b) / 4
    assert 2.5 < np.degrees(moves[0, 1] - moves[1, 0]) < 5  # moving has a cost
    scores = device.call(
        retrieval.score_pairs, np.stack([a, b]), [[0, 1], [1, 0], [0, 0]], np.stack([a, b])
    )
    assert_allclose(scores, [device.get(shown).mean()] * 2 + [0], rtol=1e-12)
    assert scores[0] == scores[1] == retrieval.score_pairs(np.stack([a, b]), [[0, 1]])


def test_lines_thinner_than_a_working_pixel_survive():
    aligned, _ = retrieval.explain(*[np.eye(1024, dtype=bool)] * 2)
    assert_array_equal(aligned.a, np.eye(128))


def test_reranking_finds_moved_twins(hardware):
    prints = synthetic.prints(40)
    queries = np.stack([turned(each, 6, 1.06, (2, -2)) for each in prints[1::2]])
    plain, refined = (
        hardware.get(
            retrieval.Searcher(hardware.put(prints[::2]), rerank=rerank).search(
                hardware.put(queries), 1
            )[1]
        )
        for rerank in (False, True)
    )
    assert np.sum(plain[:, 0] == range(20)) < np.sum(refined[:, 0] == range(20)) >= 18


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (5, 3)])
def test_tiny_and_blank_images(shape):
    masks = np.stack([np.zeros(shape, bool), np.ones(shape, bool), np.ones(shape, bool)])
    scores, indices = retrieval.Searcher(masks).search(k=1)
    assert scores[0] > scores[1] == 0 and indices.ravel().tolist() == [1, 2, 1]


def test_saved_files_come_back_whole_or_are_refused(tmp_path):
    gallery = retrieval.SavedGallery.of(io.load_pictures(PRINTS))
    model = retrieval.train(gallery.images, PAIRS, SIMILAR)
    for saved in (gallery, model):
        saved.save(path := tmp_path / type(saved).__name__)
        whole = path.read_bytes()
        for damaged in (
            whole[: len(whole) // 2],
            whole.replace(b"NUMPY\x01", b"NUMPY\x02"),
            whole.replace(b"32", b"33"),
        ):
            path.write_bytes(damaged)
            with pytest.raises(gh.InputError, match="cannot read"):
                type(saved).load(path)
        path.write_bytes(whole)
        again = type(saved).load(path)
        assert_array_equal(
            *((again.weights, model.weights) if saved is model else (again.images[:], PRINTS))
        )
    with pytest.raises(gh.InputError, match="a gpuhaus model, not a gpuhaus gallery"):
        retrieval.SavedGallery.load(path)
    with pytest.raises(gh.InputError, match="it is a saved model"):
        gallery.save(path)
    io.archive.save(path, "model", 99, {})
    with pytest.raises(gh.InputError, match="upgrade gpuhaus"):
        retrieval.Model.load(path)


def test_figures():
    from gpuhaus import plot

    assert len(plot.pyramid(gh.median_pyramid(PRINTS[0], 3)).axes) == 4
    aligned, shown = retrieval.explain(*PRINTS[:2])
    assert_array_equal(plot.comparison(*aligned[:2], shown).axes[2].images[0].get_array(), shown)
    references = retrieval.train(PRINTS, PAIRS, SIMILAR).references
    bars = plot.class_histograms(references).axes[0].patches
    assert_allclose([bar.get_height() for bar in bars], references.ravel())
