"""Losses that weigh each voxel by its distance from a boundary, with MONAI's arguments."""

import inspect
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor

from gpuhaus._core import checks
from gpuhaus._core.checks import Spacing
from gpuhaus.errors import InputError
from gpuhaus.torch.batches import check_batch, spacing_rows, widened
from gpuhaus.torch.operators import distance_field, one_hot

Activation: TypeAlias = Callable[[Tensor], Tensor]


class _DistanceLoss(torch.nn.Module):
    """What the losses share: options, checks, the activation and the reduction."""

    def __init__(
        self,
        include_background: bool,
        to_onehot_y: bool,
        sigmoid: bool,
        softmax: bool,
        other_act: Activation | None,
        reduction: str,
        batch: bool,
        spacing: Spacing,
    ) -> None:
        super().__init__()
        if other_act is not None and not callable(other_act):
            raise InputError(f"other_act must be a function or None, not {other_act!r}")
        if bool(sigmoid) + bool(softmax) + (other_act is not None) > 1:
            raise InputError("choose at most one of sigmoid, softmax and other_act")
        self.include_background = include_background
        self.to_onehot_y = to_onehot_y
        self.sigmoid = sigmoid
        self.softmax = softmax
        self.other_act = other_act
        self.reduction = checks.one_of(reduction, "reduction", ("mean", "sum", "none"))
        self.batch = batch
        self.spacing = spacing

    def extra_repr(self) -> str:
        """Describe the loss for its ``repr``.

        Returns
        -------
        str
            The options that differ from their defaults.
        """
        parameters = inspect.signature(type(self).__init__).parameters
        options = {name: getattr(self, name) for name in parameters if hasattr(self, name)}
        return ", ".join(
            f"{name}={value!r}"
            for name, value in options.items()
            if repr(value) != repr(parameters[name].default)
        )

    def _probabilities(self, input: Tensor) -> Tensor:
        # In half precision, the square of a distance overflows from 256 voxels on.
        input = input.to(torch.promote_types(input.dtype, torch.float32))
        if self.softmax and input.shape[1] == 1:
            raise InputError("the softmax of a single class is always 1; use sigmoid=True")
        if self.softmax:
            return input.softmax(dim=1)
        if self.sigmoid:
            return input.sigmoid()
        return input if self.other_act is None else self.other_act(input)

    def _by_class(self, target: Tensor, input: Tensor) -> Tensor:
        given = tuple(target.shape)
        if self.to_onehot_y and target.ndim == input.ndim - 1:
            target = target.unsqueeze(1)
        check_batch(target, "target")
        if self.to_onehot_y and input.shape[1] > 1:
            if target.shape[1] != 1:
                raise InputError(
                    f"to_onehot_y needs a label map, (batch, 1, ...), not shape {given}"
                )
            target = one_hot(target.detach(), input.shape[1])
        if target.shape != input.shape:
            hint = "" if self.to_onehot_y else "; for a label map, pass to_onehot_y=True"
            raise InputError(
                f"the target's shape {given} does not fit the input's {tuple(input.shape)}{hint}"
            )
        return target

    def _averaged_axes(self, images: Tensor) -> list[int]:
        spatial = list(range(2, images.ndim))
        return [0, *spatial] if self.batch else spatial

    def _losses(self, probabilities: Tensor, target: Tensor, spacings: Tensor) -> Tensor:
        """The loss of each sample and class."""
        raise NotImplementedError

    def forward(self, input: Tensor, target: Tensor, spacing: Spacing = None) -> Tensor:
        """Compute the loss of a batch.

        Parameters
        ----------
        input : tensor, shape (batch, class, ...) with 2 or 3 spatial axes
            Probabilities, or logits if the loss has an activation.
        target : tensor
            The reference, of the same shape, whose mask is where it is over 0.5. With
            ``to_onehot_y=True`` it is a label map instead.
        spacing : float, one per spatial axis, or a row of those for each sample, optional
            The distance between voxels, in place of the spacing given to the constructor.

        Returns
        -------
        tensor
            A scalar, unless the reduction is ``"none"``. It is float64 for a float64 input, and
            float32 for any other, even under autocast.

        Raises
        ------
        InputError
            If the shapes do not fit, a label is not a class, or a spacing is not positive.
        """
        check_batch(input, "input")
        if not isinstance(target, Tensor) or target.device != input.device:
            raise InputError(f"target must be a tensor on the input's device, {input.device}")
        target = self._by_class(widened(target), input)
        spacing = self.spacing if spacing is None else spacing
        spacings = spacing_rows(spacing, input.shape[0], input.ndim - 2)
        probabilities = self._probabilities(input)
        if not self.include_background and input.shape[1] > 1:
            probabilities = probabilities[:, 1:]
            target = target[:, 1:]
        losses = self._losses(probabilities, target, spacings)
        if self.reduction == "none":
            return losses
        return losses.mean() if self.reduction == "mean" else losses.sum()


