"""The device on which a model runs, and the number of threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from evalkit.compute import devices
from evalkit.compute.gpu_failures import gpu_failure
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import usable_cores
from evalkit.errors import InputError, counted
from evalkit.models import cuda_driver
from evalkit.warning_codes import ReportWarning


def choose_device(
    runtime: Runtime, for_onnx: bool, fallback: str = "the model ran on the CPU"
) -> tuple[str, list[ReportWarning]]:
    """The device to run on: 'cpu', 'mps' or 'cuda:N'.

    If `auto` passes over a GPU that fails to start, a warning gives the reason and `fallback`.
    """
    device = runtime.device
    if for_onnx:
        return _onnx_device(device), []
    if device in ("auto", "mps") and torch.backends.mps.is_available():
        return "mps", []
    if device == "mps":
        raise _no_mps_error("torch")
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


def _onnx_device(device: str) -> str:
    """ONNX Runtime brings its own CUDA code, so torch is not asked, and may be a CPU build."""
    if device == "mps":
        raise _no_mps_error("ONNX Runtime")
    if not devices.needs_cuda(device):
        return "cpu"
    gpus = len(cuda_driver.gpu_names())
    if device == "auto" and not gpus:
        return "cpu"
    typed_index = device.partition(":")[2]
    index = int(typed_index or _local_rank() % max(gpus, 1))
    if index >= gpus:
        problem = (
            f"the device {device} was asked for, and NVIDIA's driver finds "
            f"{counted(gpus, 'CUDA device')}."
        )
        raise InputError(problem, fix="Pass --device cpu or auto.")
    return f"cuda:{index}"


def _local_rank() -> int:
    """This process's number on its machine under torchrun, and otherwise 0."""
    rank = os.environ.get("LOCAL_RANK", "")
    return int(rank) if rank.isdecimal() else 0


def _no_mps_error(library: str) -> InputError:
    problem = f"--device mps was asked for, and {library} finds none."
    return InputError(problem, fix="Pass --device cpu.")


def is_cuda(device: str) -> bool:
    """Whether a device that `choose_device` gave is a CUDA or ROCm GPU."""
    return device.startswith("cuda")


def hardware_name(device: str) -> str:
    """The name of the GPU, or of the processor for 'cpu' and 'mps'."""
    if not is_cuda(device):
        return devices.processor_name()
    if torch.cuda.is_available():
        return torch.cuda.get_device_name(device)
    return cuda_driver.gpu_names()[int(device.partition(":")[2])]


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
