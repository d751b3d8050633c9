"""Which of a Python file's names is the model. Nothing is called to find out."""

import ast
import inspect
import re
from collections.abc import Iterable
from typing import Any

from torch import nn

from evalkit.errors import InputError, short_list

FACTORY_NAME = re.compile(r"((get|build|create|make|load)_?)?(model|net|network)", re.IGNORECASE)
PROGRAM_NAME = re.compile(r"main|train|fit|test|eval|run|finetune", re.IGNORECASE)
BUILDERS = re.compile(r"(^|\.)(from_pretrained|from_config|create_model|hub\.load|models\.\w+)$")
USUAL_NAMES = ("model", "net", "network")
Definition = ast.ClassDef | ast.FunctionDef


def find_model_name(
    namespace: dict[str, Any], source: bytes, path: str, arguments: dict[str, Any]
) -> str:
    """The name of the model.

    A usual name decides. Otherwise there must be exactly one network that is not part of another.

    With `arguments` to pass, instances are ruled out.
    """
    body = ast.parse(source).body
    definitions = {
        node.name: node for node in body if isinstance(node, Definition) and node.name in namespace
    }
    makers = _makers(definitions, namespace)
    parts = _names_in(definitions[name] for name in makers)
    # A function that cannot be called as it stands is a helper, unless there is nothing else.
    usable = [
        name for name in makers if name in parts or _is_callable_with(namespace[name], arguments)
    ] or makers
    used = _names_in(definitions[name] for name in usable)
    roots = [name for name in usable if name not in used] or [
        name for name in makers if name not in parts
    ]
    instances = [] if arguments else _instances(namespace, used)
    made = (
        set()
        if arguments
        else _names_in(node for node in body if isinstance(node, ast.Assign | ast.AnnAssign))
    )
    unmade = [name for name in roots if name not in made]
    named = [name for name in instances if name in USUAL_NAMES]
    conventional = [
        n for n in roots if not inspect.isclass(namespace[n]) and FACTORY_NAME.fullmatch(n)
    ]
    for candidates in (named, conventional, instances + unmade, roots):
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            raise InputError(
                f"it holds several models: {short_list(candidates, 20)}.",
                file=path,
                fix=f"Name one, as {path}:{candidates[0]}.",
            )
    raise InputError(
        "it holds no model" + (" that --arg could be passed to." if arguments else "."),
        file=path,
        fix=f"Define `model` or `get_model()`, or name a class or function as {path}:NAME.",
    )


def _names_in(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these use, apart from each one's own."""
    return {
        inner.id
        for node in nodes
        for inner in ast.walk(node)
        if isinstance(inner, ast.Name) and inner.id != getattr(node, "name", None)
    }


def _is_callable_with(maker: Any, arguments: dict[str, Any]) -> bool:
    try:
        return inspect.isclass(maker) or bool(inspect.signature(maker).bind(**arguments))
    except (TypeError, ValueError):
        return False


def _is_network(kind: Any) -> bool:
    if not inspect.isclass(kind) or not issubclass(kind, nn.Module):
        return False
    return not re.search("Loss$|Criterion$", kind.__name__)


def _instances(namespace: dict[str, Any], used: set[str]) -> list[str]:
    """The module-level networks that are not part of another.

    Activations and transforms do not count as networks.
    """
    found: dict[nn.Module, str] = {}
    for name, value in namespace.items():
        if name in USUAL_NAMES and isinstance(value, nn.Module):
            found[value] = name
        elif _is_network(type(value)) and name not in used and list(value.parameters()):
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
