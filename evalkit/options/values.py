"""The values of options, whether given as Python objects or as text on a command line."""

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


class ByClass(Struct, frozen=True):
    """A number for all classes, and numbers for some of them by name or id."""

    overall: float | None = None
    classes: dict[str, float] = {}


def checked_type(keyword: str, value: Any, accepts: Any, flag: str) -> Any:
    """Refuse a value of the wrong type, so that "false" for a switch is not read as true."""
    if accepts is Any:
        return value
    value = value.item() if getattr(value, "ndim", None) == 0 else value  # NumPy's or torch's
    kinds = set(get_args(accepts) if get_origin(accepts) in (Union, UnionType) else [accepts])

    def wrong(wanted: str, hint: str = "") -> TypeError:
        return TypeError(f"'{keyword}' takes {wanted}; it was given {short_repr(value)}.{hint}")

    if accepts is bool:
        if isinstance(value, int) and value in (0, 1):
            return bool(value)
        hint = " To decide at a score, pass threshold= or conf=."
        raise wrong("True or False", hint if keyword == "thresholds" else "")
    if isinstance(value, bool):
        raise wrong("a value, not True or False")
    is_several = isinstance(value, Iterable) and not isinstance(value, str)
    if accepts in (int, float):
        if isinstance(value, str):
            return integer(value, flag) if accepts is int else number(value, flag)
        if is_several or not hasattr(value, "__float__") or (accepts is int and value % 1):
            raise wrong("a whole number" if accepts is int else "a number")
        return value if isinstance(value, int) else accepts(value)
    if accepts == Texts and not all(isinstance(item, str) for item in as_list(value)):
        raise wrong("text, or a list of texts")
    if accepts == Path and not isinstance(value, str | os.PathLike):
        raise wrong("a path")
    if accepts is str and not isinstance(value, str):
        raise wrong("text")
    if isinstance(value, int | float) and not {int, float} & kinds:
        raise wrong("text or a list")
    if is_several and kinds == {int, str}:
        raise wrong("one class")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def as_list(value: Any) -> list[Any]:
    """One value or many, as a list."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [] if value is None else [value]
    return list(value)


def comma_separated(value: Any) -> list[Any]:
    """As `as_list`, with text split at commas."""
    return [
        part.strip() if isinstance(part, str) else part
        for item in as_list(value)
        for part in (item.split(",") if isinstance(item, str) else [item])
    ]


def number(value: Any, flag: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        problem = f"{flag}: '{value}' is not a number."
        raise InputError(problem, fix="--help shows its form.") from None


def integer(value: Any, flag: str) -> int:
    try:
        return int(str(value))
    except ValueError:
        problem = f"{flag}: '{value}' is not a whole number."
        raise InputError(problem, fix="--help shows its form.") from None


def integers(value: Any, flag: str) -> tuple[int, ...]:
    return tuple(integer(part, flag) for part in comma_separated(value))


def integers_or_none(value: Any, flag: str) -> tuple[int, ...]:
    """As `integers`; the word none gives no number at all."""
    return () if str(value).lower() == "none" else integers(value, flag)


def texts(value: Any, flag: str) -> tuple[str, ...]:
    return tuple(as_list(value))


def words(value: Any, flag: str) -> tuple[str, ...]:
    return tuple(map(str, comma_separated(value)))


def by_class(value: Any, flag: str, last_wins: bool = False) -> ByClass:
    """VALUE, CLASS=VALUE or a mapping, or a list of these.

    With `last_wins`, the value for all classes may be given again.
    """
    pairs: list[tuple[str, Any]] = []
    for item in [value] if isinstance(value, Mapping) else as_list(value):
        if isinstance(item, Mapping):
            pairs += [(str(name), own) for name, own in item.items()]
        elif isinstance(item, str):
            # A name may hold commas, so they separate values only if each part has its own '='.
            many = all("=" in part for part in item.split(","))
            pairs += [part.rpartition("=")[::2] for part in (item.split(",") if many else [item])]
        else:
            pairs.append(("", item))
    numbers: dict[str, float] = {}
    for name, own in pairs:
        if name.strip() in numbers and (name or not last_wins):
            raise InputError(f"{flag} is given twice for {name or 'all classes'}.")
        numbers[name.strip()] = number(own, flag)
    return ByClass(numbers.pop("", None), numbers)
