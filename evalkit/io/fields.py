"""The fields of a record in any reasonable spelling, and the reason when one has no reading."""

import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

from evalkit.errors import InputError, short_repr

Id = int | str
T = TypeVar("T")
MUST_BE_FINITE = "It must be finite. Find where the model or the export overflows; do not drop it."
NUMBER_PATTERN = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|nan|inf)"
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,39}")


class FieldError(Exception):
    """What is wrong with a field, and the fix; the caller knows the file and the record."""

    def at(self, file: str, record: str = "") -> InputError:
        """The same problem, with the place where it was found."""
        problem, fix = self.args
        return InputError(problem, file=file, record=record, fix=fix)


def read_each(items: list[Any], read: Callable[[Any], T], path: str, key: str) -> list[T]:
    """The entries of the list under `key` in a file."""
    entries: list[T] = []
    try:
        for item in items:
            entries.append(read(item))
    except FieldError as error:
        raise error.at(path, f"{key} [{len(entries)}]") from None
    return entries


def id_order(value: Id) -> tuple[bool, Id]:
    """A sort key: numbers ascending, then text."""
    return isinstance(value, str), value


def as_id(value: Any, field: str) -> Id:
    """7, 7.0 and "7" are one id."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        return int(value) if WHOLE_NUMBER.fullmatch(value.strip()) else value
    if type(value) is float and value.is_integer():
        return int(value)
    raise FieldError(f"{field} is {short_repr(value)}.", "An id is a whole number or text.")


def as_number(value: Any, field: str) -> float:
    """A finite number, also from text."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        raise FieldError(f"{field} holds {short_repr(value)}.", "It must be a number.") from None
    if not math.isfinite(number):
        raise FieldError(f"{field} holds {short_repr(value)}.", MUST_BE_FINITE)
    return number


def required(record: Any, field: str) -> Any:
    """The value of a field that a record must have."""
    if not isinstance(record, dict):
        raise FieldError(
            f"it is {short_repr(record)}.", f"Each record is an object with '{field}'."
        )
    if field not in record:
        raise FieldError(
            f"it has no '{field}', only {short_repr(list(record))}.", f"Add '{field}'."
        )
    return record[field]


def as_flag(value: Any, field: str) -> bool:
    """A yes or no, from a boolean, a number, or the text of either. Nothing means no."""
    if isinstance(value, str) and value.lower() in ("", "true", "false"):
        return value.lower() == "true"
    return value is not None and as_number(value, field) != 0


def as_side(value: Any) -> int:
    """An image's width or height. Boxes do not need it, so an invalid value means 'unknown'."""
    try:
        side = value if type(value) is int else int(float(value))
    except (TypeError, ValueError, OverflowError):
        return 0
    return side if 0 < side < 1 << 31 else 0
