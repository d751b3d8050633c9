"""YAML files, such as Ultralytics' data.yaml."""

import re
from typing import Any

from evalkit.errors import InputError
from evalkit.io.source import Source

MOST_VALUES = 1_000_000


def read_yaml(source: Source) -> dict[Any, Any]:
    """The document's keys. Every scalar is text."""
    import yaml

    path = source.path
    text = source.text()
    try:
        # Every scalar stays text: YAML would make the class names no, on and 1.10 something else.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"this is not valid YAML: {reason}.", file=path, fix="Correct it."
        ) from None
    if not isinstance(document, dict):
        raise InputError("it has no keys.", file=path, fix="A data.yaml has 'val' and 'names'.")
    if _size(document, {}) > MOST_VALUES:
        problem = f"its aliases expand to over {MOST_VALUES:,} values, which is the limit."
        raise InputError(problem, file=path, fix="Write the values out.")
    return document


def _size(value: Any, known: dict[int, int]) -> int:
    """How many values it holds once aliases are expanded. `known` has the sizes so far, by id."""
    if isinstance(value, str):
        return 1
    if id(value) not in known:
        parts = value.values() if isinstance(value, dict) else value
        known[id(value)] = 1 + sum(_size(part, known) for part in parts)
    return known[id(value)]


def yaml_names(document: dict[Any, Any], path: str) -> dict[int, str]:
    """The class names of a data.yaml, by index."""
    names = document.get("names")
    count = str(document.get("nc"))
    if not names and re.fullmatch("[1-9][0-9]{0,4}", count):
        return {n: str(n) for n in range(int(count))}
    if isinstance(names, list):
        names = dict(enumerate(names))
    pairs = names.items() if isinstance(names, dict) else []
    if not pairs or not all(
        isinstance(name, str) and str(n).isdecimal() and len(str(n)) < 10 for n, name in pairs
    ):
        raise InputError(
            "'names' is not a list of class names.", file=path, fix="Write names: [cat, dog]."
        )
    return {int(n): name for n, name in pairs}
