"""A progress bar on standard error, which appears only once a run has proved to be long."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from evalkit.compute.runtime import Progress
from evalkit.render.tables.metrics import printable

QUIET_SECONDS = 0.7


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[Progress]:
    due = (
        time.monotonic() + QUIET_SECONDS
        if shown and sys.stderr and sys.stderr.isatty()
        else float("inf")
    )
    bar: Any = None

    def advance(stage: str, done: int, total: int) -> None:
        nonlocal bar, due
        if time.monotonic() < due:
            return
        due = time.monotonic() + 0.1
        if bar is None:
            bar = stack.enter_context(_new_bar())
            bar.add_task("")
        bar.update(0, description=printable(stage)[-40:], completed=done, total=total, refresh=True)

    with ExitStack() as stack:
        yield advance


def _new_bar() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        console=Console(file=sys.stderr),
        auto_refresh=False,  # no thread: models are timed while it shows
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
