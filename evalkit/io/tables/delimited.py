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

from evalkit.errors import InputError, NoExamplesError
from evalkit.io.tables.layout import find_delimiter, is_header, without_titles
from evalkit.io.tables.other_rows import without_other_rows
from evalkit.io.tables.table import DataTable, TableColumn

SAMPLE_LINES = 200
BLOCK_BYTES = 1 << 24  # also the limit on a row's length


def table_from_text(
    text: str, path: str, headings: frozenset[str], header: bool, delimiter: str | None = None
) -> DataTable:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    first_lines = [line[0] for line in islice(re.finditer(r".*\w.*", text), SAMPLE_LINES)]
    sample = [line for line in first_lines if not line.startswith(("#", "sep="))]
    no_table = InputError("it holds no table.", file=path, fix="Check that it is the right file.")
    if not text.strip():
        raise NoExamplesError.of(path)
    if not sample or "\x00" in text:
        raise no_table
    try:
        delimiter = delimiter or find_delimiter(sample, headings) or "\x1f"
        text = _without_padding(text, delimiter)
        rows = without_titles(list(islice(_rows(text, delimiter), SAMPLE_LINES)), headings)
        if not rows:
            raise no_table
        width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
        (start, first), names = rows[0], None
        if any(first[width:]):
            raise _ragged(path, start, len(first), width)
        if header or len(first) < width or is_header(first, [c for _, c in rows[1:]], headings):
            names = [""] * (width - len(first)) + first[:width]  # R leaves its index unnamed
            start = rows[1][0] if len(rows) > 1 else text.count("\n") + 2
        body = "".join(text.split("\n", start - 1)[start - 1 :])
        columns, lines = _read_body(body, start, delimiter, width, path)
        columns, lines, warnings = without_other_rows(names, columns, lines, path)
    except (csv.Error, pa.ArrowException) as error:
        problem = f"it cannot be read as a table: {error}."
        raise InputError(problem, file=path, fix="Check its quotes.") from None
    filled = [TableColumn(column, decimal_comma=delimiter != ",") for column in columns]
    used = [n for n in range(width) if filled[n].first or (names and names[n] and not len(lines))]
    unfilled = [name for name, column in zip(names or (), filled, strict=False) if not column.first]
    return DataTable(
        path,
        names and [names[n] for n in used],
        [filled[n] for n in used],
        lines,
        warnings,
        unfilled,
    )


def _without_padding(text: str, delimiter: str) -> str:
    if delimiter == " ":
        return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    return re.sub(rf'(?m)(^|{re.escape(delimiter)}) +"', r'\1"', text) if ' "' in text else text


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it begins."""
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
    if '"' in body:
        _refuse_open_quote(body, start, delimiter, path)
    for row, cells in ragged.items():
        if len(cells) < width or any(cells[width:]):
            raise _ragged(path, lines[row], len(cells), width)
    columns, empty = list(map(pc.utf8_trim_whitespace, table.columns)), np.ones(len(table), bool)
    for column in columns:
        if empty.any():
            empty &= pc.equal(column, "").to_numpy()
    return [c.filter(~empty) for c in columns] if empty.any() else columns, lines[~empty]


def _refuse_open_quote(body: str, start: int, delimiter: str, path: str) -> None:
    """A quote that is never closed would swallow the rows after it."""
    separator = re.escape(delimiter)
    quoted_cells = re.finditer(
        rf'(?m)(?:^|(?<={separator}))"(?:[^"]++|"")*+("[ \t]*(?:$|{separator}))?', body
    )
    if cell := next(
        (cell for cell in quoted_cells if not cell[1] and "\n" in cell[0].rstrip()), None
    ):
        line = start + body.count("\n", 0, cell.start())
        fix = "Close the quote, or delete it."
        raise InputError(
            "a quote opens here and is not closed.", file=path, record=f"line {line}", fix=fix
        )


def _ragged(path: str, line: int, cells: int, width: int) -> InputError:
    problem, fix = (
        f"it has {cells} cells, and most rows have {width}.",
        "Put quotes around values that hold the delimiter.",
    )
    return InputError(problem, file=path, record=f"line {line}", fix=fix)
