"""Ending a run well when a signal arrives."""

import os
import signal
import sys
from collections.abc import Callable
from types import FrameType

from evalkit.cli import statuses

HAS_ALARM = hasattr(signal, "alarm")


class Interrupted(BaseException):
    """A signal arrived. This is not a SystemExit, which a user's model might raise or catch."""


class SignalHandler:
    """Turns a signal into `Interrupted`, so that threads are stopped and unfinished files removed.

    A library can swallow any exception, as Cython's modules do while they load. So it is raised
    again every second until it arrives, and decides the status even if it never does. A second
    Ctrl-C raises nothing more, since that would break into the cleaning up after the first.
    """

    def __init__(self, work: Callable[..., object]) -> None:
        """Only a call of `work` is interrupted, so its caller can always catch `Interrupted`."""
        self.status = 0
        self._work_code = work.__code__
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._on_signal)

    def stop_repeating(self) -> None:
        """Cancel the next repeat, once the work has ended."""
        if self.status and HAS_ALARM:
            signal.alarm(0)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self.status and HAS_ALARM:
            return
        self.status = self.status or statuses.AFTER_SIGNAL + number
        self._interrupt(number, frame)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if HAS_ALARM:
            signal.signal(signal.SIGALRM, self._interrupt)
            signal.alarm(1)
        while frame is not None:
            if frame.f_code is self._work_code:
                raise Interrupted
            frame = frame.f_back


def refuse_on_bus_error(before_exit: Callable[[], None]) -> None:
    """End with a refusal, where reading a mapped file that was cut short would kill the process.

    A handler of the `signal` module runs only after the reading goes on, which it never does. So
    this one is given to the C library, and runs at once in the thread that was reading.
    """
    if sys.platform == "win32":  # it lets no one shorten a mapped file
        return
    import ctypes
    import threading

    is_ending = threading.Lock()  # several threads may be reading the file

    def refuse(number: int) -> None:
        is_ending.acquire()
        try:
            from evalkit.cli import console
            from evalkit.io.source import CHANGED_FIX

            console.error("an input file changed while evalkit was reading it.", CHANGED_FIX)
            before_exit()
        finally:
            os._exit(statuses.BAD_INPUT)

    handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(refuse)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(handler))  # only the C library will refer to it
    ctypes.CDLL(None).signal(signal.SIGBUS, handler)
