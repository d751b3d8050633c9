"""A model that a Python file defines. Reading it runs the file."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from evalkit.errors import InputError, nearest, short_repr
from evalkit.io.source import Source, display_name
from evalkit.models.importing import import_file
from evalkit.models.inputs import as_model_inputs
from evalkit.models.model import Model, Processing, Supplied
from evalkit.models.model_search import FACTORY_NAME, find_model_name
from evalkit.models.user_code import users_code
from evalkit.models.weights import load_weights, unwrapped

SETTINGS_NAME = re.compile(r"(^|_)(cfg|conf|config|args|opts?|options|settings|h?params)$")


def read_python_model(
    source: Source, name: str | None, arguments: dict[str, Any], weights: str | None
) -> Model:
    """Run the file, and build the model called `name`. Without a name, it is searched for."""
    path = source.path
    code = bytes(source.content())
    namespace = import_file(path)
    if name is None:
        name = find_model_name(namespace, code, path, arguments)
    network, example = _build(_look_up(namespace, name, path), name, arguments, path)
    if weights:
        load_weights(network, weights)
    if example is None:
        example = _example_in_file(namespace, path)
    inputs = None if example is None else as_model_inputs(example, network)
    shown_name = _display_name(name, network, path)
    return Model("module", path, shown_name, network, inputs, processing_in(namespace, path))


def processing_in(namespace: dict[str, Any], path: str) -> Processing:
    """The `preprocess`, `postprocess` and `classes` among the variables of a file."""

    def supplied(variable: str, shown_as: str) -> Supplied | None:
        if namespace.get(variable) is None:
            return None
        return Supplied(namespace[variable], f"{shown_as} in {display_name(path)}")

    return Processing(
        preprocess=supplied("preprocess", "preprocess()"),
        postprocess=supplied("postprocess", "postprocess()"),
        names=supplied("classes", "the list `classes`"),
    )


def _look_up(namespace: dict[str, Any], name: str, path: str) -> Any:
    """The value of a name, which may have dots, as `models.resnet18` has."""
    variable, *attributes = name.split(".")
    if variable not in namespace:
        callables = [key for key, value in namespace.items() if callable(value)]
        raise InputError(
            f"it defines no '{variable}'.", file=path, fix=nearest(variable, callables)
        )
    value = namespace[variable]
    for attribute in attributes:
        with users_code(path, f"finding {name}", "Check the name."):
            value = getattr(value, attribute)
    return value


def _build(value: Any, name: str, arguments: dict[str, Any], path: str) -> tuple[nn.Module, Any]:
    """The network that a value is or makes, and the example inputs that come with it, if any."""
    if isinstance(value, nn.Module):
        if arguments:
            fix = "Name its class or a function in its place."
            raise InputError(f"{name} is built already, so --arg cannot apply.", file=path, fix=fix)
        return value, None

    result = _call_maker(value, name, arguments, path) if callable(value) else value
    network = result
    example = None
    if isinstance(result, tuple) and len(result) == 2:
        network, example = result
    if not isinstance(network, nn.Module):
        problem = f"{name} gives {short_repr(result)}, which is not a network."
        fix = f"Name a torch.nn.Module, or what builds one, as {path}:NAME."
        raise InputError(problem, file=path, fix=fix)
    if not isinstance(example, torch.Tensor | tuple | list | dict):  # such as a tokenizer
        example = None
    return network, example


def _call_maker(maker: Callable[..., Any], name: str, arguments: dict[str, Any], path: str) -> Any:
    with users_code(path, f"building {name}", "Name a class or a function."):
        signature = inspect.signature(maker)
    fix = _building_advice(name, signature)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        problem = f"{name}({', '.join(signature.parameters)}) cannot be built: {error}."
        raise InputError(problem, file=path, fix=fix) from None
    with users_code(path, f"building {name}", fix):
        return maker(**arguments)


def _building_advice(name: str, signature: inspect.Signature) -> str:
    """--arg gives only literals, so whatever needs an object must be built in the file."""
    call = f"{name}(...)"
    if FACTORY_NAME.fullmatch(name):  # its name is taken, and decides the search
        in_file = f"add the line `model = {call}` to the file"
    else:
        in_file = f"add `def get_model(): return {call}` to the file"
    for parameter in signature.parameters.values():
        if _takes_settings(parameter):
            return (
                f"--arg cannot make the object that '{parameter.name}' takes. Build it in Python: "
                f"{in_file}, and give the file without :NAME or --arg."
            )
    return f"Pass each as --arg key=value. If one needs an object, {in_file} instead."


def _takes_settings(parameter: inspect.Parameter) -> bool:
    """Whether a required parameter looks like one for an object of settings."""
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    if is_variadic or parameter.default is not parameter.empty:
        return False
    annotation = parameter.annotation
    if inspect.isclass(annotation) and annotation is not parameter.empty:
        return annotation.__module__ not in ("builtins", "typing")
    return bool(SETTINGS_NAME.search(parameter.name))


def _example_in_file(namespace: dict[str, Any], path: str) -> Any:
    """The file's `example_inputs`, or their result if that is a function. None if it has none."""
    example = namespace.get("example_inputs", namespace.get("example_input"))
    if callable(example):
        with users_code(path, "example_inputs()", "Make it run without arguments."):
            return example()
    return example


def _display_name(name: str, network: nn.Module, path: str) -> str:
    """The first that is distinctive of the model's name, its class's name and its file's name."""
    if not FACTORY_NAME.fullmatch(name):
        return name
    network = unwrapped(network)
    # A scripted module has the name of its class in `original_name`.
    class_name = getattr(network, "original_name", type(network).__name__)
    if hasattr(nn, class_name) or class_name == "Model":
        return Path(path).name
    return class_name
