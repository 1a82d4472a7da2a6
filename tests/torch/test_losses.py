"""The losses, against MONAI's and against their definitions."""

import numpy as np
import pytest
from scipy import ndimage

import gpuhaus as gh

torch = pytest.importorskip("torch")

from torch.testing import assert_close  # noqa: E402

from tests.batches import one_hot, segmentations  # noqa: E402

each_loss = pytest.mark.parametrize("name", ["HausdorffDTLoss", "BoundaryLoss"])
LOGITS, LABELS = segmentations()


def value_and_gradient(loss, logits, *args):
    logits = logits.clone().requires_grad_()
    value = loss(logits, *args)
    weights = torch.arange(1, value.numel() + 1, device=value.device).view(value.shape)
    (value * weights).sum().backward()
    return value.detach().cpu(), logits.grad.cpu()


def assert_alike(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert other.abs().max() > 0
        assert_close(one, other, rtol=1e-5, atol=1e-6 * float(other.abs().max()))


@each_loss
@pytest.mark.parametrize("shape", [(9, 14, 12), (40, 33), (1, 12, 12)], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {"softmax": True, "to_onehot_y": True},
        {"sigmoid": True, "include_background": True, "reduction": "none"},
        {"softmax": True, "include_background": False, "reduction": "none", "batch": True},
        {"other_act": torch.tanh, "reduction": "sum"},
        {"reduction": "sum", "batch": True},
    ],
    ids=" ".join,
)
def test_values_and_gradients_are_monais(place, name, shape, options):
    theirs = getattr(pytest.importorskip("monai.losses"), name)
    logits, labels = segmentations(shape)
    target = labels if options.get("to_onehot_y") else 0.05 + 0.9 * one_hot(labels)
    if name == "HausdorffDTLoss" and "sigmoid" in options:
        options = options | {"alpha": 1.3}
    found = value_and_gradient(
        getattr(gh.torch, name)(**options), logits.to(place), target.to(place)
    )
    assert_alike(found, value_and_gradient(theirs(**options), logits, target))


def test_each_samples_spacing(place):
    spacings = torch.tensor([[3, 0.5, 0.25], [1, 2, 1.5]])
    p, t = LOGITS[:2].softmax(1), one_hot(LABELS[:2])

    def field(masks, shift):
        def one(mask, spacing):
            inside = ndimage.distance_transform_edt(mask, spacing) - shift * min(spacing) * mask
            return ndimage.distance_transform_edt(~mask, spacing) - inside

        rows = zip(masks.numpy() > 0.5, spacings.tolist(), strict=True)
        return torch.tensor(np.array([[one(mask, row) for mask in own] for own, row in rows]))

    expected = {
        gh.torch.HausdorffDTLoss: (p - t) ** 2 * (field(p, 0) ** 2 + field(t, 0) ** 2),
        gh.torch.BoundaryLoss: p * field(t, 1),
    }
    for kind, voxels in expected.items():
        loss = kind(include_background=True, reduction="none", spacing=np.array([3, 0.5, 0.25]))
        means = voxels.mean((2, 3, 4)).float()
        assert_close(loss(p.to(place), t.to(place), spacings.to(place)).cpu().view(2, 3), means)
        assert_close(loss(p.to(place), t.to(place)).cpu().view(2, 3)[0], means[0])


@each_loss
@pytest.mark.parametrize("level", [0.0, 1.0])
def test_empty_and_full_masks_of_a_single_class(place, name, level):
    target = torch.full((1, 1, 6, 7), level, device=place)
    loss = getattr(gh.torch, name)()
    for probabilities in (target, 1 - target):
        value, gradient = value_and_gradient(loss, probabilities, target)
        assert value == 0
        assert not gradient.any()
    speck = target.clone()
    speck[..., 0, 0] = 1 - level
    assert loss(speck, target) == pytest.approx(1 / 42 if name == "HausdorffDTLoss" else 0)


@each_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_autocast_computes_in_float32(place, name, dtype):
    """The image is so long that a squared distance would overflow float16."""
    target = torch.zeros(1, 1, 2, 600, dtype=torch.bool, device=place)
    target[..., :3] = True
    logits = torch.linspace(-2, 1, 1200, device=place).view(target.shape).to(dtype)
    loss = getattr(gh.torch, name)(sigmoid=True)
    with torch.autocast(place, dtype):
        value, gradient = value_and_gradient(loss, logits, target)
    expected = value_and_gradient(loss, logits.float(), target)
    assert_close(value, expected[0])
    assert_close(gradient, expected[1].to(dtype))
    assert value.isfinite()


@each_loss
def test_a_loss_compiles_whole(place, name):
    loss = getattr(gh.torch, name)(softmax=True, to_onehot_y=True, spacing=(2, 1, 0.5))
    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    # A second size makes the shapes symbolic.
    for count, spacing in ((5, None), (3, 1 + torch.eye(3))):
        batch = LOGITS[:count].to(place), LABELS[:count, 0].to(place), spacing
        assert_alike(value_and_gradient(compiled, *batch), value_and_gradient(loss, *batch))


@each_loss
def test_other_kinds_of_tensor(name):
    loss = getattr(gh.torch, name)(softmax=True, to_onehot_y=True)
    expected = loss(LOGITS, LABELS)
    assert_close(loss(LOGITS.double(), LABELS.byte()), expected.double(), rtol=1e-5, atol=0)
    assert_close(loss(LOGITS.to(memory_format=torch.channels_last_3d), LABELS.float()), expected)
    assert_close(loss(LOGITS, LABELS.to(torch.uint16)), expected)
    assert loss(LOGITS * torch.nan, LABELS).isnan()  # which a GradScaler must see
    meta = pytest.importorskip("monai.data").MetaTensor
    assert_close(float(loss(meta(LOGITS), meta(LABELS))), float(expected))


@each_loss
@pytest.mark.parametrize(
    ("options", "arguments", "cause"),
    [
        ({}, (LOGITS, LABELS), "pass to_onehot_y=True"),
        ({}, (LOGITS[0, 0], LOGITS[0, 0]), "batch, class"),
        ({}, (LOGITS, LOGITS.numpy()), "must be a tensor"),
        ({"to_onehot_y": True}, (LOGITS, LOGITS), "needs a label map"),
        ({"to_onehot_y": True}, (LOGITS, LABELS + 1), "holds 3, which is not a class"),
        ({"to_onehot_y": True}, (LOGITS, LABELS / 2), "holds 0.5"),
        ({"softmax": True}, (LOGITS[:, :1], LABELS), "use sigmoid"),
        ({"softmax": True, "sigmoid": True}, (), "at most one"),
        ({"reduction": "median"}, (), "reduction"),
        ({"spacing": (1, 2)}, (LOGITS, LOGITS), "3 spatial axes"),
        ({"spacing": (1, 0, 1)}, (LOGITS, LOGITS), "positive"),
        ({}, (LOGITS, LOGITS, [torch.ones(5)] * 3), "torch.stack"),
    ],
)
def test_bad_input(name, options, arguments, cause):
    with pytest.raises(gh.InputError, match=cause):
        getattr(gh.torch, name)(**options)(*arguments)
