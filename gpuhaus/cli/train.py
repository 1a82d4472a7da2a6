"""`gpuhaus train`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from gpuhaus import retrieval
from gpuhaus.cli import messages, options
from gpuhaus.cli.collections import Inputs, Reading
from gpuhaus.io import labels as labelling
from gpuhaus.io import output


def train(
    pictures: Annotated[Path, typer.Argument(help="A folder, a list, a stack or a gallery.")],
    out: Annotated[Path, typer.Option(help="The model to write.")],
    labels: Annotated[
        Path | None,
        typer.Option(
            help="A CSV table of file and group, or of a, b and similar. "
            "[default: a class for each subfolder]"
        ),
    ] = None,
    align: Annotated[bool, typer.Option(help="Align each pair first, as search does.")] = True,
    cumulative: Annotated[
        bool, typer.Option(help="Compare running sums of the histograms, not the bins.")
    ] = True,
    window: options.Window = 10,
    proportional: Annotated[
        bool, typer.Option("--proportional", help="Halve the window with the image.")
    ] = False,
    step: options.Step = 1,
    level: Annotated[
        list[int] | None,
        typer.Option(min=0, help="A level to try; repeat it for more. [default: six]"),
    ] = None,
    histograms: Annotated[
        Path | None, typer.Option(help="Draw the two reference histograms.")
    ] = None,
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Learn what similar means in a collection, and print each level's training rates."""
    inputs = Inputs(pictures)
    files = [*inputs.files, *filter(None, [labels])]
    output.check_destination(out, files, "model")
    if histograms:
        options.check_figure(histograms, "--histograms", [*files, out])
    names = inputs.names(pictures)
    known = (
        labelling.from_table(labels, names, pictures)
        if labels
        else labelling.from_subfolders(names, pictures)
    )
    with options.computing_on(device, threads):
        (gallery,) = inputs.galleries(Reading(foreground, fit, size, skip_bad))
        places = {name: index for index, name in enumerate(gallery.names)}
        pairs, similar = _training_pairs(known, np.array([places.get(name, -1) for name in names]))
        messages.say(f"{similar.sum():,} similar and {(~similar).sum():,} dissimilar pairs")
        with messages.progress("training") as progress:
            model = retrieval.train(
                gallery.images,
                pairs,
                similar,
                window=window,
                step=step,
                levels=level or None,
                proportional=proportional,
                align=align,
                cumulative=cumulative,
                progress=progress,
            )
    dataclasses.replace(model, preprocessing=gallery.preprocessing).save(out)
    print("level  similar  dissimilar")
    for each, rates in model.rates.items():
        print(f"{each:5}  {rates[0]:7.1%}  {rates[1]:10.1%}" + "  kept" * (each == model.level))
    messages.say(f"wrote {out}")
    if histograms:
        from gpuhaus import plot

        options.save_figure(plot.class_histograms(model.references), histograms)


def _training_pairs(known: labelling.Labels, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`places` is where each named picture is among those kept, or -1."""
    if isinstance(known, labelling.Pairs):
        kept = (places[known.pairs] >= 0).all(axis=1)
        return places[known.pairs[kept]], known.similar[kept]
    if unlabelled := np.count_nonzero(known < 0):
        messages.say(f"left out, having no group: {unlabelled:,} pictures")
    messages.say(f"{known.max() + 1:,} groups")
    kept = (known >= 0) & (places >= 0)
    pairs, similar = retrieval.pairs_of_groups(known[kept])
    return places[kept][pairs], similar
