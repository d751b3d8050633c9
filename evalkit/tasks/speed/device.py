"""The device on which a model is timed, and the number of threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from evalkit.compute import devices
from evalkit.compute.gpu_failures import gpu_failure
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import usable_cores
from evalkit.errors import InputError
from evalkit.warning_codes import ReportWarning


def choose_device(runtime: Runtime, for_onnx: bool) -> tuple[str, list[ReportWarning]]:
    """'cpu', 'mps' or 'cuda:N', and why `auto` passed over a GPU if it did."""
    device = runtime.device
    if device in ("auto", "mps") and not for_onnx and torch.backends.mps.is_available():
        return "mps", []
    if device == "mps":
        finder = "ONNX Runtime" if for_onnx else "torch"
        problem = f"--device mps was asked for, and {finder} finds none."
        raise InputError(problem, fix="Pass --device cpu.")
    if device == "auto" and torch.cuda.is_available():  # also AMD's cards, under ROCm
        device = "cuda"
    if not devices.needs_cuda(device):
        return "cpu", []
    try:
        return devices.start_gpu(device), []
    except devices.GpuStartError as error:
        failure = gpu_failure(error, "cuda" if device == "auto" else device)
        assert failure is not None
        if not runtime.may_fall_back:
            raise failure.refusal() from None
        return "cpu", [failure.warning("the model was timed on the CPU")]


@contextmanager
def default_threads() -> Iterator[None]:
    """Torch counts the host's cores, of which a container may have few.

    The model's file and --threads can still change the number, until the block ends.
    """
    before = torch.get_num_threads()
    if before > usable_cores() and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(int(usable_cores()), 1))
    try:
        yield
    finally:
        torch.set_num_threads(before)
