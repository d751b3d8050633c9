"""A model from a Python file, which this runs, or from an exported program or an ONNX file."""

import copy
import inspect
import json
import os
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace
from torch import nn

from evalkit.errors import InputError, nearest, short_list, short_repr
from evalkit.io.kinds import TEXT_KINDS
from evalkit.io.source import InMemorySource, Source
from evalkit.io.tensors import load
from evalkit.io.torch_files import load_torch
from evalkit.models.importing import import_file
from evalkit.models.model import Model, ModelInputs, users_code
from evalkit.models.model_search import FACTORY_NAME, find_model_name

STATE_KEYS = ("state_dict", "model_state_dict", "model", "net", "weights")
WRAPPER_PREFIXES = ("module.", "_orig_mod.", "model.")


def split_target(target: str) -> tuple[str, str | None]:
    """'model.py:Net' as a path and a name."""
    named = re.fullmatch(r"(.{2,}):([\w.]+)", target)
    return (named[1], named[2]) if named and not os.path.exists(target) else (target, None)


def read_model(
    source: Source, arguments: dict[str, Any], weights: str | None, example: Any = None
) -> Model:
    if isinstance(source, InMemorySource):
        model = _copied(source, arguments, weights)
    else:
        model = _from_file(source.path, arguments, weights)
    if example is not None and model.kind == "onnx":
        raise InputError("example_inputs do not apply to ONNX.", fix="Give input_shape.")
    return (
        model
        if example is None
        else replace(model, example_inputs=_as_inputs(example, model.network))
    )


def _copied(source: InMemorySource, arguments: dict[str, Any], weights: str | None) -> Model:
    """Measuring moves and casts a model, and the caller's must stay as it is."""
    if not isinstance(source.value, nn.Module) or arguments:
        raise InputError("give a torch.nn.Module without args, or a file.", file=source.path)
    with users_code(source.path, "copying it", "Give its file instead."):
        network = copy.deepcopy(source.value)
    if weights:
        _load_weights(network, weights)
    return Model("module", source.path, type(network).__name__, network)


def _from_file(target: str, arguments: dict[str, Any], weights: str | None) -> Model:
    path, name = split_target(target)
    source = Source(path)
    content = source.content()
    suffix = Path(path).suffix.lower()
    is_script = source.kind == "zip" and any(m.endswith("/constants.pkl") for m in source.members)
    if is_script or suffix in (".onnx", ".pt2"):
        if name or arguments or weights:
            problem = (
                "this file holds one ready-built model, so :NAME, --arg and --weights do not apply."
            )
            raise InputError(problem, file=path, fix="Leave them out.")
        if is_script:
            return _torchscript(source)
        if suffix == ".onnx":
            return Model("onnx", path, Path(path).name, None)
        with users_code(
            path, "loading it", "Save it with torch.export.save, from this version of torch."
        ):
            program = torch.export.load(path)
        return Model("exported", path, Path(path).name, program, program.example_inputs)
    if source.kind not in TEXT_KINDS:
        fix = f"Give the file that defines the network: evalkit speed model.py --weights {path}."
        raise InputError("this is not a .py, .pt2, TorchScript or .onnx file.", file=path, fix=fix)

    namespace = import_file(path)
    name = name or find_model_name(namespace, bytes(content), path, arguments)
    network, inputs = _build(_look_up(namespace, name, path), name, arguments, path)
    if weights:
        _load_weights(network, weights)
    if inputs is None:
        inputs = namespace.get("example_inputs", namespace.get("example_input"))
    if callable(inputs):
        with users_code(path, "example_inputs()", "Make it run without arguments."):
            inputs = inputs()
    example = None if inputs is None else _as_inputs(inputs, network)
    return Model("module", path, _model_name(name, network, path), network, example)


def _model_name(name: str, network: nn.Module, path: str) -> str:
    """A name such as `model` or `get_model` says nothing. Then its class's, or its file's."""
    network = _unwrapped(network)
    class_name = getattr(network, "original_name", type(network).__name__)  # if it is scripted
    if not FACTORY_NAME.fullmatch(name):
        return name
    return Path(path).name if hasattr(nn, class_name) or class_name == "Model" else class_name


