"""docs/moving-over.md: both sides of every row are run, and each difference is pinned."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage, spatial

import gpuhaus as gh
from tests.processes import ROOT

torch = pytest.importorskip("torch")

from tests.batches import one_hot, segmentations  # noqa: E402

_, *SECTIONS = (ROOT / "docs/moving-over.md").read_text("utf-8").split("\n## ")
ROW = re.compile(r"^\| `([^`]*)` \| `([^`]*)` \|$", re.M)
LOGITS, LABELS = segmentations()
PREDICTED = LOGITS.argmax(1, keepdim=True)


@pytest.fixture
def monai():
    return pytest.importorskip("monai")


def names_for(section):
    """The inputs that a section speaks of, and its tool's names."""
    a, b = (each[0, 0].numpy() == 1 for each in (PREDICTED, LABELS))
    a[:, :, 8:] = b[:, :, 8:] = False
    a[0, 0, 11] = b[1, 1, 7] = True  # so that one pair of points is the furthest
    names = {"gh": gh, "torch": torch, "a": a, "b": b, "s": (2.5, 0.7, 1.3)}
    if section.startswith("MONAI"):
        monai = pytest.importorskip("monai")
        names |= {"logits": LOGITS, "y_pred": one_hot(PREDICTED), "y": one_hot(LABELS)}
        names |= {"s": [[2.5, 0.7, 1.3 + i] for i in range(5)], "t": [1.1, 2.7]}
        return vars(monai.metrics) | vars(monai.losses) | names
    if section.startswith("MedPy"):
        return names | {"binary": pytest.importorskip("medpy.metric.binary")}
    if section.startswith("surface-distance"):
        return vars(pytest.importorskip("surface_distance")) | names
    p, q = np.random.default_rng(0).random((2, 20, 3))
    names |= {name: pytest.importorskip(name) for name in ("edt", "skimage")}
    labels = LABELS[0, 0].numpy()
    return names | {"ndimage": ndimage, "spatial": spatial, "p": p, "q": q, "labels": labels}


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_every_row(section):
    names = names_for(section)
    for statement in re.findall(r"`(\w+ = [^`]*|scores\.update[^`]*)`", section):
        exec(statement, names)
    rows = ROW.findall(section)
    tables = section.partition("\n### ")[0]
    assert len(rows) == tables.count("\n| ") - 2 * tables.count("\n| --- ") > 0
    for there, here in rows:
        expected, found = (eval(code, names) for code in (there, here))
        pairs = (
            zip(expected, found, strict=True) if type(expected) is tuple else [(expected, found)]
        )
        for one, other in pairs:
            assert_allclose(other, one, rtol=1e-5, err_msg=here)


def test_a_transform_with_no_site():
    distances, indices = gh.distance_to_foreground(np.zeros((2, 2)), return_indices=True)
    assert np.isposinf(distances).all()
    assert (indices == -1).all()
    assert np.isfinite(ndimage.distance_transform_edt(np.ones((2, 2)))).all()


def test_an_invented_organ_counts_against_dice(monai):
    y_pred, y = (one_hot(each)[3:4, 2:] for each in (PREDICTED, LABELS))
    assert monai.metrics.compute_dice(y_pred, y).isnan()
    assert monai.metrics.compute_iou(y_pred, y).isnan()
    metrics = gh.mask_metrics(y_pred, y, axes=(2, 3, 4))
    assert metrics.dice == metrics.iou == 0


def test_one_slice_is_an_image(monai):
    y_pred, y = torch.zeros(2, 1, 1, 1, 12, 12)
    y_pred[..., 1:11, 1:11] = y[..., 3:9, 3:9] = 1

    def theirs(*masks):
        return monai.metrics.compute_average_surface_distance(*masks, True, symmetric=True).item()

    found = gh.mask_metrics(y_pred, y, axes=(2, 3, 4)).assd.item()
    assert found == pytest.approx(theirs(y_pred[0:1, 0], y[0:1, 0]))
    assert theirs(y_pred, y) < found / 2


def test_a_rounded_spacing_is_within_its_tolerance(monai):
    y_pred, y = torch.zeros(2, 1, 1, 3, 5)
    y_pred[..., 1, 0] = y[..., 1, 3] = 1
    spacing = 0.10000005
    assert monai.metrics.compute_surface_dice(y_pred, y, [0.3], True, spacing=spacing) == 0
    assert gh.mask_metrics(y_pred, y, spacing=spacing, tolerance=0.3, axes=(2, 3)).surface_dice == 1


def test_probabilities_are_refused(monai):
    y_pred, y = (LOGITS[:1] / 9).softmax(1), one_hot(LABELS[:1])
    assert monai.metrics.compute_hausdorff_distance(y_pred, y).isinf().all()
    with pytest.raises(gh.InputError, match="not binary"):
        gh.mask_metrics(y_pred, y, axes=(2, 3, 4))


def test_half_precision_and_a_lone_softmax(monai):
    y = torch.zeros(1, 1, 2, 600)
    y[..., 0] = 1
    p = y.roll(517, -1)
    exact = monai.losses.HausdorffDTLoss(include_background=True)(p, y).item()
    assert gh.torch.HausdorffDTLoss()(p.bfloat16(), y.bfloat16()).item() == pytest.approx(exact)
    rounded = monai.losses.HausdorffDTLoss(include_background=True)(p.bfloat16(), y.bfloat16())
    assert rounded.item() != pytest.approx(exact, rel=1e-3)
    with pytest.warns(UserWarning, match="ignored"):
        monai.losses.BoundaryLoss(softmax=True)(p, y)
    with pytest.raises(gh.InputError, match="sigmoid"):
        gh.torch.BoundaryLoss(softmax=True)(p, y)
