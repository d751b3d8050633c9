"""CSV, TSV, text, JSON, JSON Lines and Parquet, as named columns."""

import csv
import io
import re
from collections import Counter
from typing import Any

from msgspec import Struct

from evalkit.errors import InputError, short_repr
from evalkit.io.files import MOST_BYTES, decode_json, decode_text, read_content
from evalkit.io.sources import InMemorySource
from evalkit.io.tensors import LABEL_KEYS, PREDICTION_KEYS

NUMBER = re.compile(
    r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE | re.ASCII
)
DELIMITERS = ("\t", ";", ",", "|")
SAMPLE_LINES = 200


class DataTable(Struct):
    path: str
    names: list[str] | None  # None: there is no header
    columns: list[list[Any]]
    lines: list[int] | None = None  # of each row, for messages
    decimal_comma: bool = False

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}" if self.lines else f"row [{row}]"


def column_key(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def read_table(path: str, headings: frozenset[str], header: bool = False) -> DataTable:
    """`headings` are words that make a first row of text a header; with `header`, any is."""
    content = read_content(path)
    if content[:4] == b"PAR1":
        return _from_parquet(content, path)
    text = decode_text(content, path)
    if re.match(r'\s*(\{\s*"|\[\s*[-\d\[{"tf\]])', text):
        return _from_json(decode_json(content, path), path)
    return _from_text(text, path, headings, header)


def table_in_memory(source: InMemorySource) -> DataTable:
    """A data frame, or a dict of columns."""
    if not hasattr(source.value, "items"):
        raise InputError("it is no table.", file=source.name, fix="Give a dict of columns.")
    columns = [v.tolist() if hasattr(v, "tolist") else list(v) for _, v in source.value.items()]
    if len(set(map(len, columns))) > 1:
        raise InputError("its columns differ in length.", file=source.name, fix="Fill them up.")
    return DataTable(source.name, list(map(str, source.value)), columns)


def _from_parquet(content: Any, path: str) -> DataTable:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(memoryview(content)))
        if file.metadata.num_rows * file.metadata.num_columns > MOST_BYTES // 32:
            raise ValueError("it has too many cells")
        table = file.read()
        columns = [column.to_pylist() for column in table.columns]
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"it cannot be read as Parquet: {short_repr(str(error), 120)}.",
            file=path,
            fix="Save it again, or as .npy.",
        ) from None
    return DataTable(
        path, ["" if name == "__index_level_0__" else name for name in table.column_names], columns
    )


def _from_json(document: Any, path: str) -> DataTable:
    if isinstance(document, dict):
        document = _from_pandas(document)
    if isinstance(document, dict):
        lists = {key: value for key, value in document.items() if isinstance(value, list)}
        if len(lists) == 1 and all(isinstance(item, dict) for item in next(iter(lists.values()))):
            return _from_json(next(iter(lists.values())), path)
        return _from_mapping(document, lists, path)
    if document and all(isinstance(row, dict) for row in document):
        names = list(dict.fromkeys(key for row in document for key in row))
        if len(names) > 10 * max(map(len, document)):
            raise InputError(
                "its records have different keys.", file=path, fix="Give each the same."
            )
        return DataTable(path, names, [[row.get(name) for row in document] for name in names])
    return DataTable(path, None, [document])


def _from_pandas(document: dict[str, Any]) -> Any:
    """The 'columns' and 'split' layouts of DataFrame.to_json as records; others unchanged."""
    names, rows = document.get("columns"), document.get("data")
    if (
        isinstance(names, list)
        and isinstance(rows, list)
        and all(isinstance(row, list) for row in rows)
    ):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    if not document or not all(isinstance(value, dict) for value in document.values()):
        return document
    if not any(column_key(key) in LABEL_KEYS + PREDICTION_KEYS for key in document):
        return [{"id": key, **fields} for key, fields in document.items()]
    index = next(iter(document.values()))
    return [{"": n} | {name: column.get(n) for name, column in document.items()} for n in index]


def _from_mapping(document: dict[str, Any], lists: dict[str, list[Any]], path: str) -> DataTable:
    """Columns by name, or values by id."""
    if usual := [key for key in lists if key.lower() in LABEL_KEYS + PREDICTION_KEYS]:
        columns = {
            key: value
            for key, value in lists.items()
            if len(value) == len(lists[usual[0]]) or key in usual
        }
        if len({len(column) for column in columns.values()}) > 1:
            raise InputError(
                "its lists differ in length.",
                file=path,
                fix="Give each one entry for each example.",
            )
        return DataTable(path, list(columns), list(columns.values()))
    if len(lists) == len(document) == 1:
        return DataTable(path, list(lists), list(lists.values()))
    return DataTable(path, ["id", "value"], [list(document), list(document.values())])


