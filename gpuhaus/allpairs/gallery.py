"""Search of a collection for each query's best matches."""

from collections.abc import Sequence

from gpuhaus._backend.device import common_gpu, gpu_of, require_memory
from gpuhaus._backend.interface import Array
from gpuhaus._core import checks
from gpuhaus._core.checks import PerAxis
from gpuhaus._core.dlpack import accepts_dlpack
from gpuhaus._core.progress import Progress
from gpuhaus.allpairs.comparison import Comparison, checked_stack
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.top_k import smallest_keys
from gpuhaus.errors import InputError


@accepts_dlpack
class Gallery:
    """A collection prepared once for searching, and kept on its device at one bit a pixel.

    The device is chosen here, for a search of the gallery against itself, and stays.

    Parameters
    ----------
    images : array
        Binary images, (m, height, width). Later changes to the array do not reach the gallery.
    window, step, level
        As in `pairwise_histograms`.

    Examples
    --------
    >>> gallery = Gallery([[[1, 0, 0, 0, 0]], [[0, 0, 0, 0, 1]], [[0, 1, 0, 0, 0]]], window=5)
    >>> scores, indices = gallery.search(k=1)
    >>> indices.ravel().tolist()
    [2, 0, 0]
    """

    def __init__(
        self, images: Array, *, window: PerAxis = 10, step: PerAxis = 1, level: int = 0
    ) -> None:
        images = checked_stack(images, "images")
        if not (count := len(images)):
            raise InputError("a gallery needs at least one image")
        self._comparison = Comparison(images.shape[1:], window, step, level)
        self._placement = self._comparison.place(gpu_of(images), count, count * count // 2, 0)
        with self._placement.active():
            self._packed = self._comparison.pack(images, "images", self._placement)

    def __len__(self) -> int:
        return self._packed.size

    @property
    def device(self) -> str:
        """Where searches run: ``cpu`` or ``cuda:N``."""
        return self._placement.name

    def search(
        self,
        queries: Array | None = None,
        k: int = 10,
        *,
        weights: Sequence[float] | None = None,
        progress: Progress | None = None,
    ) -> tuple[Array, Array]:
        """Each query's `k` best matches, without ever holding a score for every pair.

        Parameters
        ----------
        queries : array
            Binary images, (n, height, width), on the device that `images` was on. By default each
            gallery image is a query, and is left out of its own matches.
        k : int
            At most the number of possible matches.
        weights : sequence of float
            A cost for each value of the map, 0 to R. The score is then the map's mean cost, with
            the costs rounded to 2^-22 of their range. A trained model ranks this way.
        progress : callable
            As in `pairwise_histograms`.

        Returns
        -------
        scores : array
            float64 (n, k), best (lowest) first: the ``map_mean`` of `pairwise_distances`.
        indices : array
            int64 (n, k), into the gallery. Ties go to the lowest index.
        """
        placement, comparison, size = self._placement, self._comparison, len(self)
        within = queries is None
        if not within:
            queries = checked_stack(queries, "queries")
            comparison.check_shape(queries)
            common_gpu(placement.home, gpu_of(queries))
        k = checks.whole_number(k, "k", 1)
        if k > size - within:
            raise InputError(f"k is {k}, but each query has only {size - within} possible matches")
        costs = Costs(weights, comparison.geometry.depth)
        if costs.largest * comparison.samples * size >= 2**63:
            raise InputError(f"{size:,} images of this size are too many to search with weights")
        count = size if queries is None else len(queries)
        for gpu in {placement.home, placement.gpu}:
            require_memory(4 * 8 * count * k, f"{count:,} x {k:,} matches", "lower k", gpu)

        with placement.active():
            x = self._packed if within else comparison.pack(queries, "queries", placement)
            y = None if within else self._packed
            (keys,) = smallest_keys(placement, comparison, x, y, k, size, costs, progress=progress)
            return placement.bring(costs.scores(keys // size, comparison.samples)), placement.bring(
                keys % size
            )
