"""Paths into parsed JSON, such as topleft.x or bbox[1]."""

import re
from typing import Any

ABSENT: Any = object()  # what a path gives where there is nothing, as distinct from null
STEP = re.compile(r"\[(-?\d{1,9})\]|([^.\[\]]+)")


def path_steps(path: str) -> list[str | int]:
    """The keys and the positions of a path."""
    return [key or int(position) for position, key in STEP.findall(path)]


def follow(value: Any, steps: list[str | int]) -> Any:
    """What lies at the end of these steps, or ABSENT."""
    for step in steps:
        if isinstance(value, str):
            return ABSENT
        try:
            value = value[step]
        except (LookupError, TypeError):
            return ABSENT
    return value
