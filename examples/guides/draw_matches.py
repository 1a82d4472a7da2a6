"""Draw two glyphs of the guide to all pairs, each with its matches and two maps, as matches.png."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

import gpuhaus as gh

QUERIES = ("000.png", "002.png")


def ink(name):
    return gh.io.read_grey(Path("glyphs", name)) == 0


with Path("matches.csv").open() as file:
    table = list(csv.DictReader(file))

figure = Figure((10, 4.4), layout="constrained")
panels = figure.subplots(len(QUERIES), 5, subplot_kw={"xticks": [], "yticks": []})
for row, query in zip(panels, QUERIES, strict=True):
    row[0].imshow(ink(query), cmap="gray_r")
    row[0].set_title(f"query {query}")
    matches = [each for each in table if each["query"] == query][:2]
    for match, picture_panel, map_panel in zip(matches, row[1::2], row[2::2], strict=True):
        picture_panel.imshow(ink(match["match"]), cmap="gray_r")
        picture_panel.set_title(f"rank {match['rank']}: {match['match']}")
        where = gh.dissimilarity_map(ink(query), ink(match["match"]))
        colours = map_panel.imshow(where, cmap="magma_r", vmin=0, vmax=5)
        map_panel.set_title(f"map, mean {float(match['score']):.2f}")
figure.colorbar(colours, ax=panels, label="pixels", shrink=0.7)
figure.savefig("matches.png", dpi=90)
