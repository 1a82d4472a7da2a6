"""The picture of `gpuhaus compare`."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from gpuhaus.io import opencv
from gpuhaus.io.opencv import cv2
from gpuhaus.retrieval import marking
from gpuhaus.retrieval.differences import Differences
from gpuhaus.retrieval.regions import GAINED, LOST, Region

_DPI = 100
_PANEL = 800  # pixels, as are the next three
_GAP = 20
_TITLE = 44
_KEY = 70
_CLOSE_UPS = 5
_CLOSE_UP = (2 * _PANEL + _GAP - (_CLOSE_UPS - 1) * _GAP) // _CLOSE_UPS // 2 - 2
_MAP_COLOURS = colormaps["magma_r"]


def _shortened(title: str) -> str:
    return title if len(title) <= 50 else f"…{title[-49:]}"


def _panel(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Add a panel at a place that is given in pixels, from the top left."""
    across, down = figure.bbox.size
    return figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down)
    )


def _show(panel: Axes, picture: np.ndarray, box: tuple[int, ...], title: str) -> None:
    left, top, right, bottom = box
    if picture.ndim == 2:
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
    panel.imshow(picture, extent=(left, right, bottom, top), interpolation="none")
    panel.set_axis_off()
    panel.set_title(title, loc="left", y=1, fontsize=13, parse_math=False)


def _map_over(scan: np.ndarray, values: np.ndarray, largest: float) -> np.ndarray:
    """The lower the map, the more of the scan shows through."""
    shades = cv2.convertScaleAbs(values, alpha=255 / largest)
    size = scan.shape[::-1]
    step = max(1, len(shades) // len(scan))
    shades = cv2.resize(
        cv2.dilate(shades, opencv.square(step)), size, None, 0, 0, cv2.INTER_NEAREST
    )
    levels = np.linspace(0, 1, 256)
    colours = _MAP_COLOURS(levels, bytes=True)[:, :3][shades]
    cover = (np.minimum(1.4 * levels, 0.9) ** 1.5).astype(np.float32)[shades]
    return cv2.blendLinear(colours, marking.faded(scan), cover, 1 - cover)


def _number(panel: Axes, regions: list[Region], margin: float) -> None:
    for rank, (left, top, right, bottom, _, _) in enumerate(regions, 1):
        sides = right - left + 2 * margin, bottom - top + 2 * margin
        panel.add_patch(Rectangle((left - margin, top - margin), *sides, fill=False, lw=1.2))
        label = {"facecolor": "black", "linewidth": 0, "pad": 2}
        panel.text(right + margin, top - margin, str(rank), color="white", va="top", bbox=label)


def _window(found: Differences, region: Region) -> tuple[slice, ...]:
    """A square round a region, or round the middle of one that is too large to see closely."""
    shape = found.changes.shape
    own = found.changes[region.top : region.bottom, region.left : region.right]
    widest = (found.box.right - found.box.left) / 6
    middle = np.divide(own.shape, 2)
    if max(own.shape) > widest:
        row = own.sum(axis=1).argmax()
        columns = np.flatnonzero(own[row])
        middle = np.array([row, columns[len(columns) // 2]])
    side = int(min(max(min(1.4 * max(own.shape), widest), 48), *shape))
    starts = (np.add(middle, (region.top, region.left)) - side / 2).clip(
        0, np.subtract(shape, side)
    )
    return tuple(slice(start, start + side) for start in starts.astype(int))


def _close_ups(figure: Figure, found: Differences, top: int) -> None:
    for place, region in enumerate(found.regions[:_CLOSE_UPS]):
        window = _window(found, region)
        a, b = (marking.reduced(each[window], _CLOSE_UP) for each in (found.scan_a, found.scan_b))
        both = np.hstack([a, np.full((len(a), a.shape[1] // 40 + 1), 255, np.uint8), b])
        left = _GAP + place * (2 * _CLOSE_UP + 4 + _GAP)
        panel = _panel(figure, left, top, 2 * _CLOSE_UP + 4, _CLOSE_UP)
        _show(panel, both, (0, 0, *both.shape[::-1]), f"{place + 1}: ink {region.kind}")


@opencv.one_thread()
def draw_differences(
    found: Differences,
    dissimilarity: np.ndarray | None = None,
    titles: tuple[str, str] = ("A", "B"),
    largest: float = 5,
) -> Figure:
    """Draw two scans in line, the ink that was lost and gained, their map, and five close-ups.

    This is the picture of ``gpuhaus compare --out``.

    Parameters
    ----------
    found : Differences
        What `compare` returned.
    dissimilarity : array, optional
        The map to draw, from `Differences.map`. By default the one at window 10.
    titles : (str, str), default ("A", "B")
        The names of the two pictures.
    largest : float, default 5
        The top of the map's colour scale, in pixels. Half of the map's window suits it.

    Returns
    -------
    matplotlib.figure.Figure
        It opens no window. Write it with its ``savefig``.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> found = gh.retrieval.compare(*gh.synthetic.prints(2))
    >>> figure = gh.retrieval.draw_differences(found, titles=("1820", "1835"))
    >>> figure.axes[0].get_title("left")
    '1820'
    """
    box = found.box
    a, b = (marking.reduced(box.of(each), _PANEL) for each in (found.scan_a, found.scan_b))
    height = max(round(_PANEL * min(len(a) / a.shape[1], 1)), 60)
    row = _TITLE + height
    total = 2 * row + _KEY + (_TITLE + _CLOSE_UP + _GAP if found.regions else 0)
    figure = Figure(((2 * _PANEL + 3 * _GAP) / _DPI, total / _DPI), _DPI)
    first, second = map(_shortened, titles)
    if found.registration and found.registration.twin:
        second = f"{second}, moved onto the first"
    elif found.registration:
        second = f"{second}: NOT A TWIN of the first"
    values = found.map() if dissimilarity is None else dissimilarity
    pictures = {
        (0, 0): (a, first),
        (0, 1): (b, second),
        (1, 0): (marking.marked(a, box.of(found.changes), _PANEL), "Ink lost and gained"),
        (1, 1): (_map_over(a, values, largest), "Dissimilarity map"),
    }
    for (down, across), (picture, title) in pictures.items():
        left = _GAP + across * (_PANEL + _GAP)
        panel = _panel(figure, left, down * row + _TITLE, _PANEL, height)
        _show(panel, picture, box, title)
        if (down, across) == (1, 0):
            _number(panel, found.regions, (box.right - box.left) / 150)

    labels = {LOST: "lost: only in the first", GAINED: "gained: only in the second"}
    keys = [Patch(color=marking.html_colour(k), label=labels[k]) for k in labels]
    key = _panel(figure, _GAP, 2 * row + 12, _PANEL, 30)
    key.set_axis_off()
    key.legend(handles=keys, loc="center", ncols=2, frameon=False, fontsize=12)
    figure.colorbar(
        ScalarMappable(Normalize(0, largest), _MAP_COLOURS),
        _panel(figure, 2 * _GAP + 1.25 * _PANEL, 2 * row + 14, _PANEL / 2, 12),
        orientation="horizontal",
        ticks=MaxNLocator(6, integer=True),
        label="pixels",
    )
    _close_ups(figure, found, 2 * row + _KEY + _TITLE)
    return figure
