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


@options.suggesting_skip_bad()
def train(
    pictures: Annotated[
        Path, typer.Argument(help="A folder, a list of files, a .npy or Zarr stack, or a gallery.")
    ],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    labels: Annotated[
        Path | None,
        typer.Option(
            help="Which pictures are alike: a CSV table with the columns file and group, or a, b "
            "and similar. [default: each subfolder is a group]"
        ),
    ] = None,
    align: Annotated[
        bool, typer.Option(help="Align each pair by a small move before taking its map.")
    ] = True,
    cumulative: Annotated[
        bool,
        typer.Option(help="Compare the maps' histograms by their running sums, not bin by bin."),
    ] = True,
    window: options.Window = None,
    proportional: Annotated[
        bool,
        typer.Option(
            "--proportional", help="Halve the window each time that the pictures are halved."
        ),
    ] = False,
    step: options.Step = None,
    level: Annotated[
        list[int] | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Try the pictures halved this many times. Repeat it to try several levels; "
            "the best is kept. [default: up to six levels]",
        ),
    ] = None,
    histograms: Annotated[
        Path | None,
        typer.Option(
            help="Draw the mean histograms of the similar and the dissimilar pairs, in this .png, "
            ".jpg, .pdf or .svg file."
        ),
    ] = None,
    foreground: options.Foreground = "auto",
    fit: options.Fit = "auto",
    size: options.Size = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Learn from labelled pictures what counts as similar, for `gpuhaus search --model`.

    For each level that it tries, it prints the shares of the similar and of the dissimilar training
    pairs that the model gets right.
    """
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
    for tried, (similar_rate, dissimilar_rate) in model.rates.items():
        mark = "  kept" if tried == model.level else ""
        print(f"{tried:5}  {similar_rate:7.1%}  {dissimilar_rate:10.1%}{mark}")
    messages.say(f"wrote {out}")
    if histograms:
        from gpuhaus import plot

        options.save_figure(plot.class_histograms(model.references), histograms)
