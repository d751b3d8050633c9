"""CSV, TSV and plain text. The first lines show the layout, and `body.py` reads the rest."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa

from evalkit.errors import InputError, NoExamplesError
from evalkit.io.files import Content
from evalkit.io.tables.body import TableBody, ragged_error
from evalkit.io.tables.layout import NumberedRow, find_delimiter, is_header, without_titles
from evalkit.io.tables.other_rows import without_other_rows
from evalkit.io.tables.table import DataTable

SAMPLE_LINES = 200
NO_DELIMITER = "\x1f"  # for a single column; no text holds it


def table_from_text(
    text: Content, path: str, headings: frozenset[str], header: bool, delimiter: str | None = None
) -> DataTable:
    """From UTF-8. `headings` are words that make a first row a header; with `header`, any is."""
    if not re.search(rb"\S", text):
        raise NoExamplesError.of(path)
    if text.find(b"\r") >= 0:
        text = bytes(text).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    first_lines = islice((line for line in _lines(text) if re.search(r"\w", line)), SAMPLE_LINES)
    sample = [line.rstrip("\n") for line in first_lines if not line.startswith(("#", "sep="))]
    if not sample or text.find(b"\0") >= 0:
        raise _no_table(path)
    try:
        delimiter = delimiter or find_delimiter(sample, headings) or NO_DELIMITER
        return _read(_without_padding(text, delimiter), path, headings, header, delimiter)
    except (csv.Error, pa.ArrowException) as error:
        problem = f"it cannot be read as a table: {error}."
        raise InputError(problem, file=path, fix="Check its quotes.") from None


def _read(
    text: Content, path: str, headings: frozenset[str], header: bool, delimiter: str
) -> DataTable:
    rows = without_titles(list(islice(_rows(text, delimiter), SAMPLE_LINES)), headings)
    if not rows:
        raise _no_table(path)
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    first = rows[0].cells
    if any(first[width:]):
        raise ragged_error(path, rows[0].line, len(first), width)
    names = None
    if header or len(first) < width or is_header(first, [row.cells for row in rows[1:]], headings):
        names = [""] * (width - len(first)) + first[:width]  # R leaves its index unnamed
        del rows[0]
    start = rows[0].line if rows else bytes(text).count(b"\n") + 2
    columns, lines = TableBody(text, start, delimiter, width, path).read(rows)
    columns, lines, warnings = without_other_rows(names, columns, lines, path)
    is_used = [bool(column.first) for column in columns]
    unfilled = [name for name, used in zip(names or (), is_used, strict=False) if not used]
    if names and not len(lines):
        is_used = list(map(bool, names))
    used = [position for position in range(width) if is_used[position]]
    names = names and [names[position] for position in used]
    return DataTable(path, names, [columns[n] for n in used], lines, warnings, unfilled)


def _no_table(path: str) -> InputError:
    return InputError("it holds no table.", file=path, fix="Check that it is the right file.")


def _without_padding(text: Content, delimiter: str) -> Content:
    """Without the spaces that align columns, or that stand before an opening quote."""
    if delimiter == " ":
        return re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", text))
    if text.find(b'"') >= 0 and text.find(b' "') >= 0:
        return re.sub(rf'(?m)(^|{re.escape(delimiter)}) +"'.encode(), rb'\1"', text)
    return text


def _lines(text: Content) -> Iterator[str]:
    return (line[0].decode() for line in re.finditer(rb".*\n?", text))


def _rows(text: Content, delimiter: str) -> Iterator[NumberedRow]:
    """The rows that are not empty."""
    reader = csv.reader(_lines(text), delimiter=delimiter)
    line = 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield NumberedRow(line, cells)
        line = reader.line_num + 1
