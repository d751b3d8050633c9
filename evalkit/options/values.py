"""The values of options, whether given as Python objects or as text on a command line.

A function that takes a value and a flag can be the `parse` of an `Option`.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from types import UnionType
from typing import Any, Union, get_args, get_origin

from msgspec import Struct

from evalkit.errors import InputError, short_repr

Path = str | os.PathLike[str]
Texts = str | Sequence[str]
Integers = int | str | Sequence[int]
NumberByClass = float | str | Sequence[float | str] | Mapping[str, float] | Mapping[int, float]

ALL_CLASSES = ""  # in place of a class's name


class ByClass(Struct, frozen=True):
    """A number for all classes, and numbers for some of them by name or id."""

    overall: float | None = None
    classes: dict[str, float] = {}


def checked_type(keyword: str, value: Any, accepts: Any, flag: str) -> Any:
    """Return the value in its plain Python form, or raise TypeError if its type is wrong.

    Without this, the text "false" would turn a switch on.
    """
    if accepts is Any:
        return value
    if getattr(value, "ndim", None) == 0:  # a scalar of NumPy or torch
        value = value.item()
    if accepts is bool:
        return _checked_switch(keyword, value)
    if isinstance(value, bool):
        raise _type_error(keyword, value, "a value, not True or False")
    if accepts in (int, float):
        return _checked_number(keyword, value, accepts, flag)
    wanted = _wanted_instead(value, accepts)
    if wanted:
        raise _type_error(keyword, value, wanted)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _checked_switch(keyword: str, value: Any) -> bool:
    if isinstance(value, int) and value in (0, 1):
        return bool(value)
    hint = ""
    if keyword == "thresholds":
        hint = " To decide at a score, pass threshold= or conf=."
    raise _type_error(keyword, value, "True or False", hint)


def _checked_number(keyword: str, value: Any, accepts: type, flag: str) -> float:
    is_number = hasattr(value, "__float__") and not _is_several(value)
    if accepts is int:
        if isinstance(value, str):
            return integer(value, flag)
        if not is_number or value % 1:
            raise _type_error(keyword, value, "a whole number")
    else:
        if isinstance(value, str):
            return number(value, flag)
        if not is_number:
            raise _type_error(keyword, value, "a number")
    return value if isinstance(value, int) else accepts(value)


def _wanted_instead(value: Any, accepts: Any) -> str | None:
    """Say what the option takes, if the value is plainly something else."""
    is_union = get_origin(accepts) in (Union, UnionType)
    accepted_types = set(get_args(accepts)) if is_union else {accepts}
    if accepts == Texts and not all(isinstance(item, str) for item in as_list(value)):
        return "text, or a list of texts"
    if accepts == Path and not isinstance(value, str | os.PathLike):
        return "a path"
    if accepts is str and not isinstance(value, str):
        return "text"
    if isinstance(value, int | float) and not {int, float} & accepted_types:
        return "text or a list"
    if _is_several(value) and accepted_types == {int, str}:
        return "one class"
    return None


def _type_error(keyword: str, value: Any, wanted: str, hint: str = "") -> TypeError:
    return TypeError(f"'{keyword}' takes {wanted}; it was given {short_repr(value)}.{hint}")


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def as_list(value: Any) -> list[Any]:
    """Return one value or many as a list. None gives an empty list."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None:
        return []
    return list(value) if _is_several(value) else [value]


def comma_separated(value: Any) -> list[Any]:
    """Return one value or many as a list, with each text split at its commas."""
    parts = []
    for item in as_list(value):
        if isinstance(item, str):
            parts += [part.strip() for part in item.split(",")]
        else:
            parts.append(item)
    return parts


def number(value: Any, flag: str) -> float:
    """Parse one number."""
    try:
        return float(value)
    except (TypeError, ValueError):
        problem = f"{flag}: '{value}' is not a number."
        raise InputError(problem, fix="--help shows its form.") from None


def integer(value: Any, flag: str) -> int:
    """Parse one whole number."""
    try:
        return int(str(value))
    except ValueError:
        problem = f"{flag}: '{value}' is not a whole number."
        raise InputError(problem, fix="--help shows its form.") from None


def integers(value: Any, flag: str) -> tuple[int, ...]:
    """Parse whole numbers, given as a list or separated by commas."""
    return tuple(integer(part, flag) for part in comma_separated(value))


def integers_or_none(value: Any, flag: str) -> tuple[int, ...]:
    """Parse whole numbers as `integers` does. The word none gives no number at all."""
    if str(value).lower() == "none":
        return ()
    return integers(value, flag)


def texts(value: Any, flag: str) -> tuple[str, ...]:
    """Parse one text or several. Commas do not separate them."""
    return tuple(as_list(value))


def words(value: Any, flag: str) -> tuple[str, ...]:
    """Parse words, given as a list or separated by commas."""
    return tuple(map(str, comma_separated(value)))


def by_class(value: Any, flag: str, last_wins: bool = False) -> ByClass:
    """Parse VALUE, CLASS=VALUE or a mapping, or a list of these.

    With `last_wins`, the value for all classes may be given again.
    """
    items = [value] if isinstance(value, Mapping) else as_list(value)
    numbers: dict[str, float] = {}
    for item in items:
        for name, class_value in _class_pairs(item):
            may_repeat = last_wins and name == ALL_CLASSES
            if name.strip() in numbers and not may_repeat:
                raise InputError(f"{flag} is given twice for {name or 'all classes'}.")
            numbers[name.strip()] = number(class_value, flag)
    overall = numbers.pop(ALL_CLASSES, None)
    return ByClass(overall, numbers)


def _class_pairs(item: Any) -> list[tuple[str, Any]]:
    """List the (class, value) pairs in one item of `by_class`."""
    if isinstance(item, Mapping):
        return [(str(name), value) for name, value in item.items()]
    if not isinstance(item, str):
        return [(ALL_CLASSES, item)]
    # A name may hold commas, so they separate values only if every part has an '='.
    parts = item.split(",")
    if not all("=" in part for part in parts):
        parts = [item]
    pairs = []
    for part in parts:
        name, _, value = part.rpartition("=")
        pairs.append((name, value))
    return pairs
