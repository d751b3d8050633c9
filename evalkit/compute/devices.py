"""Choosing where to compute, without importing torch on a machine that has no GPU."""

import os
import re
import sys
from typing import TYPE_CHECKING

from evalkit.compute.threads import ignoring_warnings, thread_count
from evalkit.errors import InputError, counted

if TYPE_CHECKING:
    from evalkit.compute.backend import Backend

VARIABLE = "EVALKIT_DEVICE"
NAME = r"auto|cpu|mps|cuda(:[0-9]{1,3})?"
NO_GPU = ("No CUDA GPUs are available", "Found no NVIDIA driver")  # torch's words
# A card too full to start a context, and torch's CPU allocator, raise plain RuntimeErrors.
OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "_ALLOC_FAILED",
    "bad_alloc",
    "Failed to allocate",
)
CPUINFO = "/proc/cpuinfo"
CPUINFO_HEAD = 3000  # characters, which cover the first core


class GpuStartError(RuntimeError):
    """Torch or CUDA failed before any work was given to it."""


def has_nvidia_driver() -> bool:
    """Whether torch might find a GPU. This is cheap, and does not import torch."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    windows = os.path.join(os.environ.get("SYSTEMROOT", "/"), "System32", "nvcuda.dll")
    signs = ("/dev/nvidiactl", "/proc/driver/nvidia", "/dev/dxg", windows)  # dxg: WSL
    return any(os.path.exists(sign) for sign in signs)


def is_device_name(device: object) -> bool:
    """Whether this is a value that --device takes."""
    return isinstance(device, str) and bool(re.fullmatch(NAME, device))


def check_device_name(device: str) -> None:
    """Refuse a value that --device does not take."""
    if not is_device_name(device):
        raise InputError(f"'{device}' is not a device.", fix="Pass --device auto, cpu or cuda[:N].")


def device_from_environment() -> str | None:
    """Return the device that EVALKIT_DEVICE names, if it is set."""
    device = os.environ.get(VARIABLE) or None
    if device is not None and not is_device_name(device):
        fix = "Set it to auto, cpu or cuda[:N], or unset it."
        raise InputError(f"'{device}' is not a device.", file=VARIABLE, fix=fix)
    return device


def needs_cuda(device: str) -> bool:
    """Whether resolving this device imports torch and starts CUDA."""
    return device.startswith("cuda") or (device == "auto" and has_nvidia_driver())


def resolve_device(device: str) -> str:
    """Return 'cpu' or 'cuda:N'. Refuse a device that is not there."""
    check_device_name(device)
    if device == "mps":
        raise InputError(
            "MPS has no float64, so only evalkit speed uses it.", fix="Pass --device cpu."
        )
    if not needs_cuda(device):
        return "cpu"
    import torch

    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device == "auto" and not gpus:
        return "cpu"
    if gpus:
        typed_index = device.partition(":")[2]
        index = int(typed_index) if typed_index else torch.cuda.current_device()
        if index < gpus:
            return f"cuda:{index}"
    raise InputError(
        f"the device {device} was asked for, and torch {torch.__version__} finds "
        f"{counted(gpus, 'CUDA device')}.",
        fix=f"Pass --device cpu or auto. That overrides {VARIABLE} and the configuration file.",
    )


def start_gpu(device: str) -> str:
    """Resolve the device, and run a kernel there. Raise `GpuStartError` if that fails."""
    try:
        import torch

        # Torch only warns of a broken driver, and counts no device. `init` raises the reason.
        with ignoring_warnings(start="CUDA initialization"):
            if torch.version.cuda and not torch.cuda.is_available():
                torch.cuda.init()
        resolved = resolve_device(device)
        if resolved != "cpu":
            torch.ones(1, device=resolved).item()
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a missing library or a deferred call raises no RuntimeError
        if str(error).startswith(NO_GPU):
            return resolve_device(device)
        raise GpuStartError(str(error) or type(error).__name__) from error
    return resolved


def make_backend(device: str, library: str) -> "Backend":
    """Make the backend for a resolved device. `library` is auto, numpy or torch."""
    if device == "cpu" and library != "torch":
        from evalkit.compute.backend import NumpyBackend

        return NumpyBackend(thread_count())
    from evalkit.compute.torch_backend import TorchBackend

    return TorchBackend(device, thread_count())


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the error says that memory ran out, on the host or on a GPU."""
    torch = sys.modules.get("torch")
    if isinstance(error, MemoryError) or (torch and isinstance(error, torch.OutOfMemoryError)):
        return True
    return any(sign in str(error) for sign in OUT_OF_MEMORY)


def processor_name() -> str:
    """Return the model name of the CPU, or else its architecture."""
    import platform

    name = _macos_processor() if sys.platform == "darwin" else _linux_processor()
    return name or platform.processor() or platform.machine()


def _macos_processor() -> str:
    """The name that the kernel has, since Python calls every Apple chip "arm"."""
    import subprocess

    command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def _linux_processor() -> str:
    """The name of the first core. On Arm it has none, only numbers for its maker and design."""
    try:
        with open(CPUINFO) as file:
            text = file.read(CPUINFO_HEAD)
    except OSError:
        return ""
    maker = re.search(r"CPU implementer\s*: (.+)", text)
    design = re.search(r"CPU part\s*: (.+)", text)
    if maker and design:
        return f"Arm, implementer {maker[1]}, part {design[1]}"
    model = re.search(r"model name\s*: (.+)", text)
    return model[1] if model else ""
