"""Formulas for the operators that torch's `FlopCounterMode` does not count.

Each takes the shapes of an operator's arguments, and returns FLOPs as torch counts them.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

FLOPS_PER_MAC = 2

Shape = tuple[int, ...]
Formula = Callable[..., int]


def _product(left: Shape, right: Shape, *args: Any, **kwargs: Any) -> int:
    """Each element on the left is multiplied once for each column on the right."""
    columns = right[-1] if len(right) > 1 else 1
    return FLOPS_PER_MAC * math.prod(left) * columns


def _added_product(added: Shape, left: Shape, right: Shape, *args: Any, **kwargs: Any) -> int:
    return _product(left, right)


def _attention(query: Shape, key: Shape, value: Shape, *args: Any, **kwargs: Any) -> int:
    """Count both matrix products in full, since only some kernels skip the masked half."""
    query_key_pairs = math.prod(query[:-1]) * key[-2]
    return FLOPS_PER_MAC * query_key_pairs * (query[-1] + value[-1])


def _bilinear(left: Shape, weight: Shape, right: Shape, *args: Any, **kwargs: Any) -> int:
    """As nn.Bilinear calls it: every pair of features is weighed for each output."""
    return FLOPS_PER_MAC * math.prod(left[:-1]) * math.prod(weight)


FORMULAS_BY_NAME: dict[str, Formula] = {
    "mv": _product,
    "dot": _product,
    "vdot": _product,
    "_int_mm": _product,
    "addmv": _added_product,
    "addmv_": _added_product,
    "addmm_": _added_product,
    "addbmm": _added_product,
    "addbmm_": _added_product,
    "baddbmm_": _added_product,
    "_addmm_activation": _added_product,
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
    "_scaled_dot_product_flash_attention": _attention,
    "_scaled_dot_product_efficient_attention": _attention,
    "_scaled_dot_product_cudnn_attention": _attention,
    "_scaled_dot_product_attention_math_for_mps": _attention,
    "_trilinear": _bilinear,
}


def added_formulas() -> dict[Any, Formula]:
    """The formulas by operator, for those operators that this version of torch has."""
    return {
        getattr(torch.ops.aten, name): formula
        for name, formula in FORMULAS_BY_NAME.items()
        if hasattr(torch.ops.aten, name)
    }
