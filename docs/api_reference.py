"""The reference page of the Python API, written from its signatures and docstrings."""

import dataclasses
import inspect
import re
from collections.abc import Iterable
from typing import Any

import evalkit
import evalkit.coco
from docs.pages import page, table


def api_page() -> str:
    """Write api.md. In each module the functions come before the classes."""
    sections = []
    for module in (evalkit, evalkit.coco):
        sections.append(f"## {module.__name__}")
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
            sections.append(f"### {name}")
            sections += _paragraphs(name, getattr(module, name))
    introduction = (
        "[Python](python.md) has examples, and [frameworks](frameworks.md#torchmetrics) describes "
        "`evalkit.torchmetrics`.\nEach keyword is the [option](options.md) of the same name, with "
        "`_` for `-`. The exceptions are `gates` (`--gate`), `args` (`--arg`)\nand "
        "`example_inputs`. `help(evalkit.detect)` describes each keyword."
    )
    return page("The Python API", introduction, *sections)


def _paragraphs(name: str, value: Any) -> list[str]:
    """Describe one public function or class."""
    description = _description(value)
    if inspect.isfunction(value):
        return [_usage(name, value), description, *_keywords(value)]
    if dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value)]
        return [description, f"Fields: {_as_code(fields)}."]
    paragraphs = [description]
    constructor = value.__init__
    keywords = _keywords(constructor)
    if keywords:
        paragraphs = [_usage(name, constructor), description, _description(constructor), *keywords]
    members = _members(value)
    if members:
        paragraphs.append(table(("Member", "What it does"), members))
    return paragraphs


def _members(cls: type) -> list[tuple[str, str]]:
    """List the public methods and properties, without those inherited from another library."""
    rows = []
    for name, member in inspect.getmembers(cls):
        is_property = isinstance(member, property)
        function = member.fget if is_property else member
        is_from_evalkit = inspect.isfunction(function) and function.__module__.startswith("evalkit")
        if is_from_evalkit and not name.startswith("_"):
            usage = f"`{name}`" if is_property else _usage(name, function)
            rows.append((usage, " ".join(_description(function).split())))
    return rows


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


def _keywords(function: Any) -> list[str]:
    """Return the paragraph that lists the function's options, if it has any."""
    names = _keyword_names(function)
    if not names:
        return []
    return [f"Keywords: {_as_code(names)}."]


def _keyword_names(function: Any) -> list[str]:
    listed = (inspect.getdoc(function) or "").partition("Keyword Args:")[2]
    return sorted(re.findall(r"^    (\w+): ", listed, re.MULTILINE))


def _as_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
