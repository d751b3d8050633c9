"""Which of a Python file's names is the model. Nothing is called to find out.

A maker is a class of networks, or a function that returns a network.
"""

import ast
import inspect
import re
from collections.abc import Iterable
from typing import Any

from torch import nn

from evalkit.errors import InputError, short_list

USUAL_NAMES = ("model", "net", "network")
FACTORY_NAME = re.compile(r"((get|build|create|make|load)_?)?(model|net|network)", re.IGNORECASE)
# A function whose name starts like this runs a program, even if it returns a network at the end.
PROGRAM_NAME = re.compile(r"main|train|fit|test|eval|run|finetune", re.IGNORECASE)
LOSS_NAME = re.compile("Loss$|Criterion$")
# The functions of Transformers, timm, torch.hub and torchvision that return a network.
LIBRARY_MAKER = re.compile(
    r"(^|\.)(from_pretrained|from_config|create_model|hub\.load|models\.\w+)$"
)
CHAINED_METHODS = ("eval", "to", "cpu", "cuda", "half", "float")  # these return their network
MOST_LISTED = 20

Namespace = dict[str, Any]
Definitions = dict[str, ast.ClassDef | ast.FunctionDef]


def find_model_name(
    namespace: Namespace, source: bytes, path: str, arguments: dict[str, Any]
) -> str:
    """The name of the model in a file that has been run, given its variables and its source.

    A usual name decides. Otherwise there must be exactly one network that is not part of another.
    If there are `arguments` to pass, networks that are already built are ruled out.
    """
    for candidates in _candidates_by_rule(namespace, ast.parse(source).body, arguments):
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            raise InputError(
                f"it holds several models: {short_list(candidates, MOST_LISTED)}.",
                file=path,
                fix=f"Name one, as {path}:{candidates[0]}.",
            )
    problem = "it holds no model."
    if arguments:
        problem = "it holds no model that --arg could be passed to."
    fix = f"Define `model` or `get_model()`, or name a class or function as {path}:NAME."
    raise InputError(problem, file=path, fix=fix)


def _candidates_by_rule(
    namespace: Namespace, body: list[ast.stmt], arguments: dict[str, Any]
) -> list[list[str]]:
    """The names that each rule would choose, with the strongest rule first."""
    definitions: Definitions = {
        node.name: node
        for node in body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name in namespace
    }
    outer_makers, parts = _outer_makers(definitions, namespace, arguments)
    instances: list[str] = []
    unbuilt_makers = outer_makers
    if not arguments:
        instances = _instances(namespace, parts)
        assignments = (node for node in body if isinstance(node, ast.Assign | ast.AnnAssign))
        already_built = _names_used_in(assignments)
        unbuilt_makers = [name for name in outer_makers if name not in already_built]

    usual_instances = [name for name in instances if name in USUAL_NAMES]
    usual_factories = [
        name
        for name in outer_makers
        if not inspect.isclass(namespace[name]) and FACTORY_NAME.fullmatch(name)
    ]
    return [usual_instances, usual_factories, instances + unbuilt_makers, outer_makers]


def _outer_makers(
    definitions: Definitions, namespace: Namespace, arguments: dict[str, Any]
) -> tuple[list[str], set[str]]:
    """The makers that no other maker uses, and the names that makers do use."""
    makers = _makers(definitions, namespace)
    used_by_any = _names_used_in(definitions[name] for name in makers)
    # A function that cannot be called with these arguments is a helper, unless all of them are so.
    usable = [
        name
        for name in makers
        if name in used_by_any or _is_callable_with(namespace[name], arguments)
    ]
    if not usable:
        usable = makers
    used_by_usable = _names_used_in(definitions[name] for name in usable)
    outer = [name for name in usable if name not in used_by_usable]
    if not outer:
        outer = [name for name in makers if name not in used_by_any]
    return outer, used_by_usable


def _names_used_in(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that these statements use. A definition's use of its own name does not count."""
    return {
        inner.id
        for node in nodes
        for inner in ast.walk(node)
        if isinstance(inner, ast.Name) and inner.id != getattr(node, "name", None)
    }


def _is_callable_with(maker: Any, arguments: dict[str, Any]) -> bool:
    if inspect.isclass(maker):
        return True
    try:
        inspect.signature(maker).bind(**arguments)
    except (TypeError, ValueError):
        return False
    return True


def _is_network_class(value: Any) -> bool:
    if not inspect.isclass(value) or not issubclass(value, nn.Module):
        return False
    return not LOSS_NAME.search(value.__name__)


def _instances(namespace: Namespace, parts: set[str]) -> list[str]:
    """The names of the module-level networks that are not part of another.

    A module without parameters, such as an activation, counts only if it has a usual name.
    """
    name_of: dict[nn.Module, str] = {}
    for name, value in namespace.items():
        if name in USUAL_NAMES and isinstance(value, nn.Module):
            name_of[value] = name
        elif _is_network_class(type(value)) and name not in parts and list(value.parameters()):
            name_of.setdefault(value, name)
    submodules = {part for whole in name_of for part in whole.modules() if part is not whole}
    return [name for network, name in name_of.items() if network not in submodules]


def _makers(definitions: Definitions, namespace: Namespace) -> list[str]:
    """The names of the makers that the file defines, in its order."""
    makers = {name for name in definitions if _is_network_class(namespace[name])}
    functions = [
        node
        for node in definitions.values()
        if isinstance(node, ast.FunctionDef) and not PROGRAM_NAME.match(node.name)
    ]
    while True:  # a function may return the result of one that was found in the last round
        new_makers = {
            function.name
            for function in functions
            if function.name not in makers and _returns_network(function, namespace, makers)
        }
        if not new_makers:
            return [name for name in definitions if name in makers]
        makers |= new_makers


def _returns_network(function: ast.FunctionDef, namespace: Namespace, makers: set[str]) -> bool:
    """Whether the function's name, its annotation or its body shows that it returns a network."""
    if FACTORY_NAME.fullmatch(function.name):
        return True
    if _is_network_class(_value_of(function.returns, namespace)):
        return True
    network_variables: set[str] = set()

    def is_network(node: ast.expr | None) -> bool:
        if isinstance(node, ast.Name):
            return node.id in network_variables
        if not isinstance(node, ast.Call):
            return False
        if _is_maker(node.func, namespace, makers):
            return True
        if isinstance(node.func, ast.Attribute) and node.func.attr in CHAINED_METHODS:
            return is_network(node.func.value)
        return False

    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and is_network(node.value):
            names = [target.id for target in node.targets if isinstance(target, ast.Name)]
            network_variables.update(names)
    returned = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
    return any(is_network(value) for value in returned)


def _is_maker(called: ast.expr, namespace: Namespace, makers: set[str]) -> bool:
    text = ast.unparse(called)
    if text in makers or LIBRARY_MAKER.search(text):
        return True
    return _is_network_class(_value_of(called, namespace))


def _value_of(node: ast.expr | None, namespace: Namespace) -> Any:
    """What a name such as `nn.Linear` refers to, or None for any other expression."""
    if isinstance(node, ast.Name):
        return namespace.get(node.id)
    if isinstance(node, ast.Attribute):
        return getattr(_value_of(node.value, namespace), node.attr, None)
    return None
