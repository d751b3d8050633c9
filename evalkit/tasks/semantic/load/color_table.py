"""Colour tables: which class each colour of an RGB label map stands for."""

import re
from itertools import dropwhile
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from evalkit.errors import InputError, short_list, short_repr
from evalkit.io.keys import column_key
from evalkit.io.source import Source

if TYPE_CHECKING:
    from evalkit.io.tables.table import TableColumn

FIX = "Give one class on each line, in class order, as 'road 128 64 128' or 'road #804080'."
# The columns that can hold a table's colours.
COLOR_COLUMNS = (
    ("r", "g", "b"),
    ("red", "green", "blue"),
    ("hex",),
    ("color",),
    ("colour",),
    ("rgb",),
)
ID_COLUMNS = ("id", "index", "idx", "classid", "labelid", "trainid", "value", "label", "class")
UNUSED_COLUMNS = ("a", "alpha", "")

_THREE_NUMBERS = r"(?<![^\s,;:(\[\"])(\d{1,3})[\s,;]+(\d{1,3})[\s,;]+(\d{1,3})"
# A colour is in hex, or is three numbers that end or begin the line. So a name may hold a number.
_COLOR = re.compile(
    rf"#([0-9a-fA-F]{{6}})\b|{_THREE_NUMBERS}(?=[\s,;:)\]\"]*$)|^{_THREE_NUMBERS}\b"
)
_COLOR_WITH_ALPHA = re.compile(r"((?:\b\d{1,3}[\s,;]+){2}\d{1,3})[\s,;]+255[\s)\]]*$")
_MAY_HOLD_COLOR = re.compile(r"\d.*\d.*\d|#")
_INDEX_AND_NAME = re.compile(r"([0-9]{1,9})(?:[\s,;:]+(.*))?")
_WHOLE_NUMBER = re.compile("-?[0-9]{1,9}")


class ColorTable(Struct, frozen=True):
    """The class of each colour, and the name of each class."""

    classes: dict[int, int]  # by 0xRRGGBB
    names: dict[int, str]


class _ColorEntry(NamedTuple):
    color: int  # 0xRRGGBB
    label: int | None  # the class's index, if the file gives it
    name: str


def read_color_table(source: Source) -> ColorTable:
    """The table in a file of lines, a table with named columns, or a JSON document."""
    entries = _from_columns(source) if _may_have_columns(source) else []
    classes: dict[int, int] = {}
    names: dict[int, str] = {}
    repeats = 0
    for position, (color, label, name) in enumerate(entries or _from_lines(source)):
        if label is None:  # a name that comes again is the same class, in another colour
            earlier_labels = (n for n, known in names.items() if name and known == name)
            label = next(earlier_labels, position - repeats)
            if label in names:
                repeats += 1
        if color in classes:
            raise InputError(f"the colour #{color:06x} is given twice.", file=source.path, fix=FIX)
        classes[color] = label
        names.setdefault(label, name or str(label))
    if not classes:
        raise InputError("it holds no colours.", file=source.path, fix=FIX)
    return ColorTable(classes, names)


def _may_have_columns(source: Source) -> bool:
    if source.kind not in ("text", "json"):
        return True
    lines = [line for line in source.head.lower().splitlines() if not line.startswith("#")]
    words = set(re.findall(r"\w+", " ".join(lines)))
    return any(words.issuperset(keys) for keys in COLOR_COLUMNS)


def _from_columns(source: Source) -> list[_ColorEntry]:
    """The entries of a table, or none if it has no columns for the colours after all."""
    from evalkit.io.tables.reader import read_table

    table = read_table(source, frozenset(keys[0] for keys in COLOR_COLUMNS))
    columns = {
        re.sub("[ _]", "", column_key(name)): _cells(column)
        for name, column in zip(table.names or (), table.columns, strict=False)
    }
    color_keys = next((keys for keys in COLOR_COLUMNS if columns.keys() >= set(keys)), None)
    if color_keys is None:
        return []
    id_keys = _id_columns(columns, source.path)
    name_keys = [key for key in columns if key not in (*color_keys, *id_keys, *UNUSED_COLUMNS)]
    name_keys.sort(key=lambda key: "name" not in key)
    entries = []
    for row, cells in enumerate(zip(*(columns[key] for key in color_keys), strict=True)):
        color, _ = _parse(" ".join(map(str, cells)), source.path, table.place(row))
        label = int(columns[id_keys[0]][row]) if id_keys else None
        name = str(columns[name_keys[0]][row]) if name_keys else ""
        entries.append(_ColorEntry(color, label, name))
    return entries


def _id_columns(columns: dict[str, list[Any]], path: str) -> list[str]:
    """The keys of the columns that number the classes. They must agree."""
    keys = [
        key
        for key in ID_COLUMNS
        if key in columns and all(_WHOLE_NUMBER.fullmatch(str(cell)) for cell in columns[key])
    ]
    if len({tuple(columns[key]) for key in keys}) > 1:
        problem = f"its columns {short_list(keys)} number the classes differently."
        raise InputError(problem, file=path, fix="Keep the one that the label maps use.")
    for key in ("id", "index"):
        if key in columns and key not in keys:
            problem = f"its column {key} is not all whole numbers."
            raise InputError(problem, file=path, fix="Correct it.")
    return keys


def _cells(column: "TableColumn") -> list[Any]:
    """The column's cells, with 7.0 as 7."""
    values = column.numbers()[0]
    is_whole = (abs(values) < 1e9).all() and not column.has_fractions()
    if is_whole:
        return values.astype(int).tolist()
    return column.cells


def _from_lines(source: Source) -> list[_ColorEntry]:
    """An entry for each line. A class's index may stand before its name, or in place of it."""
    lines = _json_lines(source.json()) if source.kind == "json" else _text_lines(source.text())
    if all(map(_COLOR_WITH_ALPHA.search, lines)):
        lines = [_COLOR_WITH_ALPHA.sub(r"\1", line) for line in lines]
    parsed = [_parse(line, source.path) for line in lines]
    matches = [_INDEX_AND_NAME.fullmatch(text) for _, text in parsed]
    all_have_index = all(matches)
    entries = []
    for (color, text), match in zip(parsed, matches, strict=True):
        if match and (all_have_index or not match[2]):
            entries.append(_ColorEntry(color, int(match[1]), match[2] or ""))
        else:
            entries.append(_ColorEntry(color, None, text))
    return entries


def _text_lines(text: str) -> list[str]:
    """The lines that are not blank, a comment or a header."""
    lines = [line.strip().replace('"', "") for line in text.splitlines() if re.search(r"\w", line)]
    lines = [line for line in lines if not line.startswith("#") or _COLOR.match(line)]
    return list(dropwhile(lambda line: not _MAY_HOLD_COLOR.search(line), lines))


def _json_lines(document: Any) -> list[str]:
    if isinstance(document, dict):
        return [f"{name} {color}" for name, color in document.items()]
    return [f" {color}" for color in document]


def _parse(line: str, path: str, place: str = "") -> tuple[int, str]:
    """The colour in a line, and the rest of its text."""
    match = _COLOR.search(line)
    channels = [int(part) for part in match.groups()[1:] if part] if match else []
    if not match or max(channels, default=0) > 255:
        raise InputError(f"{short_repr(line)} holds no colour.", file=path, record=place, fix=FIX)
    color = int(match[1], 16) if match[1] else int.from_bytes(channels)
    rest = line[: match.start()] + line[match.end() :]
    return color, rest.strip(' \t,;:()[]"')
