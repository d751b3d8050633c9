"""The number and the size of a torch model's weights."""

import pytest
import torch
from torch import nn

from evalkit.tasks.speed.counting.torch_weights import count_parameters, weight_bytes
from model_files import forward, measured


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(("dtype", "size"), [("float32", 4), ("bfloat16", 2)])
def test_the_size_is_that_of_the_timed_type_and_shared_weights_count_once(dtype, size):
    members = "self.a, self.b = nn.Linear(4, 4), nn.Linear(4, 4); self.b.weight = self.a.weight"
    document = measured(forward("self.b(self.a(x))", members), "1,4", "--dtype", dtype)
    assert document["metrics"]["weights_mb"] == pytest.approx((16 + 4 + 4) * size / 1e6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("dtype", "size"), [(torch.qint8, 1), (torch.float16, 2)])
@pytest.mark.parametrize("layer", [nn.Linear, nn.LSTM, nn.GRU, nn.LSTMCell])
def test_packed_weights_count_as_they_are_stored(layer, dtype, size):
    network = nn.Sequential(layer(4, 6))
    sizes = [p.numel() * (size if p.ndim == 2 else 4) for p in network.parameters()]
    quantised = torch.ao.quantization.quantize_dynamic(network, dtype=dtype)
    assert not list(quantised.parameters())
    assert count_parameters(quantised) == sum(p.numel() for p in network.parameters())
    assert weight_bytes(quantised) == sum(sizes)
