"""The timing logic, with a clock that only the fake model advances."""

import gc
import math

import numpy as np
import pytest

from evalkit.tasks.speed.options import SpeedOptions
from evalkit.tasks.speed.timing import Timing, time_calls


class Device:
    """Work is queued at once, and takes its time only when it is waited for."""

    def __init__(self, *durations):
        self.durations, self.now, self.queued, self.log = list(durations), 0.0, 99.0, []

    def call(self):
        self.log.append("call")
        self.queued += self.durations.pop(0) if len(self.durations) > 1 else self.durations[0]

    def synchronize(self):
        self.log.append("sync")
        self.now, self.queued = self.now + self.queued, 0.0

    def clock(self):
        self.log.append("clock")
        return self.now

    def time(self, batch_size=1, **options):
        return time_calls(
            self.call, self.synchronize, batch_size, SpeedOptions(**options), clock=self.clock
        )


def test_each_call_lies_between_two_synchronisations():
    device = Device(0.25)
    assert device.time(warmup=0, iterations=2).seconds.tolist() == [0.25, 0.25]
    assert device.log == ["sync", "clock", "call", "sync", "clock"] * 2
    assert gc.isenabled()


def test_warm_up_is_left_out_and_fps_is_samples_over_total_time():
    timing = Device(9, 9, 1, 3).time(batch_size=8, warmup=2, iterations=2)
    assert (timing.seconds.tolist(), timing.fps()) == ([1, 3], 4)


def test_the_default_is_a_time_budget_with_a_least_number_of_calls():
    timing = Device(0.125).time()
    assert (timing.warmup_calls, len(timing.seconds)) == (4, 24)
    assert len(Device(0.125).time(seconds=1).seconds) == 8
    assert len(Device(60).time().seconds) == 5


def test_compiling_is_reported_apart_even_without_warm_up():
    timing = Device(30, 1).time(compile=True, warmup=0, iterations=3)
    assert (timing.first_call, timing.seconds.tolist()) == (30, [1, 1, 1])


@pytest.mark.parametrize(("percent", "least"), [(50, 2), (90, 10), (95, 20), (99, 100)])
def test_a_percentile_needs_enough_calls(percent, least):
    def of(count):
        return Timing(1, 0, 0, np.arange(count) / 1000).percentile_ms(percent)

    assert math.isnan(of(least - 1))
    assert of(least) == pytest.approx((least - 1) * percent / 100)


@pytest.mark.parametrize(
    ("seconds", "said"),
    [
        ([1, 1.02] * 10, None),
        ([1, 2] * 10, "middle half"),
        ([1] * 10 + [1.18] * 10, "+18%"),
        ([1] * 19 + [30], "slow calls"),
    ],
)
def test_noise(seconds, said):
    noise = Timing(1, 0, 0, np.array(seconds, float)).noise()
    assert noise is None if said is None else said in noise
