"""How much memory this process can still take, by the machine's and its containers' limits."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _CgroupVersion(NamedTuple):
    """Where one version of Linux's control groups keeps its figures."""

    mount: str
    limit_file: str
    usage_key: str  # in memory.stat: the memory in use, without the cache that can be freed


CGROUP_V1 = _CgroupVersion("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss")
CGROUP_V2 = _CgroupVersion("sys/fs/cgroup", "memory.max", "anon")


def available_bytes(root: Path = Path("/")) -> float:
    """The memory that this process can still use, or infinity if the system does not say.

    Linux grants more than it has and then kills the process, so this must be asked beforehand.
    """
    room = [math.inf]
    kilobytes = re.search(r"MemAvailable:\s*(\d+) kB", _text(root / "proc/meminfo"))
    if kilobytes:
        room.append(int(kilobytes[1]) * 1024)
    for version, folder in _cgroups(root):
        limit = _text(folder / version.limit_file).strip()
        if limit.isdigit():  # it is "max" if there is none
            usage = re.search(rf"^{version.usage_key} (\d+)", _text(folder / "memory.stat"), re.M)
            room.append(int(limit) - (int(usage[1]) if usage else 0))
    return min(room)


def _cgroups(root: Path) -> Iterator[tuple[_CgroupVersion, Path]]:
    """The folders of this process's control group and of those above it, whose limits all hold.

    A container sees its own group at the top, and the folders below that may not exist.
    """
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        version = CGROUP_V1 if controllers else CGROUP_V2
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            yield version, root / version.mount / folder


def _text(path: Path) -> str:
    """The text of a file, or nothing if this system lacks it."""
    with suppress(OSError):
        return path.read_text()
    return ""
