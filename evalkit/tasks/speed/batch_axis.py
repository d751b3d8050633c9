"""Noticing that the axis taken for the batch is something else to the model."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn

from evalkit.warning_codes import ReportWarning, make_warning

# The layers that know which axis of their input is the batch.
CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
SEQUENCE_LAYERS = (nn.RNNBase, nn.MultiheadAttention)


def call_and_check_batch_axis(
    network: nn.Module, call: Callable[[], object], batch_size: int
) -> ReportWarning | None:
    """Make the call, and return a warning if the network does not read axis 0 as the batch.

    The first convolution or sequence layer to run decides.
    """
    first = _first_layer_and_shape(network, call)
    if first is None:
        return None
    layer, shape = first
    if isinstance(layer, CONVOLUTIONS):
        is_misread = len(shape) == layer.weight.ndim - 1  # it takes this for one unbatched sample
        fix = "Give the input a batch axis in front."
    else:
        is_misread = len(shape) == 3 and not layer.batch_first and shape[1] % batch_size != 0
        fix = "If the sequence comes first, pass --batch-axis 1."
    if not is_misread or shape[0] != batch_size:
        return None
    message = (
        f"The batch size was taken to be {batch_size}, but {type(layer).__name__} does not "
        f"read the first axis of {tuple(shape)} as a batch. FPS and MACs for one sample "
        f"depend on it. {fix} If it is the batch axis, pass --batch-axis 0."
    )
    return make_warning("batch_axis", message)


def _first_layer_and_shape(
    network: nn.Module, call: Callable[[], object]
) -> tuple[Any, torch.Size] | None:
    """The first convolution or sequence layer that the call runs, and the shape of its input."""
    first: tuple[Any, torch.Size] | None = None

    def note_first(module: nn.Module, args: tuple[Any, ...]) -> None:
        nonlocal first
        if first is None and args and isinstance(args[0], torch.Tensor) and not args[0].is_nested:
            first = (module, args[0].shape)

    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, CONVOLUTIONS + SEQUENCE_LAYERS):
                hooks.enter_context(module.register_forward_pre_hook(note_first))
        call()
    return first
