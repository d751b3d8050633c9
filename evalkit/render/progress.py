"""A progress bar on standard error, which appears only once a run has proved to be long."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from evalkit.compute.runtime import Progress
from evalkit.render.tables.metrics import printable

QUIET_SECONDS = 0.7  # before the bar appears
REDRAW_SECONDS = 0.1
LONGEST_STAGE = 40  # characters


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[Progress]:
    """Gives a function to report progress to. It draws only if standard error is a terminal."""
    next_draw = math.inf
    if shown and sys.stderr and sys.stderr.isatty():
        next_draw = time.monotonic() + QUIET_SECONDS
    bar: Any = None

    def advance(stage: str, done: int, total: int) -> None:
        nonlocal bar, next_draw
        if time.monotonic() < next_draw:
            return
        next_draw = time.monotonic() + REDRAW_SECONDS
        if bar is None:
            bar = stack.enter_context(_new_bar())
            bar.add_task("")
        description = printable(stage)[-LONGEST_STAGE:]
        bar.update(0, description=description, completed=done, total=total, refresh=True)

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
