"""Making a model's inputs, and resizing their batch."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from evalkit.errors import InputError, nearest
from evalkit.models.model import ModelInputs
from evalkit.tasks.speed.options import InputSpec

SHORT_NAMES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16", "fp64": "float64"}


def dtype_named(name: str, option: str) -> torch.dtype:
    dtype = getattr(torch, SHORT_NAMES.get(name, name), None)
    if not isinstance(dtype, torch.dtype):
        usual = [*SHORT_NAMES.values(), "int64", "int32", "uint8", "bool"]
        raise InputError(f"{option}: '{name}' is not a type.", fix=nearest(name, usual))
    return dtype


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def generate(specs: tuple[InputSpec, ...], floating: torch.dtype) -> ModelInputs:
    """Seeded normal values; whole numbers are 1, which is valid as a token and as a mask."""
    generator, made = torch.Generator().manual_seed(0), []
    for spec in specs:
        dtype = dtype_named(spec.dtype, "--input-shape") if spec.dtype else floating
        if dtype.is_floating_point:
            made.append(torch.randn(spec.shape, generator=generator, device="cpu").to(dtype))
        else:
            made.append(torch.ones(spec.shape, dtype=dtype, device="cpu"))
    return tuple(made), {}


def tensors(inputs: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(inputs) if isinstance(leaf, torch.Tensor)]


def transform(inputs: ModelInputs, change: Callable[[torch.Tensor], torch.Tensor]) -> ModelInputs:
    return tree_map_only(torch.Tensor, change, inputs)


def batch_size(inputs: ModelInputs, axis: int) -> int:
    """That axis of the first input; or, as detection models take them, a list of images."""
    if _is_list_of_images(inputs):
        return len(inputs[0][0])
    return next((tensor.shape[axis] for tensor in tensors(inputs) if tensor.ndim > axis), 1)


def _is_list_of_images(inputs: ModelInputs) -> bool:
    first = inputs[0][0] if inputs[0] else None
    return (
        isinstance(first, list) and bool(first) and all(getattr(x, "ndim", 0) == 3 for x in first)
    )


def rebatched(inputs: ModelInputs, size: int, axis: int) -> ModelInputs:
    """Every input that has the batch on that axis, with its samples repeated or cut."""
    current = batch_size(inputs, axis)
    if size == current:
        return inputs
    if _is_list_of_images(inputs):
        images, *others = inputs[0]
        return ([images[n % current].clone() for n in range(size)], *others), inputs[1]

    def resize(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.ndim <= axis or tensor.shape[axis] != current:
            return tensor
        times = [-(-size // current) if n == axis else 1 for n in range(tensor.ndim)]
        return tensor.repeat(times).narrow(axis, 0, size).contiguous()

    return transform(inputs, resize)


def describe(inputs: ModelInputs, size: int, axis: int) -> list[str]:
    """As --input-shape takes them, and as `rebatched` would make them."""
    current = None if _is_list_of_images(inputs) else batch_size(inputs, axis)
    described = []
    for tensor in tensors(inputs):
        shape = [
            size if n == axis and side == current else side for n, side in enumerate(tensor.shape)
        ]
        described.append(f"{','.join(map(str, shape))}:{name_of(tensor.dtype)}")
    return described
