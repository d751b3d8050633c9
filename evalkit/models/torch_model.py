"""Putting a torch model and its inputs on a device, in the type and memory format asked for."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from msgspec import Struct
from torch import nn

from evalkit.errors import InputError
from evalkit.models import inputs
from evalkit.models.device import is_cuda
from evalkit.models.model import Model, ModelInputs
from evalkit.models.user_code import users_code

AUTOCAST_DTYPES = (torch.float16, torch.bfloat16)  # with any other, torch turns autocast off


class Placement(Struct, frozen=True):
    """Where and in what form a torch model runs."""

    device: str
    dtype: torch.dtype | None = None  # floating-point weights and inputs are cast to this
    autocast: torch.dtype | None = None  # the type that torch.autocast computes in, if it is used
    channels_last: bool = False

    def place_model(self, model: Model) -> nn.Module:
        """The model as a module on the device. This changes `model.network` in place.

        A module is put in eval mode. An exported program keeps the mode that it was exported in.
        """
        if is_cuda(self.device):
            torch.cuda.set_device(self.device)
        with users_code(model.file, f"moving the model to {self.device}", "Try --device cpu."):
            network = model.network
            if model.kind == "exported":
                network = self._exported_as_module(network)
            else:
                network.eval()  # its result is not used: an overridden train() often returns None
            # Cast first, since the device may lack the model's type, or the room for it.
            if self.dtype:
                network.to(self.dtype)
            network.to(self.device)
            if self.channels_last:
                for tensor in itertools.chain(network.parameters(), network.buffers()):
                    tensor.data = self._in_memory_format(tensor.data)
        return network

    def place_inputs(self, model_inputs: ModelInputs) -> ModelInputs:
        """The inputs on the device, in the type and memory format of the placed model."""

        def place(tensor: torch.Tensor) -> torch.Tensor:
            on_device = self._cast(tensor.detach()).to(self.device)
            return self._in_memory_format(on_device)

        return inputs.transform(model_inputs, place)

    def float_dtype(self, network: nn.Module) -> torch.dtype:
        """The floating-point type of a placed network's weights, or float32 if it has none."""
        if self.dtype:
            return self.dtype
        for parameter in network.parameters():
            if parameter.is_floating_point():
                return parameter.dtype
        return torch.float32

    def precision(self) -> AbstractContextManager[object]:
        """The context in which to call the model: torch.autocast, if that was asked for."""
        if self.autocast is None:
            return nullcontext()
        return torch.autocast(_device_type(self.device), self.autocast)

    def _exported_as_module(self, program: Any) -> nn.Module:
        from torch.export.passes import move_to_device_pass

        for tensor in program.state_dict.values():
            tensor.data = self._cast(tensor.data)
        return move_to_device_pass(program, self.device).module()

    def _cast(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.dtype and tensor.is_floating_point():
            return tensor.to(self.dtype)
        return tensor

    def _in_memory_format(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.channels_last and tensor.ndim == 4:
            return tensor.to(memory_format=torch.channels_last)
        return tensor


def choose_placement(
    device: str, dtype_name: str | None = None, autocast: bool = False, channels_last: bool = False
) -> Placement:
    """The placement that a user asks for.

    With `autocast`, `dtype_name` is the type to compute in, and nothing is cast.
    """
    dtype = inputs.dtype_named(dtype_name, "--dtype") if dtype_name else None
    if dtype and not dtype.is_floating_point:
        raise InputError(f"--dtype {dtype_name} is not a floating-point type.", fix="Try bfloat16.")
    if not autocast:
        return Placement(device, dtype=dtype, channels_last=channels_last)
    if dtype is None:
        dtype = torch.get_autocast_dtype(_device_type(device))
    elif dtype not in AUTOCAST_DTYPES:
        fix = "Pass --dtype float16 or bfloat16, or leave one option out."
        raise InputError(f"--autocast cannot compute in {inputs.dtype_name(dtype)}.", fix=fix)
    return Placement(device, autocast=dtype, channels_last=channels_last)


def is_fixed_in_training_mode(network: Any) -> bool:
    """Whether an exported or traced graph tells dropout or batch norm to train, despite eval()."""
    for arguments in _operator_arguments(network):
        trains = arguments.get("train") is True or arguments.get("training") is True
        # Without a rate or running statistics, training makes no difference.
        if trains and arguments.get("p") != 0 and arguments.get("running_mean", ...) is not None:
            return True
    return False


def _operator_arguments(network: Any) -> Iterator[dict[str, Any]]:
    """The arguments of each operator in the graph, by name. Constants have their values."""
    if isinstance(network, torch.jit.ScriptModule):
        for node in network.inlined_graph.nodes():
            if node.kind().endswith(("dropout", "dropout_", "batch_norm")):
                schema = torch._C.parse_schema(node.schema())
                yield _by_name(schema, map(_constant_or_value, node.inputs()))
    else:
        for node in network.graph.nodes:
            if hasattr(node.target, "_schema"):
                yield _by_name(node.target._schema, node.args)


def _constant_or_value(value: Any) -> Any:
    return value.toIValue() if value.node().kind() == "prim::Constant" else value


def _by_name(schema: Any, values: Iterable[Any]) -> dict[str, Any]:
    names = [argument.name for argument in schema.arguments]
    return dict(zip(names, values, strict=False))


def _device_type(device: str) -> str:
    return device.partition(":")[0]
