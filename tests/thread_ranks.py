"""Ranks acted by threads, so that a test across ranks need not start torch several times."""

import contextvars
import pickle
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
    """What it exchanges is pickled, as between processes. `sent` counts the bytes."""

    def __init__(self, rank, slots, barrier):
        self.rank, self.size, self.sent = rank, len(slots), 0
        self._slots, self._barrier, self._failure = slots, barrier, None

    def exchange(self, value):
        self._slots[self.rank] = pickle.dumps(value)
        self.sent += len(self._slots[self.rank])
        self._barrier.wait()
        values = list(map(pickle.loads, self._slots))
        self._barrier.wait()
        return values

    def deal(self, step, values):
        others = [None if n == self.rank else value for n, value in enumerate(values)]
        received = [theirs[self.rank] for theirs in self.gather(step, others)]
        received[self.rank] = values[self.rank]
        return received

    def total(self, step, counts):
        first, *others = self.gather((step, counts.shape, counts.dtype.str), counts)
        return sum(others, first)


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
