"""Colour tables: which class each colour of an RGB label map stands for."""

import re
from typing import Any

from msgspec import Struct

from evalkit.errors import InputError, short_repr
from evalkit.io.files import decode_json, decode_text, read_content
from evalkit.io.recognition import Probe

FIX = "Give one class a line, in class order, as 'road 128 64 128' or 'road #804080'."
_NUMBERS = r"(?<![^\s,;:(\[\"])(\d{1,3})[\s,;]+(\d{1,3})[\s,;]+(\d{1,3})"
# The colour ends the line, or begins it; so a name may hold a number.
_COLOUR = re.compile(rf"#([0-9a-fA-F]{{6}})\b|{_NUMBERS}(?=[\s,;:)\]\"]*$)|^{_NUMBERS}\b")


class ColorTable(Struct, frozen=True):
    classes: dict[int, int]  # 0xRRGGBB -> class index
    names: dict[int, str]


def read_color_table(path: str) -> ColorTable:
    content = read_content(path)
    text = decode_text(content, path).strip()
    if Probe(path).kind == "json":
        lines = _json_as_lines(decode_json(content, path))
    else:
        lines = [line.strip() for line in text.splitlines() if re.search(r"\w", line)]
        lines = [line for line in lines if not line.startswith("#") or _COLOUR.match(line)]
        if lines and not re.search(r"\d|#", lines[0]):
            del lines[0]  # a header
    classes: dict[int, int] = {}
    names = {}
    for position, line in enumerate(lines):
        colour, name = _parse(line, path)
        index = int(name) if re.fullmatch("[0-9]{1,9}", name) else position
        if colour in classes:
            raise InputError(
                f"the colour of {short_repr(line)} is given twice.", file=path, fix=FIX
            )
        classes[colour], names[index] = index, name or str(index)
    if not classes:
        raise InputError("it holds no colours.", file=path, fix=FIX)
    return ColorTable(classes, names)


def _json_as_lines(document: Any) -> list[str]:
    entries = document.items() if isinstance(document, dict) else (("", c) for c in document)
    return [f"{name} {colour}" for name, colour in entries]


def _parse(line: str, path: str) -> tuple[int, str]:
    found = _COLOUR.search(line)
    channels = [int(part) for part in found.groups()[1:] if part] if found else []
    if not found or max(channels, default=0) > 255:
        raise InputError(f"{short_repr(line)} holds no colour.", file=path, fix=FIX)
    colour = int(found[1], 16) if found[1] else int.from_bytes(channels)
    return colour, (line[: found.start()] + line[found.end() :]).strip(' \t,;:()[]"')
