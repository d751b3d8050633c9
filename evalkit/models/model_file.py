"""Reading a model: a module in memory, a file of one of several kinds, or a library's model."""

import copy
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace
from torch import nn

from evalkit.compute.threads import ignoring_warnings
from evalkit.errors import InputError
from evalkit.io.kinds import TEXT_KINDS
from evalkit.io.source import InMemorySource, Source
from evalkit.models import recognition
from evalkit.models.inputs import as_model_inputs
from evalkit.models.libraries import hub, ultralytics_model
from evalkit.models.model import Model, ModelInputs
from evalkit.models.python_file import read_python_model
from evalkit.models.user_code import users_code
from evalkit.models.weights import load_weights

ULTRALYTICS_CONFIG = "config.txt"  # in a TorchScript file, it gives the size that was traced


def read_model(
    source: Source, arguments: dict[str, Any], weights: str | None, example: Any = None
) -> Model:
    """Read a model, which the caller may then move and cast.

    `arguments` go to its class or function, and `weights` is the path of a state dict. `example`
    takes the place of any inputs that the model comes with.
    """
    if isinstance(source, InMemorySource):
        model = _copy_of_module(source, arguments, weights)
    else:
        model = _from_file(source.path, arguments, weights)
    if example is None:
        return model
    if model.kind == "onnx":
        raise InputError("example_inputs do not apply to ONNX.", fix="Give input_shape.")
    return replace(model, example_inputs=as_model_inputs(example, model.network))


def _copy_of_module(
    source: InMemorySource, arguments: dict[str, Any], weights: str | None
) -> Model:
    """A model is moved and cast in place, so the caller's module is copied."""
    if not isinstance(source.value, nn.Module) or arguments:
        raise InputError("give a torch.nn.Module without args, or a file.", file=source.path)
    with users_code(source.path, "copying it", "Give its file instead."):
        network = copy.deepcopy(source.value)
    if weights:
        load_weights(network, weights)
    return Model("module", source.path, type(network).__name__, network)


def _from_file(target: str, arguments: dict[str, Any], weights: str | None) -> Model:
    path, name = recognition.split_target(target)
    if recognition.is_hub_name(path) or os.path.isdir(path):
        _refuse_building(path, ":NAME and --arg", name or arguments)
        return hub.read_hub_model(path, weights)
    source = Source(path)
    source.content()  # this refuses a file that cannot be read
    read_whole = _reader_of_built_model(source)
    if read_whole:
        _refuse_building(path, ":NAME, --arg and --weights", name or arguments or weights)
        return read_whole(source)
    if source.kind not in TEXT_KINDS:
        fix = (
            f"Give the file that defines the network, and these weights: model.py --weights {path}."
        )
        raise InputError("this is not a .py, .pt2, TorchScript or .onnx file.", file=path, fix=fix)
    return read_python_model(source, name, arguments, weights)


def _reader_of_built_model(source: Source) -> Callable[[Source], Model] | None:
    """The function that reads this file, if it holds a whole model with its weights."""
    if recognition.is_torchscript(source):
        return _read_torchscript
    if recognition.is_ultralytics_checkpoint(source):
        return ultralytics_model.read_checkpoint
    by_suffix = {".pt2": _read_exported, ".onnx": _read_onnx}
    return by_suffix.get(Path(source.path).suffix.lower())


def _refuse_building(path: str, options: str, given: object) -> None:
    if given:
        problem = f"it holds one ready-built model, so {options} do not apply."
        raise InputError(problem, file=path, fix="Leave them out.")


def _read_onnx(source: Source) -> Model:
    return Model("onnx", source.path, Path(source.path).name, network=None)


def _read_exported(source: Source) -> Model:
    path = source.path
    fix = "Save it with torch.export.save, from this version of torch."
    with users_code(path, "loading it", fix):
        program = torch.export.load(path)
    return Model("exported", path, Path(path).name, program, program.example_inputs)


def _read_torchscript(source: Source) -> Model:
    extra_files = {ULTRALYTICS_CONFIG: b""}  # torch fills this in
    fix = "Save it with torch.jit.save, from this version of torch."
    with users_code(source.path, "loading it", fix), ignoring_warnings(DeprecationWarning):
        network = torch.jit.load(source.seekable(), "cpu", _extra_files=extra_files)
    inputs = _ultralytics_inputs(extra_files[ULTRALYTICS_CONFIG], network)
    return Model("torchscript", source.path, Path(source.path).name, network, inputs)


def _ultralytics_inputs(config_json: bytes, network: nn.Module) -> ModelInputs | None:
    """Seeded images of the size that Ultralytics traced, or None if the file is not from it."""
    try:
        config = json.loads(config_json)
        shape = (config.get("batch", 1), config.get("channels", 3), *config["imgsz"])
        images = torch.rand(shape, generator=torch.Generator().manual_seed(0))
        dtype = next(network.parameters(), images).dtype
        return (images.to(dtype),), {}
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
