"""Whether a timing had the cores to itself.

On a loaded machine all calls can be equally slow, so their spread shows nothing. Linux counts the
time for which a process was ready to run and could not, and that is read here.
"""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evalkit.compute.threads import allowed_cores, control_groups, usable_cores

PROC = Path("/proc")
# A run was held up if it lost more than this share of its time. The waits of all threads are added,
# since one waiting thread holds up the others.
BUSY_SHARE = 0.2
LEAST_SECONDS = 0.05  # a shorter loss is ignored: any process loses a time slice now and then
STEAL_COLUMN = 8  # in a core's row of /proc/stat


class Waits(NamedTuple):
    """A reading of the counters. Times are in seconds."""

    clock: float
    queued: dict[str, float]  # by thread: ready to run, while its core ran something else
    throttled: float  # stopped, because the container had used up its quota
    stolen: float  # for each core: given to other virtual machines
    load: float = 0.0  # the load average, on a system that has none of the counters


def read_waits() -> Waits:
    """Read the counters now. One that this system lacks is 0."""
    queued = _queued_seconds()
    load = 0.0
    if not queued and hasattr(os, "getloadavg"):
        load = os.getloadavg()[0]
    throttled = max(map(_throttled_seconds, control_groups()), default=0.0)
    return Waits(time.perf_counter(), queued, throttled, _stolen_seconds(), load)


def competition(before: Waits, after: Waits, threads: int) -> str | None:
    """What held up the run between two readings and what to do about it, or None if nothing did."""
    cores = usable_cores()
    fix = "Time it on an idle machine, or with fewer --threads."
    if threads > max(cores, 1):
        fix = f"It has {threads} threads for {cores:g} cores: pass --threads {max(int(cores), 1)}."

    seconds = after.clock - before.clock
    queued = sum(total - before.queued.get(thread, 0) for thread, total in after.queued.items())
    losses = {
        "the container's CPU quota stopped it": after.throttled - before.throttled,
        "its threads waited for a core": queued,
        "other virtual machines had its cores": after.stolen - before.stolen,
    }
    for cause, lost in losses.items():
        if lost > max(BUSY_SHARE * seconds, LEAST_SECONDS):
            return f"In a run of {seconds:.2f} s, {cause} for {lost:.2f} s in all. {fix}"
    if after.load > cores + threads:
        return f"The load average is {after.load:.1f}, on {cores:g} cores. {fix}"
    return None


def _queued_seconds() -> dict[str, float]:
    queued = {}
    for file in PROC.glob("self/task/*/schedstat"):
        with suppress(OSError):  # the thread has ended
            nanoseconds = int(file.read_text().split()[1])
            queued[file.parent.name] = nanoseconds / 1e9
    return queued


def _throttled_seconds(group: Path) -> float:
    with suppress(OSError):
        statistics = (group / "cpu.stat").read_text()
        if microseconds := re.search(r"throttled_usec (\d+)", statistics):  # cgroup v2
            return int(microseconds[1]) / 1e6
        if nanoseconds := re.search(r"throttled_time (\d+)", statistics):  # cgroup v1
            return int(nanoseconds[1]) / 1e9
    return 0.0


def _stolen_seconds() -> float:
    with suppress(OSError):
        cores = {f"cpu{n}" for n in allowed_cores()}
        ticks = 0
        for line in (PROC / "stat").read_text().splitlines():
            row = line.split()
            if len(row) > STEAL_COLUMN and row[0] in cores:
                ticks += int(row[STEAL_COLUMN])
        return ticks / os.sysconf("SC_CLK_TCK") / len(cores)
    return 0.0
