"""The MACs of the operators that one real forward pass of a torch model runs."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from evalkit.tasks.speed.counting.torch_formulas import FLOPS_PER_MAC, added_formulas

TORCH_NAMESPACES = ("aten", "prim", "prims", "profiler")
# The names of operators that may multiply a lot.
HEAVY = re.compile(
    r"conv(?!ert)|(^|_)(tri|q)?linear(?!1d)|matmul|mm(_|$)|attention|transformer|rnn|lstm|gru"
    r"|cdist|fft|linalg_(?!vector|cross)"
)
# These only sound heavy, or are known to multiply little.
LIGHT = re.compile(r"^_?upsample|_thnn_fused_\w+_cell|nms$|roi_(align|pool)$")
# Quantised operators: those that multiply by packed weights, and those that multiply little.
QUANTISED_PRODUCT = re.compile(
    r"quantized\.(linear|conv[123]d)(_relu|_add|_dynamic|_fp16|_leaky|_tanh)*"
)
QUANTISED_LIGHT = re.compile(
    r"quantized\.(add|mul|cat|[a-z]+_norm|max_pool|(leaky_|p)?relu|c?elu|hardswish|sigmoid|softmax"
    r"|dropout)\w*"
)


class MacCounter:
    """Counts the MACs of whatever runs inside `counting`."""

    def __init__(self) -> None:
        self._flops = FlopCounterMode(display=False, custom_mapping=added_formulas())
        self._operators = _OperatorLog()

    @contextmanager
    def counting(self, network: nn.Module) -> Iterator[None]:
        """Count the calls that the block makes to this network."""
        with _unfused(), _frozen(network), torch.no_grad(), self._operators, self._flops:
            yield

    def macs(self) -> int:
        """The MACs so far."""
        return self._flops.get_total_flops() // FLOPS_PER_MAC + self._operators.packed_macs

    @property
    def has_packed_weights(self) -> bool:
        """Whether a quantised layer ran."""
        return self._operators.packed_macs > 0

    def uncounted(self) -> list[str]:
        """The operators that ran, have no formula, and may be heavy."""
        without_formula = self._operators.seen - set(self._flops.flop_registry)
        return sorted(name for name in map(str, without_formula) if _may_be_heavy(name))


class _OperatorLog(TorchDispatchMode):
    """Notes the operators that run, and counts the quantised ones, whose weights torch hides."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.seen: set[Any] = set()
        self.packed_macs = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        name = str(func.overloadpacket)
        packed = [arg for arg in args if isinstance(arg, torch.ScriptObject)]
        if QUANTISED_PRODUCT.fullmatch(name) and packed:
            weight = _unpacked_weight(packed[0], name)
            self.packed_macs += output.numel() * math.prod(weight.shape[1:])
        elif not QUANTISED_LIGHT.fullmatch(name):
            self.seen.add(func.overloadpacket)
        return output


def _may_be_heavy(operator: str) -> bool:
    """Whether an operator's name sounds heavy, or it comes from outside torch's core."""
    namespace, _, name = operator.partition(".")
    if LIGHT.search(name):
        return False
    return namespace not in TORCH_NAMESPACES or bool(HEAVY.search(name))


def _unpacked_weight(packed: Any, operator: str) -> torch.Tensor:
    if "linear" not in operator:
        return packed.unpack()[0]
    if "fp16" in operator:
        return torch.ops.quantized.linear_unpack_fp16(packed)[0]
    return torch.ops.quantized.linear_unpack(packed)[0]


class _FusedKernels(NamedTuple):
    """Whether each of torch's sources of fused kernels is on."""

    attention_fast_path: bool
    mkldnn: bool
    cudnn: bool

    def apply(self) -> None:
        backends: Any = torch.backends
        backends.mha.set_fastpath_enabled(self.attention_fast_path)
        backends.mkldnn.enabled = self.mkldnn
        backends.cudnn.enabled = self.cudnn


@contextmanager
def _unfused() -> Iterator[None]:
    """Turn off the fused attention and recurrent kernels, which hide their products."""
    backends: Any = torch.backends
    before = _FusedKernels(
        backends.mha.get_fastpath_enabled(), backends.mkldnn.enabled, backends.cudnn.enabled
    )
    _FusedKernels(attention_fast_path=False, mkldnn=False, cudnn=False).apply()
    try:
        yield
    finally:
        before.apply()


@contextmanager
def _frozen(network: nn.Module) -> Iterator[None]:
    """Turn off `requires_grad`, on which torch's counter can fail under `no_grad`."""
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    for parameter in trainable:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in trainable:
            parameter.requires_grad_(True)
