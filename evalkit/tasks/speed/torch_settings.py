"""The facts about torch and its device that a timing depends on, for the report."""

from typing import Any

import torch

from evalkit.models.device import hardware_name, is_cuda
from evalkit.models.inputs import dtype_name
from evalkit.models.torch_model import Placement
from evalkit.tasks.speed.runner import RunnerSettings

FIRST_TF32_CAPABILITY = 8  # the major compute capability of NVIDIA's Ampere


def torch_settings(placement: Placement, dtype: torch.dtype, compiled: bool) -> RunnerSettings:
    """The settings of a model that has this placement, and weights of this type."""
    return RunnerSettings(
        device=placement.device,
        device_name=hardware_name(placement.device),
        backend="torch",
        threads=torch.get_num_threads(),
        dtype=dtype_name(dtype),
        autocast=dtype_name(placement.autocast) if placement.autocast else None,
        tf32=_tf32_allowed(placement.device),
        channels_last=placement.channels_last,
        compiled=compiled,
        versions=_versions(placement.device),
    )


def _versions(device: str) -> dict[str, str]:
    versions = {"torch": str(torch.__version__)}
    if is_cuda(device) and torch.version.hip:
        versions["rocm"] = str(torch.version.hip)
    elif is_cuda(device):
        versions["cuda"] = str(torch.version.cuda)
        versions["cudnn"] = str(torch.backends.cudnn.version())
    return versions


def _tf32_allowed(device: str) -> dict[str, bool]:
    if not _has_tf32(device):
        return {"matmul": False, "convolution": False}
    backends: Any = torch.backends
    try:
        return {"matmul": backends.cuda.matmul.allow_tf32, "convolution": backends.cudnn.allow_tf32}
    except RuntimeError:  # the model used the newer switches, and torch refuses to mix the two
        return {
            "matmul": backends.cuda.matmul.fp32_precision == "tf32",
            "convolution": backends.cudnn.conv.fp32_precision == "tf32",
        }


def _has_tf32(device: str) -> bool:
    if not is_cuda(device) or torch.version.hip:
        return False
    major, _ = torch.cuda.get_device_capability(device)
    return major >= FIRST_TF32_CAPABILITY
