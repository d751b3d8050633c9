"""Ranks acted by threads, so that a test across ranks need not start torch several times."""

import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cached_property, partial
from unittest.mock import patch

from msgspec.json import encode

from commands import as_written
from evalkit.compute.ranks import ProcessGroup
from evalkit.compute.runtime import Runtime
from evalkit.pipeline.run import run


class ThreadRank(ProcessGroup):
    """Its messages go through a list, in place of a socket. `sent` counts their bytes."""

    def __init__(self, rank, slots, barrier):
        self.rank = rank
        self.size = len(slots)
        self.sent = 0
        self._slots = slots
        self._barrier = barrier
        self._failure = None

    def _swap_messages(self, outgoing):
        self._slots[self.rank] = outgoing
        distinct = {id(message): message for message in outgoing}  # one for all ranks counts once
        self.sent += sum(map(len, distinct.values()))
        self._barrier.wait()
        incoming = [messages[self.rank] for messages in self._slots]
        self._barrier.wait()
        return incoming


def on_ranks(size, work):
    """What `work(ranks)` gives on each rank. An error of the first rank is raised."""
    slots, barrier = [None] * size, threading.Barrier(size, timeout=20)
    # Before Python 3.12 a cached property has one lock for all instances, and so for all ranks.
    unlocked = property(lambda self: nullcontext(), lambda self, lock: vars(self).update(lock=lock))
    with (
        patch.object(cached_property, "lock", unlocked, create=True),
        ThreadPoolExecutor(size) as pool,
    ):
        futures = [
            pool.submit(contextvars.copy_context().run, work, ThreadRank(n, slots, barrier))
            for n in range(size)
        ]
    return [future.result() for future in futures]


def report_on_ranks(size, *arguments, status=0):
    """The command's report, which all ranks must agree on; and the bytes that they sent."""
    sent = []

    def on_one(job, runtime, ranks):
        finished = run(job, Runtime(runtime.device, runtime.backend, ranks=ranks))
        sent.append(ranks.sent)
        return finished

    def on_all(job, runtime):
        first, *others = on_ranks(size, partial(on_one, job, runtime))
        assert all(encode(other.report) == encode(first.report) for other in others)
        return first

    with patch("evalkit.cli.run.run", on_all):
        return as_written(*arguments, status=status), sum(sent)
