"""Multiply-accumulates, from the operators that one real forward pass dispatches."""

import copy
import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from evalkit.models.model import ModelInputs

Shape = tuple[int, ...]
HEAVY = re.compile(
    r"conv(?!ert)|(^|_)(tri|q)?linear(?!1d)|matmul|mm(_|$)|attention|transformer|rnn|lstm|gru|cdist|fft|linalg_(?!vector|cross)"
)
# These only sound heavy, or are known to multiply little.
LIGHT = re.compile(r"^_?upsample|_thnn_fused_\w+_cell|nms$|roi_(align|pool)$")


PACKED_PRODUCT = re.compile(
    r"quantized\.(linear|conv[123]d)(_relu|_add|_dynamic|_fp16|_leaky|_tanh)*"
)
PACKED_LIGHT = re.compile(
    r"quantized\.(add|mul|cat|[a-z]+_norm|max_pool|(leaky_|p)?relu|c?elu|hardswish|sigmoid|softmax"
    r"|dropout)\w*"
)


# torch counts a multiply-accumulate as two operations, and so must its formulas.
def _product(left: Shape, right: Shape, *rest: Any, **more: Any) -> int:
    return 2 * math.prod(left) * (right[-1] if len(right) > 1 else 1)


def _added_product(added: Shape, left: Shape, right: Shape, *rest: Any, **more: Any) -> int:
    return _product(left, right)


def _attention(query: Shape, key: Shape, value: Shape, *rest: Any, **more: Any) -> int:
    """Count both matrix products in full, since only some kernels skip the masked half."""
    return 2 * math.prod(query[:-1]) * key[-2] * (query[-1] + value[-1])


def _bilinear(left: Shape, weight: Shape, right: Shape, *rest: Any, **more: Any) -> int:
    """As nn.Bilinear calls it: every pair of features is weighed for each output."""
    return 2 * math.prod(left[:-1]) * math.prod(weight)


def _formulas() -> dict[Any, Callable[..., int]]:
    kernels = (
        "flash_attention_for_cpu",
        "flash_attention",
        "efficient_attention",
        "cudnn_attention",
        "attention_math_for_mps",
    )
    by_name: dict[str, Callable[..., int]] = {
        **dict.fromkeys(("mv", "dot", "vdot", "_int_mm"), _product),
        **dict.fromkeys(
            ("addmv", "addmv_", "addmm_", "addbmm", "addbmm_", "baddbmm_", "_addmm_activation"),
            _added_product,
        ),
        **dict.fromkeys((f"_scaled_dot_product_{kernel}" for kernel in kernels), _attention),
    }
    by_name["_trilinear"] = _bilinear
    return {
        getattr(torch.ops.aten, name): f
        for name, f in by_name.items()
        if hasattr(torch.ops.aten, name)
    }


class _Operators(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.seen: set[Any] = set()
        self.packed_macs = 0  # of quantised layers, whose weights torch's counter cannot see

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        name = str(func.overloadpacket)
        packed = [a for a in args if isinstance(a, torch.ScriptObject)]
        if PACKED_PRODUCT.fullmatch(name) and packed:
            weight = _unpacked_weight(packed[0], name)
            self.packed_macs += output.numel() * math.prod(weight.shape[1:])
        elif not PACKED_LIGHT.fullmatch(name):
            self.seen.add(func.overloadpacket)
        return output


def _unpacked_weight(packed: Any, operator: str) -> torch.Tensor:
    if "linear" not in operator:
        return packed.unpack()[0]
    if "fp16" in operator:
        return torch.ops.quantized.linear_unpack_fp16(packed)[0]
    return torch.ops.quantized.linear_unpack(packed)[0]


def count_parameters(network: nn.Module) -> int:
    """The parameters, and the weights that quantised layers hold packed in their place."""
    count = sum(parameter.numel() for parameter in network.parameters())
    for module in network.modules():
        is_leaf = "PackedParams" not in type(module).__name__
        if is_leaf and hasattr(module, "_packed_params") and hasattr(module, "weight"):
            tensors = module.weight(), module.bias() if hasattr(module, "bias") else None  # type: ignore[operator]
            count += sum(tensor.numel() for tensor in tensors if tensor is not None)
    return count


class MacCounter:
    def __init__(self) -> None:
        self._flops = FlopCounterMode(display=False, custom_mapping=_formulas())
        self._operators = _Operators()

    @contextmanager
    def counting(self, network: nn.Module) -> Iterator[None]:
        with _unfused(network), torch.no_grad(), self._operators, self._flops:
            yield

    def macs(self) -> int:
        return self._flops.get_total_flops() // 2 + self._operators.packed_macs

    @property
    def has_packed_weights(self) -> bool:
        """Whether a quantised layer ran."""
        return self._operators.packed_macs > 0

    def uncounted(self) -> list[str]:
        """Operators that ran, have no formula, and may be heavy; any from outside torch may be."""
        names = []
        for operator in self._operators.seen - set(self._flops.flop_registry):
            space, _, name = str(operator).partition(".")
            is_foreign = space not in ("aten", "prim", "prims", "profiler")
            if (is_foreign or HEAVY.search(name)) and not LIGHT.search(name):
                names.append(str(operator))
        return sorted(names)


@contextmanager
def _unfused(network: nn.Module) -> Iterator[None]:
    """Fused attention and recurrent kernels hide their products; the counter trips on gradients."""
    backends: Any = torch.backends
    before = backends.mha.get_fastpath_enabled(), backends.mkldnn.enabled, backends.cudnn.enabled
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]

    def switch(fast_path: bool, mkldnn: bool, cudnn: bool, gradients: bool) -> None:
        backends.mha.set_fastpath_enabled(fast_path)
        backends.mkldnn.enabled, backends.cudnn.enabled = mkldnn, cudnn
        for parameter in learning:
            parameter.requires_grad_(gradients)

    switch(False, False, False, gradients=False)
    try:
        yield
    finally:
        switch(*before, gradients=True)


class _WithInputs(nn.Module):
    """thop passes no keyword arguments."""

    def __init__(self, network: nn.Module, inputs: ModelInputs) -> None:
        super().__init__()
        self.network, self.inputs = network, inputs

    def forward(self, unused: None) -> Any:
        return self.network(*self.inputs[0], **self.inputs[1])


def thop_macs(network: nn.Module, inputs: ModelInputs) -> tuple[float, str]:
    """thop's count, taken on a copy: it leaves buffers and hooks behind. It may raise anything.

    Its version is returned too, since Ultralytics' fork installs the same module and counts more.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import thop

        counts = thop.profile(_WithInputs(copy.deepcopy(network), inputs), (None,), verbose=False)
        return counts[0], str(getattr(thop, "__version__", "unknown"))
