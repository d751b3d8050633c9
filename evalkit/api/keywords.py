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
        parameters = list(signature.parameters.values())[:-1]  # without **keywords
        parameters += [_parameter(option) for option in options.values()]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        summary = inspect.cleandoc(function.__doc__ or "")
        lines = [f"    {name}: {option.describe(terms)}" for name, option in options.items()]
        function.__doc__ = "\n".join([summary, "", "Keyword Args:", *lines])
        return function

    return declare


def _parameter(option: Option) -> inspect.Parameter:
    annotation = Literal[option.choices] if option.choices else option.accepts
    default = False if annotation is bool else None
    if annotation not in (bool, Any):
        annotation = annotation | None
    return inspect.Parameter(
        option.keyword, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
