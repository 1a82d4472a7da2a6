"""`gpuhaus colour index` and `gpuhaus colour search`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuhaus.cli import messages, options
from gpuhaus.colour import ColourIndex
from gpuhaus.colour.histograms import MOST_RINGS
from gpuhaus.colour.matching import ColourMetric
from gpuhaus.errors import InputError
from gpuhaus.io import archive, output
from gpuhaus.io.matches import write_matches
from gpuhaus.io.sources import Source, open_source

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Find pictures with like colours, by histograms of rings round their middle.",
)

_Rings = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=MOST_RINGS,
        help="How many rings to cut a picture into. With 0, the whole picture has one "
        "histogram. [default: 3, or a saved index's own]",
    ),
]


def _rings(asked: int | None, saved: list[ColourIndex]) -> int:
    counts = {each.rings for each in saved} | ({asked} if asked is not None else set())
    if len(counts) > 1:
        raise InputError(
            f"the indexes and --rings must agree, not have {min(counts)} and {max(counts)} rings"
        )
    return counts.pop() if counts else 3


def _read(source: Source, rings: int, skip_bad: bool) -> ColourIndex:
    with messages.progress("reading") as progress:
        found = ColourIndex.from_pictures(source, rings=rings, skip_bad=skip_bad, progress=progress)
    for fault in found.faults:
        messages.say(f"skipped: {fault}")
    if not len(found):
        raise InputError("no picture could be read")
    return found


@app.command()
@options.suggesting_skip_bad()
def index(
    pictures: Annotated[Path, typer.Argument(help="A folder, a picture or a list of files.")],
    out: Annotated[Path, typer.Option(help="The index file to write.")],
    add: options.Add = False,
    prefix: options.Prefix = "",
    rings: _Rings = None,
    skip_bad: options.SkipBad = False,
    threads: options.Threads = None,
) -> None:
    """Save the pictures' colour histograms as an index to search."""
    source = open_source(pictures)
    with (
        output.sole_writer(out, source.files, "colour index", add),
        options.computing_on("cpu", threads),
    ):
        old = [ColourIndex.load(out)] if add else []
        new = _read(source, _rings(rings, old), skip_bad)
        new = ColourIndex(new.histograms, [prefix + name for name in new.names])
        whole = old[0].extended(new) if old else new
        whole.save(out)
    added = len(whole) - sum(map(len, old))
    messages.say(f"wrote {out}: {len(whole):,} pictures, {added:,} of them new")


@app.command()
@options.suggesting_skip_bad()
def search(
    queries: Annotated[
        Path, typer.Argument(help="A picture, a folder, a list of files, or a colour index.")
    ],
    gallery: Annotated[
        Path | None, typer.Argument(help="Where to look for matches. [default: QUERIES]")
    ] = None,
    out: options.Matches = None,
    top: options.Top = 10,
    metric: Annotated[
        ColourMetric,
        typer.Option(help="How to compare two histograms. A hellinger distance runs from 0 to 1."),
    ] = "hellinger",
    weights: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,...",
            help="How much each ring counts, from the middle outwards, and then the corners. "
            "[default: 2 for the middle, and 1 for the others]",
        ),
    ] = None,
    stop_below: Annotated[
        float | None,
        typer.Option(
            min=0,
            help="Go through the gallery in order, and stop at the first picture that is nearer "
            "than this. Later pictures are not ranked. [default: search them all]",
        ),
    ] = None,
    rings: _Rings = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """List the pictures that are nearest in colour to each query.

    The columns are query, rank, match and score. The score is a distance: 0 for equal histograms.
    """
    paths = list(filter(None, [queries, gallery]))
    shares = options.numbers(weights, float, "--weights")
    found = {path: ColourIndex.load(path) for path in paths if archive.is_archive(path)}
    sources = {path: open_source(path) for path in paths if path not in found}
    output.check_destinations(
        [out], [*found, *(file for each in sources.values() for file in each.files)]
    )
    rings = _rings(rings, list(found.values()))
    if shares and len(shares) != rings + 1:
        raise InputError(
            f"--weights needs {rings + 1} numbers: one for each ring, and one for the corners"
        )
    with options.computing_on(device, threads):
        found |= {path: _read(source, rings, skip_bad) for path, source in sources.items()}
        first = found[queries]
        among = found[paths[-1]]
        asked = first.histograms if gallery else None
        matches = among.search(
            asked, top, weights=shares or None, metric=metric, stop_below=stop_below
        )
    write_matches(out, matches, first.names, among.names)
