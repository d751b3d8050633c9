"""Colour tables: which class each colour of an RGB label map stands for."""

import re
from itertools import dropwhile
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.keys import column_key
from evalkit.io.source import Source

if TYPE_CHECKING:
    from evalkit.io.tables.table import TableColumn

FIX = "Give one class on each line, in class order, as 'road 128 64 128' or 'road #804080'."
_NUMBERS = r"(?<![^\s,;:(\[\"])(\d{1,3})[\s,;]+(\d{1,3})[\s,;]+(\d{1,3})"
# The colour ends the line, or begins it; so a name may hold a number.
_COLOUR = re.compile(rf"#([0-9a-fA-F]{{6}})\b|{_NUMBERS}(?=[\s,;:)\]\"]*$)|^{_NUMBERS}\b")
_OPAQUE = re.compile(r"((?:\b\d{1,3}[\s,;]+){2}\d{1,3})[\s,;]+255[\s)\]]*$")  # with alpha
CHANNEL_KEYS = (
    ("r", "g", "b"),
    ("red", "green", "blue"),
    ("hex",),
    ("color",),
    ("colour",),
    ("rgb",),
)
ID_COLUMNS = ("id", "index", "idx", "classid", "labelid", "trainid", "value", "label", "class")
ColorEntry = tuple[int, int | None, str]  # 0xRRGGBB, the class's index if it is given, and its name


class ColorTable(Struct, frozen=True):
    classes: dict[int, int]  # 0xRRGGBB -> class index
    names: dict[int, str]


def read_color_table(source: Source) -> ColorTable:
    path = source.path
    lines = [line for line in source.head.lower().splitlines() if not line.startswith("#")]
    words = set(re.findall(r"\w+", " ".join(lines)))
    has_header = source.kind not in ("text", "json") or any(words >= set(k) for k in CHANNEL_KEYS)
    entries = has_header and _from_columns(source)
    classes, names = dict[int, int](), dict[int, str]()
    repeats = 0
    for position, (colour, index, name) in enumerate(entries or _from_lines(source)):
        if index is None:  # a name that comes again is the same class, in another colour
            named = (n for n, known in names.items() if name and known == name)
            index = next(named, position - repeats)
            repeats += index in names
        if colour in classes:
            raise InputError(f"the colour #{colour:06x} is given twice.", file=path, fix=FIX)
        classes[colour] = index
        names.setdefault(index, name or str(index))
    if not classes:
        raise InputError("it holds no colours.", file=path, fix=FIX)
    return ColorTable(classes, names)


def _from_columns(source: Source) -> list[ColorEntry]:
    """Nothing, if the table has no columns for the colours after all."""
    from evalkit.io.tables.reader import read_table

    path = source.path
    table = read_table(source, frozenset(keys[0] for keys in CHANNEL_KEYS))
    columns = {
        re.sub("[ _]", "", column_key(n)): _cells(c)
        for n, c in zip(table.names or (), table.columns, strict=False)
    }
    if not (channels := next((k for k in CHANNEL_KEYS if columns.keys() >= set(k)), None)):
        return []
    numbered = [
        key
        for key in ID_COLUMNS
        if key in columns and all(re.fullmatch("-?[0-9]{1,9}", str(c)) for c in columns[key])
    ]
    if len({tuple(columns[key]) for key in numbered}) > 1:
        problem = f"its columns {short_list(numbered)} number the classes differently."
        raise InputError(problem, file=path, fix="Keep the one that the label maps use.")
    for key in {"id", "index"} & columns.keys() - set(numbered):
        raise InputError(
            f"its column {key} is not all whole numbers.", file=path, fix="Correct it."
        )
    named = [key for key in columns if key not in (*channels, *numbered, "a", "alpha", "")]
    named.sort(key=lambda key: "name" not in key)
    entries = []
    for row, cells in enumerate(zip(*(columns[key] for key in channels), strict=True)):
        colour, _ = _parse(" ".join(map(str, cells)), path, table.place(row))
        index = int(columns[numbered[0]][row]) if numbered else None
        entries.append((colour, index, str(columns[named[0]][row]) if named else ""))
    return entries


def _cells(column: "TableColumn") -> list[Any]:
    """With 7.0 as 7."""
    values = column.numbers()[0]
    is_whole = (abs(values) < 1e9).all() and not column.has_fractions()
    return values.astype(int).tolist() if is_whole else column.cells


def _from_lines(source: Source) -> list[ColorEntry]:
    """A class's index may stand before its name, or in place of it."""
    path = source.path
    if source.kind == "json":
        lines = _json_as_lines(source.json())
    else:
        lines = [
            line.strip().replace('"', "")
            for line in source.text().splitlines()
            if re.search(r"\w", line)
        ]
        lines = [line for line in lines if not line.startswith("#") or _COLOUR.match(line)]
        lines = list(
            dropwhile(lambda line: not re.search(r"\d.*\d.*\d|#", line), lines)
        )  # a header
    if all(map(_OPAQUE.search, lines)):
        lines = [_OPAQUE.sub(r"\1", line) for line in lines]
    parsed = [_parse(line, path) for line in lines]
    indexed = [re.fullmatch(r"([0-9]{1,9})(?:[\s,;:]+(.*))?", name) for _, name in parsed]
    return [
        (colour, int(found[1]), found[2] or "")
        if found and (all(indexed) or not found[2])
        else (colour, None, name)
        for (colour, name), found in zip(parsed, indexed, strict=True)
    ]


def _json_as_lines(document: Any) -> list[str]:
    entries = document.items() if isinstance(document, dict) else (("", c) for c in document)
    return [f"{name} {colour}" for name, colour in entries]


def _parse(line: str, path: str, place: str = "") -> tuple[int, str]:
    found = _COLOUR.search(line)
    channels = [int(part) for part in found.groups()[1:] if part] if found else []
    if not found or max(channels, default=0) > 255:
        raise InputError(f"{short_repr(line)} holds no colour.", file=path, record=place, fix=FIX)
    colour = int(found[1], 16) if found[1] else int.from_bytes(channels)
    return colour, (line[: found.start()] + line[found.end() :]).strip(' \t,;:()[]"')
