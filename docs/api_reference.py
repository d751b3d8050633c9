"""The reference page of the Python API, written from its signatures and docstrings."""

import dataclasses
import inspect
import re
from collections.abc import Iterable
from typing import Any

import evalkit
import evalkit.coco
from docs.pages import page
from evalkit.api.accumulators import Accumulator

ABOUT_RANKS = "With `distributed=False`"  # said once, in the introduction


def api_page() -> str:
    """Write api.md. In each module the functions come before the classes."""
    sections = []
    for module in (evalkit, evalkit.coco):
        sections.append(f"## {module.__name__}")
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
            sections.append(f"### {name}")
            sections += _paragraphs(name, getattr(module, name))
    introduction = (
        "`**keywords` are a command's [options](options.md), [spelt for Python]"
        "(python.md#functions). `help(evalkit.detect)` and your editor list\nthose that each "
        "function or class takes. All accumulators have [the same methods](python.md#accumulators)."
        "\nWith `distributed=False`, each rank evaluates only its own batches."
    )
    return page("The Python API", introduction, *sections)


def _paragraphs(name: str, value: Any) -> list[str]:
    """Describe one public function or class."""
    description = _description(value)
    if inspect.isfunction(value):
        return [_usage(name, value), description]
    if dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value)]
        return [description, f"Fields: {_as_code(fields)}."]
    paragraphs = [description]
    constructor = value.__init__
    if _keyword_names(constructor):
        paragraphs = [_usage(name, constructor), description]
        if not _description(constructor).startswith(ABOUT_RANKS):
            paragraphs.append(_description(constructor))
    members = _members(value)
    if members:
        paragraphs.append("\n".join(members))
    return paragraphs


def _members(cls: type) -> list[str]:
    """List the public methods and properties, without those that are described elsewhere."""
    items = []
    for name, member in inspect.getmembers(cls):
        is_property = isinstance(member, property)
        function = member.fget if is_property else member
        is_from_evalkit = inspect.isfunction(function) and function.__module__.startswith("evalkit")
        is_shared = member is getattr(Accumulator, name, None) or _is_from_pycocotools(cls, name)
        if is_from_evalkit and not is_shared and not name.startswith("_"):
            usage = f"`{name}`" if is_property else _usage(name, function)
            description = " ".join(_description(function).split())
            items.append(f"- {usage}: {description}")
    return items


def _is_from_pycocotools(cls: type, name: str) -> bool:
    """Whether the member stands in for one of pycocotools, which documents it."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("pycocotools")]
    return any(hasattr(base, name) for base in bases)


def _description(value: Any) -> str:
    """Return the docstring, without the keywords that are a command's options."""
    return (inspect.getdoc(value) or "").partition("\n\nKeyword Args:")[0]


def _usage(name: str, function: Any) -> str:
    """Show the signature without annotations, and with a command's options as `**keywords`."""
    options = _keyword_names(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", *options)
    ]
    if options:
        parameters.append(inspect.Parameter("keywords", inspect.Parameter.VAR_KEYWORD))
    return f"`{name}{inspect.Signature(parameters)}`"


def _keyword_names(function: Any) -> list[str]:
    listed = (inspect.getdoc(function) or "").partition("Keyword Args:")[2]
    return sorted(re.findall(r"^    (\w+): ", listed, re.MULTILINE))


def _as_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
