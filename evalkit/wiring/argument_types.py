"""Checking the type of each keyword against its declaration in `keywords`."""

import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, get_args

from evalkit.errors import nearest, short_repr
from evalkit.wiring import values
from evalkit.wiring.keywords import Path, Texts


def checked(options: Mapping[str, Any], known: Any) -> dict[str, Any]:
    """As Python does for a signature: a misspelt gate, or "false" for a switch, must not pass."""
    taken = {}
    for name, value in options.items():
        if name not in known.__optional_keys__:
            hint = nearest(name, sorted(known.__optional_keys__))
            raise TypeError(f"unexpected keyword argument '{name}'. {hint}")
        value = list(value) if isinstance(value, Iterator) else value
        taken[name] = (
            None if value is None else _converted(name, value, known.__annotations__[name])
        )
    return taken


def switch(name: str, value: Any) -> bool:
    plain = _scalar(value)
    if isinstance(plain, int) and plain in (0, 1):
        return bool(plain)
    hint = " To decide at a score, pass threshold= or conf=." if name == "thresholds" else ""
    raise _wrong(name, value, "True or False", hint)


def truth_argument(older_name: str, older: Any, truth: Any, required: bool = True) -> Any:
    """The ground truth, given as `truth=` or under the argument's older name."""
    if older is not None and truth is not None:
        raise TypeError(f"the ground truth is given twice: as '{older_name}' and as 'truth'")
    if older is None and truth is None and required:
        raise TypeError("missing the argument 'truth'")
    return truth if older is None else older


def _scalar(value: Any) -> Any:
    """NumPy's and torch's scalars as Python's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _converted(name: str, value: Any, kind: Any) -> Any:
    if kind is Any:
        return value
    if kind is bool:
        return switch(name, value)
    plain = _scalar(value)
    if isinstance(plain, bool):  # it would pass for the number 0 or 1
        raise _wrong(name, value, "a value, and is no switch")
    if kind in (float, float | None):
        if isinstance(plain, str) or (hasattr(plain, "__float__") and not _is_several(plain)):
            return plain if isinstance(plain, int) else values.number(plain, name)
        raise _wrong(name, value, "a number")
    if kind in (int, int | None, Literal[0, 1] | None):
        return _whole_number(name, plain)
    if kind == Texts and not all(isinstance(item, str) for item in values.several(plain)):
        raise _wrong(name, value, "text, or a list of texts")
    if kind == Path | None and not isinstance(plain, str | os.PathLike):
        raise _wrong(name, value, "a path")
    if kind == str | None and not isinstance(plain, str):
        raise _wrong(name, value, "text")
    is_number = isinstance(plain, int | float)
    if is_number and not {int, float}.intersection(get_args(kind)):
        raise _wrong(name, value, "text or a list")
    if _is_several(plain) and kind == int | str | None:
        raise _wrong(name, value, "one class")
    return plain


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _whole_number(name: str, value: Any) -> int:
    if isinstance(value, str):
        return values.whole_numbers([value], name)[-1]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    with suppress(TypeError):
        return operator.index(value)
    raise _wrong(name, value, "a whole number")


def _wrong(name: str, value: Any, wanted: str, hint: str = "") -> TypeError:
    return TypeError(f"'{name}' takes {wanted}; it was given {short_repr(value)}.{hint}")
