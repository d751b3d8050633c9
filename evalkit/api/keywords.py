"""Gives a public function the keywords of its tasks, for `help()` and `inspect.signature`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from evalkit.options.declaration import Option

Function = TypeVar("Function", bound=Callable[..., Any])


def with_keywords(
    options: Mapping[str, Option], terms: Mapping[str, str]
) -> Callable[[Function], Function]:
    """Declare these options as the keywords of a function that takes `**keywords`."""

    def declare(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keywords = list(map(_parameter, options.values()))
        function.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
        lines = (f"    {name}: {option.describe(terms)}" for name, option in options.items())
        text = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = "\n".join([text, "", "Keyword Args:", *lines])
        return function

    return declare


def _parameter(option: Option) -> inspect.Parameter:
    kind = Literal[option.choices] if option.choices else option.accepts
    default = False if kind is bool else None
    kind = kind if kind in (bool, Any) else kind | None
    return inspect.Parameter(
        option.keyword, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind
    )
