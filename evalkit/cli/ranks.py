"""Joining the other ranks when torchrun, or a launcher like it, started this command."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from evalkit.cli import console
from evalkit.compute.ranks import LONGEST_WAIT, ProcessGroup

JOINING_SECONDS = 45


def is_one_of_several(as_module: bool) -> bool:
    """Clusters set these variables for whole jobs, so the plain command needs torchrun's too."""
    wanted = ["RANK", "MASTER_ADDR", "MASTER_PORT", *([] if as_module else ["TORCHELASTIC_RUN_ID"])]
    size = os.environ.get("WORLD_SIZE", "1")
    launched = size.isdecimal() and int(size) > 1 and all(name in os.environ for name in wanted)
    return launched and not _was_started_by_a_rank()


def _was_started_by_a_rank() -> bool:
    """A training script passes its variables on to what it runs, and no other rank will come."""
    process = os.getppid()
    with suppress(OSError):  # only Linux tells
        while process > 1:
            with open(f"/proc/{process}/environ", "rb") as file:
                if not any(entry.startswith(b"RANK=") for entry in file.read().split(b"\0")):
                    return False
            with open(f"/proc/{process}/cmdline", "rb") as file:
                if re.search(rb"torchrun|torch\.distributed\.", file.read()):
                    return False
            with open(f"/proc/{process}/maps", "rb") as file:
                if b"libtorch" in file.read():
                    return True
            with open(f"/proc/{process}/stat", "rb") as file:
                process = int(file.read().rpartition(b")")[2].split()[1])
    return False


@contextmanager
def joined() -> Iterator[ProcessGroup | None]:
    """Join the other ranks over gloo, since they exchange host arrays. Each takes its own GPU.

    None if the others do not come: each rank is given every file, so it can do the work alone.
    """
    import torch
    from torch import distributed

    if gpus := torch.cuda.device_count():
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
