"""A prediction and its reference, from the caller's arrays to their metrics."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpuhaus._core import Array, checks, namespace, to_host
from gpuhaus._core.axes import layout_of
from gpuhaus.distances import labels as labelling
from gpuhaus.distances.options import Options, spacing_groups
from gpuhaus.distances.regions import region_columns
from gpuhaus.distances.results import Columns, MaskMetrics, results_of
from gpuhaus.distances.scoring import scored
from gpuhaus.distances.voxels import VoxelFrame
from gpuhaus.errors import InputError

_SIDES = "prediction", "reference"
_OCCUPIED = "true_positives", "false_positives", "false_negatives"


def occupied(columns: Columns) -> list[int]:
    """The labels, from 0, that either side has in any image."""
    return np.flatnonzero(np.any([columns[name] for name in _OCCUPIED], axis=(0, 1))).tolist()


class Pair:
    """A prediction and its reference, checked, with the device that will score them."""

    def __init__(
        self,
        prediction: Array,
        reference: Array,
        spacing: Any,
        axes: Any,
        ignore: Any,
        options: Options,
        per_component: bool,
    ) -> None:
        self._images = list(map(checks.numeric_array, (prediction, reference), _SIDES))
        shapes = tuple(image.shape for image in self._images)
        self.layout = layout_of(shapes, axes, (2, 3))
        if 0 in self.layout.shape:
            raise InputError(f"the images have no pixels: shape {self.layout.full}")
        # Broadcasting would silently pair the cases of one batch with the channels of the other.
        if len(self.layout.shape) < min(map(len, shapes)) < len(self.layout.full):
            raise InputError(
                f"the batches have different numbers of axes, {shapes[0]} and {shapes[1]}; "
                "add the missing axis to one, as in x[:, None], or drop it from the other"
            )
        if per_component and self.layout.batch:
            raise InputError("per_component takes one pair at a time, not a batch")
        self._groups = [
            (VoxelFrame(self.layout, self._images[0], row), members)
            for row, members in spacing_groups(spacing, self.layout)
        ]
        self.grid = self._groups[0][0]
        self.device = self.grid.place(*self._images)
        self.ignored = labelling.checked_ignore(ignore)
        self._options = options
        self._per_component = per_component
        self._void: Array | None = None

    def stacks(self) -> dict[str, Array]:
        """Each side's images by its name, with 0 where the reference is void."""
        stacks = list(map(self.grid.stack, self._images))
        if self.ignored:
            self._void = labelling.holding(stacks[1], self.ignored)
            xp = namespace(self._void)
            stacks = [xp.where(self._void, each.dtype.type(0), each) for each in stacks]
        return dict(zip(_SIDES, stacks, strict=True))

    def without_void(self, images: list[Array]) -> list[Array]:
        """Clear the void in numbered `stacks`, where it would otherwise count as the label 0."""
        if self._void is None:
            return images
        kept = self.device.send(~self._void)
        return [each * kept for each in images]

    def _group_columns(
        self,
        grid: VoxelFrame,
        images: list[Array],
        labels: int | None,
        tolerances: np.ndarray,
        wanted: list[int] | None,
    ) -> Columns:
        options = self._options
        columns = scored(grid, self.device, images, labels, tolerances, options)
        if options.boundary_width is not None or options.lesion_iou is not None:
            chosen = set(occupied(columns))
            if wanted is not None:
                chosen &= set(wanted)
            columns |= region_columns(grid, self.device, images, labels, sorted(chosen), options)
        return columns

    def columns(
        self,
        images: list[Array],
        labels: int | None,
        tolerances: np.ndarray,
        wanted: list[int] | None = None,
    ) -> Columns:
        """Score two stacks of masks, or of images whose labels are numbered from 1 to `labels`.

        `wanted` lists the labels, counted from 0, that need the scores of rims and lesions too.
        """
        columns: Columns = {}
        for grid, members in self._groups:
            if members is None:
                columns = self._group_columns(grid, images, labels, tolerances, wanted)
                break
            chosen = self.device.xp.asarray(members)
            own = [each.take(chosen, axis=0) for each in images]
            limits = tolerances[members] if len(tolerances) > 1 else tolerances
            for name, part in self._group_columns(grid, own, labels, limits, wanted).items():
                if name not in columns:
                    columns[name] = np.empty((self.layout.count, *part.shape[1:]), part.dtype)
                columns[name][members] = part
        if self._void is not None:
            voids = self._void.sum(axis=tuple(range(1, self._void.ndim)))
            columns["true_negatives"] -= to_host(voids)[:, None]
        return columns

    def results(
        self, columns: Columns, chosen: list[int], titles: list[str]
    ) -> list[MaskMetrics[Any]]:
        """Some labels' metrics. A title says in a message which label is meant."""
        if self._options.empty == "raise":
            volumes = np.array([columns[f"{side}_volume"] for side in _SIDES])[..., chosen]
            for place, side, image in np.argwhere(volumes.transpose(2, 0, 1) == 0).tolist():
                where = f" of pair {image}" if self.layout.batch else ""
                raise InputError(
                    f"the {_SIDES[side]}{where} is empty{titles[place]}, and empty is 'raise'"
                )
        return results_of(columns, chosen, self.layout.batch, self.device.home.xp)

    def with_components(
        self, metrics: MaskMetrics[Any], masks: Iterable[Array], tolerance: float, title: str = ""
    ) -> MaskMetrics[Any]:
        """Add each component's metrics, if they were asked for. Only then are `masks` read."""
        if not self._per_component:
            return metrics
        if not metrics.reference_volume:
            return metrics._replace(components={})
        images, count = labelling.by_component(self.grid, self.device, *masks)
        columns = self._group_columns(self.grid, images, count, np.array([[tolerance]]), None)
        # The components were scored in a box, and all that lies outside it is negative.
        positives = np.sum([columns[name] for name in _OCCUPIED], axis=0)
        whole = sum(int(getattr(metrics, name)) for name in (*_OCCUPIED, "true_negatives"))
        columns["true_negatives"] = whole - positives
        titles = [f" near component {number + 1}{title}" for number in range(count)]
        parts = self.results(columns, list(range(count)), titles)
        return metrics._replace(components=dict(enumerate(parts, 1)))
