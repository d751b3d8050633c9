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
BUSY_SHARE = 0.2  # of the run's time. One waiting thread holds up all the others
LEAST_SECONDS = 0.05  # any process loses a time slice now and then


class Waits(NamedTuple):
    """A reading of the counters. Times are in seconds."""

    clock: float
    queued: dict[str, float]  # by thread: ready to run, while its core ran something else
    throttled: float  # stopped, because the container had used up its quota
    stolen: float  # for each core: given to other virtual machines
    load: float = 0.0  # the load average, on a system that has none of the counters


def read_waits() -> Waits:
    queued = {}
    for file in PROC.glob("self/task/*/schedstat"):
        with suppress(OSError):  # the thread has ended
            queued[file.parent.name] = int(file.read_text().split()[1]) / 1e9
    load = os.getloadavg()[0] if not queued and hasattr(os, "getloadavg") else 0.0
    throttled = max(map(_throttled_seconds, control_groups()), default=0.0)
    return Waits(time.perf_counter(), queued, throttled, _stolen_seconds(), load)


def _throttled_seconds(group: Path) -> float:
    with suppress(OSError):
        if found := re.search(r"throttled_(usec|time) (\d+)", (group / "cpu.stat").read_text()):
            return int(found[2]) / (1e6 if found[1] == "usec" else 1e9)
    return 0.0


def _stolen_seconds() -> float:
    with suppress(OSError):
        cores = {f"cpu{n}" for n in allowed_cores()}
        rows = map(str.split, (PROC / "stat").read_text().splitlines())
        ticks = sum(int(row[8]) for row in rows if len(row) > 8 and row[0] in cores)
        return ticks / os.sysconf("SC_CLK_TCK") / len(cores)
    return 0.0


def competition(before: Waits, after: Waits, threads: int) -> str | None:
    """What held up the run between two readings and what to do about it, or None."""
    seconds, cores = after.clock - before.clock, usable_cores()
    queued = sum(now - before.queued.get(thread, 0) for thread, now in after.queued.items())
    throttled, stolen = after.throttled - before.throttled, after.stolen - before.stolen
    fix = "Time it on an idle machine, or with fewer --threads."
    if threads > max(cores, 1):
        fix = f"It has {threads} threads for {cores:g} cores: pass --threads {max(int(cores), 1)}."
    for lost, cause in (
        (throttled, "the container's CPU quota stopped it"),
        (queued, "its threads waited for a core"),
        (stolen, "other virtual machines had its cores"),
    ):
        if lost > max(BUSY_SHARE * seconds, LEAST_SECONDS):
            return f"In a run of {seconds:.2f} s, {cause} for {lost:.2f} s in all. {fix}"
    if after.load > cores + threads:
        return f"The load average is {after.load:.1f}, on {cores:g} cores. {fix}"
    return None
