"""A --fields to start from, for a layout that no format recognises. It is only ever advice."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from evalkit.errors import InputError, short_repr
from evalkit.io.source import Source
from evalkit.tasks.detection.formats.headings import (
    BOXES,
    CLASS,
    IMAGE,
    RUN_LENGTHS,
    SCORE,
    heading_key,
)
from evalkit.tasks.detection.settings.field_list import BOX_FIELDS

XYWH = ("x", "y", "w", "h")
XYXY = ("xmin", "ymin", "xmax", "ymax")
SIZE_WORDS = re.compile(r"(\b|_)(w|h|width|height)\b", re.IGNORECASE)
STARTS_AND_LENGTHS = re.compile(r'[,;\t]"?\d+ \d+( \d+ \d+)+"?([,;\t]|\r?$)', re.MULTILINE)
LEAST_BOXES = 5  # so many boxes whose numbers rise could hardly be corners and sizes
DEEPEST = 6  # of the nesting in which a JSON record is looked for


def flag_for(is_truth: bool) -> str:
    """The option that names the fields of this side."""
    return "--truth-fields" if is_truth else "--fields"


def advice(source: Source, is_truth: bool, is_only_file: bool = True) -> str:
    """Sentences that show the source's first record and its likely fields; empty without one."""
    if source.kind == "folder":
        files = (source.at(path) for path in source.files(".json", ".jsonl", ".csv", ".txt"))
        sentences = (advice(file, is_truth, is_only_file=False) for file in files if file.head)
        return next(filter(None, sentences), "")
    if source.kind == "json":
        with suppress(InputError):
            return _record_advice(first_record(source.json()), is_truth)
    if source.kind != "text":
        return ""
    if STARTS_AND_LENGTHS.search(source.head):
        return " ".join(RUN_LENGTHS)
    lines = list(filter(str.strip, source.head.splitlines()))
    first, second, *_ = [*lines, "", ""]
    headings = _cells(first)
    cells = _cells(second)
    if len(cells) == len(headings) and not any(map(_is_number, headings)):
        return _record_advice(dict(zip(headings, cells, strict=True)), is_truth)
    return line_advice(lines or [first], is_truth, is_only_file)


def line_advice(lines: list[str], is_truth: bool, is_only_file: bool = False) -> str:
    """The advice for these first lines; empty if they have no four numbers in a row."""
    cells = _cells_with_whole_names(lines[0])
    fields = ["_"] * len(cells)
    numeric = [n for n, cell in enumerate(cells) if _is_number(cell)]
    columns = _number_columns(lines, numeric)
    score = None
    if not is_truth:
        score = _likely_score(cells, numeric)
    if score is not None:
        fields[score] = "score"
        numeric.remove(score)
    starts = [n for n in numeric if set(range(n, n + len(XYWH))) <= set(numeric)]
    if not starts:
        return ""
    start = max(starts, key=lambda n: _box_likeness(cells[n : n + len(XYWH)]))
    box = [columns[n] for n in range(start, start + len(XYWH))]
    fields[start : start + len(XYWH)] = XYXY if _are_corners(*box) else XYWH
    for n, cell in enumerate(cells):
        field = _field_of_text(cell)
        if not _is_number(cell) and field not in fields:
            fields[n] = field
    unused = [n for n in numeric if fields[n] == "_" and all(map(_is_id, columns[n]))]
    if is_only_file and "image" not in fields and 0 in unused and start > 1:
        fields[0] = "image"  # a frame's number. What follows it is more often a track than a class
        unused = [n for n in unused if n > start and len(set(columns[n])) > 1]
    if unused and "class" not in fields:
        fields[max(unused, key=lambda n: len(set(columns[n])))] = "class"
    return _sentences(lines[0], ",".join(fields), is_truth)


def _number_columns(lines: list[str], places: list[int]) -> dict[int, list[float]]:
    """The numbers at these places, from the lines that are laid out as the first is."""
    rows = list(map(_cells_with_whole_names, lines))
    rows = [row for row in rows if len(row) == len(rows[0])]
    rows = [row for row in rows if all(_is_number(row[n]) for n in places)]
    return {n: [float(row[n]) for row in rows] for n in places}


def _are_corners(*columns: list[float]) -> bool:
    boxes = list(zip(*columns, strict=True))
    are_ordered = all(left < right and top < bottom for left, top, right, bottom in boxes)
    return are_ordered and len(boxes) >= LEAST_BOXES


def _is_id(value: float) -> bool:
    return value >= 0 and value.is_integer()


