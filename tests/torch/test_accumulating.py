"""The accumulating metric."""

import multiprocessing
from datetime import timedelta

import pytest

import gpuhaus as gh

torch = pytest.importorskip("torch")

from torch.testing import assert_close  # noqa: E402

from tests.batches import one_hot, segmentations  # noqa: E402

LOGITS, LABELS = segmentations()
PREDICTED = LOGITS.argmax(1, keepdim=True)
SPACINGS = torch.tensor([[3, 0.5, 0.25], [1, 1, 1], [1, 2, 1.5], [1, 1, 1], [2, 2, 2]])


def scored(y_pred=PREDICTED, y=LABELS, reduction="none", **options):
    metrics = gh.torch.SegmentationMetrics(**{"num_classes": 3} | options)
    metrics.update(y_pred, y)
    return metrics.compute(reduction)


@pytest.mark.parametrize("reduction", ["none", "mean", "mean_batch", "mean_channel"])
@pytest.mark.parametrize("samples", [[0, 1, 2, 3], [0, 1, 4, 5]], ids=["misses", "absences"])
def test_batches_add_up_to_monais_aggregate(place, reduction, samples):
    monai = pytest.importorskip("monai.metrics")
    # A sixth sample lacks class 2 on both sides.
    y_pred, y = (one_hot(torch.cat([each, each[:1] % 2])[samples]) for each in (PREDICTED, LABELS))
    ours = gh.torch.SegmentationMetrics(tolerance=[1.1, 2.2])
    theirs = {
        "hd": monai.HausdorffDistanceMetric(),
        "hd_percentile": monai.HausdorffDistanceMetric(percentile=95),
        "directed_hd": monai.HausdorffDistanceMetric(directed=True),
        "directed_asd": monai.SurfaceDistanceMetric(),
        "assd": monai.SurfaceDistanceMetric(symmetric=True),
        "surface_dice": monai.SurfaceDiceMetric([1.1, 2.2]),
    }
    for part in (slice(0, 1), slice(1, 4)):
        ours.update(y_pred[part].to(place), y[part].to(place), SPACINGS[part])
        for metric in theirs.values():
            metric(y_pred[part], y[part], spacing=SPACINGS[part].tolist())
    found = ours.compute(reduction)
    for name, metric in theirs.items():
        expected = metric.aggregate(reduction).squeeze()
        if reduction == "mean_channel" and 4 in samples:  # a mean of nothing is not a perfect score
            assert expected[2] == 0
            expected[2] = torch.nan
        assert_close(found[name].float(), expected, equal_nan=True, msg=name)


def test_label_maps_score_as_their_masks(place):
    options = {"percentile": [50, 95], "tolerance": [1, 2, 3], "include_background": True}
    options |= {"boundary_width": 2, "lesion_iou": 0.1}
    expected = scored(one_hot(PREDICTED), one_hot(LABELS), **options)
    assert expected["hd_percentile"].shape == (5, 3, 2)
    assert expected.keys() > {"boundary_iou", "lesion_f1", "lesion_dice"}
    for y_pred, y in [
        (PREDICTED, LABELS.float()),
        (one_hot(PREDICTED).bfloat16(), LABELS.to(torch.uint16)),
        (PREDICTED.byte(), one_hot(LABELS).bool()),
    ]:
        assert_close(scored(y_pred.to(place), y.to(place), **options), expected, equal_nan=True)
    assert scored(reduction="mean_batch", **options)["hd_percentile"].shape == (3, 2)


def test_a_miss_is_counted_and_left_out_only_on_request():
    found = scored(reduction="mean_batch")
    assert [found[name].tolist() for name in ("missed", "invented", "both_empty")] == [
        [0, 1],
        [0, 1],
        [1, 1],
    ]
    assert found["hd"].isinf().tolist() == [False, True]
    each = scored(empty=50)["hd"]
    assert scored(reduction="mean_batch", empty="nan")["hd"][1] == each[:2, 1].mean()
    assert each[2:4, 1].tolist() == [50, 50]
    assert_close(scored(reduction="mean", empty=50)["hd"], each[:4].mean())
    assert_close(
        scored(reduction="mean", empty=50, both_empty="perfect")["hd"], each[:4].sum() / 10
    )


