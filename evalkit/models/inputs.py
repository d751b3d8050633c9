"""Making a model's inputs, and resizing their batch."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

from evalkit.errors import InputError, nearest
from evalkit.models.model import DEFAULT_INPUT, InputSpec, Model, ModelInputs

SHORT_NAMES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16", "fp64": "float64"}


def dtype_named(name: str, option: str) -> torch.dtype:
    """The torch type with this name. `option` is the flag that a refusal names."""
    dtype = getattr(torch, SHORT_NAMES.get(name, name), None)
    if not isinstance(dtype, torch.dtype):
        usual = [*SHORT_NAMES.values(), "int64", "int32", "uint8", "bool"]
        raise InputError(f"{option}: '{name}' is not a type.", fix=nearest(name, usual))
    return dtype


def dtype_name(dtype: torch.dtype) -> str:
    """The type's name without its module, such as 'float32'."""
    return str(dtype).removeprefix("torch.")


def as_model_inputs(example: Any, network: nn.Module) -> ModelInputs:
    """The arguments of a call, from a user's example: a tensor, a sequence or a dict of keywords.

    A list of colour images is one argument if the network takes one, as torchvision's detectors do.
    """
    if isinstance(example, Mapping):
        return (), dict(example)
    is_image_list = isinstance(example, list) and all(map(_is_colour_image, example))
    if is_image_list and _required_arguments(network) == 1:
        return (example,), {}
    if isinstance(example, tuple | list):
        return tuple(example), {}
    return (example,), {}


def example_inputs(
    model: Model, specs: tuple[InputSpec, ...], float_dtype: torch.dtype
) -> ModelInputs:
    """Inputs made to `specs`. Without specs they are the model's, or else of the default shape."""
    if specs:
        return generate(specs, float_dtype)
    return model.example_inputs or generate((DEFAULT_INPUT,), float_dtype)


def generate(specs: tuple[InputSpec, ...], float_dtype: torch.dtype) -> ModelInputs:
    """Tensors of seeded normal values. Integers are 1, which is valid as a token and as a mask."""
    generator = torch.Generator().manual_seed(0)
    made = []
    for spec in specs:
        dtype = dtype_named(spec.dtype, "--input-shape") if spec.dtype else float_dtype
        if dtype.is_floating_point:
            made.append(torch.randn(spec.shape, generator=generator, device="cpu").to(dtype))
        else:
            made.append(torch.ones(spec.shape, dtype=dtype, device="cpu"))
    return tuple(made), {}


def tensors(inputs: ModelInputs) -> list[torch.Tensor]:
    """Every tensor in the inputs, however deeply it is nested."""
    return [leaf for leaf in tree_leaves(inputs) if isinstance(leaf, torch.Tensor)]


def transform(inputs: ModelInputs, change: Callable[[torch.Tensor], torch.Tensor]) -> ModelInputs:
    """The inputs with `change` applied to every tensor."""
    return tree_map_only(torch.Tensor, change, inputs)


def stacked(images: Any) -> Any:
    """One tensor in place of a list of images, as a detector's loader gives them."""
    return torch.stack(images) if isinstance(images, list) else images


def batch_size(inputs: ModelInputs, axis: int) -> int:
    """The length of this axis in the first tensor that has it, or that of a list of images."""
    if images := _image_list(inputs):
        return len(images)
    for tensor in tensors(inputs):
        if tensor.ndim > axis:
            return tensor.shape[axis]
    return 1


def rebatched(inputs: ModelInputs, size: int, axis: int) -> ModelInputs:
    """The inputs at another batch size. Samples are repeated or left out to reach it.

    A tensor stays as it is unless this axis has the length of the batch.
    """
    old_size = batch_size(inputs, axis)
    if size == old_size:
        return inputs
    if images := _image_list(inputs):
        args, kwargs = inputs
        resized = [images[n % old_size].clone() for n in range(size)]
        return (resized, *args[1:]), kwargs

    def resize(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.ndim <= axis or tensor.shape[axis] != old_size:
            return tensor
        repeats = [1] * tensor.ndim
        repeats[axis] = math.ceil(size / old_size)
        return tensor.repeat(repeats).narrow(axis, 0, size).contiguous()

    return transform(inputs, resize)


def describe(inputs: ModelInputs, size: int, axis: int) -> list[str]:
    """The shape and type of each tensor at this batch size, such as '8,3,224,224:float32'."""
    old_size = None if _image_list(inputs) else batch_size(inputs, axis)
    descriptions = []
    for tensor in tensors(inputs):
        shape = list(tensor.shape)
        if tensor.ndim > axis and shape[axis] == old_size:
            shape[axis] = size
        descriptions.append(f"{','.join(map(str, shape))}:{dtype_name(tensor.dtype)}")
    return descriptions


def _image_list(inputs: ModelInputs) -> list[Any]:
    """The first argument if it is a list of images, and otherwise an empty list."""
    args, _ = inputs
    if args and isinstance(args[0], list) and all(map(_is_image, args[0])):
        return args[0]
    return []


def _is_image(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 3


def _is_colour_image(value: Any) -> bool:
    return _is_image(value) and len(value) == 3


def _required_arguments(network: nn.Module) -> int:
    parameters = inspect.signature(network.forward).parameters.values()
    return sum(parameter.default is parameter.empty for parameter in parameters)
