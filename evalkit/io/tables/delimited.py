"""CSV, TSV and plain text. The first lines show the layout, and pyarrow reads the body."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from evalkit.errors import InputError
from evalkit.io.keys import column_key
from evalkit.io.tables.table import NUMBER, DataTable, TableColumn

DELIMITERS = ("\t", ";", ",", "|")
SAMPLE_LINES = 200
BLOCK_BYTES = 1 << 24  # also the limit on a row's length


def table_from_text(text: str, path: str, headings: frozenset[str], header: bool) -> DataTable:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    first_lines = [line[0] for line in islice(re.finditer(r".*\w.*", text), SAMPLE_LINES)]
    sample = [line for line in first_lines if not line.startswith(("#", "sep="))]
    no_table = InputError("it holds no table.", file=path, fix="Check that it is the right file.")
    if not sample or "\x00" in text:
        raise no_table
    try:
        delimiter = _delimiter(sample) or "\x1f"
        text = _without_padding(text, delimiter)
        rows = _without_titles(list(islice(_rows(text, delimiter), SAMPLE_LINES)), headings)
        if not rows:
            raise no_table
        width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
        (start, first), names = rows[0], None
        if any(first[width:]):
            raise _ragged(path, start, len(first), width)
        if header or len(first) < width or _is_header(first, [c for _, c in rows[1:]], headings):
            names = [""] * (width - len(first)) + first[:width]  # R leaves its index unnamed
            start = rows[1][0] if len(rows) > 1 else text.count("\n") + 2
        body = "".join(text.split("\n", start - 1)[start - 1 :])
        columns, lines = _read_body(body, start, delimiter, width, path)
    except (csv.Error, pa.ArrowException) as error:
        problem = f"it cannot be read as a table: {error}."
        raise InputError(problem, file=path, fix="Check its quotes.") from None
    filled = [TableColumn(column, decimal_comma=delimiter != ",") for column in columns]
    used = [n for n in range(width) if filled[n].first or (names and names[n] and not len(lines))]
    return DataTable(path, names and [names[n] for n in used], [filled[n] for n in used], lines)


def _without_padding(text: str, delimiter: str) -> str:
    if delimiter == " ":
        return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    return re.sub(rf'(?m)(^|{re.escape(delimiter)}) +"', r'\1"', text) if ' "' in text else text


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, each with the line on which it begins."""
    reader, line = csv.reader((m[0] for m in re.finditer(r".*\n?", text)), delimiter=delimiter), 1
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield line, cells
        line = reader.line_num + 1


def _read_body(
    body: str, start: int, delimiter: str, width: int, path: str
) -> tuple[list[Any], np.ndarray]:
    """Columns of text, and each row's line. Rows may be empty, or end in empty cells."""
    ragged: dict[int, list[str]] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = next(_rows(row.text, delimiter), (0, [""] * width))[1]
        return "skip"

    names = list(map(str, range(width)))
    table = arrow_csv.read_csv(
        pa.BufferReader(body.encode() or b"\n"),
        arrow_csv.ReadOptions(use_threads=False, block_size=BLOCK_BYTES, column_names=names),
        arrow_csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if ragged:
        filled = pa.Table.from_pylist(
            [dict(zip(names, c, strict=False)) for c in ragged.values()], table.schema
        )
        regular = np.setdiff1d(np.arange(len(table) + len(ragged)), list(ragged))
        table = pa.concat_tables([table, filled]).take(np.argsort([*regular, *ragged]))
    lines = np.arange(len(table)) + start
    for column in table.columns if '"' in body else ():  # a quoted cell may span several lines
        lines[1:] += np.cumsum(pc.count_substring(column, "\n").fill_null(0).to_numpy())[:-1]
    for row, cells in ragged.items():
        if len(cells) < width or any(cells[width:]):
            raise _ragged(path, lines[row], len(cells), width)
    columns, empty = list(map(pc.utf8_trim_whitespace, table.columns)), np.ones(len(table), bool)
    for column in columns:
        if empty.any():
            empty &= pc.equal(column, "").to_numpy()
    return [c.filter(~empty) for c in columns] if empty.any() else columns, lines[~empty]


def _ragged(path: str, line: int, cells: int, width: int) -> InputError:
    problem, fix = (
        f"it has {cells} cells, and most rows have {width}.",
        "Put quotes around values that hold the delimiter.",
    )
    return InputError(problem, file=path, record=f"line {line}", fix=fix)


def _delimiter(lines: list[str]) -> str | None:
    """The first that splits most lines; None for a single column."""
    if _is_decimal_column(lines):
        return None
    for delimiter in DELIMITERS:
        widths = [len(row) for row in csv.reader(lines, delimiter=delimiter)]
        if 2 * sum(width > 1 for width in widths) > len(widths):
            return delimiter
    # Spaces separate numbers, or an id and its number. But 'grade 1' and 'grade 2' are classes.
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
