"""Timing whole processes against each other."""

import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

Command = list[str]


class CommandFailed(SystemExit):
    """Unless it is caught, it ends the benchmark with its message."""


@dataclass(frozen=True)
class Run:
    seconds: float
    mebibytes: float  # the peak of the largest single process
    output: str


def evalkit(*args: object) -> Command:
    return [sys.executable, "-m", "evalkit", *map(str, args)]


def python(program: str, *args: object) -> Command:
    return [sys.executable, "-c", program, *map(str, args)]


def run(command: Command) -> Run:
    """Time a command. If it fails, raise `CommandFailed` with its error output."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as child:
            output = child.stdout.read().decode()
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            ending = f"{shlex.join(command)} ended with status {os.waitstatus_to_exitcode(status)}"
            raise CommandFailed(f"{ending}:\n{errors.read().decode(errors='replace').strip()}")
    return Run(seconds, peak_mebibytes(usage), output)


def peak_mebibytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def race(title: str, commands: dict[str, Command], rounds: int, against: list[str]) -> None:
    """Print medians, and ratios to the fastest of `against`. Turns rotate, to cancel drift."""
    names = list(commands)
    runs: dict[str, list[Run]] = {name: [] for name in names}
    for turn in range(rounds):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            runs[name].append(run(commands[name]))
    seconds = {name: statistics.median(r.seconds for r in runs[name]) for name in names}
    memory = {name: max(r.mebibytes for r in runs[name]) for name in names}
    best = min(against, key=seconds.__getitem__)
    print(f"\n{title}: medians of {rounds} runs, and ratios to {best}")
    for name in names:
        pairs = zip(runs[name], runs[best], strict=True)
        ratio = statistics.median(ours.seconds / theirs.seconds for ours, theirs in pairs)
        print(
            f"  {name:26} {seconds[name]:6.2f} s {ratio:5.2f}x "
            f"{memory[name]:6.0f} MiB {memory[name] / memory[best]:5.2f}x",
            flush=True,
        )
