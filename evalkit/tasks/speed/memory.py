"""The memory that one call's tensors take."""

import math
import os
from collections.abc import Callable, Iterable
from itertools import accumulate

import torch

from evalkit.compute.threads import ignoring_warnings
from evalkit.models.device import is_cuda

SILENT_PROFILER = "6"  # a level of KINETO_LOG_LEVEL above that of every message


def stored_bytes(tensors: Iterable[torch.Tensor]) -> int:
    """The memory that these tensors hold. A storage that several of them share counts once."""
    storages = [tensor.untyped_storage() for tensor in tensors if tensor.layout == torch.strided]
    bytes_by_address = {storage.data_ptr(): storage.nbytes() for storage in storages}
    return sum(bytes_by_address.values())


def working_bytes(call: Callable[[], object], device: str) -> float:
    """The most that torch's allocator holds during a call, beyond what it held before.

    It is NaN on MPS.
    """
    if is_cuda(device):
        return _cuda_working_bytes(call, device)
    if device == "cpu":
        return _cpu_working_bytes(call)
    return math.nan


def _cuda_working_bytes(call: Callable[[], object], device: str) -> int:
    torch.cuda.synchronize(device)
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_allocated(device)
    call()
    return torch.cuda.max_memory_allocated(device) - before


def _cpu_working_bytes(call: Callable[[], object]) -> int:
    """The CPU's allocator keeps no statistics, but it tells the profiler of every change."""
    os.environ.setdefault("KINETO_LOG_LEVEL", SILENT_PROFILER)  # or it logs each start and stop
    with ignoring_warnings(), torch.autograd.profiler.profile(profile_memory=True) as profile:
        call()
    assert profile.kineto_results is not None
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    held_over_time = accumulate((event.nbytes() for event in changes), initial=0)
    return max(held_over_time)
