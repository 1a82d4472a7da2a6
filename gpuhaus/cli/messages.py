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
    named = ", ".join(map(str, items[:_MOST_NAMED]))
    if len(items) > _MOST_NAMED:
        return f"{named} and {len(items) - _MOST_NAMED} more"
    return named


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
    log = logging.getLogger("gpuhaus")
    handler = _EachNoticeOnce()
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
        yield _LineReporter(doing)
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with contextlib.ExitStack() as stack:
        if not _bars:  # a terminal has one live display, which nested stages share
            bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            _bars.append(stack.enter_context(bar))
            stack.callback(_bars.clear)
        bar = _bars[0]
        task = _bars[0].add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


class _LineReporter:
    """Says now and then how far the current stage is, and how long it has left."""

    def __init__(self, doing: str) -> None:
        self._doing = doing
        self._said_at = self._started_at = time.monotonic()
        self._done_at_start = 0  # a resumed job does not start from 0
        self._done = 0
        self._total: int | None = None

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if total != self._total or done < self._done:  # another stage
            self._started_at = now
            self._done_at_start = done
        self._done = done
        self._total = total
        if done > self._done_at_start and now - self._said_at >= _SECONDS_BETWEEN_LINES:
            self._said_at = now
            left = (now - self._started_at) * (total - done) / (done - self._done_at_start)
            share = f"{done:,} of {total:,} ({done / total:.0%})"
            say(f"{self._doing}: {share}, about {left:,.0f} s left")
