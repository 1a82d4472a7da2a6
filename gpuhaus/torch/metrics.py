"""Segmentation metrics that accumulate over batches and across distributed workers."""

from collections.abc import Iterable, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import torch
from torch import Tensor, distributed

from gpuhaus._core import AnyArray, checks
from gpuhaus._core.checks import Spacing
from gpuhaus._core.dlpack import untraced
from gpuhaus.distances import MaskMetrics, label_metrics, mask_metrics
from gpuhaus.distances.options import BothEmpty, Convention, Empty, Options
from gpuhaus.distances.results import SCORES
from gpuhaus.errors import InputError
from gpuhaus.torch.batches import check_batch, check_classes, spacing_rows, widened
from gpuhaus.torch.operators import one_hot

Reduction: TypeAlias = Literal["mean", "mean_batch", "mean_channel", "none"]
Table: TypeAlias = dict[str, Tensor]  # on the host, each (samples, classes, ...)

# Each name in a result, and its field of `MaskMetrics`.
_FIELDS = {name: name for name in (*SCORES, "precision", "recall")}
_FIELDS |= {"directed_hd": "to_reference.hd", "directed_asd": "to_reference.asd"}
_LESION_FIELDS = {f"lesion_{name}": f"lesions.{name}" for name in ("f1", "dice")}
_WHITE = 255
_COUNTS = "missed", "invented", "both_empty"
# A mean over both is that of the samples' means, as in MONAI.
_REDUCED_AXES = {"mean": (1, 0), "mean_batch": (0,), "mean_channel": (1,), "none": ()}


