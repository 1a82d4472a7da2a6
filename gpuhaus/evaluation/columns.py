"""The numbers in the tables of `gpuhaus masks`, and where the metrics have them."""

import functools
from typing import Any

from gpuhaus.distances.results import DIRECTIONS, Lesions, MaskMetrics
from gpuhaus.evaluation.outcomes import NUMBERS, VOLUMES
from gpuhaus.evaluation.settings import Settings

VOXEL_COUNTS = "true_positives", "false_positives", "false_negatives"
LESION_COUNTS = "lesions_found", "lesions_missed", "lesions_invented"
COUNTS = (*VOXEL_COUNTS, *LESION_COUNTS)
AMOUNTS = (*VOLUMES, *COUNTS)  # these are summed, and the other columns are scores


def is_distance(column: str) -> bool:
    return column.startswith(("hd", "asd", "assd", "masd"))


def columns_of(settings: Settings) -> dict[str, tuple[str | int, ...]]:
    """Each column, with the fields and then any index that lead to it in `MaskMetrics`."""
    several = settings.percentile if isinstance(settings.percentile, tuple) else ()
    first = (0,) if several else ()
    columns: dict[str, tuple[str | int, ...]] = {
        name: (name,) for name in (*NUMBERS, "precision", "recall", *VOXEL_COUNTS)
    }
    columns["hd_percentile"] += first
    for index, percentile in enumerate(several):
        columns[f"hd_percentile_{percentile:g}"] = "hd_percentile", index
    for direction in DIRECTIONS if settings.directed else ():
        columns[f"hd_{direction}"] = direction, "hd"
        columns[f"hd_percentile_{direction}"] = direction, "hd_percentile", *first
        columns[f"asd_{direction}"] = direction, "asd"
    if settings.boundary_width is not None:
        columns["boundary_iou"] = ("boundary_iou",)
    if settings.lesion_iou is not None:
        columns |= {f"lesions_{name}": ("lesions", name) for name in Lesions._fields}
    return columns


def number_at(metrics: MaskMetrics[Any], path: tuple[str | int, ...]) -> Any:
    """One of `columns_of`, as a float or an int."""

    def step(value: Any, part: str | int) -> Any:
        return getattr(value, part) if isinstance(part, str) else value[part]

    found: Any = functools.reduce(step, path, metrics)
    return found.item()
