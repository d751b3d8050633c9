"""Choosing the device, and putting a torch model on it."""

import sys

import pytest
import torch

from commands import (
    refusal,
)
from evalkit.compute import devices
from evalkit.compute.runtime import Runtime
from evalkit.io.source import Source
from evalkit.models.device import choose_device
from evalkit.models.importing import restoring_imports
from evalkit.models.model_file import read_model
from evalkit.models.torch_model import choose_placement
from model_files import forward, measured, model_file

pytestmark = pytest.mark.usefixtures("fresh_imports")


def test_channels_last_reaches_weights_and_inputs():
    check = "all(t.is_contiguous(memory_format=torch.channels_last) for t in (x, self.a.weight))"
    source = forward(f"self.a(x) if {check} else 1 / 0", "self.a = nn.Conv2d(3, 2, 3)")
    assert measured(source, "1,3,5,5", "--channels-last", "--batch-size", "2")["settings"][
        "channels_last"
    ]


@pytest.mark.parametrize("flags", [(), ("--dtype", "float16")])
def test_autocast_leaves_the_weights_alone(flags):
    expected = "float16" if flags else "bfloat16"
    check = f"(self.a(x).dtype, self.a.weight.dtype) == (torch.{expected}, torch.float32)"
    source = forward(f"x if {check} else 1 / 0", "self.a = nn.Linear(4, 4)")
    document = measured(source, "1,4", "--autocast", "--device", "cpu", *flags)
    assert (document["settings"]["autocast"], document["metrics"]["macs"]) == (expected, 16)
    assert "cannot compute in" in refusal("speed", "model.py", "--autocast", "--dtype", "float32")


def test_a_model_is_cast_before_it_is_moved():
    source = """
steps = []
class Net(nn.Linear):
    def to(self, target):
        steps.append(str(target))
        return super().to(target)
model = Net(4, 4).double()
"""
    measured(source, "1,4", "--dtype", "float32", "--device", "cpu")
    assert sys.modules["model"].steps == ["torch.float32", "cpu"]


def test_torch_is_asked_for_a_gpu_that_has_no_nvidia_driver(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "has_nvidia_driver", lambda: False)
    monkeypatch.setattr(devices, "start_gpu", lambda name: f"{name}:0")
    assert choose_device(Runtime(), for_onnx=False) == ("cuda:0", [])


def test_a_model_is_read_placed_and_run_without_a_command():
    file = model_file("model = nn.Sequential(nn.Dropout(), nn.Linear(4, 2))")
    with restoring_imports():
        model = read_model(Source(file), {}, None)
    placement = choose_placement("cpu", "float64")
    network = placement.place_model(model)
    args, kwargs = placement.place_inputs(((torch.ones(3, 4),), {}))
    weight, bias = network.parameters()
    expected = (weight.sum(dim=1) + bias).expand(3, 2)  # dropout does nothing in eval mode
    assert expected.dtype == torch.float64
    torch.testing.assert_close(network(*args, **kwargs), expected)
