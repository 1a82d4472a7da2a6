"""What each device provides. `cpu` and `cuda` are modules that satisfy `Backend`.

Primitives trust their arguments: arrays are C-contiguous, native-endian, not empty, and on the
backend's device. Masks are uint8, and any non-zero byte is foreground.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

Array: TypeAlias = Any  # a NumPy or a CuPy array
Item = TypeVar("Item")


@dataclass(frozen=True)
class Geometry:
    """A map's image shape, window and step, each with a value for every spatial axis."""

    shape: tuple[int, ...]
    window: tuple[int, ...]
    step: tuple[int, ...]

    @cached_property
    def depth(self) -> int:
        """R, the largest value of a Chebyshev map."""
        return (min(self.window) + 1) // 2

    @cached_property
    def samples(self) -> tuple[int, ...]:
        """The shape of the map."""
        return tuple(-(-side // step) for side, step in zip(self.shape, self.step, strict=True))

    @cached_property
    def dtype(self) -> np.dtype:
        """The smallest unsigned type that holds R."""
        return np.min_scalar_type(self.depth)

    @cached_property
    def sampled_words(self) -> np.ndarray:
        """The columns of a 2-D map's sample points, as one row of `as_words`."""
        is_sampled = np.arange(self.shape[1]) % self.step[1] == 0
        return as_words(is_sampled[None, None]).ravel()

    def reach(self, axis: int, k: int) -> tuple[int, int]:
        """Pixels before and after its sample point that the window, shrunk by k, can cover."""
        window = self.window[axis]
        farthest = self.shape[axis] - 1
        return min(window // 2 - k, farthest), min((window - 1) // 2 - k, farthest)


def as_words(masks: np.ndarray) -> np.ndarray:
    """Binary (n, height, width) host masks as uint64 (n, words, height).

    Pixel x of a row is bit `x // words` of word `x % words`, and bits past the width are 0.
    """
    count, height, width = masks.shape
    if width % 64:
        masks = np.pad(masks, [(0, 0), (0, 0), (0, -width % 64)])
    by_word = masks.reshape(count, height, 64, -1).transpose(0, 3, 1, 2)
    return np.packbits(by_word.ravel(), bitorder="little").view("<u8").reshape(by_word.shape[:3])


def detail_dtype(dtype: np.dtype) -> np.dtype:
    """The type that holds the absolute difference of any two values of `dtype`."""
    return np.dtype(f"u{dtype.itemsize}") if dtype.kind == "i" else dtype


def compared_dtype(dtype: np.dtype) -> np.dtype:
    """The float type that holds every value of a signal, in which its thresholds come."""
    return np.result_type(dtype, np.float32)


class Signals(NamedTuple):
    """Two signals and a mask or None, each (frames, points). Integers have at most 32 bits.

    A point counts unless it is masked out, or NaN in either signal.
    """

    x: Array
    y: Array
    mask: Array | None


class Fold(IntEnum):
    """How `fold_lines` joins each neighbour with its cost, and then the neighbours together."""

    MIN_OF_SUMS = 0
    MIN_OF_MAXIMA = 1
    MAX_OF_MINIMA = 2
    SUM = 3  # of the neighbours alone


class Norm(IntEnum):
    """The distance between two points. Until a result is final, Euclidean ones are squared."""

    CHEBYSHEV = 0
    CITYBLOCK = 1
    EUCLIDEAN = 2


class Outline(IntEnum):
    """The points that stand for a mask."""

    REGION = 0
    BOUNDARY = 1  # voxels with a face neighbour of another label, or outside the array
    CORNERS = 2  # where the 4 or 8 voxels that meet are partly of the label


COLOUR_CODES = 72
FEATURE_LANES = 32
PATTERN_BITS = 8
VECTOR_LENGTH = 128  # the numbers that describe one image to an index
FAN = 16  # points in a leaf of a tree, and boxes in a larger box


class Forest(NamedTuple):
    """A tree of bounding boxes over each of some point sets.

    Level 0 is the points. Box i of a set at one level encloses its items `FAN * i` and on at the
    level before. `points` and `boxes` end in `FAN` spare columns, which hold no NaN.
    """

    points: Array  # float64 (axes, points)
    boxes: Array  # float64 (low and high, axes, boxes)
    starts: Array  # int64 (levels, sets + 1): each set's first column at each level
    units: Array  # float64 (axes,): what a difference of coordinates is multiplied by


class ValueSets(NamedTuple):
    """For each node and relation, a set of numbers in rising order."""

    values: Array  # float64 (relations, entries)
    starts: Array  # int64 (nodes + 1,)


class Backend(Protocol):
    """The primitives of one device."""

    xp: Any  # numpy or cupy
    LANES: int  # images in one group of a packed collection
    PRUNES: bool  # whether `count_tails` gains from limits
    CELLS_PER_TASK: int  # to ask of `joint_tails` at once, over all its frames
    VALUES_PER_TASK: int  # distances to ask for at once

    def ndimage(self) -> Any:
        """scipy.ndimage or cupyx.scipy.ndimage, which are slow to import."""

    def for_each(self, work: Callable[[Item], None], items: Iterable[Item]) -> None:
        """Do `work` on every item, in any order, on as many host threads as suit the device."""

    def median_step(self, images: Array) -> Array:
        """The next pyramid level of (n, height, width) images."""

    def median_details(self, images: Array) -> Array:
        """The three detail images, (3, n, height / 2, width / 2), of `detail_dtype`."""

    def fold_lines(self, values: Array, costs: Array, before: int, fold: Fold) -> Array:
        """Fold `values[:, i + d - before, :]` with `costs[d]` over d, for each i.

        `values` is (outer, length, inner), `costs` is a host array of the same dtype, and
        neighbours past the ends of a line are left out.
        """

    def chebyshev_maps(self, a: Array, b: Array, geometry: Geometry) -> Array:
        """The maps of two (n, height, width) masks, of `geometry.dtype`."""

    def difference_counts(self, a: Array, b: Array, geometry: Geometry, dtype: np.dtype) -> Array:
        """At every pixel of two (n, height, width) masks, the differing pixels in the window."""

    def pack(self, masks: Array, geometry: Geometry) -> Array:
        """Masks as bits, laid out for this device and geometry, in groups of `LANES`."""

    def tile_shape(
        self, geometry: Geometry, rows: int, columns: int, counts: int
    ) -> tuple[int, int]:
        """The most rows and columns of pairs to give `count_tails`, in multiples of `LANES`.

        The job is `rows` by `columns` pairs, of `counts` each. A square job gets square tiles.
        """

    def count_tails(
        self,
        x: Array,
        y: Array,
        rows: int,
        geometry: Geometry,
        *,
        summed: bool,
        upper: bool,
        special: bool,
        limits: Array | None = None,
    ) -> Array:
        """Sample points with `map > k`, for the first `rows` images of packed x and all of y.

        The result is int64 (R, rows, len(y) * LANES), or (1, ...) `summed` over k, which is the
        sum of the map. With `upper`, x is y, and entries not above the diagonal may be zero.
        With int64 `limits` (rows, columns of y), a sum may stop once it is past its limit.
        With `special`, a large tile on a GPU may have code compiled for its window.
        """

    def listed_tails(
        self, x: Array, y: Array, listed: Array, geometry: Geometry, *, summed: bool
    ) -> Array:
        """As `count_tails`, for each image `x[i]` with the images `y[listed[i]]`.

        The images are `as_words`, and `listed` is int64 (len(x), length). The result is int64
        (R, len(x), length), or (1, ...) `summed`.
        """

    def keep_smallest(
        self, heaps: Array, totals: Array, first: int, radix: int, *, skip_diagonal: bool
    ) -> None:
        """Offer the keys `totals[i, j] * radix + first + j` to the max-heap `heaps[i]`.

        Both arrays are int64, and `totals` may have any positive strides.
        """

    def finite_ranges(self, signals: Signals) -> Array:
        """On the host, float64 (frames, signal, low and high); (inf, -inf) where there is none."""

    def joint_tails(self, signals: Signals, grids: tuple[Array, Array] | None) -> Array:
        """int64 (frames, P + 1, Q + 1): the points that reach i thresholds in x and j in y.

        `grids` are host arrays (frames, P) and (frames, Q) of `compared_dtype`, and never fall.
        None stands for the levels 0 to 255 of two uint8 signals.
        """

    def level_counts(self, values: Array) -> Array:
        """On the host, int64 (frames, 256): the histograms of uint8 (frames, points)."""

    def information_surfaces(self, tails: Array) -> Array:
        """float64 (frames, P, Q) from `joint_tails`, with the same bits on every device."""

    def count_patterns(self, points: Array, thresholds: Array) -> Array:
        """On the host, the number of float points (signals, n) with each pattern of detections.

        `thresholds` is a host array of the points' dtype. The first signal is the highest bit.
        """

    def distance_transform(
        self, masks: Array, units: tuple[float, ...], norm: Norm, dtype: np.dtype
    ) -> Array:
        """The distance to the foreground in each of (n, ...) 2-D or 3-D masks, or infinity."""

    def nearest_sites(
        self, masks: Array, units: tuple[float, ...], norm: Norm
    ) -> tuple[Array, Array]:
        """`distance_transform` in float64, and int32 (axes, n, ...) indices of the sites, or -1.

        Each pass, from the first axis to the last, takes the lowest of the sites that tie.
        """

    def label_transform(
        self, labels: Array, units: tuple[float, ...], norm: Norm, dtype: np.dtype, signed: bool
    ) -> Array:
        """The distance to another label in each of (n, ...) unsigned images, or infinity.

        Label 0 gets 0. With `signed` it is measured too, and the other labels' are negative.
        """

    def fold_rows(self, table: Array, rows: Array, spans: Array, largest: bool) -> Array:
        """For each i, the sum or the largest of `table[rows[spans[0, i] : spans[1, i]]]`.

        `table` is float64, not negative, and a multiple of `FEATURE_LANES` wide.
        """

    def outline_keys(
        self, images: Array, others: Array | None, labels: int | None, kind: Outline
    ) -> tuple[Array, Array]:
        """The points of labels 1 to `labels` in (n, ...) unsigned images; None is for masks.

        Each point is an int64 key, and the keys rise. From the top, a key's fields are the owner
        `image * labels + label - 1`; each coordinate, in its side's `bit_length`; and
        `PATTERN_BITS` that say which of a corner's voxels have the label, the first lowest.
        Also int64 (owners, 2), on the host: the voxels, and those that `others` has alike.
        """

    def curve_keys(
        self,
        points: Array,
        starts: Array,
        units: Array,
        curve: tuple[Array, Array],
        shifts: tuple[int, int],
    ) -> Array:
        """int64 keys `set << shifts[0] | cell << shifts[1] | index in the set`, one a point.

        `points` is (axes, n), and set i has columns `starts[i]` on. A cube round each set is cut
        `len(spread)` times on each axis of `units`, where `curve` is `spread, steps`. The sum of
        `spread[cut] << axis` has a digit for each halving, and `steps` turns those into the cell.
        """

    def enclose(self, forest: Forest, level: int, count: int) -> None:
        """Fill in the `count` boxes of a level, from the level before."""

    def nearest(
        self,
        forest: Forest,
        pairs: Array,
        width: int,
        norm: Norm,
        rank: int,
        tags: Array | None,
        largest_only: bool,
    ) -> Array:
        """float64 (jobs, width): from each point of set `pairs[0, j]` to set `pairs[1, j]`.

        It is the distance to the `rank`-th nearest point, and rows end in zeros. Given float64
        `tags` for all points, it is the lowest tag of the nearest points. No set is empty.
        With `largest_only`, any entry but a row's largest may be 0.
        """

    def value_set_distances(self, a: ValueSets, b: ValueSets, weights: Array) -> Array:
        """float64 (nodes of a, nodes of b): the weighted sum of each relation's Hausdorff distance.

        Two empty sets are at 0, and one is at infinity. The weights are positive.
        """

    def warp(self, images: Array, chosen: Array, maps: Array) -> Array:
        """uint8 `images[chosen]`, each sampled bilinearly at `maps[i] @ (y, x, 1)`.

        `maps` is int64 (n, 2, 3), in units of 2^-16. Weights have 8 bits; outside an image is 0.
        """

    def alignment_sums(self, a: Array, b: Array) -> Array:
        """int64 (pairs, 5, 6): sums over the inner pixels of paired uint8 images.

        With v and h the central differences of a + b down and across, and e = a - b, they are vv,
        vh, hh, ve and he, times yy, yx, y, xx, x and 1. (y, x) counts from `shape // 2`.
        """

    def colour_counts(
        self, images: Array, rows: Array, columns: Array, blocks: Array, count: int
    ) -> Array:
        """uint32 (n, count * COLOUR_CODES), from uint8 (n, height, width, 3) RGB images.

        The pixel at `rows[y], columns[x]`, which rise, counts in block `blocks[y, x]`.
        """

    def squared_distances(self, queries: Array, groups: Array) -> Array:
        """(n, m) from float (n, length) and (m / FEATURE_LANES, length, FEATURE_LANES).

        The terms are added in order, fused, so every device gives the same bits.
        """
