"""How the `evalkit` process begins and ends."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from evalkit.cli.stale_outputs import existing_outputs, mark_stale
from evalkit.options.commands import COMMANDS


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
                signal.signal(number, self._begin)

    def _begin(self, number: int, frame: object) -> NoReturn:
        self.status = self.status or 128 + number
        if hasattr(signal, "alarm"):
            signal.signal(signal.SIGALRM, self._begin)
            signal.alarm(1)
        raise Interrupted

    def arrived(self) -> None:
        if self.status and hasattr(signal, "alarm"):
            signal.alarm(0)


def _reopen_closed_streams() -> None:
    """After `>&-` the run still writes its files and gives its status."""
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w"))


def main() -> NoReturn:
    signals = _SignalHandler()
    _reopen_closed_streams()
    status, outputs = 0, existing_outputs(sys.argv[1:])
    try:
        gc.disable()  # an evaluation makes few cycles, and is soon over
        from evalkit.cli.program import ALL_COMMANDS, program
        from evalkit.tasks.base import tasks_of

        name = "".join(sys.argv[1:2])
        if name in COMMANDS and tasks_of(name)[0].runs_user_code:
            gc.enable()
        else:
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no matrix product needs more
        # Declaring commands that will not run takes a noticeable part of a short run.
        program([name] if name in ALL_COMMANDS else ALL_COMMANDS)(prog_name="evalkit")
    except SystemExit as ending:
        status = int(ending.code or 0)
    except Interrupted:
        pass
    signals.arrived()
    if status in (2, 3) and os.environ.get("RANK", "0") == "0":
        mark_stale(outputs, sys.argv[1:], status)
    if signals.status:
        # An interrupt within the thread pool can leave a lock held, and exit() would wait for it.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(signals.status)
    gc.freeze()  # Python would search all modules for cycles on its way out
    sys.exit(status)
