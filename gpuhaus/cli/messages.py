"""Decisions and progress, on stderr."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

from gpuhaus._core.progress import Progress
from gpuhaus.io import output

_SECONDS_BETWEEN_LINES = 30
_MOST_NAMED = 8

_bars: list[Any] = []


def some_of(items: Sequence[object]) -> str:
    """The first few of a list, and how many more there are."""
    more = f" and {len(items) - _MOST_NAMED} more" * (len(items) > _MOST_NAMED)
    return ", ".join(map(str, items[:_MOST_NAMED])) + more


def say(text: str) -> None:
    """Tell the user one line."""
    print(f"gpuhaus: {output.printable(text)}", file=sys.stderr, flush=True)


class _EachNoticeOnce(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.said:
            self.said.add(text)
            say(text)


@contextlib.contextmanager
def showing_notices() -> Iterator[None]:
    """Show what the library logs, such as that it is compiling."""
    log, handler = logging.getLogger("gpuhaus"), _EachNoticeOnce()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextlib.contextmanager
def progress(doing: str) -> Iterator[Progress]:
    """A bar on a terminal; in a log file, a line now and then."""
    if not sys.stderr.isatty():
        yield _line_reporter(doing)
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with contextlib.ExitStack() as stack:
        if not _bars:  # a terminal has one live display, which nested stages share
            bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            _bars.append(stack.enter_context(bar))
            stack.callback(_bars.clear)
        bar, task = _bars[0], _bars[0].add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _line_reporter(doing: str) -> Progress:
    first: list[tuple[float, int]] = []  # a resumed job does not start from 0
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        now = time.monotonic()
        first[:] = first or [(now, done)]
        ((started, before),) = first
        if done > before and now - last >= _SECONDS_BETWEEN_LINES:
            last, left = now, (now - started) * (total - done) / (done - before)
            say(f"{doing}: {done:,} of {total:,} ({done / total:.0%}), about {left:,.0f} s left")

    return report
