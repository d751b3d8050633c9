"""How the `evalkit` process begins and ends."""

import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from evalkit.cli.tuning import tune_process

ONLY_EVALUATE = (["classify"], ["detect"], ["segment"])


def _end(number: int, frame: object) -> NoReturn:
    """Unwind, so that workers are stopped and unfinished files removed, and say nothing."""
    raise Ended(128 + number)


class Ended(BaseException):
    """By a signal. It is no SystemExit, which a user's model might raise or catch."""


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _end)
    quickly = (
        sys.argv[1:2] in ONLY_EVALUATE
    )  # `speed` runs a user's code, so it ends as Python does
    status = 0
    try:
        if quickly:
            tune_process()
        from evalkit.cli.program import COMMANDS, program

        # Declaring commands that will not run takes a noticeable part of a short run.
        program([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)(
            prog_name="evalkit"
        )
    except SystemExit as ending:
        status = int(ending.code or 0)
    except Ended as ending:
        status = ending.args[0]
    if not quickly:
        sys.exit(status)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)  # taking NumPy and torch apart would add a tenth to the run
