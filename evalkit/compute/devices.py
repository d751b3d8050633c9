"""Choosing where to compute, without importing torch on a machine that has no GPU."""

import os
import re
import sys
import warnings
from typing import TYPE_CHECKING

from evalkit.compute.threads import thread_count
from evalkit.errors import InputError, counted

if TYPE_CHECKING:
    from evalkit.compute.backend import Backend

VARIABLE = "EVALKIT_DEVICE"
NAME = r"auto|cpu|mps|cuda(:[0-9]{1,3})?"
NO_GPU = ("No CUDA GPUs are available", "Found no NVIDIA driver")  # torch's words


class GpuStartError(RuntimeError):
    """Torch or CUDA failed before any work was given to it."""


def has_nvidia_driver() -> bool:
    """A cheap sign that torch might find a GPU."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    windows = os.path.join(os.environ.get("SYSTEMROOT", "/"), "System32", "nvcuda.dll")
    signs = ("/dev/nvidiactl", "/proc/driver/nvidia", "/dev/dxg", windows)  # dxg: WSL
    return any(os.path.exists(sign) for sign in signs)


def is_device_name(device: object) -> bool:
    return isinstance(device, str) and bool(re.fullmatch(NAME, device))


def check_device_name(device: str) -> None:
    if not is_device_name(device):
        raise InputError(f"'{device}' is not a device.", fix="Pass --device auto, cpu or cuda[:N].")


def device_from_environment() -> str | None:
    device = os.environ.get(VARIABLE) or None
    if device is not None and not is_device_name(device):
        fix = "Set it to auto, cpu or cuda[:N], or unset it."
        raise InputError(f"'{device}' is not a device.", file=VARIABLE, fix=fix)
    return device


def needs_cuda(device: str) -> bool:
    """Whether resolving this device imports torch and starts CUDA."""
    return device.startswith("cuda") or (device == "auto" and has_nvidia_driver())


def resolve_device(device: str) -> str:
    """'cpu' or 'cuda:N', for a device that is really there."""
    check_device_name(device)
    if device == "mps":
        raise InputError(
            "MPS has no float64, so only evalkit speed uses it.", fix="Pass --device cpu."
        )
    if not needs_cuda(device):
        return "cpu"
    import torch

    present = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device == "auto":
        return f"cuda:{torch.cuda.current_device()}" if present else "cpu"
    index = int(device.partition(":")[2] or (torch.cuda.current_device() if present else 0))
    if index >= present:
        raise InputError(
            f"the device {device} was asked for, and torch {torch.__version__} finds "
            f"{counted(present, 'CUDA device')}.",
            fix=f"Pass --device cpu or auto. That overrides {VARIABLE} and the configuration file.",
        )
    return f"cuda:{index}"


def start_gpu(device: str) -> str:
    """As `resolve_device`, once a kernel has run there. Raises GpuStartError if none can."""
    try:
        import torch

        with warnings.catch_warnings():
            # Torch only warns of a broken driver, and counts no device. `init` raises the reason.
            warnings.filterwarnings("ignore", "CUDA initialization")
            if torch.version.cuda and not torch.cuda.is_available():
                torch.cuda.init()
        if (found := resolve_device(device)) != "cpu":
            torch.ones(1, device=found).item()
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a missing library or a deferred call raises no RuntimeError
        if str(error).startswith(NO_GPU):
            return resolve_device(device)
        raise GpuStartError(str(error) or type(error).__name__) from error
    return found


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
