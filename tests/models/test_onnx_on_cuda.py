"""ONNX on CUDA beside a CPU build of torch. The driver and the GPU's provider are stand-ins."""

import ctypes

import onnxruntime
import pytest
import torch
from predicted import predict, write_class_folders
from torch import nn

from commands import as_written, refusal
from evalkit.compute import devices
from evalkit.compute.runtime import Runtime
from evalkit.models import cuda_driver
from evalkit.models.device import choose_device
from evalkit.models.onnx_model import CPU_PROVIDER, CUDA_PROVIDER
from model_files import QUICK

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("ignore")]


class TwoGpus:
    """The functions of libcuda that evalkit calls."""

    def cuInit(self, flags):
        return 0

    def cuDeviceGetCount(self, count):
        count._obj.value = 2
        return 0

    def cuDeviceGet(self, handle, index):
        handle._obj.value = index
        return 0

    def cuDeviceGetName(self, name, length, handle):
        name.value = b"Card %d" % handle.value
        return 0


@pytest.fixture(autouse=True)
def _two_gpus_that_torch_cannot_use(monkeypatch):
    load_library = ctypes.CDLL

    def with_driver(name, *args, **kwargs):
        return TwoGpus() if "cuda" in str(name) else load_library(name, *args, **kwargs)

    monkeypatch.setattr(cuda_driver.ctypes, "CDLL", with_driver)
    monkeypatch.setattr(devices, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU_PROVIDER])


@pytest.fixture
def model():
    network = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    torch.onnx.export(network, (torch.zeros(1, 3, 4, 4),), "net.onnx", dynamo=False)
    return "net.onnx"


@pytest.fixture
def asked_providers(monkeypatch):
    """Sessions claim the providers that they are asked for, and compute on the CPU."""
    asked = []
    to_value = onnxruntime.OrtValue.ortvalue_from_numpy
    bind_output = onnxruntime.IOBinding.bind_output

    class Session(onnxruntime.InferenceSession):
        def __init__(self, file, setup, providers):
            asked.append(providers[0])
            super().__init__(file, setup, providers=[CPU_PROVIDER])

        def get_providers(self):
            return [CUDA_PROVIDER, CPU_PROVIDER]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: [CUDA_PROVIDER, CPU_PROVIDER]
    )
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
    monkeypatch.setattr(
        onnxruntime.OrtValue, "ortvalue_from_numpy", lambda array, *_: to_value(array)
    )
    monkeypatch.setattr(
        onnxruntime.IOBinding, "bind_output", lambda self, name, *_: bind_output(self, name)
    )
    return asked


def test_the_driver_decides_and_each_rank_gets_its_gpu(monkeypatch):
    assert choose_device(Runtime(), for_onnx=True) == ("cuda:0", [])
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert choose_device(Runtime("cuda"), for_onnx=True) == ("cuda:1", [])


def test_speed_and_predict_ask_for_the_cuda_provider(model, asked_providers):
    settings = as_written("speed", model, "--device", "cuda:1", *QUICK)["settings"]
    assert (settings["device"], settings["device_name"]) == ("cuda:1", "Card 1")
    predict(model, write_class_folders(3), "--preprocess", "resize=4x4", "-o", "p.parquet")
    assert asked_providers == [(CUDA_PROVIDER, {"device_id": 1}), (CUDA_PROVIDER, {"device_id": 0})]


def test_a_gpu_that_was_asked_for_is_never_passed_over(model):
    arguments = model, write_class_folders(3), "--preprocess", "resize=4x4", "-o", "p.parquet"
    assert "finds 2 CUDA devices" in refusal("predict", *arguments, "--device", "cuda:2")
    assert "Install onnxruntime-gpu" in refusal("predict", *arguments, "--device", "cuda")
    assert as_written("speed", model, *QUICK)["settings"]["device"] == "cpu"
