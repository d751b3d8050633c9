"""Timing calls one by one, and the statistics of their latencies."""

import gc
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from msgspec import Struct

from evalkit.tasks.speed.options import SpeedOptions

MS_PER_SECOND = 1000
BUDGET_SECONDS = 3.0
WARMUP_SECONDS = 0.5
LEAST_WARMUP_CALLS = 2
LEAST_CALLS = 5
# A run is noisy if one of these shares is exceeded.
NOISY_SPREAD = 0.2  # the interquartile range, over the median
NOISY_DRIFT = 0.15  # the change from the first half's median to the second's
NOISY_TAIL = 0.25  # how far the mean is above the median


class Timing(Struct, frozen=True):
    """The times of the calls at one batch size."""

    batch_size: int
    first_call: float  # seconds; with --compile, mostly compiling
    warmup_calls: int
    seconds: np.ndarray  # of each timed call

    def fps(self) -> float:
        """Samples over total time. The mean of each call's rate would flatter a noisy run."""
        return self.batch_size * len(self.seconds) / float(self.seconds.sum())

    def percentile_ms(self, percent: int) -> float:
        """A percentile of the latency, or NaN if the calls are too few for one to lie above it."""
        if len(self.seconds) * (100 - percent) < 100:
            return math.nan
        return float(np.percentile(self.seconds, percent)) * MS_PER_SECOND

    def noise(self) -> str | None:
        """Why the run was too unsteady to trust, or None if it was steady or too short to tell."""
        if len(self.seconds) < LEAST_CALLS:
            return None
        lower_quartile, median, upper_quartile = np.percentile(self.seconds, (25, 50, 75))
        spread = (upper_quartile - lower_quartile) / median
        if spread > NOISY_SPREAD:
            return f"the middle half of the calls spans {spread:.0%} of the median"
        first_half, second_half = np.array_split(self.seconds, 2)
        drift = np.median(second_half) / np.median(first_half) - 1
        if abs(drift) > NOISY_DRIFT:
            return f"latency changed by {drift:+.0%} from the first half to the second"
        tail = self.seconds.mean() / median - 1
        if tail > NOISY_TAIL:
            return f"a few slow calls put the mean {tail:.0%} above the median"
        return None


def _no_progress(share: float) -> None:
    """Takes the place of a progress display."""


def time_calls(
    call: Callable[[], object],
    synchronize: Callable[[], None],
    batch_size: int,
    options: SpeedOptions,
    progress: Callable[[float], None] = _no_progress,
    clock: Callable[[], float] = time.perf_counter,
) -> Timing:
    """Warm up, and then time each call by itself, for as long as the options say.

    `progress` is given the share of the timed calls that is done.
    """

    def time_one() -> float:
        synchronize()  # so that no earlier work is still queued on the device
        start = clock()
        call()
        synchronize()
        return clock() - start

    warmup = []
    if options.compile:  # the call that compiles is never a timed one, whatever --warmup says
        warmup.append(time_one())
    if options.warmup is None:
        warmup += _repeat_for(WARMUP_SECONDS, LEAST_WARMUP_CALLS, time_one)
    else:
        warmup += _repeat(options.warmup, time_one)

    with _no_garbage_collection():
        if options.iterations is None:
            budget = options.seconds or BUDGET_SECONDS
            seconds = _repeat_for(budget, LEAST_CALLS, time_one, progress)
        else:
            seconds = _repeat(options.iterations, time_one, progress)
    first_call = warmup[0] if warmup else seconds[0]
    return Timing(batch_size, first_call, len(warmup), np.array(seconds))


def _repeat(
    calls: int, time_one: Callable[[], float], progress: Callable[[float], None] = _no_progress
) -> list[float]:
    seconds = []
    for _ in range(calls):
        seconds.append(time_one())
        progress(len(seconds) / calls)
    return seconds


def _repeat_for(
    budget: float,
    least_calls: int,
    time_one: Callable[[], float],
    progress: Callable[[float], None] = _no_progress,
) -> list[float]:
    """Time calls until they have taken `budget` seconds, and there are at least `least_calls`."""
    seconds: list[float] = []
    total = 0.0
    while len(seconds) < least_calls or total < budget:
        seconds.append(time_one())
        total += seconds[-1]
        progress(min(total / budget, 1))
    return seconds


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Keep Python's garbage collector out of the timed calls, as timeit does."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
