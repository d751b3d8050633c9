"""A user's model, and the description of its inputs. This module does not import torch."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

ModelInputs = tuple[tuple[Any, ...], dict[str, Any]]  # positional and keyword arguments
MAIN_INPUT = "pixel_values"  # what Hugging Face's processors call the pictures


class Supplied(NamedTuple):
    """Something that a model needs beside its network, and where it came from."""

    value: Any
    origin: str  # for people, such as 'preprocess() in model.py'. It names no folder


class Processing(Struct, frozen=True):
    """What is known of the steps from a picture to a named prediction. Nothing is checked yet."""

    preprocess: Supplied | None = None  # a function of a PIL image
    postprocess: Supplied | None = None  # a function of the output, and perhaps the pictures' sizes
    names: Supplied | None = None  # of the classes, as a list or by index

    def over(self, fallback: "Processing") -> "Processing":
        """These steps, with those of `fallback` where one is missing."""
        return Processing(
            self.preprocess or fallback.preprocess,
            self.postprocess or fallback.postprocess,
            self.names or fallback.names,
        )


class Model(Struct, frozen=True):
    """A model as it was loaded, before it is put on a device."""

    kind: Literal["module", "exported", "torchscript", "onnx"]
    file: str
    name: str
    network: Any  # a torch module or an exported program; for ONNX, None
    example_inputs: ModelInputs | None = None
    processing: Processing = Processing()
    library: Literal["transformers", "timm", "ultralytics"] | None = None  # that loaded it


class InputSpec(Struct, frozen=True):
    """The shape and type of one input tensor."""

    shape: tuple[int, ...]
    dtype: str | None = None  # None stands for the model's floating-point type


DEFAULT_INPUT = InputSpec((1, 3, 224, 224))
