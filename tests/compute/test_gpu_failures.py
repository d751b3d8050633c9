"""A GPU that is there and cannot be used, acted by the CPU with the errors that torch raises."""

import pytest
import torch

import evalkit
from commands import SAMPLES, invoke, refusal, report, warnings, write_text
from evalkit.cli import run as cli
from evalkit.compute import devices
from evalkit.compute.torch_backend import TorchBackend
from evalkit.tasks.semantic import accumulator as label_maps

DETECT = "detect", SAMPLES / "coco.json", SAMPLES / "dets.json"
ADVICE = "\nCUDA kernel errors might be asynchronously reported at some other API call"
FAILURES = {
    "ran out of memory": torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"),
    "has no code for": RuntimeError(
        "CUDA error: no kernel image is available for execution on the device" + ADVICE
    ),
    "exclusive mode": RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable"),
    "MIG": RuntimeError('NVML_SUCCESS == r INTERNAL ASSERT FAILED at "CUDACachingAllocator.cpp"'),
    "cuda:0 failed": RuntimeError("CUDA error: uncorrectable ECC error encountered"),
}


@pytest.fixture
def gpu(monkeypatch):
    """It starts, and raises its `error`, if it has one, when it is given work."""

    class Gpu(TorchBackend):
        error = None

        def put(self, host):
            if self.error:
                raise self.error
            return super().put(host)

    def make_backend(device, library, real=devices.make_backend):
        return real(device, library) if device == "cpu" else Gpu("cpu")

    monkeypatch.setattr(devices, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(devices, "start_gpu", lambda device: "cuda:0")
    monkeypatch.setattr(devices, "make_backend", make_backend)
    return Gpu


@pytest.mark.parametrize("said", FAILURES)
def test_auto_finishes_on_the_cpu_and_says_why(gpu, said):
    gpu.error = FAILURES[said]
    document, due = report(*DETECT, "--errors"), report(*DETECT, "--errors", "--device", "cpu")
    code = "gpu_out_of_memory" if "ran out" in said else "gpu_unusable"
    assert said in warnings(document)[code]
    assert document | {"warnings": document["warnings"][:-1]} == due
    assert said in refusal(*DETECT, "--device", "cuda")


def test_a_bug_is_not_blamed_on_the_gpu(gpu):
    gpu.error = RuntimeError("CUDA error: device-side assert triggered")
    assert invoke(*DETECT).exit_code == 3


@pytest.mark.parametrize("command", [DETECT, ("speed", SAMPLES / "model.py", "--iterations", 5)])
def test_a_gpu_that_does_not_start(monkeypatch, command):
    def ones(*shape, device=None, real=torch.ones, **more):
        if str(device).startswith("cuda"):
            raise FAILURES["has no code for"]
        return real(*shape, device=device, **more)

    monkeypatch.setattr(devices, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(devices, "resolve_device", lambda name: name.replace("auto", "cuda:0"))
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "init", lambda: None)  # a CUDA build would seek a real driver
    document = report(*command)
    assert document["settings"]["device"] == "cpu"
    assert "no kernel image" in warnings(document)["gpu_unusable"]
    assert "Pass --device cpu" in refusal(*command, "--device", "cuda:0")


def test_an_accumulator_finishes_on_the_cpu(gpu):
    gpu.error = FAILURES["MIG"]
    accumulator = evalkit.ClassificationAccumulator()
    accumulator.update(torch.tensor([[2.0, 0, 0], [0, 3, 0], [0, 4, 0]]), torch.tensor([0, 1, 2]))
    accumulator._device = "cuda:0"
    document = accumulator.compute().to_dict()
    assert document["metrics"]["accuracy"] == 2 / 3
    assert "MIG" in warnings(document)["gpu_unusable"]


def test_label_maps_are_counted_on_the_cpu_when_their_gpu_fails(monkeypatch):
    failures, count = [FAILURES["ran out of memory"]], label_maps._count

    def count_or_fail(*arguments):
        if failures:
            raise failures.pop()
        return count(*arguments)

    monkeypatch.setattr("evalkit.api.accumulators.gpu_of", lambda batch: "cuda:0")
    monkeypatch.setattr(label_maps, "_count", count_or_fail)
    accumulator = evalkit.LabelMapAccumulator()
    accumulator.update(torch.tensor([[[0, 1], [1, 1]]]), torch.tensor([[[0, 1], [0, 1]]]))
    document = accumulator.compute().to_dict()
    assert document["metrics"]["pixel_accuracy"] == 0.75
    assert "taken to the CPU" in warnings(document)["gpu_out_of_memory"]


def test_the_flag_outranks_the_variable_and_that_the_configuration(gpu, folder, monkeypatch):
    def backend(*flags):
        return report(*DETECT, *flags)["settings"]["backend"]

    assert backend() == "torch"
    write_text("evalkit.toml", 'device = "cpu"')
    assert backend() == backend("--config", "evalkit.toml") == "numpy"
    monkeypatch.setenv("EVALKIT_DEVICE", "auto")
    assert (backend(), backend("--device", "cpu")) == ("torch", "numpy")
    monkeypatch.setenv("EVALKIT_DEVICE", "gpu")
    assert "EVALKIT_DEVICE: 'gpu' is not a device" in refusal(*DETECT)
    write_text("evalkit.toml", "[detect]\ndevice = 0")
    assert 'Write device = "cpu"' in refusal(*DETECT)


@pytest.mark.parametrize(("whole_run", "is_said"), [(5, True), (50, False)])
def test_a_slow_start_is_mentioned(gpu, monkeypatch, whole_run, is_said):
    monkeypatch.setattr("evalkit.compute.runtime.perf_counter", iter([0, 4]).__next__)
    monkeypatch.setattr(cli, "perf_counter", iter([0, whole_run]).__next__)
    result = invoke(*DETECT, columns=200)
    assert result.exit_code == 0
    assert ("--device cpu is probably quicker" in result.stderr) == is_said
