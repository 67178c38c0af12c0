"""Progress on standard error: a bar on a terminal, plain lines elsewhere."""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 5.0

Advance = Callable[[int, int], None]
"""Takes the numbers of completed and of failed cases."""


@contextlib.contextmanager
def showing_progress(label: str, total: int, done_before: int, unit: str = "cases") -> Iterator[Advance]:
    on_terminal = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
    with _bar(label, total, done_before) if on_terminal else _lines(label, total, done_before, unit) as advance:
        yield advance


@contextlib.contextmanager
def _bar(label: str, total: int, done_before: int) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[failed]}", style="red"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total, completed=done_before, failed="")
        yield lambda done, failed: bar.update(
            task, completed=done_before + done + failed, failed=f"{failed} failed" if failed else ""
        )


@contextlib.contextmanager
def _lines(label: str, total: int, done_before: int, unit: str) -> Iterator[Advance]:
    started = last_line = time.monotonic()

    def advance(done: int, failed: int) -> None:
        nonlocal last_line
        ended, moment = done_before + done + failed, time.monotonic()
        if ended == total or moment - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = moment
            rate = (done + failed) / max(moment - started, 1e-6)
            log.info("%s: %d/%d %s, %d failed, %.1f a second", label, ended, total, unit, failed, rate)

    yield advance
