"""Choosing where to compute, without importing torch on a machine that has no GPU."""

import os
import re
import sys
from typing import TYPE_CHECKING

from evalkit.compute.threads import thread_count
from evalkit.errors import InputError, counted

if TYPE_CHECKING:
    from evalkit.compute.backend import Backend


def has_nvidia_driver() -> bool:
    """A cheap sign that torch might find a GPU."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    windows = os.path.join(os.environ.get("SYSTEMROOT", "/"), "System32", "nvcuda.dll")
    signs = ("/dev/nvidiactl", "/proc/driver/nvidia", "/dev/dxg", windows)  # dxg: WSL
    return any(os.path.exists(sign) for sign in signs)


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,3})?", device):
        raise InputError(f"'{device}' is not a device.", fix="Pass --device auto, cpu or cuda[:N].")


def resolve_device(device: str) -> str:
    """'cpu' or 'cuda:N', for a device that is really there."""
    check_device_name(device)
    if device == "mps":
        raise InputError(
            "MPS has no float64, so only evalkit speed uses it.", fix="Pass --device cpu."
        )
    if device == "cpu" or (device == "auto" and not has_nvidia_driver()):
        return "cpu"
    import torch

    present = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device == "auto":
        return f"cuda:{torch.cuda.current_device()}" if present else "cpu"
    index = int(device.partition(":")[2] or (torch.cuda.current_device() if present else 0))
    if index >= present:
        raise InputError(
            f"--device {device} was asked for, and torch {torch.__version__} finds "
            f"{counted(present, 'CUDA device')}.",
            fix="Pass --device cpu, or leave the option out.",
        )
    return f"cuda:{index}"


def make_backend(device: str, library: str) -> "Backend":
    """The backend for a resolved device; `library` is auto, numpy or torch."""
    if device == "cpu" and library != "torch":
        from evalkit.compute.backend import NumpyBackend

        return NumpyBackend(thread_count())
    from evalkit.compute.torch_backend import TorchBackend

    return TorchBackend(device, thread_count())


def is_out_of_memory(error: BaseException) -> bool:
    torch = sys.modules.get("torch")
    if isinstance(error, MemoryError) or (torch and isinstance(error, torch.OutOfMemoryError)):
        return True
    # A card too full to start a context, and torch's CPU allocator, raise plain RuntimeErrors.
    signs = (
        "out of memory",
        "can't allocate memory",
        "_ALLOC_FAILED",
        "bad_alloc",
        "Failed to allocate",
    )
    return any(sign in str(error) for sign in signs)


def processor_name() -> str:
    import platform

    try:
        with open("/proc/cpuinfo") as file:
            named = re.search(r"model name\s*: (.+)", file.read(3000))
    except OSError:
        named = None
    return named[1] if named else platform.processor() or platform.machine()
