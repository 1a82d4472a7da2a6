"""Score every case of a data set, in memory."""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpuhaus._backend.threads import for_each
from gpuhaus._core.progress import Counter, Progress, log
from gpuhaus.evaluation.cases import Case
from gpuhaus.evaluation.outcomes import Outcome, logged, settled
from gpuhaus.evaluation.scoring import Inspector, Overlay, score_case
from gpuhaus.evaluation.settings import Settings
from gpuhaus.io import output


@contextlib.contextmanager
def _drawing_into(folder: Path | None) -> Iterator[Inspector | None]:
    if folder is None:
        yield None
        return
    from gpuhaus.evaluation.figures import error_figure

    drawing = threading.Lock()  # Matplotlib's threads would share its fonts

    def draw(outcome: Outcome, overlay: Overlay) -> None:
        with drawing:
            if figure := error_figure(outcome, overlay, output.printable(outcome.name)):
                path = draft / f"{outcome.name.lstrip('./')}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                figure.savefig(path)

    with output.new_folder(folder) as draft:
        yield draw
    log.info(f"drew the errors into {folder}")


def score_cases(
    cases: Sequence[Case],
    settings: Settings | None = None,
    *,
    pictures: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> list[Outcome]:
    """Score every case of a data set, in parallel.

    Parameters
    ----------
    cases : list of Case
        The files to score, as from `find_cases`.
    settings : Settings, optional
        How to read and score them. By default, as ``gpuhaus masks`` does without options.
    pictures : path, optional
        A new folder, for a figure of each case's errors.
    progress : callable, optional
        Called with (cases done, cases in all).

    Returns
    -------
    list of Outcome
        One for each case, in order, for `write_tables`. A case that cannot be scored raises
        nothing: its outcome has an ``error``.

    Raises
    ------
    InputError
        If `pictures` cannot be made.

    Examples
    --------
    >>> score_cases([Case("a", [], [Path("a.png")])])[0].error
    'it has no prediction'
    """
    outcomes: dict[int, Outcome] = {}
    counter = Counter(progress, len(cases))

    def score(index: int) -> None:
        outcomes[index] = logged(score_case(cases[index], settings or Settings(), draw))
        counter.add(1)

    with _drawing_into(Path(pictures) if pictures else None) as draw:
        for_each(score, range(len(cases)))
    return settled([outcomes[index] for index in range(len(cases))])
