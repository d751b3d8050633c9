"""How an option is declared.

An option is a field of a `Struct`, annotated with an `Option`. The command line, the Python
keywords, their help and the refusal of an option that does not apply are all derived from that.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError, nearest
from evalkit.options.values import checked_type

Group = TypeVar("Group", bound=Struct)

# Headings of --help. A task's own headings come after the first.
COMMON, EXPLAIN, GATES, OUTPUT = "Most used", "Explaining", "Gates and comparison", "Output"
CHOICE, INPUT, DEVICE = "Choosing a model", "Reading the input", "Device"
# Traits of a task, which options can need. A task may add its own.
COMPUTES = "computes"  # on a device
SAMPLES = "samples"  # it has examples or images, and evaluates them with an array backend
CLASSES = "classes"
SCORES = "scores"  # its predictions can be ranked and thresholded
PROBABILITIES = "probabilities"  # its scores can be calibrated
DETECTIONS = "detections"  # an image has any number of predictions


class Option(Struct, frozen=True):
    help: str  # may hold {terms} that the task fills in
    metavar: str = ""
    heading: str = INPUT
    accepts: Any = None  # the type of the Python keyword, if it is not the field's
    parse: Callable[[Any, str], Any] | None = None  # from that value and the flag to the field
    # In place of `parse`, for a value that may name a file. It also gets the value of --encoding.
    open: Callable[[Any, str, str | None], Any] | None = None
    choices: tuple[Any, ...] = ()  # a field of a Literal type has its own
    flags: tuple[str, ...] | None = None  # by default the keyword's; none: for Python only
    repeatable: bool = False
    only_once: bool = False  # a second value is refused; for other options the last one counts
    may_be_empty: bool = False  # an empty list is a value, not the option left out
    # Where it applies.
    needs: str = ""  # a trait of the task
    requires: str = ""  # another option, without which this one has no effect
    files_only: bool = False  # accumulators do not take it
    selects: bool = False  # giving it picks the task that has it
    # Filled in from the field.
    keyword: str = ""
    default: Any = None

    @property
    def flag(self) -> str:
        return self.flags[0] if self.flags else "--" + self.keyword.replace("_", "-")

    def describe(self, terms: Mapping[str, str]) -> str:
        text = self.help.format_map(terms)
        if self.choices:
            *others, last = map(str, self.choices)
            text += f" One of {', '.join(others)} or {last}."
        if type(self.default) in (int, float, str):
            text += f" Default: {self.default}."
        return text

    def is_given(self, value: Any) -> bool:
        is_empty = type(value) in (list, tuple) and not value and not self.may_be_empty
        return not (value is None or is_empty or (value is False and self.accepts is bool))

    def convert(self, value: Any, encoding: str | None) -> Any:
        if self.choices and value not in self.choices:
            fix = nearest(str(value), map(str, self.choices))
            raise InputError(f"{self.flag} is '{value}'.", fix=fix)
        if self.open:
            return self.open(value, self.flag, encoding)
        return self.parse(value, self.flag) if self.parse else value


def _is_group(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


@functools.cache
def _all_options(group: type[Struct]) -> list[Option]:
    options = []
    for keyword, kind in inspect.get_annotations(group).items():
        if _is_group(kind):
            options += _all_options(kind)
        elif hasattr(kind, "__metadata__"):
            kind, option = get_args(kind)
            if NoneType in get_args(kind):
                kind = get_args(kind)[0]
            origin: object = get_origin(kind)
            choices = get_args(kind) if origin is Literal else option.choices
            accepts = option.accepts or (type(choices[0]) if choices else kind)
            default = getattr(_defaults(group), keyword)
            options.append(
                replace(option, keyword=keyword, default=default, choices=choices, accepts=accepts)
            )
    return options


_defaults = functools.cache(operator.call)


def declared_options(groups: Iterable[type[Struct]], traits: Collection[str]) -> dict[str, Option]:
    """The options for a task with these traits, by keyword. The first group has priority."""
    options: dict[str, Option] = {}
    for option in chain.from_iterable(map(_all_options, groups)):
        if not option.needs or option.needs in traits:
            options.setdefault(option.keyword, option)
    return options


def given_values(keywords: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """The keywords that have a value. As for any function, a wrong one raises TypeError."""
    given = {}
    for keyword, value in keywords.items():
        if keyword not in options:
            hint = nearest(keyword, sorted(options))
            raise TypeError(f"unexpected keyword argument '{keyword}'. {hint}")
        option, value = options[keyword], list(value) if isinstance(value, Iterator) else value
        if value is not None:
            value = checked_type(keyword, value, option.accepts, option.flag)
        if option.is_given(value):
            given[keyword] = value
    return given


def refuse_idle(given: Collection[str], options: Mapping[str, Option]) -> None:
    for option in options.values():
        if option.keyword in given and option.requires and option.requires not in given:
            other = options[option.requires].flag
            raise InputError(f"{option.flag} has no effect without {other}.", fix=f"Add {other}.")


def given_encoding(given: Mapping[str, Any]) -> str | None:
    """The value of --encoding, which every file of a run carries."""
    name = given.get("encoding")
    try:
        b"a".decode(name or "utf-8", errors="ignore")
    except (LookupError, ValueError):
        fix = "Give a name such as cp1252, latin-1, gbk or shift_jis."
        raise InputError(f"--encoding: there is no encoding '{name}'.", fix=fix) from None
    return name


def build(group: type[Group], given: Mapping[str, Any]) -> Group:
    """The typed options of a group, from the `given_values` that are its own."""
    fields = inspect.get_annotations(group)
    values = {name: build(kind, given) for name, kind in fields.items() if _is_group(kind)}
    for option in _all_options(group):
        if option.keyword in fields and option.keyword in given:
            values[option.keyword] = option.convert(given[option.keyword], given_encoding(given))
    return group(**values)
