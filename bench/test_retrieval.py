"""One query against a saved gallery, re-ranking, and colour."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpuhaus as gh
from gpuhaus import colour, io, retrieval, synthetic


@pytest.mark.parametrize("runner", ["cpu", "baseline all pairs"])
def test_one_query(measure, tmp_path, runner):
    prints = synthetic.prints(100_000 if runner == "cpu" else 2000)
    job, count = functools.partial(gh.pairwise_distances, prints[:1000], prints[1000:]), 10**6
    if runner == "cpu":
        retrieval.SavedGallery.of(io.load_pictures(prints)).save(tmp_path / "saved")
        with gh.use_device("cpu"):
            searcher = retrieval.Searcher(
                retrieval.SavedGallery.load(tmp_path / "saved").images, rerank=False
            )
        job, count = functools.partial(searcher.search, prints[777:778]), len(prints)
        assert_array_equal(job()[1][0, :2], [777, 776])
    case = "one query against a saved 100,000 of 64x64, against our all-pairs rate"
    measure(case, runner, job, count=count, unit="pair", target=0.333, rounds=9)


@pytest.mark.parametrize("runner", ["cpu", "threads"])
def test_reranking(measure, runner):
    prints = synthetic.prints(40, 256)
    pairs, similar = retrieval.pairs_of_groups(np.arange(40) // 2)
    job = functools.partial(retrieval.score_pairs, prints, pairs)
    assert job()[similar].max() < job()[~similar].min()
    measure(
        "align and score a pair of 256x256", runner, job, count=len(pairs), unit="pair", rounds=3
    )


@functools.cache
def photographs(shape):
    """Smooth colour, with some grain."""
    rng = np.random.default_rng(0)
    smooth = ndimage.zoom(
        rng.uniform(10, 245, (4, 6, 6, 3)), (1, shape[0] / 6, shape[1] / 6, 1), order=1
    )
    return np.tile((smooth + rng.uniform(-9, 9, smooth.shape)).astype(np.uint8), (16, 1, 1, 1))


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline"])
@pytest.mark.parametrize("shape", [(256, 256), (256, 384), (767, 1023)])
def test_colour_features(measure, shape, runner):
    baselines, images = pytest.importorskip("bench.baselines"), photographs(shape)
    # OpenCV's 8-bit hue is in steps of two degrees.
    assert_allclose(
        colour.ring_histograms(images[:4]), baselines.ring_histograms(images[:4]), atol=0.02
    )
    job = baselines.ring_histograms if runner == "baseline" else colour.ring_histograms
    case = f"ring histograms of {shape[1]}x{shape[0]}"
    measure(case, runner, lambda: job(images), count=len(images), unit="picture", target=3)


@pytest.mark.parametrize("runner", ["cpu", "threads", "baseline"])
def test_colour_search(measure, runner):
    from sklearn.neighbors import NearestNeighbors
    from threadpoolctl import threadpool_limits

    x = np.random.default_rng(0).dirichlet(np.full(72, 0.2), (20_000, 4))
    job = functools.partial(colour.ColourIndex(x).search, x[:500], weights=[1] * 4)

    def baseline():
        roots = np.sqrt(x / 8).reshape(len(x), -1)
        with threadpool_limits(1):
            return NearestNeighbors(n_neighbors=10).fit(roots).kneighbors(roots[:500])

    assert_array_equal(job()[1], baseline()[1])
    case = "colour top-10, 500 against 20,000"
    measure(
        case, runner, baseline if runner == "baseline" else job, count=10**7, unit="pair", rounds=3
    )


def one_query(prints):
    gallery = gh.Gallery(prints)
    return lambda: gallery.search(prints[:1])[0]


# A job's description, its unit and their number, its input, and what makes the job of that.
ON_A_GPU = [
    (
        "one query against 100,000 of 64x64",
        ("pair", 100_000),
        lambda count: np.tile(synthetic.prints(min(count, 1000)), (-(-count // 1000), 1, 1)),
        one_query,
    ),
    (
        "search 256 of 256x256, with re-ranking",
        ("query", 256),
        lambda count: synthetic.prints(count, 256 if count > 12 else 16),
        lambda prints: lambda: retrieval.Searcher(prints).search()[0],
    ),
    (
        "ring histograms of 384x256",
        ("picture", 1024),
        lambda count: np.tile(photographs((256, 384)), (-(-count // 64), 1, 1, 1))[:count],
        lambda pictures: lambda: colour.ring_histograms(pictures),
    ),
    (
        "colour top-10 of 10,000",
        ("query", 10_000),
        lambda count: np.random.default_rng(0).dirichlet(np.full(72, 0.2), (count, 4)),
        lambda rings: lambda: colour.ColourIndex(rings).search()[0],
    ),
]


@pytest.mark.gpu
@pytest.mark.parametrize("runner", ["threads", "gpu"])
@pytest.mark.parametrize(
    ("case", "work", "make", "prepare"), ON_A_GPU, ids=[c[0] for c in ON_A_GPU]
)
def test_on_a_gpu(measure, cupy, rehearsing, case, work, make, prepare, runner):
    unit, count = work
    array = make(12 if rehearsing else count)
    with gh.use_device("cpu"):
        job = prepare(array)
        expected = job()
    if runner == "gpu":
        job = prepare(cupy.asarray(array))
        assert_allclose(job().get(), expected, rtol=1e-9)
    measure(case, runner, job, count=count, unit=unit, rounds=3, cupy=cupy)