class HausdorffDTLoss(_DistanceLoss):
    """The mean squared error, weighted by the distances from both masks' boundaries.

    With p the probabilities and t the target, it is the mean of
    ``(p - t)**2 * (dp**alpha + dt**alpha)``. Here dp and dt are each voxel's distance to the other
    side of the masks ``p > 0.5`` and ``t > 0.5``. An empty or a full mask has distance 0
    everywhere. No gradient flows through the distances. Values and gradients equal those of
    MONAI's class of this name.

    Add it to a regional loss, such as Dice, with a small weight: its size grows with the image and
    with the unit of the spacing.

    Parameters
    ----------
    alpha : float, default 2
        The power of the distances, at least 0.
    include_background : bool, default False
        Whether class 0 counts. A single class always does.
    to_onehot_y : bool, default False
        The target is a label map, (batch, 1, ...) or (batch, ...), and not one-hot.
    sigmoid, softmax : bool, default False
        Apply this activation to the input. With no activation, the input must be probabilities.
    other_act : callable, optional
        Another activation to apply to the input, in place of `sigmoid` or `softmax`.
    reduction : {"mean", "sum", "none"}, default "mean"
        How to combine the samples and classes. ``"none"`` gives (batch, class, 1, ...).
    batch : bool, default False
        Average over the samples before the reduction.
    spacing : float, or one per spatial axis, default 1
        The distance between voxels, in array order. A call can give its own, for each sample.

    Raises
    ------
    InputError
        If more than one activation is chosen, or an option is out of range.

    References
    ----------
    Karimi and Salcudean, IEEE Transactions on Medical Imaging 39(2), 2019.

    Examples
    --------
    >>> target = torch.tensor([[[[1.0, 0, 0, 0]]]])
    >>> HausdorffDTLoss()(torch.tensor([[[[1.0, 0, 0, 1]]]]), target)
    tensor(2.5000)
    >>> HausdorffDTLoss(softmax=True, spacing=(3, 1, 1))
    HausdorffDTLoss(softmax=True, spacing=(3, 1, 1))
    """

    def __init__(
        self,
        alpha: float = 2.0,
        include_background: bool = False,
        to_onehot_y: bool = False,
        sigmoid: bool = False,
        softmax: bool = False,
        other_act: Activation | None = None,
        reduction: str = "mean",
        batch: bool = False,
        *,
        spacing: Spacing = None,
    ) -> None:
        super().__init__(
            include_background, to_onehot_y, sigmoid, softmax, other_act, reduction, batch, spacing
        )
        self.alpha = checks.distance_option(alpha, "alpha")

    def _losses(self, probabilities: Tensor, target: Tensor, spacings: Tensor) -> Tensor:
        weights = distance_field(probabilities > 0.5, spacings).abs_().pow_(self.alpha)
        weights += distance_field(_mask(target), spacings).abs_().pow_(self.alpha)
        errors = probabilities - target.to(probabilities.dtype)
        return (errors.square() * weights).mean(self._averaged_axes(target), keepdim=True)


class BoundaryLoss(_DistanceLoss):
    """The mean of the probabilities times the signed distance from the target's boundary.

    The distance is that of `gpuhaus.signed_distance`, moved inside the target by the smallest
    spacing, so that its outermost voxels have 0. The loss is negative for a good prediction, and is
    meant to be added to a regional one such as Dice. An empty or a full target gives 0. Values and
    gradients equal those of MONAI's class of this name.

    Parameters
    ----------
    include_background : bool, default True
        Whether class 0 counts. A single class always does.
    to_onehot_y : bool, default False
        The target is a label map, (batch, 1, ...) or (batch, ...), and not one-hot.
    sigmoid, softmax : bool, default False
        Apply this activation to the input. With no activation, the input must be probabilities.
    other_act : callable, optional
        Another activation to apply to the input, in place of `sigmoid` or `softmax`.
    reduction : {"mean", "sum", "none"}, default "mean"
        How to combine the samples and classes. ``"none"`` gives (batch, class), or (class,) with
        `batch`.
    batch : bool, default False
        Average over the samples before the reduction.
    spacing : float, or one per spatial axis, default 1
        The distance between voxels, in array order. A call can give its own, for each sample.

    Raises
    ------
    InputError
        If more than one activation is chosen, or an option is out of range.

    References
    ----------
    Kervadec and others, Boundary loss for highly unbalanced segmentation, MIDL 2019.

    Examples
    --------
    >>> target = torch.tensor([[[[1.0, 0, 0, 0]]]])
    >>> BoundaryLoss()(torch.tensor([[[[1.0, 0, 0, 1]]]]), target)
    tensor(0.7500)
    """

    def __init__(
        self,
        include_background: bool = True,
        to_onehot_y: bool = False,
        sigmoid: bool = False,
        softmax: bool = False,
        other_act: Activation | None = None,
        reduction: str = "mean",
        batch: bool = False,
        *,
        spacing: Spacing = None,
    ) -> None:
        super().__init__(
            include_background, to_onehot_y, sigmoid, softmax, other_act, reduction, batch, spacing
        )

    def _losses(self, probabilities: Tensor, target: Tensor, spacings: Tensor) -> Tensor:
        field = distance_field(_mask(target), spacings)
        step = spacings.amin(dim=1).to(field).view(-1, *[1] * (field.ndim - 1))
        field += (field < 0) * step
        return (probabilities * field).mean(self._averaged_axes(target))


def _mask(target: Tensor) -> Tensor:
    return target if target.dtype == torch.bool else target > 0.5
