"""Files that format 1 wrote. Every release must open them, so they are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuhaus as gh
from gpuhaus import colour, jobs, retrieval

FOLDER = Path(__file__).parent / "1"
MASKS = np.load(FOLDER / "masks.npy")


@pytest.mark.parametrize("name", ["top", "half-done", "scores", "histograms"])
def test_a_store_opens_and_resumes(tmp_path, name):
    pytest.importorskip("zarr")
    store = shutil.copytree(FOLDER / f"{name}.zarr", tmp_path / "store")
    run, expected = jobs.open_run(store), gh.Gallery(MASKS).search(k=5)
    if name == "half-done":
        assert not run.status().finished
        run = jobs.run_pairs(MASKS, store=store, tile=3)
    assert_array_equal(run.top(), expected)


def test_a_store_of_mask_metrics_opens():
    pytest.importorskip("zarr")
    from gpuhaus.jobs.cases import CaseRun
    from gpuhaus.jobs.store import Store

    (outcome,) = CaseRun(Store(FOLDER / "metrics.zarr")).outcomes()
    assert_allclose(outcome.rows[0][2:], gh.mask_metrics(*MASKS[:2])[:9])


def test_a_gallery_a_model_and_a_colour_index_open():
    gallery = retrieval.SavedGallery.load(FOLDER / "prints.gallery")
    assert_array_equal(gallery.images[:], MASKS)
    assert gallery.names == list("012345")
    model = retrieval.Model.load(FOLDER / "prints.model")
    assert model.preprocessing == gallery.preprocessing and model.align and model.cumulative
    pairs, similar = retrieval.pairs_of_groups([0, 0, 1, 1, 2, 2])
    assert_array_equal(retrieval.score_pairs(MASKS, pairs, model=model) < 0.5, similar)
    index = colour.ColourIndex.load(FOLDER / "red.index")
    assert index.names == ["red.png"] and (index.histograms[0, :, 8] == 1).all()
