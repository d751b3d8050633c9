"""A --fields to start from, for a layout that no format recognises. It is only ever advice."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from evalkit.errors import InputError, short_repr
from evalkit.io.source import Source
from evalkit.tasks.detection.formats.headings import (
    CLASS,
    IMAGE,
    RUN_LENGTHS,
    SCORE,
    heading_key,
)

XYWH = ("x", "y", "w", "h")
XYXY = ("xmin", "ymin", "xmax", "ymax")
SIZE_WORDS = re.compile(r"(\b|_)(w|h|width|height)\b", re.IGNORECASE)
STARTS_AND_LENGTHS = re.compile(r'[,;\t]"?\d+ \d+( \d+ \d+)+"?([,;\t]|\r?$)', re.MULTILINE)
DEEPEST = 6  # of the nesting in which a JSON record is looked for


def flag_for(is_truth: bool) -> str:
    """The option that names the fields of this side."""
    return "--truth-fields" if is_truth else "--fields"


def advice(source: Source, is_truth: bool) -> str:
    """Sentences that show the source's first record and its likely fields; empty without one."""
    if source.kind == "folder":
        files = (source.at(path) for path in source.files(".json", ".jsonl", ".csv", ".txt"))
        return next(filter(None, (advice(file, is_truth) for file in files if file.head)), "")
    if source.kind == "json":
        with suppress(InputError):
            return _record_advice(first_record(source.json()), is_truth)
    if source.kind != "text":
        return ""
    if STARTS_AND_LENGTHS.search(source.head):
        return " ".join(RUN_LENGTHS)
    first, second, *_ = [*filter(str.strip, source.head.splitlines()), "", ""]
    headings = _cells(first)
    cells = _cells(second)
    if len(cells) == len(headings) and not any(map(_is_number, headings)):
        return _record_advice(dict(zip(headings, cells, strict=True)), is_truth)
    return line_advice(first, is_truth)


def line_advice(line: str, is_truth: bool) -> str:
    """The advice for a line of words; empty if it has no four numbers in a row."""
    cells = _cells(line)
    fields = ["_"] * len(cells)
    numeric = [n for n, cell in enumerate(cells) if _is_number(cell)]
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
    fields[start : start + len(XYWH)] = XYWH
    texts = [n for n, cell in enumerate(cells) if not _is_number(cell)]
    unused = [n for n in numeric if fields[n] == "_"]
    for n in texts:
        field = "image" if re.search(r"\.\w{3,4}$", cells[n]) else "class"
        if field not in fields:
            fields[n] = field
    if unused and "class" not in fields:
        fields[unused[0]] = "class"
    return _sentences(line, ",".join(fields), is_truth)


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
        named = [path for path in values if heading_key(path.rpartition(".")[2]) in headings]
        if named:
            paths[field] = named[0]
    numeric = [p for p, value in values.items() if _is_number(value) and p not in paths.values()]
    if len(numeric) < len(XYWH):
        return ""
    box = numeric[: len(XYWH)]
    box_fields = XYWH if any(map(SIZE_WORDS.search, box)) else XYXY
    paths = dict(zip(box_fields, box, strict=True)) | paths
    pairs = ",".join(f"{field}={path}" for field, path in paths.items())
    return _sentences(record, f"'{pairs}'" if re.search(r"[\s\[]", pairs) else pairs, is_truth)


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


def _is_number(value: Any) -> bool:
    with suppress(TypeError, ValueError, OverflowError):
        float(value)
        return not isinstance(value, bool)
    return False
