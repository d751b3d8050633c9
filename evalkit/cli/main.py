"""How the `evalkit` process begins and ends."""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from evalkit.cli import statuses
from evalkit.cli.signals import Interrupted, SignalHandler, refuse_on_bus_error
from evalkit.cli.stale_outputs import existing_outputs, mark_stale
from evalkit.options.commands import COMMANDS, INIT, PREDICT

# A short run then never searches for cycles, and a long one does not pile them up.
OBJECTS_BETWEEN_COLLECTIONS = 500_000


def _reopen_closed_streams() -> None:
    """Replace a stream that `>&-` has closed, so that the run still writes its files."""
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w"))


def _run_command(name: str, mark_refused: Callable[[], None]) -> None:
    """Build the program and run it. Typer ends with SystemExit."""
    usual_thresholds = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    from evalkit.cli.program import ALL_COMMANDS, program
    from evalkit.tasks.base import tasks_of

    if name in (PREDICT, INIT) or (name in COMMANDS and tasks_of(name)[0].runs_user_code):
        gc.set_threshold(*usual_thresholds)
    else:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no matrix product needs more
        # With its own allocator, Arrow would keep the memory that NumPy needs next.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        refuse_on_bus_error(mark_refused)
    # Declaring commands that will not run takes a noticeable part of a short run.
    commands = [name] if name in ALL_COMMANDS else ALL_COMMANDS
    program(commands)(prog_name="evalkit")


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its status."""
    signals = SignalHandler(_run_command)
    _reopen_closed_streams()
    arguments = sys.argv[1:]
    is_first_rank = os.environ.get("RANK", "0") == "0"
    old_outputs = existing_outputs(arguments) if is_first_rank else {}
    mark_refused = partial(mark_stale, old_outputs, arguments, statuses.BAD_INPUT)
    status = statuses.DONE
    try:
        _run_command(arguments[0] if arguments else "", mark_refused)
    except SystemExit as ending:
        status = int(ending.code or 0)
    except Interrupted:
        pass
    signals.stop_repeating()

    if status in (statuses.BAD_INPUT, statuses.BUG):
        mark_stale(old_outputs, arguments, status)
    if signals.status:
        # An interrupt within the thread pool can leave a lock held, and exit() would wait for it.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(signals.status)
    gc.freeze()  # Python would search all modules for cycles on its way out
    sys.exit(status)
