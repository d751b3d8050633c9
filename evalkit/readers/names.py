"""Class names, from a file or from the command line."""

import os
import re
from collections.abc import Mapping, Sequence

from evalkit.core.errors import InputError, show
from evalkit.readers.files import decode_json, decode_text, read_content
from evalkit.readers.yolo_dataset import read_yaml, yaml_names

Names = str | Sequence[str] | Mapping[int, str]
FIX = "Give names in class order: a,b,c, a file with one a line, or a JSON list or object."


def read_names(given: Names) -> dict[int, str]:
    """Names by class index."""
    if isinstance(given, Mapping):
        return _from_json({str(key): name for key, name in given.items()}, "names")
    if not isinstance(given, str):
        return _by_position(list(map(str, given)), "names")
    looks_like_path = "," not in given and re.search(r"[/\\]|\.\w{2,4}$", given)
    if not os.path.exists(given) and not looks_like_path:
        return _by_position(given.split(","), "--names")
    content = read_content(given)
    text = decode_text(content, given).strip()
    if given.lower().endswith((".yaml", ".yml")):
        return yaml_names(read_yaml(given), given)
    if given.lower().endswith(".json") or re.match(r'[\[{]\s*"', text):
        return _from_json(decode_json(content, given), given)
    lines = [line for line in re.split(r"[\r\n]+", text) if line.strip()]
    return _by_position(lines[0].split(",") if len(lines) == 1 else lines, given)


def _by_position(names: list[str], source: str) -> dict[int, str]:
    stripped = [name.strip() for name in names]
    if not stripped or "" in stripped:
        raise InputError("a class name is empty.", file=source, fix=FIX)
    return dict(enumerate(stripped))


def _from_json(document: object, path: str) -> dict[int, str]:
    if isinstance(document, dict):
        document = document.get("id2label", document.get("names", document))
    if isinstance(document, list) and all(isinstance(name, str) for name in document):
        return _by_position(document, path)
    if isinstance(document, dict) and document:
        if all(type(index) is int for index in document.values()):  # torchvision's class_to_idx
            return {index: name for name, index in document.items()}
        if all(re.fullmatch("[0-9]{1,18}", k) and isinstance(v, str) for k, v in document.items()):
            return {int(index): name for index, name in document.items()}
    raise InputError(f"{show(document)} is not a set of class names.", file=path, fix=FIX)
