"""Giving a command's function the signature from which Typer builds its arguments and options."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import typer

from evalkit.options.declaration import (
    CHOICE,
    COMMON,
    DEVICE,
    EXPLAIN,
    GATES,
    INPUT,
    OUTPUT,
    Option,
)

OF_THE_TASK = None  # stands for any heading that a task adds
HEADINGS = [COMMON, OF_THE_TASK, EXPLAIN, GATES, CHOICE, OUTPUT, INPUT, DEVICE]


class Argument(NamedTuple):
    """A positional argument of a command."""

    name: str
    annotation: Any  # str, or list[str]
    metavar: str
    help: str
    is_required: bool = True


def help_position(option: Option) -> int:
    """Return the place of the option's heading in --help."""
    return HEADINGS.index(option.heading if option.heading in HEADINGS else OF_THE_TASK)


def command_line_help(option: Option, terms: Mapping[str, str]) -> str:
    """Return the option's help as the command line shows it."""
    text = option.describe(terms)
    return f"{text} Repeatable." if option.repeatable else text


def declare_parameters(
    command: Any,
    arguments: Sequence[Argument],
    options: Mapping[str, Option],
    terms: Mapping[str, str],
) -> None:
    """Set the signature of a command's function. It gets the values as text, to parse later."""
    shown = [option for option in options.values() if option.is_on_command_line]
    parameters = [_argument_parameter(argument) for argument in arguments]
    parameters += [_option_parameter(option, terms) for option in sorted(shown, key=help_position)]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__signature__ = inspect.Signature(parameters)


def _argument_parameter(argument: Argument) -> inspect.Parameter:
    default = ... if argument.is_required else None
    info = typer.Argument(default, metavar=argument.metavar, help=argument.help, show_default=False)
    return _parameter(argument.name, argument.annotation, info)


def _option_parameter(option: Option, terms: Mapping[str, str]) -> inspect.Parameter:
    annotation: Any
    default = None
    if option.accepts is bool:
        annotation = bool
        default = False
    elif option.repeatable or option.only_once:  # a second value must be seen to be refused
        annotation = list[str] | None
    else:
        annotation = str | None
    info = typer.Option(
        default,
        *(option.flags or [option.flag]),
        help=command_line_help(option, terms),
        metavar=option.metavar or None,
        rich_help_panel=option.heading,
        show_default=False,
        autocompletion=_completion(option.choices),
    )
    return _parameter(option.keyword, annotation, info)


def _parameter(name: str, annotation: Any, info: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=info, annotation=annotation)


def _completion(choices: Sequence[Any]) -> Callable[[], list[str]] | None:
    if not choices:
        return None
    return lambda: list(map(str, choices))