def _torchscript(source: Source) -> Model:
    metadata = {"config.txt": b""}  # Ultralytics writes the size that it traced at here
    fix = "Save it with torch.jit.save, from this version of torch."
    with users_code(source.path, "loading it", fix), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        network = torch.jit.load(source.seekable(), "cpu", _extra_files=metadata)
    inputs: ModelInputs | None = None
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        about = json.loads(metadata["config.txt"])
        shape = about.get("batch", 1), about.get("channels", 3), *about["imgsz"]
        image = torch.rand(shape, generator=torch.Generator().manual_seed(0))
        inputs = (image.to(next(network.parameters(), image).dtype),), {}
    return Model("torchscript", source.path, Path(source.path).name, network, inputs)


def _look_up(namespace: dict[str, Any], name: str, path: str) -> Any:
    first, *rest = name.split(".")
    if first not in namespace:
        public = [key for key, value in namespace.items() if callable(value)]
        raise InputError(f"it defines no '{first}'.", file=path, fix=nearest(first, public))
    value = namespace[first]
    for attribute in rest:
        with users_code(path, f"finding {name}", "Check the name."):
            value = getattr(value, attribute)
    return value


def _build(maker: Any, name: str, arguments: dict[str, Any], path: str) -> tuple[nn.Module, Any]:
    """The network, and the inputs that a factory may return beside it."""
    if isinstance(maker, nn.Module):
        if arguments:
            fix = "Name its class or a function in its place."
            raise InputError(f"{name} is built already, so --arg cannot apply.", file=path, fix=fix)
        return maker, None
    made = maker
    if callable(maker):
        with users_code(path, f"building {name}", "Pass its arguments as --arg key=value."):
            signature = inspect.signature(maker)
            try:
                signature.bind(**arguments)
            except TypeError as error:
                problem = f"{name}({', '.join(signature.parameters)}) cannot be built: {error}."
                raise InputError(problem, file=path, fix="Pass each as --arg key=value.") from None
            made = maker(**arguments)
    network, inputs = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
    if not isinstance(network, nn.Module):
        fix = f"Name a torch.nn.Module, or what builds one, as {path}:NAME."
        raise InputError(
            f"{name} gives {short_repr(made)}, which is not a network.", file=path, fix=fix
        )
    return network, inputs if isinstance(inputs, torch.Tensor | tuple | list | dict) else None


def _as_inputs(example: Any, network: nn.Module) -> ModelInputs:
    if isinstance(example, Mapping):
        return (), dict(example)
    if isinstance(example, list) and all(
        getattr(x, "ndim", 0) == 3 and len(x) == 3 for x in example
    ):
        parameters = inspect.signature(network.forward).parameters.values()
        if sum(p.default is p.empty for p in parameters) == 1:
            return (example,), {}  # a list of colour images, as torchvision's detectors take
    return (tuple(example) if isinstance(example, tuple | list) else (example,)), {}


def _load_weights(network: nn.Module, path: str) -> None:
    fix = "Save the weights alone: torch.save(model.state_dict(), 'weights.pt')."
    source = Source(path)
    state = load(source) if source.kind == "safetensors" else load_torch(source, fix)
    if not isinstance(state, Mapping):
        raise InputError("it holds no state dict.", file=path, fix="Save model.state_dict().")
    state = next((state[key] for key in STATE_KEYS if isinstance(state.get(key), Mapping)), state)
    network = _unwrapped(network)
    wanted = network.state_dict()
    for prefix in WRAPPER_PREFIXES:
        if set(state) != set(wanted) and all(str(key).startswith(prefix) for key in state):
            state = {key.removeprefix(prefix): value for key, value in state.items()}
    fix = "Check that the weights are this model's, built with the same --arg."
    with users_code(path, "loading the weights", fix):
        missing, unexpected = network.load_state_dict(state, strict=False)
    now = network.state_dict()
    loaded = {now[key].data_ptr() for key in state if isinstance(now.get(key), torch.Tensor)}
    missing = [
        key for key in missing if key not in now or now[key].data_ptr() not in loaded
    ]  # tied
    if missing or unexpected:
        problem = (
            f"missing: {short_list(missing, 3) or 'none'}; unexpected: "
            f"{short_list(unexpected, 3) or 'none'}."
        )
        raise InputError(f"the weights do not fit. Keys {problem}", file=path, fix=fix)


def _unwrapped(network: nn.Module) -> nn.Module:
    while isinstance(network, nn.DataParallel) or hasattr(network, "_orig_mod"):
        network = next(network.children())
    return network