def test_ignored_voxels_leave_both_sides(place):
    void = torch.zeros_like(LABELS, dtype=torch.bool)
    void[..., :4] = True
    expected = scored(one_hot(PREDICTED) * ~void, one_hot(LABELS) * ~void, include_background=True)
    y = LABELS.masked_fill(void, 255).byte().to(place)
    for y_pred in (PREDICTED, one_hot(PREDICTED)):
        found = scored(y_pred.to(place), y, include_background=True, ignore=255)
        assert_close(found, expected, equal_nan=True)


def test_lists_of_samples_of_any_size():
    monai = pytest.importorskip("monai.metrics")
    y_pred, y = ([each[0], each[1, ..., 1:]] for each in map(one_hot, (PREDICTED, LABELS)))
    metrics = gh.torch.SegmentationMetrics()
    metrics.update(y_pred, y, SPACINGS[:2])
    expected = [
        monai.compute_hausdorff_distance(own[None], true[None], spacing=spacing)
        for own, true, spacing in zip(y_pred, y, SPACINGS[:2].tolist(), strict=True)
    ]
    assert_close(metrics.compute("none")["hd"].float(), torch.cat(expected))
    assert_close(scored(list(PREDICTED), LABELS), scored(), equal_nan=True)


def test_a_single_class_is_scored():
    found = scored(PREDICTED == 1, LABELS == 1, num_classes=None)
    assert_close(found["dice"], scored()["dice"][:, :1], equal_nan=True)


def test_an_error_loses_nothing_and_reset_forgets():
    metrics = gh.torch.SegmentationMetrics()
    y = one_hot(LABELS)
    metrics.update(PREDICTED, y)
    for arguments, cause in [
        ((LOGITS.softmax(1), y), "not binary"),
        ((PREDICTED, LABELS), "give num_classes"),
        ((2 * (LABELS == 1), LABELS == 1), "give num_classes"),
        ((PREDICTED + 1, y), "not a class"),
        ((y[:, :2], y), "must each have 3 classes"),
        ((y[:, :2], y[:, :2]), "1 scored classes, and another 2"),
        ((y[:1], y), "does not fit"),
        (([y[0]], y), "has 1 samples"),
        (([y[0], y[1] + 1], y[:2]), "not binary"),
        ((y, y, torch.ones(2, 3)), "5 samples"),
    ]:
        with pytest.raises(gh.InputError, match=cause):
            metrics.update(*arguments)
    metrics.update(y[:0], y[:0])
    assert_close(metrics.compute("none"), scored(), equal_nan=True)
    metrics.reset()
    with pytest.raises(gh.InputError, match="nothing to compute"):
        metrics.compute()
    with pytest.raises(gh.InputError, match="not a class"):
        scored(PREDICTED, LABELS + 1)
    with pytest.raises(gh.InputError, match="percentile"):
        gh.torch.SegmentationMetrics(percentile=101)


def test_inside_torch_compile_and_autocast(place):
    metrics = gh.torch.SegmentationMetrics(num_classes=3)

    @torch.compile(backend="eager")
    def validate(logits, labels):
        with torch.autocast(place):
            metrics.update(logits.argmax(1, keepdim=True), labels)
        return metrics.compute("none")

    assert_close(validate(LOGITS.to(place), LABELS.to(place)), scored(), equal_nan=True)


def _work(rank, folder):
    torch.set_num_threads(1)  # a forked process has lost the pool
    torch.distributed.init_process_group(
        "gloo", (folder / "meeting").as_uri(), timedelta(seconds=60), world_size=3, rank=rank
    )
    metrics = gh.torch.SegmentationMetrics(num_classes=3)
    # The second worker repeats a sample, as DistributedSampler would. The third has none.
    for samples in [[[0, 1], [2]], [[3, 4, 0]], []][rank]:
        metrics.update(PREDICTED[samples], LABELS[samples], ids=torch.tensor(samples))
    own = metrics.compute("none", sync=False) if rank == 0 else None
    torch.save((metrics.compute("none"), own), folder / str(rank))
    torch.distributed.destroy_process_group()


def test_every_worker_gets_all_samples_once(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("GPUHAUS_DEVICE", "cpu")
    expected = scored()
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=_work, args=(rank, tmp_path), daemon=True) for rank in range(3)]
    for worker in workers:
        worker.start()
    for rank, worker in enumerate(workers):
        worker.join(90)
        assert worker.exitcode == 0
        assert_close(torch.load(tmp_path / str(rank))[0], expected, equal_nan=True)
    assert len(torch.load(tmp_path / "0")[1]["hd"]) == 3
