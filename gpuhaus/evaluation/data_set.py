"""Score every case of a data set, in memory."""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus._core.progress import Counter, Progress, log
from gpuhaus.evaluation.cases import Case
from gpuhaus.evaluation.scoring import Inspector, Outcome, Settings, logged, score_case
from gpuhaus.io import output


@contextlib.contextmanager
def _drawing_into(folder: Path | None) -> Iterator[Inspector | None]:
    if folder is None:
        yield None
        return
    from gpuhaus.evaluation.figures import error_figure

    drawing = threading.Lock()  # Matplotlib's threads would share its fonts

    def draw(outcome: Outcome, prediction: np.ndarray, reference: np.ndarray) -> None:
        with drawing:
            if figure := error_figure(
                outcome, prediction, reference, output.printable(outcome.name)
            ):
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
    """The outcome of each of `find_cases`, in parallel. `pictures` is a new folder for figures."""
    outcomes: dict[int, Outcome] = {}
    counter = Counter(progress, len(cases))

    def score(index: int) -> None:
        outcomes[index] = logged(score_case(cases[index], settings or Settings(), draw))
        counter.add(1)

    with _drawing_into(Path(pictures) if pictures else None) as draw:
        for_each(score, range(len(cases)))
    return [outcomes[index] for index in range(len(cases))]
