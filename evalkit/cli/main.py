"""How the `evalkit` process begins and ends."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from evalkit.cli import statuses
from evalkit.cli.stale_outputs import existing_outputs, mark_stale
from evalkit.options.commands import COMMANDS, PREDICT


class Interrupted(BaseException):
    """A signal arrived. This is not a SystemExit, which a user's model might raise or catch."""


class _SignalHandler:
    """Turns a signal into `Interrupted`, so that threads are stopped and unfinished files removed.

    A library can swallow any exception, as Cython's modules do while they load. So it is raised
    again every second until it arrives, and decides the status even if it never does.
    """

    def __init__(self) -> None:
        self.status = 0
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._interrupt)

    def _interrupt(self, number: int, frame: object) -> NoReturn:
        self.status = self.status or statuses.AFTER_SIGNAL + number
        if hasattr(signal, "alarm"):
            signal.signal(signal.SIGALRM, self._interrupt)
            signal.alarm(1)
        raise Interrupted

    def stop_repeating(self) -> None:
        if self.status and hasattr(signal, "alarm"):
            signal.alarm(0)


def _reopen_closed_streams() -> None:
    """Replace a stream that `>&-` has closed, so that the run still writes its files."""
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w"))


def _run_command(name: str) -> None:
    """Build the program and run it. Typer ends with SystemExit."""
    gc.disable()  # an evaluation makes few cycles, and is soon over
    from evalkit.cli.program import ALL_COMMANDS, program
    from evalkit.tasks.base import tasks_of

    if name == PREDICT or (name in COMMANDS and tasks_of(name)[0].runs_user_code):
        gc.enable()
    else:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no matrix product needs more
    # Declaring commands that will not run takes a noticeable part of a short run.
    commands = [name] if name in ALL_COMMANDS else ALL_COMMANDS
    program(commands)(prog_name="evalkit")


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its status."""
    signals = _SignalHandler()
    _reopen_closed_streams()
    arguments = sys.argv[1:]
    old_outputs = existing_outputs(arguments)
    status = statuses.DONE
    try:
        _run_command(arguments[0] if arguments else "")
    except SystemExit as ending:
        status = int(ending.code or 0)
    except Interrupted:
        pass
    signals.stop_repeating()

    is_first_rank = os.environ.get("RANK", "0") == "0"
    if status in (statuses.BAD_INPUT, statuses.BUG) and is_first_rank:
        mark_stale(old_outputs, arguments, status)
    if signals.status:
        # An interrupt within the thread pool can leave a lock held, and exit() would wait for it.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(signals.status)
    gc.freeze()  # Python would search all modules for cycles on its way out
    sys.exit(status)
