"""Ranks acted by threads, so that a test across ranks need not start torch several times."""

import contextvars
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

from evalkit.compute.ranks import ProcessGroup
from contextlib import nullcontext
from functools import cached_property
from unittest.mock import patch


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
    unlocked = property(lambda self: nullcontext(), lambda self, lock: None)
    with patch.object(cached_property, "lock", unlocked, create=True), ThreadPoolExecutor(size) as pool:
        futures = [
            pool.submit(contextvars.copy_context().run, work, ThreadRank(n, slots, barrier))
            for n in range(size)
        ]
    return [future.result() for future in futures]