class SegmentationMetrics:
    """Boundary distances and overlaps of every sample and class that it has been given.

    Call `update` with each batch, `compute` at the end, and `reset` before the next round. It
    keeps a few numbers for each sample and class, and no image.

    Parameters
    ----------
    include_background : bool, default False
        Whether class 0 is scored. A single class always is.
    num_classes : int, optional
        How many classes there are, with the background. It is needed only if both inputs are
        label maps.
    spacing : float, or one per spatial axis, default 1
        The distance between voxels, in array order. An update can give its own, for each sample.
    percentile : float or list of float, default 95
        The percentile of the distances that ``hd_percentile`` gives, from 0 to 100. A list adds a
        last axis to that score.
    tolerance : float, or one for each scored class, default 1
        The largest distance at which ``surface_dice`` counts a point as matched, in the unit of
        `spacing`.
    convention : {"metrics-reloaded", "medpy", "deepmind"}, default "metrics-reloaded"
        Which tool's definitions of the surface and the percentile to follow: MONAI and Metrics
        Reloaded, MedPy, or DeepMind's surface-distance.
    empty : {"inf", "nan", "diagonal", "raise"} or float, default "inf"
        The distances to report for a missed or invented class. With the default, one such class
        makes the mean infinite, so to choose a checkpoint give ``"diagonal"`` (the length of the
        image's diagonal) or a number. ``"nan"`` leaves those distances out of the means.
    both_empty : {"nan", "perfect"}, default "nan"
        A class that neither mask has is left out of means, or has distances 0 and overlaps 1.
    ignore : int or list of int, optional
        Voxels with such a label in the reference, which must be a label map, are not scored.
    boundary_width : float, optional
        Also give ``boundary_iou``, for rims of this width in the unit of `spacing`.
    lesion_iou : float, optional
        Also give ``lesion_f1`` and ``lesion_dice``, matching components whose IoU is above this.
    process_group : torch.distributed.ProcessGroup, optional
        The workers whose samples `compute` joins; by default all.

    Raises
    ------
    InputError
        If an option is out of its range.

    Examples
    --------
    >>> metrics = SegmentationMetrics(num_classes=3)
    >>> metrics.update(torch.tensor([[[[1, 1, 0, 2]]]]), torch.tensor([[[[1, 0, 0, 2]]]]))
    >>> metrics.update(torch.tensor([[[[1, 0, 0, 0]]]]), torch.tensor([[[[1, 0, 0, 0]]]]))
    >>> metrics.compute("mean_batch")["hd"].tolist()
    [0.5, 0.0]
    >>> metrics
    <SegmentationMetrics: 2 samples so far, num_classes=3, convention='metrics-reloaded'>
    """

    def __init__(
        self,
        include_background: bool = False,
        *,
        num_classes: int | None = None,
        spacing: Spacing = None,
        percentile: float | AnyArray = 95,
        tolerance: float | AnyArray = 1.0,
        convention: Convention = "metrics-reloaded",
        empty: Empty = "inf",
        both_empty: BothEmpty = "nan",
        ignore: int | Sequence[int] | None = None,
        boundary_width: float | None = None,
        lesion_iou: float | None = None,
        process_group: Any = None,
    ) -> None:
        self._options: dict[str, Any] = {
            "percentile": percentile,
            "convention": convention,
            "empty": empty,
            "both_empty": both_empty,
            "boundary_width": boundary_width,
            "lesion_iou": lesion_iou,
        }
        Options(**self._options)  # a mistake should show now, and not after the first epoch
        self._options["tolerance"] = tolerance
        if num_classes is not None:
            num_classes = checks.whole_number(num_classes, "num_classes", 1)
        self._include_background = include_background
        self._num_classes = num_classes
        self._spacing = spacing
        self._ignored = _checked_ignored(ignore)
        self._process_group = process_group
        self._fields = dict(_FIELDS)
        if boundary_width is not None:
            self._fields["boundary_iou"] = "boundary_iou"
        if lesion_iou is not None:
            self._fields |= _LESION_FIELDS
        self.reset()

    def __repr__(self) -> str:
        return (
            f"<SegmentationMetrics: {len(self._ids):,} samples so far, "
            f"num_classes={self._num_classes}, convention={self._options['convention']!r}>"
        )

    def reset(self) -> None:
        """Forget this worker's samples."""
        self._tables: list[Table] = []
        self._ids: list[Any] = []

    @untraced
    def update(
        self,
        y_pred: Tensor | Sequence[Tensor],
        y: Tensor | Sequence[Tensor],
        spacing: Spacing = None,
        *,
        ids: Iterable[Any] | None = None,
    ) -> None:
        """Score a batch, and keep its scores. A batch that raises an error leaves no trace.

        Parameters
        ----------
        y_pred, y : tensor, shape (batch, class, ...) with 2 or 3 spatial axes
            The prediction and the reference, as binary masks. Either can be a label map instead,
            (batch, 1, ...), such as ``logits.argmax(1, keepdim=True)``. Either can also be a list
            of (class, ...) samples of any sizes, as MONAI's ``decollate_batch`` gives.
        spacing : float, one per spatial axis, or a row of those for each sample, optional
            The distance between voxels, in place of the spacing given to the constructor.
        ids : one number or name for each sample, optional
            A sample whose id was seen before, on any worker, counts once. `DistributedSampler`
            repeats some samples to give every worker as many.

        Raises
        ------
        InputError
            If a mask is not binary, a label is not a class, or the shapes or options do not fit.
        """
        pairs = _paired_batches(y_pred, y)
        names = [None] * len(y) if ids is None else list(map(_plain_id, ids))
        if len(names) != len(y):
            raise InputError(f"ids needs one entry for each of {len(y)} samples, not {len(names)}")
        if not len(y):
            return
        spacing = self._spacing if spacing is None else spacing
        rows = iter(spacing_rows(spacing, len(y), pairs[0][1].ndim - 2).tolist())
        tables = [
            self._score(_readable(own), _readable(true), list(islice(rows, len(true))))
            for own, true in pairs
        ]
        _check_alike(self._tables[:1] + tables)
        self._tables += tables
        self._ids += names

    def _score(self, y_pred: Tensor, y: Tensor, spacings: list[list[float]]) -> Table:
        channels = y_pred.shape[1], y.shape[1]
        classes = self._num_classes or max(channels)
        if not set(channels) <= {1, classes}:
            raise InputError(
                f"y_pred and y must each have {classes} classes, or 1 as a label map, not "
                f"{channels[0]} and {channels[1]}"
            )
        first = 0 if self._include_background or classes == 1 else 1
        options: dict[str, Any] = self._options | {"spacing": spacings}
        void = self._void(y)
        known = y if void is None else y.masked_fill(void, 0)
        if classes == 1 and not self._num_classes:
            _refuse_label_maps(y_pred, known)
        if classes > 1 and channels == (1, 1):
            check_classes(y_pred if void is None else y_pred.masked_fill(void, 0), classes)
            check_classes(known, classes)
            options.update(axes=range(1, y.ndim - 1), ignore=self._ignored.tolist() or None)
            found = label_metrics(y_pred[:, 0], y[:, 0], range(first, classes), **options)
            tables = list(map(self._table, found.values()))
            return {name: torch.stack([each[name] for each in tables], 1) for name in tables[0]}

        def masks(batch: Tensor) -> Tensor:
            batch = batch if batch.shape[1] == classes else one_hot(batch, classes)
            return batch[:, first:] if void is None else batch[:, first:].masked_fill(void, 0)

        axes = range(2, y.ndim)
        return self._table(mask_metrics(masks(y_pred), masks(known), axes=axes, **options))

    def _void(self, y: Tensor) -> Tensor | None:
        if not len(self._ignored):
            return None
        if y.shape[1] != 1:
            raise InputError("ignore needs y as a label map, (batch, 1, ...)")
        return torch.isin(y.byte() if y.dtype == torch.bool else y, self._ignored.to(y.device))

    def _table(self, metrics: MaskMetrics[Tensor]) -> Table:
        table = {name: attrgetter(field)(metrics).cpu() for name, field in self._fields.items()}
        is_predicted = metrics.prediction_volume.cpu() > 0
        is_present = metrics.reference_volume.cpu() > 0
        table["missed"] = is_present & ~is_predicted
        table["invented"] = is_predicted & ~is_present
        table["both_empty"] = ~(is_predicted | is_present)
        return table

    def _of_all_workers(self) -> tuple[list[Table], list[Any]]:
        if not (distributed.is_available() and distributed.is_initialized()):
            return self._tables, self._ids
        parts: list[Any] = [None] * distributed.get_world_size(self._process_group)
        own = [_joined(self._tables)] if self._tables else []
        distributed.all_gather_object(parts, (own, self._ids), self._process_group)
        tables = [table for part in parts for table in part[0]]
        return tables, [name for part in parts for name in part[1]]

    @untraced
    def compute(self, reduction: Reduction = "mean", *, sync: bool = True) -> dict[str, Tensor]:
        """Combine the scores of all the samples so far. They are kept until `reset`.

        Parameters
        ----------
        reduction : {"mean", "mean_batch", "mean_channel", "none"}, default "mean"
            ``"mean"`` gives one value, the mean over samples of each sample's mean over classes.
            ``"mean_batch"`` gives a value for each class, ``"mean_channel"`` one for each sample,
            and ``"none"`` a (samples, classes) table. Samples are in the order of their workers,
            and then of their updates.
        sync : bool, default True
            Under `torch.distributed`, join all workers' samples. Every worker must then call this,
            even one that had none. Pass False where one worker validates alone.

        Returns
        -------
        dict of tensors on the CPU
            Float64 ``hd``, ``hd_percentile``, ``assd``, ``masd``, ``surface_dice``, ``dice``,
            ``iou``, ``precision`` and ``recall``; ``directed_hd`` and ``directed_asd``, from the
            prediction to the reference; and those that the constructor asked for. Int64 ``missed``,
            ``invented`` and ``both_empty`` count the masks of each kind.

        Raises
        ------
        InputError
            If there is no sample yet, or the workers' numbers of classes differ.
        """
        axes = _REDUCED_AXES[checks.one_of(reduction, "reduction", get_args(Reduction))]
        tables, ids = self._of_all_workers() if sync else (self._tables, self._ids)
        if not tables:
            raise InputError("there is nothing to compute: call update with a batch first")
        _check_alike(tables)
        rows = _first_of_each(ids)
        table = {name: values[rows] for name, values in _joined(tables).items()}
        result = {name: _mean(table[name], axes) for name in self._fields}
        for name in _COUNTS:
            result[name] = table[name].sum(axes) if axes else table[name].long()
        return result


