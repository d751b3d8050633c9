"""How a metric's value, and a user's text, are written for a person to read."""

import re
from typing import Any

from evalkit.errors import rounded
from evalkit.report.data import Column

UNDEFINED = "-"
SI_PREFIXES = {"T": 1e12, "G": 1e9, "M": 1e6}  # the largest first

# Control characters, line separators, marks of the writing direction, and invalid code points.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def without_ci_commands(text: str) -> str:
    """Text as laid out for a log, in which no name can be taken for a command to the CI system.

    GitHub obeys a line that starts with `::`, and `##[` anywhere. Azure obeys `##vso[`.
    """
    text = re.sub(r"(?m)^((?:[^\S\n]|\x1b\[[0-9;]*m)*)::", r"\1\\::", text)
    return re.sub(r"(##(?:vso)?)\[", r"\1\\[", text)


def cell(value: Any, metric: Column) -> str:
    """A value as text, with the digits that suit the unit of its column."""
    if value is None:
        return UNDEFINED
    match metric.unit:
        case "text":
            return printable(str(value))
        case "exact":
            return repr(value)
        case "count":
            return f"{value:,.0f}"
        case "quantity":
            return quantity(value)
        case "measure":
            return _measure(value)
        case "setting":
            return _setting(value)
        case "fraction":
            return rounded(value)
        case _:
            return f"{value:,.3f}"


def quantity(value: float) -> str:
    """A whole number, or from a million on one with a prefix, such as "25.56 M"."""
    for prefix, scale in SI_PREFIXES.items():
        if abs(value) >= scale:
            return f"{value / scale:.2f} {prefix}"
    return f"{value:,.0f}"


def _measure(value: float) -> str:
    """About three significant digits, since more would be noise."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    if abs(value) >= 10:
        return f"{value:.1f}"
    if abs(value) >= 1:
        return f"{value:.2f}"
    return f"{value:.3g}"


def _setting(value: float) -> str:
    """Two decimals, unless they would hide a digit."""
    has_two_decimals = abs(value - round(value, 2)) < 1e-9
    return f"{value:.2f}" if has_two_decimals else f"{value:g}"


def signed(value: float | None, metric: Column) -> str:
    """A change as text, with a plus or a minus sign unless it is zero."""
    if value is None:
        return UNDEFINED
    size = cell(abs(value), metric)
    if value == 0:
        return size
    return f"-{size}" if value < 0 else f"+{size}"


def span(lower: float | None, upper: float | None, metric: Column, with_sign: bool = False) -> str:
    """A range as text, such as "0.512 to 0.587"."""
    if lower is None or upper is None:
        return UNDEFINED
    write = signed if with_sign else cell
    return f"{write(lower, metric)} to {write(upper, metric)}"
