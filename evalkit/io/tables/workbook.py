"""Excel workbooks. A sheet is read as the text table that it shows."""

import csv
import io
from itertools import islice
from typing import Any

import openpyxl

from evalkit.compute.threads import ignoring_warnings
from evalkit.errors import InputError, NoExamplesError, short_list, short_repr
from evalkit.io.files import expansion_limit
from evalkit.io.keys import column_key
from evalkit.io.source import Source
from evalkit.io.tables.delimited import SAMPLE_LINES, table_from_text
from evalkit.io.tables.table import DataTable
from evalkit.warning_codes import ReportWarning, make_warning

MOST_CELLS = 20_000_000
MOST_ROWS = 1 << 20


def table_from_workbook(source: Source, headings: frozenset[str], header: bool) -> DataTable:
    """The table on the workbook's one sheet of data. The arguments are those of `read_table`."""
    if sum(source.members.values()) > expansion_limit(len(source.content())):
        raise _too_large(
            source.path, "decompressed, it is over the limit for a workbook of its size."
        )
    try:
        with ignoring_warnings():  # about styles and extensions
            file = io.BytesIO(source.content())  # by path, the name must end in .xlsx
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheet, notes = _data_sheet(book, headings, source.path)
            text = _as_text(sheet, source.path)
    except InputError:
        raise
    except Exception as error:  # its parsers fail in many ways
        problem = f"it cannot be read as a workbook ({short_repr(str(error), 120)})."
        raise InputError(problem, file=source.path, fix="Save it again, or as CSV.") from None
    table = table_from_text(text.encode(errors="replace"), source.path, headings, header, "\t")
    table.warnings[:0] = notes
    return table


def _data_sheet(book: Any, headings: frozenset[str], path: str) -> tuple[Any, list[ReportWarning]]:
    """The only sheet that has data, or the only one with a known heading."""
    first_cells = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs write wrong ones
        rows = islice(sheet.values, SAMPLE_LINES)
        cells = {column_key(str(cell)) for row in rows for cell in row if cell is not None}
        if cells and sheet.sheet_state == "visible":
            first_cells[sheet.title] = cells
    if not first_cells:
        raise NoExamplesError.of(path)
    tables = [title for title, cells in first_cells.items() if cells & headings] or [*first_cells]
    if len(tables) > 1:
        problem = f"several of its sheets hold a table: {short_list(tables)}."
        raise InputError(problem, file=path, fix="Hide the other sheets, or save one as CSV.")
    message = f"Of the {len(first_cells)} sheets in {path}, only '{tables[0]}' was read."
    notes = [make_warning("rows_left_out", message)] if len(first_cells) > 1 else []
    return book[tables[0]], notes


def _as_text(sheet: Any, path: str) -> str:
    """With a line for each row, so that messages give the sheet's row numbers."""
    rows = {}
    width = 1
    for number, values in enumerate(sheet.values):
        if number >= MOST_ROWS:
            raise _too_large(
                path, f"its sheet has over {MOST_ROWS:,} rows, which is Excel's limit."
            )
        cells = ["" if value is None else " ".join(str(value).split()) for value in values]
        while cells and not cells[-1]:  # a cell that is only formatted
            cells.pop()
        if cells:
            rows[number] = cells
            width = max(width, len(cells))
            if width * (number + 1) > MOST_CELLS:
                problem = f"its sheet has over {MOST_CELLS:,} cells, which is the limit."
                raise _too_large(path, problem)
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t")
    for number in range(max(rows, default=0) + 1):
        cells = rows.get(number, [])
        writer.writerow(cells + [""] * (width - len(cells)))
    return text.getvalue()


def _too_large(path: str, problem: str) -> InputError:
    return InputError(problem, file=path, fix="Save it as CSV.")
