"""The transforms with indices, signs and labels, and the losses that are built on them."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpuhaus as gh
from bench.test_distances import organ, sites

RUNNERS = pytest.mark.parametrize("runner", ["cpu", "threads", "baseline"])
MASKS = pytest.mark.parametrize(
    ("shape", "kind"),
    [((2000, 2100), "an organ"), ((96, 192, 192), "an organ"), ((96, 192, 192), "specks")],
)


def title(job, shape, kind):
    return f"{job}, {'x'.join(map(str, shape))}, {kind}"


@RUNNERS
@MASKS
def test_indices(measure, shape, kind, runner):
    mask = sites(shape, kind)
    ours = functools.partial(gh.distance_to_foreground, mask, return_indices=True)
    theirs = functools.partial(ndimage.distance_transform_edt, ~mask, return_indices=True)
    for found, expected in zip(ours(), theirs(), strict=True):
        assert_array_equal(found, expected)
    case = title("transform with indices", shape, kind)
    measure(case, runner, theirs if runner == "baseline" else ours, target=4, rounds=3)


@RUNNERS
@MASKS
def test_signed_distance(measure, shape, kind, runner):
    mask = sites(shape, kind)
    ours = functools.partial(gh.signed_distance, mask)

    def theirs():
        return ndimage.distance_transform_edt(~mask) - ndimage.distance_transform_edt(mask)

    assert_array_equal(ours(), theirs())
    case = title("signed distance", shape, kind)
    measure(case, runner, theirs if runner == "baseline" else ours, target=4, rounds=3)


@functools.lru_cache(1)
def label_map(kind):
    if kind == "spine-semantic":
        volume = gh.io.read_volume(Path(os.environ["GPUHAUS_DATA"], kind, "ref.nii.gz"))
        return volume.labels, volume.spacing
    rng = np.random.default_rng(0)
    shape = 96, 192, 192
    labels = np.zeros(shape, np.uint16)
    if kind == "14 organs":
        for label in range(1, 15):
            labels[organ(shape, rng.uniform(0.2, 0.8, 3), 0.13, label)] = label
        return labels.astype(np.uint8), (2.0, 0.8, 0.8)
    labels[*rng.integers(0, shape, (1000, 3)).T] = np.arange(1, 1001)
    _, nearest = gh.distance_to_foreground(labels > 0, return_indices=True)
    return labels[*nearest], (1.0, 1.0, 1.0)


@RUNNERS
@pytest.mark.parametrize("kind", ["spine-semantic", "14 organs", "1,000 touching cells"])
def test_all_labels(measure, kind, runner):
    edt = pytest.importorskip("edt")
    if kind == "spine-semantic" and "GPUHAUS_DATA" not in os.environ:
        pytest.skip("needs GPUHAUS_DATA")
    labels, spacing = label_map(kind)
    ours = functools.partial(gh.label_distances, labels, spacing=spacing, dtype=np.float32)
    theirs = functools.partial(edt.edt, labels, anisotropy=spacing, parallel=1)
    assert_allclose(ours(), theirs(), rtol=1e-5)
    case = title("float32 transform of all labels", labels.shape, kind)
    measure(case, runner, theirs if runner == "baseline" else ours, target=2)


@functools.lru_cache(1)
def training_batch(network):
    """Logits (2, 3, 96, 96, 96), and the label maps of two organs."""
    import torch

    shape = (96,) * 3

    def maps(seed):
        first = [organ(shape, (0.4, 0.4, 0.45), 0.25, seed + i) for i in (0, 1)]
        second = [organ(shape, (0.7, 0.7, 0.6), 0.15, seed + i) for i in (2, 3)]
        return torch.tensor(np.where(second, 2, first))[:, None]

    logits = torch.randn(2, 3, *shape, generator=torch.Generator().manual_seed(0))
    if network == "trained":
        logits += 6 * (maps(10) == torch.arange(3).view(3, 1, 1, 1))
    return logits, maps(20)


@pytest.fixture
def one_torch_thread():
    torch = pytest.importorskip("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("one_torch_thread")
@pytest.mark.parametrize("runner", ["cpu", "baseline"])
@pytest.mark.parametrize("name", ["HausdorffDTLoss", "BoundaryLoss"])
@pytest.mark.parametrize("network", ["untrained", "trained"])
def test_loss(measure, network, name, runner):
    monai = pytest.importorskip("monai.losses")
    logits, labels = training_batch(network)

    def step(library):
        leaf = logits.detach().requires_grad_()
        getattr(library, name)(softmax=True, to_onehot_y=True)(leaf, labels).backward()
        return leaf.grad

    if runner == "cpu":
        expected = step(monai)
        assert_allclose(step(gh.torch), expected, rtol=1e-4, atol=1e-5 * float(expected.max()))
    job = functools.partial(step, monai if runner == "baseline" else gh.torch)
    case = f"{name}, forward and backward, 2x3x96x96x96, {network} network"
    measure(case, runner, job, target=8, rounds=2 if runner == "baseline" else 5)


@pytest.mark.gpu
@pytest.mark.parametrize("runner", ["gpu", "cupy"])
@pytest.mark.parametrize("job", ["transform with indices", "signed distance"])
def test_on_a_gpu(measure, cupy, rehearsing, job, runner):
    shape = 200, 512, 512
    on_host = sites((24, 24, 24) if rehearsing else shape, "an organ")
    mask = cupy.asarray(on_host)

    def ours(mask):
        if job == "signed distance":
            return gh.signed_distance(mask)
        return gh.distance_to_foreground(mask, return_indices=True)[0]

    def theirs(mask):
        from cupyx.scipy.ndimage import distance_transform_edt

        if job == "signed distance":
            return distance_transform_edt(~mask) - distance_transform_edt(mask)
        return distance_transform_edt(~mask, return_indices=True)[0]

    # The simulator has no cupyx transform.
    run = functools.partial(theirs if runner == "cupy" and not rehearsing else ours, mask)
    with gh.use_device("cpu"):
        assert_allclose(run().get()[::7], ours(on_host)[::7], rtol=1e-6)
    measure(title(job, shape, "an organ"), runner, run, cupy=cupy)


@pytest.mark.gpu
def test_loss_on_a_gpu(measure, cupy, rehearsing):
    loss = gh.torch.HausdorffDTLoss(softmax=True, to_onehot_y=True)
    on_host = training_batch("trained")
    batch = on_host if rehearsing else [each.cuda() for each in on_host]

    def step(logits, labels):
        value = loss(logits.detach().requires_grad_(), labels)
        value.backward()
        return value.item()

    with gh.use_device("cpu"):
        assert_allclose(step(*batch), step(*on_host), rtol=1e-4)
    case = "HausdorffDTLoss, forward and backward, 2x3x96x96x96, trained network"
    measure(case, "gpu", lambda: step(*batch), cupy=cupy)