def _delimiter(lines: list[str]) -> str | None:
    """The first that parts most lines; None for a single column."""
    if _is_decimal_column(lines):
        return None
    for delimiter in DELIMITERS:
        widths = [len(row) for row in csv.reader(lines, delimiter=delimiter)]
        if 2 * sum(width > 1 for width in widths) > len(widths):
            return delimiter
    # Spaces part numbers, or an id from its number; but 'grade 1' and 'grade 2' are class names.
    rows = [
        words for words in map(str.split, lines) if len(words) > 1 and NUMBER.fullmatch(words[-1])
    ]
    leading = [words[0] for words in rows if not NUMBER.fullmatch(words[0])]
    return " " if 2 * len(rows) > len(lines) and len(set(leading)) == len(leading) else None


def _is_decimal_column(lines: list[str]) -> bool:
    """Whether lines such as 0,73 are one number each, not two."""
    first, *others = (line.strip() for line in lines)
    if not all("," in line and NUMBER.fullmatch(line) for line in others):
        return False
    if not NUMBER.fullmatch(first):
        return "," not in first  # a header of one column
    fractions = all(line.startswith(("0,", "1,")) for line in others)
    return fractions and any(re.search(r",0\d", line) for line in lines)


def _from_text(text: str, path: str, headings: frozenset[str], header: bool) -> DataTable:
    sample = [
        line
        for line in text.splitlines()[:SAMPLE_LINES]
        if re.search(r"\w", line) and not line.startswith(("#", "sep="))
    ]
    if not sample or "\x00" in text:
        raise InputError("it holds no table.", file=path, fix="Check that it is the right file.")
    try:
        delimiter = _delimiter(sample)
        stream = io.StringIO(
            re.sub(r"[ \t]+", " ", text) if delimiter == " " else text, newline=None
        )
        reader = csv.reader(
            (line.strip() if delimiter == " " else line for line in stream),
            delimiter=delimiter or "\x1f",
            skipinitialspace=True,
        )
        rows = [
            (reader.line_num, cells) for row in reader if any(cells := [c.strip() for c in row])
        ]
    except csv.Error as error:
        raise InputError(
            f"it cannot be read as a table: {error}.", file=path, fix="Check its quotes."
        ) from None
    rows = _without_titles(rows, headings)
    if not rows:
        raise InputError("it holds no table.", file=path, fix="Check that it is the right file.")
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    for line, cells in rows:
        if any(cells[width:]) or (len(cells) < width and line != rows[0][0]):
            fix = "Put quotes around values that hold the delimiter."
            raise InputError(
                f"it has {len(cells)} cells, and most rows have {width}.",
                file=path,
                record=f"line {line}",
                fix=fix,
            )
    first = rows[0][1]
    names = None
    sample_rows = [cells for _, cells in rows[1:SAMPLE_LINES]]
    if header or len(first) < width or _is_header(first, sample_rows, headings):
        names = [""] * (width - len(first)) + first[:width]  # R leaves its index unnamed
        rows = rows[1:]
    columns = [[cells[n] for _, cells in rows] for n in range(width)]
    used = [n for n in range(width) if any(columns[n]) or (names and names[n] and not rows)]
    return DataTable(
        path,
        names and [names[n] for n in used],
        [columns[n] for n in used],
        [line for line, _ in rows],
        delimiter != ",",
    )


def _without_titles(
    rows: list[tuple[int, list[str]]], headings: frozenset[str]
) -> list[tuple[int, list[str]]]:
    def filled(cells: list[str]) -> int:
        return sum(map(bool, cells))

    usual = Counter(filled(cells) for _, cells in rows).most_common(1)[0][0] if rows else 0
    for start, (_, cells) in enumerate(rows[:10]):
        if filled(cells) >= usual and any(column_key(cell) in headings for cell in cells):
            return rows[start:]  # a known heading ends a title of any width
        if " " not in cells[0]:
            break  # this is no sentence, so it may be data: a class can be called gold or image
    for start, (_, cells) in enumerate(rows):
        is_title = cells[0].startswith(("#", "sep=")) or (
            filled(cells) < usual - (cells[0] == "")
            and filled(cells) <= 2
            and not any(NUMBER.fullmatch(c) for c in cells[:1])
        )
        if not is_title:
            return rows[start:]
    return []


def _is_header(first: list[str], rows: list[list[str]], headings: frozenset[str]) -> bool:
    if any(column_key(cell) in headings for cell in first) or (len(first) > 1 and first[0] == ""):
        return True
    if first == [str(n) for n in range(len(first))]:  # pandas' names for unnamed columns
        return len(first) > 2 or any("." in cell for row in rows for cell in row)
    return any(
        not NUMBER.fullmatch(cell)
        and cell.lower() not in ("true", "false")
        and all(NUMBER.fullmatch(row[n]) for row in rows)
        for n, cell in enumerate(first[: min(map(len, rows), default=0)])
    )
