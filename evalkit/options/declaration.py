"""How an option is declared.

An option is a field of a `Struct`, annotated with an `Option`. Such a struct is a group of options,
and a field may hold another group. The command line, the Python keywords, their help and the
refusal of an option that does not apply are all derived from the declaration.
"""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError, nearest
from evalkit.options.values import checked_type

Group = TypeVar("Group", bound=Struct)

# The headings of --help, in their order. A task's headings come after the first.
COMMON = "Most used"
EXPLAIN = "Explaining"
GATES = "Gates and comparison"
CHOICE = "Choosing a model"
OUTPUT = "Output"
INPUT = "Reading the input"
DEVICE = "Device"

# The traits of a task, which options can need. A task may add others.
COMPUTES = "computes"  # on a device
SAMPLES = "samples"  # it has examples or images, and evaluates them with an array backend
CLASSES = "classes"
SCORES = "scores"  # its predictions can be ranked and thresholded
PROBABILITIES = "probabilities"  # its scores can be calibrated
DETECTIONS = "detections"  # an image has any number of predictions


class Option(Struct, frozen=True):
    """How one option is shown and read, and where it applies."""

    help: str  # may hold {terms} that the task fills in
    metavar: str = ""
    heading: str = INPUT
    accepts: Any = None  # the type of the Python keyword, if it is not the field's
    parse: Callable[[Any, str], Any] | None = None  # makes the field from the value and the flag
    # In place of `parse`, for a value that may name a file. It also gets the value of --encoding.
    open: Callable[[Any, str, str | None], Any] | None = None
    choices: tuple[Any, ...] = ()  # a field of a Literal type takes them from that
    flags: tuple[str, ...] | None = None  # by default made from the keyword. Empty: for Python only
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
        """The flag by which messages name the option."""
        if self.flags:
            return self.flags[0]
        return "--" + self.keyword.replace("_", "-")

    @property
    def is_on_command_line(self) -> bool:
        """Whether it has a flag. Some options are for Python only."""
        return self.flags != ()

    def describe(self, terms: Mapping[str, str]) -> str:
        """Return the help, with the terms filled in, and with any choices and default."""
        text = self.help.format_map(terms)
        if self.choices:
            *others, last = map(str, self.choices)
            text += f" One of {', '.join(others)} or {last}."
        if type(self.default) in (int, float, str):
            text += f" Default: {self.default}."
        return text

    def is_given(self, value: Any) -> bool:
        """Whether the value sets the option. None, a switch that is off and `[]` leave it out."""
        if value is None:
            return False
        if value is False and self.accepts is bool:
            return False
        if type(value) in (list, tuple) and not value:
            return self.may_be_empty
        return True

    def convert(self, value: Any, encoding: str | None) -> Any:
        """Turn a given value into the value of the field."""
        if self.choices and value not in self.choices:
            fix = nearest(str(value), map(str, self.choices))
            raise InputError(f"{self.flag} is '{value}'.", fix=fix)
        if self.open:
            return self.open(value, self.flag, encoding)
        if self.parse:
            return self.parse(value, self.flag)
        return value


def declared_options(groups: Iterable[type[Struct]], traits: Collection[str]) -> dict[str, Option]:
    """Return the options for a task with these traits, by keyword. The first group has priority."""
    options: dict[str, Option] = {}
    for group in groups:
        for option in _all_options(group):
            if not option.needs or option.needs in traits:
                options.setdefault(option.keyword, option)
    return options


def borrowed_option(group: type[Struct], keyword: str) -> Option:
    """Return a group's option for use elsewhere, without the conditions that it has there."""
    (option,) = (option for option in _all_options(group) if option.keyword == keyword)
    return replace(option, needs="", requires="")


def given_values(keywords: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """Return the keywords that set an option. An unknown one or a wrong type raises TypeError."""
    given = {}
    for keyword, value in keywords.items():
        if keyword not in options:
            hint = nearest(keyword, sorted(options))
            raise TypeError(f"unexpected keyword argument '{keyword}'. {hint}")
        option = options[keyword]
        if isinstance(value, Iterator):
            value = list(value)
        if value is not None:
            value = checked_type(keyword, value, option.accepts, option.flag)
        if option.is_given(value):
            given[keyword] = value
    return given


def refuse_idle(given: Collection[str], options: Mapping[str, Option]) -> None:
    """Refuse an option that was given without the one that it requires."""
    for option in options.values():
        if option.keyword in given and option.requires and option.requires not in given:
            other = options[option.requires].flag
            raise InputError(f"{option.flag} has no effect without {other}.", fix=f"Add {other}.")


def given_encoding(given: Mapping[str, Any]) -> str | None:
    """Return the value of --encoding, which every file of a run carries. Refuse an unknown one."""
    name = given.get("encoding")
    try:
        b"a".decode(name or "utf-8", errors="ignore")
    except (LookupError, ValueError):
        fix = "Give a name such as cp1252, latin-1, gbk or shift_jis."
        raise InputError(f"--encoding: there is no encoding '{name}'.", fix=fix) from None
    return name


def build(group: type[Group], given: Mapping[str, Any]) -> Group:
    """Make a group of typed options from the `given_values` that belong to it."""
    fields = inspect.get_annotations(group)
    values = {name: build(kind, given) for name, kind in fields.items() if _is_group(kind)}
    for option in _all_options(group):
        if option.keyword in fields and option.keyword in given:
            values[option.keyword] = option.convert(given[option.keyword], given_encoding(given))
    return group(**values)


def _is_group(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Struct)


@functools.cache
def _all_options(group: type[Struct]) -> list[Option]:
    """List the options of a group and of the groups within it, in the order of their fields."""
    defaults = group()
    options = []
    for keyword, annotation in inspect.get_annotations(group).items():
        if _is_group(annotation):
            options += _all_options(annotation)
        elif hasattr(annotation, "__metadata__"):
            options.append(_option_of_field(keyword, annotation, getattr(defaults, keyword)))
    return options


def _option_of_field(keyword: str, annotation: Any, default: Any) -> Option:
    """Complete the `Option` in a field's annotation with the field's name, type and default."""
    field_type, option = get_args(annotation)
    if NoneType in get_args(field_type):
        field_type = get_args(field_type)[0]
    origin: object = get_origin(field_type)
    choices = get_args(field_type) if origin is Literal else option.choices
    if option.accepts:
        accepts = option.accepts
    elif choices:
        accepts = type(choices[0])
    else:
        accepts = field_type
    return replace(option, keyword=keyword, default=default, choices=choices, accepts=accepts)
