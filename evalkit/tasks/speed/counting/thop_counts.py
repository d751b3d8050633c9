"""MACs as the thop package counts them, which papers often quote."""

import copy
from typing import Any

from torch import nn

from evalkit.compute.threads import ignoring_warnings
from evalkit.models.model import ModelInputs


class _WithInputs(nn.Module):
    """A network that holds its inputs, since thop cannot pass keyword arguments."""

    def __init__(self, network: nn.Module, inputs: ModelInputs) -> None:
        super().__init__()
        self.network = network
        self.inputs = inputs

    def forward(self, unused: None) -> Any:
        args, kwargs = self.inputs
        return self.network(*args, **kwargs)


def thop_macs(network: nn.Module, inputs: ModelInputs) -> tuple[float, str]:
    """thop's count for the whole batch, and thop's version. This may raise any exception.

    The version matters because Ultralytics' fork installs the same module and counts more.
    """
    with ignoring_warnings():
        import thop

        duplicate = copy.deepcopy(network)  # thop leaves buffers and hooks behind
        macs, *_ = thop.profile(_WithInputs(duplicate, inputs), (None,), verbose=False)
        return macs, str(getattr(thop, "__version__", "unknown"))