def _field_of_text(text: str) -> str:
    return "image" if re.search(r"\.\w{3,4}$", text) else "class"


def _likely_score(cells: list[str], numeric: list[int]) -> int | None:
    """The last fraction; or else the fifth number, which follows the box in many layouts."""
    fractions = [n for n in numeric if 0 < float(cells[n]) < 1]
    if fractions:
        return fractions[-1]
    return numeric[len(XYWH)] if len(numeric) > len(XYWH) else None


def _box_likeness(cells: list[str]) -> int:
    """Frames, ids and flags are small numbers, and coordinates seldom are."""
    return sum(float(cell) > 2 for cell in cells)


def _record_advice(record: Any, is_truth: bool) -> str:
    values = dict(_leaves(record, ""))
    roles = {"image": IMAGE, "class": CLASS} | ({} if is_truth else {"score": SCORE})
    paths = {}
    for field, headings in roles.items():
        named = [path for path in values if _last_key(path) in headings]
        if named:
            paths[field] = named[0]
    others = [path for path in values if path not in paths.values()]
    numeric = [path for path in others if _is_number(values[path])]
    if len(numeric) < len(XYWH):
        return ""
    paths = _box_paths(numeric) | paths
    for path in others:
        value = values[path]
        if path in paths.values() or _last_key(path).endswith("id"):
            continue
        if path not in numeric and isinstance(value, str):
            paths.setdefault(_field_of_text(value), path)
        elif path in numeric and not is_truth and 0 < float(value) < 1:
            paths.setdefault("score", path)
    pairs = ",".join(f"{field}={path}" for field, path in paths.items())
    return _sentences(record, f"'{pairs}'" if re.search(r"[\s\[]", pairs) else pairs, is_truth)


def _box_paths(numeric: list[str]) -> dict[str, str]:
    """The path of each field of the box: by usual names in any order, or else the first four."""
    path_of = {_last_key(path): path for path in reversed(numeric)}
    for keys, box_format in BOXES:
        if path_of.keys() >= set(keys):
            fields = next(fields for fields, form in BOX_FIELDS.items() if form == box_format)
            return {field: path_of[key] for field, key in zip(fields, keys, strict=True)}
    box = numeric[: len(XYWH)]
    return dict(zip(XYWH if any(map(SIZE_WORDS.search, box)) else XYXY, box, strict=True))


def _last_key(path: str) -> str:
    return heading_key(path.rpartition(".")[2])


def _sentences(record: Any, fields: str, is_truth: bool) -> str:
    return (
        f"Its first record is {short_repr(record, 160)}. To read such records, name their fields. "
        f"Check this guess, and correct it: {flag_for(is_truth)} {fields}"
    )


def first_record(document: Any) -> Any:
    """The first item in some JSON that could be an object with a box, or else None."""
    return next(_records(document, DEEPEST), None)


def _records(value: Any, depth: int) -> Iterator[Any]:
    """The items of lists that hold at least four numbers, and no further records."""
    if not depth or not isinstance(value, dict | list):
        return
    for item in value.values() if isinstance(value, dict) else value:
        inner = next(_records(item, depth - 1), None)
        if inner is not None:
            yield inner
        elif isinstance(value, list) and isinstance(item, dict | list):
            numbers = sum(_is_number(leaf) for _, leaf in _leaves(item, ""))
            if numbers >= len(XYWH):
                yield item


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from _leaves(item, f"{path}[{position}]")
    else:
        yield path, value


def separator_of(line: str) -> str:
    """What parts the cells of this line. A space stands for any run of blanks."""
    return next((mark for mark in ";|,\t" if line.count(mark) >= len(XYWH) - 1), " ")


def _cells(line: str) -> list[str]:
    separator = separator_of(line)
    if separator == " ":
        return line.split()
    return [cell.strip(' "') for cell in line.rstrip(separator + " ").split(separator)]


def _cells_with_whole_names(line: str) -> list[str]:
    """Between spaces, words in a row are the name of one class."""
    if separator_of(line) != " ":
        return _cells(line)
    cells: list[str] = []
    for is_name, words in groupby(line.split(), _is_part_of_name):
        run = list(words)
        cells += [" ".join(run)] if is_name else run
    return cells


def _is_part_of_name(word: str) -> bool:
    return not _is_number(word) and _field_of_text(word) == "class"


def _is_number(value: Any) -> bool:
    with suppress(TypeError, ValueError, OverflowError):
        float(value)
        return not isinstance(value, bool)
    return False
