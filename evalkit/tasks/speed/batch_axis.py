"""Noticing that the axis taken for the batch is something else to the model."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

from evalkit.warning_codes import ReportWarning, make_warning

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)


@contextmanager
def watching(network: nn.Module, batch_size: int, warnings: list[ReportWarning]) -> Iterator[None]:
    """Look at what the first layer that knows its batch axis is given."""
    seen: list[tuple[Any, torch.Size]] = []

    def note(module: nn.Module, args: tuple[Any, ...]) -> None:
        if not seen and args and isinstance(args[0], torch.Tensor) and not args[0].is_nested:
            seen.append((module, args[0].shape))

    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, (nn.RNNBase, nn.MultiheadAttention, *CONVOLUTIONS)):
                hooks.enter_context(module.register_forward_pre_hook(note))
        yield
    for layer, shape in seen:
        if isinstance(layer, CONVOLUTIONS):
            wrong, fix = (
                len(shape) == layer.weight.ndim - 1,
                "Give the input a batch axis in front.",
            )
        else:
            wrong = len(shape) == 3 and not layer.batch_first and shape[1] % batch_size != 0
            fix = "If the sequence comes first, pass --batch-axis 1."
        if wrong and shape[0] == batch_size:
            message = (
                f"The batch size was taken to be {batch_size}, but {type(layer).__name__} does not "
                f"read the first axis of {tuple(shape)} as a batch. FPS and MACs for one sample "
                f"depend on it. {fix} If it is the batch axis, pass --batch-axis 0."
            )
            warnings.append(make_warning("batch_axis", message))
