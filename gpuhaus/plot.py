"""Figures. They are built without pyplot, so they need no display and share no state."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from gpuhaus._core import accepts_dlpack, to_host

__all__ = [
    "ErrorPanel",
    "class_histograms",
    "comparison",
    "pyramid",
    "segmentation_errors",
    "surface",
]

_PANEL_INCHES = 4
_ERROR_COLOURS = {"predicted only": "#e66100", "reference only": "#1f6fc4", "both": "#cccccc"}


def _shortened(title: str) -> str:
    return title if len(title) <= 40 else f"…{title[-39:]}"


@accepts_dlpack
def comparison(
    a: np.ndarray,
    b: np.ndarray,
    dissimilarity: np.ndarray,
    titles: tuple[str, str] = ("a", "b"),
    largest: float | None = None,
) -> Figure:
    """Draw two masks beside their dissimilarity map.

    Parameters
    ----------
    a, b : array, shape (height, width)
        The binary images. Their foreground is drawn black.
    dissimilarity : 2-D array
        Their map, as from `gpuhaus.dissimilarity_map`. One made with a step is drawn at full size.
    titles : (str, str), default ("a", "b")
        The titles of the two masks. A long one loses its start.
    largest : float, optional
        The map value that gets the darkest colour. By default, the map's largest.

    Returns
    -------
    matplotlib.figure.Figure
        The figure. Write it to a file with its ``savefig`` method.

    Examples
    --------
    >>> import gpuhaus as gh
    >>> a, b = gh.synthetic.prints(2)
    >>> figure = comparison(a, b, gh.dissimilarity_map(a, b), titles=("first", "second"))
    >>> figure.axes[2].get_title()
    'Dissimilarity map'
    """
    a, b, dissimilarity = map(to_host, (a, b, dissimilarity))
    height, width = a.shape
    aspect = min(max(height / width, 0.3), 2)
    figure = Figure((3 * _PANEL_INCHES + 1, _PANEL_INCHES * aspect + 0.6))
    top = 1 - 0.45 / figure.get_figheight()
    panels = [figure.add_axes((0.01 + 0.305 * i, 0.03, 0.295, top - 0.03)) for i in range(3)]
    for panel, mask, title in zip(panels, (a, b), titles, strict=False):
        panel.imshow((mask != 0).view(np.uint8), cmap="gray_r", vmin=0, vmax=1)
        panel.set_title(_shortened(title), parse_math=False)
    extent = (0, width, height, 0)
    colours = panels[2].imshow(dissimilarity, cmap="magma_r", vmin=0, vmax=largest, extent=extent)
    panels[2].set_title("Dissimilarity map")
    for panel in panels:
        panel.set(xticks=[], yticks=[])
    in_pixels = dissimilarity.dtype.kind != "f"
    bar = figure.add_axes((0.93, 0.03, 0.012, top - 0.03))
    figure.colorbar(colours, bar, label="dissimilarity", ticks=MaxNLocator(6, integer=in_pixels))
    return figure


@accepts_dlpack
def pyramid(levels: Sequence[np.ndarray]) -> Figure:
    """Draw the levels of a pyramid side by side, all at one size.

    Parameters
    ----------
    levels : sequence of 2-D arrays
        The levels, finest first, as from `gpuhaus.median_pyramid`.

    Returns
    -------
    matplotlib.figure.Figure
        The figure. Write it to a file with its ``savefig`` method.

    Examples
    --------
    >>> figure = pyramid([np.eye(8, dtype=bool), np.eye(4, dtype=bool)])
    >>> [panel.get_title() for panel in figure.axes]
    ['level 0: 8x8', 'level 1: 4x4']
    """
    levels = list(map(to_host, levels))
    figure = Figure((2.4 * len(levels), 2.7), layout="constrained")
    colours = "gray_r" if levels[0].dtype == bool else "gray"
    low = float(np.nanmin(levels[0]))
    high = float(np.nanmax(levels[0]))
    for level, image in enumerate(levels):
        title = f"level {level}: {image.shape[1]}x{image.shape[0]}"
        panel = figure.add_subplot(1, len(levels), level + 1, title=title, xticks=[], yticks=[])
        panel.imshow(image.astype(np.float32), cmap=colours, vmin=low, vmax=high)
    return figure


@accepts_dlpack
def class_histograms(references: np.ndarray) -> Figure:
    """Draw the mean map histograms of the similar and the dissimilar pairs, as bars.

    Parameters
    ----------
    references : array, shape (2, map values)
        The ``references`` of a `gpuhaus.retrieval.Model`: for the similar pairs and then the
        dissimilar ones, the share of the sample points that have each map value.

    Returns
    -------
    matplotlib.figure.Figure
        The figure. Write it to a file with its ``savefig`` method.

    Examples
    --------
    >>> figure = class_histograms(np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]))
    >>> figure.axes[0].get_xlabel()
    'map value (pixels)'
    """
    figure = Figure((6.4, 4), layout="constrained")
    values = np.arange(references.shape[1])
    panel = figure.add_subplot(xlabel="map value (pixels)", ylabel="share of the sample points")
    panel.bar(values - 0.2, references[0], 0.4, label="similar pairs", color="#1f6fc4")
    panel.bar(values + 0.2, references[1], 0.4, label="dissimilar pairs", color="#e66100")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.legend()
    return figure


@accepts_dlpack
def surface(
    information: np.ndarray,
    grid_x: np.ndarray,
    grid_y: np.ndarray,
    peak: Sequence[float],
    title: str,
) -> Figure:
    """Draw a mutual-information surface, with a cross at the chosen thresholds.

    Parameters
    ----------
    information : array, shape (len(grid_x), len(grid_y))
        The mutual information of each pair of thresholds, in nats.
    grid_x, grid_y : 1-D array
        The thresholds that were tried on each signal. `gpuhaus.mutual_information_surface` gives
        these first three arguments.
    peak : (float, float)
        The thresholds to mark.
    title : str
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
        The figure. Write it to a file with its ``savefig`` method.

    Examples
    --------
    >>> grid = np.arange(3)
    >>> figure = surface(np.eye(3), grid, grid, peak=(1, 1), title="frame 0")
    >>> figure.axes[0].get_title()
    'frame 0'
    """
    information, grid_x, grid_y = map(to_host, (information, grid_x, grid_y))
    peak = list(map(float, peak))
    figure = Figure((6.4, 5.2), layout="constrained")
    panel = figure.add_subplot(xlabel="threshold on X", ylabel="threshold on Y", title=title)
    colours = panel.pcolormesh(
        grid_x, grid_y, information.T, shading="nearest", vmin=0, rasterized=True
    )
    label = f"X ≥ {peak[0]:.4g}, Y ≥ {peak[1]:.4g}"
    panel.plot(
        *peak, "+", color="red", markersize=14, markeredgewidth=2, label=label, clip_on=False
    )
    panel.legend(loc="upper right")
    figure.colorbar(colours, label="mutual information (nats)")
    return figure


class ErrorPanel(NamedTuple):
    """What one panel of `segmentation_errors` shows.

    Attributes
    ----------
    prediction, reference : array of bool, shape (height, width)
        The two masks. At least one must have some foreground.
    spacing : (float, float)
        The distance between rows and between columns, which sets the shape of a pixel.
    ends : array, shape (2, 2) or (0, 2)
        The row and column of each end of the largest distance, or no rows to draw no line.
    title : str
        The panel's title.
    """

    prediction: np.ndarray
    reference: np.ndarray
    spacing: Sequence[float]
    ends: np.ndarray
    title: str


def segmentation_errors(panels: Sequence[ErrorPanel], title: str) -> Figure:
    """Draw where predictions and their references disagree, each cropped to its masks.

    Parameters
    ----------
    panels : sequence of ErrorPanel
        One or more pairs of masks. They are drawn three to a row.
    title : str
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
        The figure. Write it to a file with its ``savefig`` method.

    Examples
    --------
    >>> reference = np.eye(5, dtype=bool)
    >>> panel = ErrorPanel(reference[::-1], reference, (1, 1), np.empty((0, 2)), "liver")
    >>> segmentation_errors([panel], "case 7").axes[0].get_title()
    'liver'
    """
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = Figure(
        (max(columns * _PANEL_INCHES, 7), max(rows * _PANEL_INCHES, 6)), layout="constrained"
    )
    figure.suptitle(_shortened(title), parse_math=False)
    colours = ListedColormap(["white", *_ERROR_COLOURS.values()])
    line: dict[str, Any] = {
        "color": "black",
        "marker": "o",
        "markerfacecolor": "none",
        "linewidth": 1,
    }
    for number, (prediction, reference, spacing, ends, heading) in enumerate(panels, 1):
        panel = figure.add_subplot(rows, columns, number)
        classes = prediction + np.uint8(2) * reference
        panel.imshow(
            classes,
            cmap=colours,
            vmin=0,
            vmax=3,
            aspect=spacing[0] / spacing[1],
            interpolation_stage="rgba",
        )
        panel.plot(ends[:, 1], ends[:, 0], **line)
        points = np.concatenate([np.argwhere(classes), ends])
        margin = 3 + np.ptp(points, axis=0).max() // 10
        top, left = points.min(axis=0) - margin
        bottom, right = points.max(axis=0) + margin
        panel.set(title=heading, xlim=(left, right), ylim=(bottom, top))
    keys = [Patch(color=colour, label=label) for label, colour in _ERROR_COLOURS.items()]
    ends_key = Line2D([], [], label="largest distance, projected", **line)
    figure.legend(handles=[*keys, ends_key], loc="outside lower center", ncols=4, frameon=False)
    return figure
