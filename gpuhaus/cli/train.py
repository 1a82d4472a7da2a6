"""`gpuhaus train`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuhaus import retrieval
from gpuhaus.allpairs.collections import Collections
from gpuhaus.cli import matching, messages, options
from gpuhaus.io import output
from gpuhaus.io.choosing import Reading
from gpuhaus.io.labels import read_labels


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
    window: options.Window = None,
    proportional: Annotated[
        bool, typer.Option("--proportional", help="Halve the window with the image.")
    ] = False,
    step: options.Step = None,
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
    collections = Collections(pictures)
    files = [*collections.files, *filter(None, [labels])]
    output.check_destination(out, files, "model")
    if histograms:
        options.check_figure(histograms, "--histograms", [*files, out])
    (names,) = collections.names
    known = read_labels(labels, names, pictures)
    with options.computing_on(device, threads):
        _, gallery = matching.read(collections, Reading(foreground, fit, size, skip_bad))
        pairs, similar = retrieval.labelled_pairs(known, names, gallery)
        messages.say(f"{similar.sum():,} similar and {(~similar).sum():,} dissimilar pairs")
        with messages.progress("training") as progress:
            model = retrieval.train(
                gallery,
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
    model.save(out)
    print("level  similar  dissimilar")
    for each, rates in model.rates.items():
        print(f"{each:5}  {rates[0]:7.1%}  {rates[1]:10.1%}" + "  kept" * (each == model.level))
    messages.say(f"wrote {out}")
    if histograms:
        from gpuhaus import plot

        options.save_figure(plot.class_histograms(model.references), histograms)
