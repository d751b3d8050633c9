"""Which of a Python file's names is the model. Nothing is called to find out."""

import ast
import inspect
import re
from typing import Any

from torch import nn

from evalkit.core.errors import InputError, listing

FACTORY_NAME = re.compile(r"((get|build|create|make|load)_?)?(model|net|network)", re.IGNORECASE)
PROGRAM_NAME = re.compile(r"main|train|fit|test|eval|run|finetune", re.IGNORECASE)
BUILDERS = re.compile(r"(^|\.)(from_pretrained|from_config|create_model|hub\.load|models\.\w+)$")
Definition = ast.ClassDef | ast.FunctionDef


def find_model_name(namespace: dict[str, Any], source: bytes, path: str, built: bool) -> str:
    """An instance comes before a factory, and that before a class; `built` rules instances out.

    Whatever another candidate uses is a part of that one, and no candidate itself.
    """
    definitions = {
        node.name: node
        for node in ast.parse(source).body
        if isinstance(node, Definition) and node.name in namespace
    }
    makers = _makers(definitions, namespace)
    used = {
        node.id
        for name in makers
        for node in ast.walk(definitions[name])
        if isinstance(node, ast.Name) and node.id != name
    }
    roots = [name for name in makers if name not in used]
    instances = [] if built else _instances(namespace, used)
    conventional = [
        name
        for name in roots
        if not inspect.isclass(namespace[name]) and FACTORY_NAME.fullmatch(name)
    ]
    for candidates in (["model"] if "model" in instances else instances, conventional, roots):
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            raise InputError(
                f"it holds several models: {listing(candidates, 20)}.",
                file=path,
                fix=f"Name one, as {path}:{candidates[0]}.",
            )
    raise InputError(
        "it holds no model" + (" that --arg could be passed to." if built else "."),
        file=path,
        fix=f"Define `model` or `get_model()`, or name a class or function as {path}:NAME.",
    )


def _is_network(kind: Any) -> bool:
    if not inspect.isclass(kind) or not issubclass(kind, nn.Module):
        return False
    return not re.search("Loss$|Criterion$", kind.__name__)


def _instances(namespace: dict[str, Any], used: set[str]) -> list[str]:
    """Module-level networks that are no other's part. An activation or a transform is none."""
    found: dict[nn.Module, str] = {}
    for name, value in namespace.items():
        if name == "model" and isinstance(value, nn.Module):
            found[value] = name
        elif _is_network(type(value)) and name not in used:
            is_own = type(value).__module__ == namespace["__name__"]
            if is_own or next(value.parameters(), None) is not None:
                found.setdefault(value, name)
    parts = {part for whole in found for part in whole.modules() if part is not whole}
    return [name for value, name in found.items() if value not in parts]


def _makers(definitions: dict[str, Definition], namespace: dict[str, Any]) -> list[str]:
    """The file's network classes, and its functions that return a network."""
    makers = {name for name in definitions if _is_network(namespace[name])}
    functions = [
        node
        for node in definitions.values()
        if isinstance(node, ast.FunctionDef) and not PROGRAM_NAME.match(node.name)
    ]
    while new := {
        f.name for f in functions if f.name not in makers and _is_factory(f, namespace, makers)
    }:
        makers |= new
    return [name for name in definitions if name in makers]


def _is_factory(function: ast.FunctionDef, namespace: dict[str, Any], makers: set[str]) -> bool:
    def resolve(node: ast.expr | None) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(resolve(node.value), node.attr, None)
        return namespace.get(node.id) if isinstance(node, ast.Name) else None

    def builds(node: ast.expr | None) -> bool:
        if not isinstance(node, ast.Call):
            return isinstance(node, ast.Name) and node.id in variables
        called = ast.unparse(node.func)
        if called in makers or BUILDERS.search(called) or _is_network(resolve(node.func)):
            return True
        chained = isinstance(node.func, ast.Attribute) and node.func.attr in (
            "eval",
            "to",
            "cpu",
            "cuda",
            "half",
            "float",
        )
        return chained and builds(node.func.value)  # type: ignore[attr-defined]

    variables: set[str] = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and builds(node.value):
            variables |= {target.id for target in node.targets if isinstance(target, ast.Name)}
    returned = (node.value for node in ast.walk(function) if isinstance(node, ast.Return))
    named = FACTORY_NAME.fullmatch(function.name) or _is_network(resolve(function.returns))
    return bool(named) or any(map(builds, returned))
