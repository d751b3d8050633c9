"""YAML files, such as Ultralytics' data.yaml."""

import re
from typing import Any

from evalkit.errors import InputError
from evalkit.io.source import Source


def read_yaml(source: Source) -> dict[Any, Any]:
    import yaml

    path = source.path
    try:
        # Every scalar stays text: YAML would make the class names no, on and 1.10 something else.
        document = yaml.load(source.text(), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"this is not valid YAML: {reason}.", file=path, fix="Correct it."
        ) from None
    if not isinstance(document, dict):
        raise InputError("it has no keys.", file=path, fix="A data.yaml has 'val' and 'names'.")
    return document


def yaml_names(document: dict[Any, Any], path: str) -> dict[int, str]:
    names, count = document.get("names"), str(document.get("nc"))
    if not names and re.fullmatch("[1-9][0-9]{0,4}", count):
        return {n: str(n) for n in range(int(count))}
    pairs = (
        list(enumerate(names))
        if isinstance(names, list)
        else list(names.items())
        if isinstance(names, dict)
        else []
    )
    if not pairs or not all(
        isinstance(name, str) and str(n).isdecimal() and len(str(n)) < 10 for n, name in pairs
    ):
        raise InputError(
            "'names' is not a list of class names.", file=path, fix="Write names: [cat, dog]."
        )
    return {int(n): name for n, name in pairs}