def _checked_ignored(ignore: Any) -> Tensor:
    labels = [] if ignore is None else np.ravel(ignore).tolist()
    if not all(type(label) is int for label in labels):
        raise InputError(f"ignore must be a whole number, or a list of those, not {ignore!r}")
    return torch.tensor(labels, dtype=torch.int64)


def _paired_batches(y_pred: Any, y: Any) -> list[tuple[Tensor, Tensor]]:
    """The two batches; or where either is a list, each sample as a batch of its own."""
    pairs = [(y_pred, y)]
    if isinstance(y_pred, list | tuple) or isinstance(y, list | tuple):
        if len(y_pred) != len(y):
            raise InputError(f"y_pred has {len(y_pred)} samples, and y has {len(y)}")
        if not all(isinstance(sample, Tensor) for sample in (*y_pred, *y)):
            raise InputError("each sample in a list must be a (class, ...) tensor")
        pairs = [(own[None], true[None]) for own, true in zip(y_pred, y, strict=True)]
    for own, true in pairs:
        check_batch(own, "y_pred")
        check_batch(true, "y")
        if (len(own), own.shape[2:], own.device) != (len(true), true.shape[2:], true.device):
            raise InputError(
                f"y_pred of shape {tuple(own.shape)} on {own.device} does not fit y of "
                f"shape {tuple(true.shape)} on {true.device}"
            )
    return pairs


def _refuse_label_maps(*batches: Tensor) -> None:
    """Without this, a map that holds only label 2 would match one that holds only label 1."""
    for batch in batches:
        if batch.numel() and (top := batch.max().item()) > 1 and top != _WHITE:
            raise InputError(
                f"a single channel holds {top:g}; for label maps give num_classes, and threshold "
                "anything else"
            )


def _readable(batch: Tensor) -> Tensor:
    """A plain tensor of a type that NumPy has; autocast leaves masks in bfloat16."""
    batch = widened(batch.detach().as_subclass(Tensor))
    return batch.float() if batch.dtype == torch.bfloat16 else batch


def _plain_id(name: Any) -> Any:
    """A tensor is hashed by its identity, so two equal ones would be two ids."""
    return name.item() if hasattr(name, "item") else name


def _first_of_each(ids: list[Any]) -> list[int]:
    """The rows that count: the first of each id, and all that have no id."""
    firsts: dict[Any, int] = {}
    return [
        row for row, name in enumerate(ids) if name is None or firsts.setdefault(name, row) == row
    ]


def _check_alike(tables: list[Table]) -> None:
    counts = sorted({table["hd"].shape[1] for table in tables})
    if len(counts) > 1:
        raise InputError(f"one batch has {counts[0]} scored classes, and another {counts[-1]}")


def _joined(tables: list[Table]) -> Table:
    return {name: torch.cat([table[name] for table in tables]) for name in tables[0]}


def _mean(values: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Over one axis after another, passing over NaN."""
    for axis in axes:
        values = values.nanmean(axis)
    return values
