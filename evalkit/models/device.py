"""The device on which a model runs, and the number of threads."""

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


def choose_device(
    runtime: Runtime, for_onnx: bool, fallback: str = "the model ran on the CPU"
) -> tuple[str, list[ReportWarning]]:
    """The device to run on: 'cpu', 'mps' or 'cuda:N'.

    If `auto` passes over a GPU that fails to start, a warning gives the reason and `fallback`.
    """
    device = runtime.device
    if device in ("auto", "mps") and not for_onnx and torch.backends.mps.is_available():
        return "mps", []
    if device == "mps":
        library = "ONNX Runtime" if for_onnx else "torch"
        problem = f"--device mps was asked for, and {library} finds none."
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
        return "cpu", [failure.warning(fallback)]


def is_cuda(device: str) -> bool:
    """Whether a device that `choose_device` gave is a CUDA or ROCm GPU."""
    return device.startswith("cuda")


def hardware_name(device: str) -> str:
    """The name of the GPU, or of the processor for 'cpu' and 'mps'."""
    if is_cuda(device):
        return torch.cuda.get_device_name(device)
    return devices.processor_name()


@contextmanager
def default_threads() -> Iterator[None]:
    """Keep torch's threads within the container's cores, since torch counts those of the host.

    Code in the block can still set another number. The earlier one is put back afterwards.
    """
    before = torch.get_num_threads()
    if before > usable_cores() and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(int(usable_cores()), 1))
    try:
        yield
    finally:
        torch.set_num_threads(before)
