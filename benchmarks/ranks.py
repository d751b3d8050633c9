"""Time, memory and traffic of several ranks on one machine, with one thread each."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.timing import Command, evalkit, peak_mebibytes

LOOPBACK = Path("/sys/class/net/lo/statistics/tx_bytes")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float  # the peak of the largest rank
    traffic: float  # MiB sent by all ranks. On Linux only


def _sent() -> int:
    return int(LOOPBACK.read_text()) if LOOPBACK.exists() else 0


def launch(size: int, command: Command) -> tuple[Cost, dict]:
    """As torchrun would start it. Also the report."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    shared |= {"EVALKIT_THREADS": "1", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    start, before = time.perf_counter(), _sent()
    children = [
        subprocess.Popen(
            command,
            env=os.environ | shared | {"RANK": str(rank)},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        for rank in range(size)
    ]
    output = children[0].stdout.read()
    ends = [os.wait4(child.pid, 0) for child in children]
    seconds = time.perf_counter() - start
    if any(status for _, status, _ in ends):
        sys.exit(f"{command} failed on {size} ranks")
    peak = max(peak_mebibytes(usage) for _, _, usage in ends)
    return Cost(seconds, peak, (_sent() - before) / 2**20), json.loads(output)


def compare(title: str, task: str, large: Path, tiny: Path, sizes: list[int], rounds: int) -> None:
    """What the large input costs beyond the tiny one, which stands for the start-up."""

    def command(folder: Path) -> Command:
        files = [*folder.glob("gt.json"), *sorted(folder.glob("rank*"))]
        return evalkit(task, *files, "--device", "cpu", "--format", "json")

    costs: dict[tuple[int, Path], list[Cost]] = {(n, f): [] for n in sizes for f in (large, tiny)}
    reports = {}
    for _ in range(rounds):
        for (size, folder), own in costs.items():
            cost, report = launch(size, command(folder))
            own.append(cost)
            if reports.setdefault(folder, report) != report:
                sys.exit(f"the report of {size} ranks differs")

    def added(size: int) -> Cost:
        both = (map(median, zip(*costs[size, folder], strict=True)) for folder in (large, tiny))
        return Cost(*(whole - start for whole, start in zip(*both, strict=True)))

    print(f"\n{title}: medians of {rounds} runs, less those of a tiny input")
    for size in sizes:
        own, one = added(size), added(sizes[0])
        print(
            f"  {size} rank{'s' if size > 1 else ' '} {own.seconds:6.2f} s "
            f"{own.seconds / one.seconds:5.2f}x {own.mebibytes:6.0f} MiB "
            f"{own.mebibytes / one.mebibytes:5.2f}x {own.traffic:6.1f} MiB sent",
            flush=True,
        )
