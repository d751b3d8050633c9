"""Sharing tasks with forked processes, which start at once and inherit all loaded data.

multiprocessing would cost more to import and start than it saves on a half-second run. Workers
are only ever a short cut: whatever one fails to deliver, the parent does itself, so errors are
raised in the parent, in task order, and a machine without `fork` needs no other path.
"""

import os
import pickle
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Generic, NoReturn, Self, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

MOST_TICKETS = 256  # a ticket is one byte, so reading it from the shared pipe is atomic
TASKS_WORTH_A_FORK = 8
ENDINGS = (signal.SIGINT, signal.SIGTERM)


class Job(Generic[Task, Result]):
    """`[work(task) for task in tasks]`, begun in the background. Use it in a `with` block."""

    def __init__(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        processes: int,
        progress: Callable[[int], None],
    ) -> None:
        self._work, self._tasks, self._progress = work, tasks, progress
        self._workers: dict[int, IO[bytes]] = {}  # process id -> the file of its results
        self._tickets: int | None = None
        self._tasks_per_ticket = -(-len(tasks) // MOST_TICKETS)
        helpers = min(processes - 1, len(tasks) // TASKS_WORTH_A_FORK)
        if helpers > 0 and hasattr(os, "fork"):
            try:
                self._fork(helpers)
            except OSError:  # the parent does their share
                pass
            except BaseException:  # an interrupt, before there is a `with` block to leave
                self.__exit__()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for pid, spool in self._workers.items():
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            spool.close()
        self._workers = {}
        if self._tickets is not None:
            os.close(self._tickets)
            self._tickets = None

    def results(self) -> list[Result]:
        done: dict[int, Result] = {}
        for number, result in self._claim_and_work():
            done[number] = result
            self._progress(number + 1)
        for pid in list(self._workers):
            os.waitpid(pid, 0)
            with self._workers.pop(pid) as spool, suppress(EOFError, pickle.UnpicklingError):
                spool.seek(0)
                while True:
                    number, done[number] = pickle.load(spool)
        for number, task in enumerate(self._tasks):
            if number not in done:
                done[number] = self._work(task)
                self._progress(number + 1)
        return [done[number] for number in range(len(self._tasks))]

    def _fork(self, helpers: int) -> None:
        self._tickets, dispenser = os.pipe()
        os.write(dispenser, bytes(range(MOST_TICKETS)))
        os.close(dispenser)
        parent = os.getpid()
        for _ in range(helpers):
            spool = _anonymous_file()
            with warnings.catch_warnings(), _signals_held():
                # The other threads belong to BLAS or CUDA, which workers do not use.
                warnings.simplefilter("ignore", DeprecationWarning)
                if (pid := os.fork()) == 0:
                    self._serve(spool, parent)
                self._workers[pid] = spool

    def _serve(self, spool: IO[bytes], parent: int) -> NoReturn:
        try:
            for number in ENDINGS:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
            for delivery in self._claim_and_work():
                if os.getppid() != parent:
                    break
                pickle.dump(delivery, spool, pickle.HIGHEST_PROTOCOL)
            spool.flush()
        finally:
            os._exit(0)

    def _claim_and_work(self) -> Iterator[tuple[int, Result]]:
        while self._tickets is not None and (ticket := os.read(self._tickets, 1)):
            first = ticket[0] * self._tasks_per_ticket
            for number in range(first, min(first + self._tasks_per_ticket, len(self._tasks))):
                try:
                    result = self._work(self._tasks[number])
                except Exception:  # `results` meets it again; meanwhile, stop the others
                    os.read(self._tickets, MOST_TICKETS)
                    return
                yield number, result


@contextmanager
def _signals_held() -> Iterator[None]:
    """Python drops an exception that a signal raises inside the hooks that run around a fork."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _anonymous_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("evalkit"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()
