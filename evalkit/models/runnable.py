"""A model of any kind as a torch module on its device, ready to be called on batches."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import nn

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.models.device import choose_device
from evalkit.models.fixed_batches import FixedBatchNetwork
from evalkit.models.inputs import stacked
from evalkit.models.libraries import ultralytics_model
from evalkit.models.model import MAIN_INPUT, Model
from evalkit.models.onnx_model import OnnxModel
from evalkit.models.torch_model import choose_placement, is_fixed_in_training_mode
from evalkit.warning_codes import ReportWarning

Batch = torch.Tensor | Mapping[str, torch.Tensor]


class Runnable(NamedTuple):
    """A network, and what its inputs must be like."""

    network: nn.Module
    device: str  # where it runs
    warnings: list[ReportWarning]
    input_device: str = "cpu"
    float_dtype: torch.dtype | None = None  # that inputs are cast to. None if it casts them itself
    fixed_batch_size: int | None = None  # if it was exported for only one
    takes_list: bool = False  # of pictures, and not one tensor
    takes_keywords: bool = True

    def call(self, batch: Batch) -> Any:
        """The network's output for a tensor of pictures, or for a dict of its arguments."""
        if isinstance(batch, Mapping):
            arguments = {name: self._placed(tensor) for name, tensor in batch.items()}
            if self.takes_keywords:
                return self.network(**arguments)
            return self.network(*arguments.values())
        images = self._placed(batch)
        return self.network(list(images) if self.takes_list else images)

    def _placed(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.float_dtype and tensor.is_floating_point():
            tensor = tensor.to(self.float_dtype)
        return tensor.to(self.input_device)


class OnnxNetwork(nn.Module):
    """An ONNX model that is called like a torch module. Several outputs come as a dict by name."""

    def __init__(self, model: OnnxModel) -> None:
        super().__init__()
        self._model = model
        self._input_names = [entry.name for entry in model.session.get_inputs()]

    def forward(self, *tensors: Any, **named: Any) -> Any:
        """Run the model. Keywords that name none of its inputs are left out."""
        first_name = self._input_names[0]
        named = {name: value for name, value in named.items() if torch.is_tensor(value)}
        if first_name not in named and (MAIN_INPUT in named or len(named) == 1):
            named[first_name] = pixels_of(named)
        named.update(zip(self._input_names, map(stacked, tensors), strict=False))
        outputs = self._model.run(named)
        if len(outputs) == 1:
            (output,) = outputs.values()
            return output
        return outputs


def pixels_of(inputs: Batch) -> torch.Tensor:
    """The tensor that holds the pictures: the only one, the one so named, or else the first."""
    if not isinstance(inputs, Mapping):
        return inputs
    return inputs[MAIN_INPUT if MAIN_INPUT in inputs else next(iter(inputs))]


def make_runnable(model: Model, runtime: Runtime, dtype_name: str | None = None) -> Runnable:
    """Put the model on the runtime's device, in eval mode. This may change it in place."""
    runnable = _placed_model(model, runtime, dtype_name)
    if runnable.fixed_batch_size is None:
        return runnable
    return runnable._replace(network=FixedBatchNetwork(runnable.network, runnable.fixed_batch_size))


def _placed_model(model: Model, runtime: Runtime, dtype_name: str | None) -> Runnable:
    is_ultralytics = model.library == "ultralytics"
    is_onnx = model.kind == "onnx" and not is_ultralytics
    if dtype_name and (is_onnx or is_ultralytics):
        raise InputError("--dtype does not apply to it.", file=model.file, fix="Leave it out.")
    device, warnings = choose_device(runtime, is_onnx)
    if is_ultralytics:
        network = ultralytics_model.UltralyticsPredictor(model.file, device)
        batch_size = ultralytics_model.fixed_batch_size(model)
        return Runnable(network, device, warnings, fixed_batch_size=batch_size)
    if is_onnx:
        onnx = OnnxModel(model.file, device)
        if onnx.device != device and not runtime.may_fall_back:
            raise InputError("this ONNX Runtime cannot use CUDA.", fix="Install onnxruntime-gpu.")
        batch_size = onnx.fixed_batch_size
        return Runnable(OnnxNetwork(onnx), onnx.device, warnings, fixed_batch_size=batch_size)

    placement = choose_placement(device, dtype_name)
    placed = placement.place_model(model)
    if model.kind != "module" and is_fixed_in_training_mode(placed):
        problem = "it was exported in training mode, so its dropout or batch norm still trains."
        raise InputError(problem, file=model.file, fix="Call eval(), and export it again.")
    return Runnable(
        placed,
        device,
        warnings,
        input_device=device,
        float_dtype=placement.float_dtype(placed),
        fixed_batch_size=_exported_batch_size(model),
        takes_list=_takes_list(model),
        takes_keywords=_takes_keywords(model),
    )


def _exported_batch_size(model: Model) -> int | None:
    """The length of the first axis of an exported program's first input, unless it is dynamic."""
    if model.kind != "exported":
        return None
    program = model.network
    first_input = program.graph_signature.user_inputs[:1]
    for node in program.graph.nodes:
        if node.name in first_input:
            shape = getattr(node.meta.get("val"), "shape", ())
            if shape and isinstance(shape[0], int):
                return shape[0]
    return None


def _takes_list(model: Model) -> bool:
    """TorchScript checks types. In Python, torchvision's detectors also iterate over a tensor."""
    if model.kind != "torchscript":
        return False
    arguments = model.network.forward.schema.arguments[1:]  # without self
    return bool(arguments) and isinstance(arguments[0].type, torch.ListType)


def _takes_keywords(model: Model) -> bool:
    if model.kind == "exported":
        return bool(model.example_inputs and model.example_inputs[1])
    return model.kind == "module"
