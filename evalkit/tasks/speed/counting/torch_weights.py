"""How many weights a torch model has, and how many bytes they take."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import nn

from evalkit.tasks.speed.memory import stored_bytes

FLOAT16_BYTES = 2


class _PackedWeight(NamedTuple):
    """A tensor that a quantised layer holds in a kernel's own layout, in place of a parameter."""

    elements: int
    bytes: int


def count_parameters(network: nn.Module) -> int:
    """The parameters, and the weights that quantised layers hold packed in their place."""
    count = sum(parameter.numel() for parameter in network.parameters())
    return count + sum(weight.elements for weight in _packed_weights(network))


def weight_bytes(network: nn.Module) -> int:
    """The size of the parameters, the buffers and the packed weights. Shared ones count once."""
    size = stored_bytes([*network.parameters(), *network.buffers()])
    return size + sum(weight.bytes for weight in _packed_weights(network))


def _packed_weights(network: nn.Module) -> Iterator[_PackedWeight]:
    for module in network.modules():
        weights, biases = _unpacked(module)
        for weight in weights:
            size = weight.untyped_storage().nbytes()
            if _packs_float16(module):  # unpacking widens these to float32
                size = weight.numel() * FLOAT16_BYTES
            yield _PackedWeight(weight.numel(), size)
        for bias in biases:
            if bias is not None:
                yield _PackedWeight(bias.numel(), bias.nbytes)


def _unpacked(layer: Any) -> tuple[list[torch.Tensor], list[torch.Tensor | None]]:
    """The weights and the biases of a quantised layer. Any other module has none."""
    if isinstance(layer, torch.jit.ScriptModule):
        return [], []
    is_recurrent = hasattr(layer, "_all_weight_values") or hasattr(layer, "_packed_weight_ih")
    if is_recurrent:
        return list(layer.get_weight().values()), list(layer.get_bias().values())
    is_holder = "PackedParams" in type(layer).__name__  # of the weights of the layer above it
    if is_holder or not hasattr(layer, "_packed_params") or not hasattr(layer, "weight"):
        return [], []
    if hasattr(layer, "bias"):
        return [layer.weight()], [layer.bias()]
    return [layer.weight()], []


def _packs_float16(layer: nn.Module) -> bool:
    holder = getattr(layer, "_packed_params", layer)
    return torch.float16 in (getattr(holder, "dtype", None), getattr(layer, "weight_dtype", None))
