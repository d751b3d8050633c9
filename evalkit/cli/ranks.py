"""Joining the other ranks when torchrun, or a launcher like it, started this command."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from evalkit.cli import console
from evalkit.compute.ranks import LONGEST_WAIT, ProcessGroup

JOINING_SECONDS = 45


def is_one_of_several() -> bool:
    """Whether a launcher started this process as one of several ranks."""
    size = os.environ.get("WORLD_SIZE", "1")
    if not size.isdecimal() or int(size) < 2:
        return False
    required = ["RANK", "MASTER_ADDR", "MASTER_PORT"]
    # Clusters set those for whole jobs. So unless it is run as `python -m evalkit`, the command
    # also needs a variable that only torchrun sets.
    if os.path.basename(sys.argv[0]) != "__main__.py":
        required.append("TORCHELASTIC_RUN_ID")
    return all(name in os.environ for name in required) and not _was_started_by_a_rank()


def _was_started_by_a_rank() -> bool:
    """Whether an ancestor is a rank of a training script, and not the launcher.

    Such a script passes its variables on to what it runs, but no other rank will come.
    """
    process = os.getppid()
    with suppress(OSError):  # only Linux has /proc
        while process > 1:
            variables = _read_proc(process, "environ").split(b"\0")
            if not any(variable.startswith(b"RANK=") for variable in variables):
                return False
            if re.search(rb"torchrun|torch\.distributed\.", _read_proc(process, "cmdline")):
                return False
            if b"libtorch" in _read_proc(process, "maps"):
                return True
            process = _parent_of(process)
    return False


def _parent_of(process: int) -> int:
    # The line is "pid (name) state parent ...", and the name may hold spaces and brackets.
    after_name = _read_proc(process, "stat").rpartition(b")")[2]
    return int(after_name.split()[1])


def _read_proc(process: int, name: str) -> bytes:
    with open(f"/proc/{process}/{name}", "rb") as file:
        return file.read()


@contextmanager
def joined() -> Iterator[ProcessGroup | None]:
    """Join the other ranks over gloo, since they exchange host arrays. Each takes its own GPU.

    Yields None if the others do not come. Each rank is given every file, so it can work alone.
    """
    import torch
    from torch import distributed

    gpus = torch.cuda.device_count()
    if gpus:
        with suppress(RuntimeError):  # a GPU that cannot be used is noticed when it is needed
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % gpus)
    try:
        distributed.init_process_group("gloo", timeout=timedelta(seconds=JOINING_SECONDS))
        process_group = ProcessGroup(distributed.new_group(timeout=LONGEST_WAIT))
    except (RuntimeError, ValueError):
        process_group = None
        console.aside(
            "warning: the other ranks did not join, so this one runs alone. To avoid the wait, "
            "unset WORLD_SIZE.\n"
        )
    try:
        yield process_group
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()
