"""Running a network that was exported for one batch size on batches of any size."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map, tree_map_only

from evalkit.models.inputs import stacked, tensors


class FixedBatchNetwork(nn.Module):
    """Cuts a batch into parts of the one size. The last is filled up with copies of a sample."""

    def __init__(self, network: nn.Module, size: int) -> None:
        super().__init__()
        self.network = network
        self._size = size

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Give what the network would give for the whole batch."""
        args = tuple(map(stacked, args))
        count = len(tensors((args, kwargs))[0])
        if count == self._size:
            return self.network(*args, **kwargs)
        outputs = []
        for start in range(0, count, self._size):
            rows = torch.arange(start, start + self._size).clamp(max=count - 1)
            part_args, part_kwargs = _with_rows((args, kwargs), rows)
            outputs.append(self.network(*part_args, **part_kwargs))
        if _has_dict_for_each_sample(outputs[0]):
            return [answer for output in outputs for answer in output][:count]
        return tree_map(lambda *parts: torch.cat(parts)[:count], *outputs)


def _with_rows(inputs: Any, rows: torch.Tensor) -> Any:
    return tree_map_only(torch.Tensor, lambda tensor: tensor[rows], inputs)


def _has_dict_for_each_sample(output: Any) -> bool:
    return isinstance(output, list) and all(isinstance(answer, Mapping) for answer in output)
