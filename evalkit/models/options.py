"""The options that say how to build a model, for every command that runs one."""

import ast
from collections.abc import Mapping
from typing import Any

from evalkit.errors import InputError
from evalkit.options.declaration import Option
from evalkit.options.values import Path, as_list

MODEL = "Model"  # their heading in --help
WORDS = {"true": True, "false": False, "none": None, "null": None}  # values that --arg also reads


def _arguments(value: Any, flag: str) -> dict[str, Any]:
    """Read a mapping, or a list of KEY=VALUE."""
    if isinstance(value, Mapping):
        return dict(value)
    arguments = {}
    for item in map(str, as_list(value)):
        key, equals, text = item.partition("=")
        if not equals or not key.strip().isidentifier():
            raise InputError(f"{flag}: cannot read '{item}'.", fix="Write it as key=value.")
        arguments[key.strip()] = literal_or_text(text)
    return arguments


def literal_or_text(text: str) -> Any:
    """The Python literal that the text spells, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return WORDS.get(text.lower(), text)


def _dtype_name(value: Any, flag: str) -> str:
    return str(value).removeprefix("torch.")


ARGS = Option(
    "An argument for the model's class or function.",
    "KEY=VALUE",
    MODEL,
    Mapping[str, Any],
    _arguments,
    flags=("--arg",),
    repeatable=True,
)
WEIGHTS = Option("A state dict to load.", "FILE", MODEL, Path)
DTYPE = Option("Cast to float32, float16 or bfloat16.", "TYPE", MODEL, Any, _dtype_name)
