"""How many threads a run may use, and running independent tasks on them."""

import functools
import math
import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, Generic, TypeVar

from evalkit.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

SETTING = "EVALKIT_THREADS"
MOST_BY_DEFAULT = 16
MOST_THREADS = 1024
LONGEST_SETTING = 8  # digits. int() raises an error for a very long number
QUEUED_PER_THREAD = 4
LARGE_BLOCK_BYTES = 16 << 20
CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
# The files that hold a quota and its period, in version 2 and version 1 of control groups.
QUOTA_FILES = (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])


def thread_count() -> int:
    """Return the value of EVALKIT_THREADS, or else a thread for each usable core."""
    setting = os.environ.get(SETTING, "").strip()
    if not setting:
        return max(math.ceil(min(usable_cores(), MOST_BY_DEFAULT)), 1)
    is_number = setting.isdecimal() and len(setting) <= LONGEST_SETTING
    if not (is_number and 1 <= int(setting) <= MOST_THREADS):
        fix = f"Set it to a number from 1 to {MOST_THREADS}, or unset it."
        raise InputError(f"{SETTING} is '{setting}'.", fix=fix)
    return int(setting)


def allowed_cores() -> set[int]:
    """Return the numbers of the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def usable_cores() -> float:
    """Count the allowed cores, within a container's quota. That may be a fraction of a core."""
    return min(len(allowed_cores()), cpu_quota(CGROUPS, OWN_CGROUPS))


@functools.cache
def cpu_quota(root: Path, memberships: Path) -> float:
    """Return the lowest limit, in cores, of this process's control group and those above it."""
    return min(map(_quota_in, control_groups(root, memberships)), default=math.inf)


def control_groups(root: Path = CGROUPS, memberships: Path = OWN_CGROUPS) -> list[Path]:
    """List the folders of the control groups that can limit this process's CPU time."""
    folders = []
    with suppress(OSError, ValueError):  # only Linux has control groups
        for line in memberships.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers:  # version 2
                top = root
            elif "cpu" in controllers.split(","):  # version 1
                top = root / "cpu"
            else:
                continue
            group = PurePosixPath(path.lstrip("/"))
            folders += [top / level for level in (group, *group.parents)]
    return folders


def _quota_in(folder: Path) -> float:
    for names in QUOTA_FILES:
        with suppress(OSError, ValueError):  # no limit is written as "max", or as -1
            text = " ".join((folder / name).read_text() for name in names)
            quota, period = map(int, text.split())
            return quota / period if quota > 0 else math.inf
    return math.inf


def map_on_threads(
    work: Callable[[Item], Result], tasks: Sequence[Item], threads: int
) -> Iterator[Result]:
    """Yield the results in order. Few tasks are queued, so that an interrupt ends it promptly."""
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise the arrays
    # of each task come fresh from the system, at the price of a fault for every page.
    bytes(LARGE_BLOCK_BYTES)
    if threads < 2 or len(tasks) < 2:
        yield from map(work, tasks)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    queued: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            queued.append(pool.submit(work, task))
            if len(queued) >= QUEUED_PER_THREAD * threads:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class unlocked_cached_property(Generic[Result]):
    """A cached property for objects that threads do not share.

    Before Python 3.12, `functools.cached_property` has one lock for all instances of a class, so
    resamples on different threads would take turns.
    """

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type) -> Result:
        value = self._compute(instance)
        vars(instance)[self._compute.__name__] = value
        return value


class _ThreadsMessages:
    """Stands in a warning filter for a regular expression. It matches only in one thread."""

    def __init__(self, start: str) -> None:
        self.pattern = start
        self.thread: int | None = threading.get_ident()

    def match(self, message: str) -> bool:
        return threading.get_ident() == self.thread and message.startswith(self.pattern)


@contextmanager
def ignoring_warnings(category: type[Warning] = Warning, start: str = "") -> Iterator[None]:
    """Hide this thread's warnings of a category, whose messages begin with `start`.

    `warnings.catch_warnings` swaps the filters of the whole process. Where two threads overlap in
    it, the later one puts back the other's filter, which then stays for good.
    """
    messages = _ThreadsMessages(start)
    entry = ("ignore", messages, category, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        messages.thread = None  # other code may have copied the filters meanwhile
        with suppress(ValueError):
            filters.remove(entry)
