"""A user's model, and the description of its inputs. This module does not import torch."""

from typing import Any, Literal

from msgspec import Struct

ModelInputs = tuple[tuple[Any, ...], dict[str, Any]]  # positional and keyword arguments


class Model(Struct, frozen=True):
    """A model as it was loaded, before it is put on a device."""

    kind: Literal["module", "exported", "torchscript", "onnx"]
    file: str
    name: str
    network: Any  # a torch module or an exported program; for ONNX, None
    example_inputs: ModelInputs | None = None


class InputSpec(Struct, frozen=True):
    """The shape and type of one input tensor."""

    shape: tuple[int, ...]
    dtype: str | None = None  # None stands for the model's floating-point type


DEFAULT_INPUT = InputSpec((1, 3, 224, 224))
