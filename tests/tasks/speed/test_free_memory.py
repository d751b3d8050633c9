"""The memory that is left, on made-up /proc and /sys folders."""

import math
from pathlib import Path

import pytest

from commands import write_text
from evalkit.tasks.speed.free_memory import available_bytes

V1 = "sys/fs/cgroup/memory/"
V2 = "sys/fs/cgroup/"


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("groups", "files", "left"),
    [
        ("0::/", {V2 + "memory.max": "max"}, 9 * 1024),
        ("0::/", {V2 + "memory.max": "900", V2 + "memory.stat": "file 700\nanon 100"}, 800),
        ("0::/job/step", {V2 + "job/memory.max": "500", V2 + "job/step/memory.max": "max"}, 500),
        ("2:cpu:/a\n1:memory:/job", {V1 + "job/memory.limit_in_bytes": "600\n"}, 600),
        (
            "1:memory:/docker/abc",
            {V1 + "memory.limit_in_bytes": "600", V1 + "memory.stat": "rss 1\ntotal_rss 50"},
            550,
        ),
    ],
)
def test_the_tightest_limit_holds(groups, files, left):
    assert available_bytes(Path()) == math.inf
    write_text("proc/meminfo", "MemAvailable:  9 kB")
    write_text("proc/self/cgroup", groups)
    for name, text in files.items():
        write_text(name, text)
    assert available_bytes(Path()) == left
