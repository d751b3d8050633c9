"""Timing calls one by one, and what a sample of latencies can and cannot say."""

import gc
import math
import time
from collections.abc import Callable

import numpy as np
from msgspec import Struct

from evalkit.tasks.speed.options import SpeedOptions

BUDGET_SECONDS = 3.0
WARMUP_SECONDS = 0.5
LEAST_WARMUP_CALLS = 2
LEAST_CALLS = 5
NOISY_SPREAD = 0.2  # the interquartile range, over the median
NOISY_DRIFT = 0.15  # the second half's median against the first's
NOISY_TAIL = 0.25  # the mean against the median


class Timing(Struct, frozen=True):
    batch_size: int
    first_call: float  # seconds; with --compile, mostly compiling
    warmup_calls: int
    seconds: np.ndarray  # of each timed call

    def fps(self) -> float:
        """Samples over total time. The mean of each call's rate would flatter a noisy run."""
        return self.batch_size * len(self.seconds) / float(self.seconds.sum())

    def percentile_ms(self, percent: int) -> float:
        """Undefined until at least one call can be expected to be slower."""
        if len(self.seconds) * (100 - percent) < 100:
            return math.nan
        return float(np.percentile(self.seconds, percent)) * 1000

    def noise(self) -> str | None:
        """Why the run was too unsteady to trust, if it was."""
        if len(self.seconds) < LEAST_CALLS:
            return None
        low, median, high = np.percentile(self.seconds, (25, 50, 75))
        early, late = (np.median(half) for half in np.array_split(self.seconds, 2))
        if (high - low) / median > NOISY_SPREAD:
            return f"the middle half of the calls spans {(high - low) / median:.0%} of the median"
        if abs(late / early - 1) > NOISY_DRIFT:
            return f"latency changed by {late / early - 1:+.0%} from the first half to the second"
        if (excess := self.seconds.mean() / median - 1) > NOISY_TAIL:
            return f"a few slow calls put the mean {excess:.0%} above the median"
        return None


def time_calls(
    call: Callable[[], object],
    synchronize: Callable[[], None],
    batch_size: int,
    options: SpeedOptions,
    progress: Callable[[float], None] = lambda share: None,
    clock: Callable[[], float] = time.perf_counter,
) -> Timing:
    def timed() -> float:
        synchronize()  # nothing earlier is still queued on the device...
        start = clock()
        call()
        synchronize()  # ...and nor is this call's work
        return clock() - start

    def repeat(count: int | None, least: int, budget: float, report: bool) -> list[float]:
        taken: list[float] = []
        total = 0.0
        while len(taken) < (least if count is None else count) or (
            count is None and total < budget
        ):
            taken.append(timed())
            total += taken[-1]
            if report:
                progress(min(total / budget if count is None else len(taken) / count, 1))
        return taken

    # A compiled model's first call is never among the timed ones, whatever --warmup says.
    first = [timed()] if options.compile else []
    warm = first + repeat(options.warmup, LEAST_WARMUP_CALLS, WARMUP_SECONDS, False)
    collecting = gc.isenabled()
    gc.disable()  # as timeit does
    try:
        seconds = repeat(options.iterations, LEAST_CALLS, options.seconds or BUDGET_SECONDS, True)
    finally:
        if collecting:
            gc.enable()
    return Timing(batch_size, [*warm, *seconds][0], len(warm), np.array(seconds))
