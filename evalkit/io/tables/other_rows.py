"""Rows of a text table that are not data: a header that comes again, and totals at the end."""

import re

import numpy as np
import pyarrow.compute as pc

from evalkit.errors import counted, short_list
from evalkit.io.tables.layout import LOOKS_LIKE_ID
from evalkit.io.tables.table import NUMBER, TableColumn
from evalkit.warning_codes import ReportWarning, make_warning

SUMMARY_WORD = re.compile(
    r"((grand |sub)?totals?|sum|average|mean|overall|summe|gesamt|totale|合计|总计|合計|итого):?",
    re.IGNORECASE,
)
MOST_SUMMARY_ROWS = 3
LEAST_DATA_ROWS = 2


def without_other_rows(
    names: list[str] | None, columns: list[TableColumn], lines: np.ndarray, path: str
) -> tuple[list[TableColumn], np.ndarray, list[ReportWarning]]:
    """The columns and the lines of the rows that are data, and a warning about the rest."""
    others = {"repeated header": _repeated_headers(names, columns), "total": _totals(columns)}
    is_data = np.ones(len(lines), bool)
    warnings = []
    for noun, rows in others.items():
        if len(rows):
            is_data[rows] = False
            places = short_list(lines[rows].tolist())
            message = f"Left out {counted(len(rows), noun)} in {path}, on line {places}."
            warnings.append(make_warning("rows_left_out", message))
    if not warnings:
        return columns, lines, []
    rows = np.flatnonzero(is_data)
    return [column.select(rows) for column in columns], lines[rows], warnings


def _repeated_headers(names: list[str] | None, columns: list[TableColumn]) -> np.ndarray:
    """Joining files with cat repeats the header, and any byte-order mark before it."""
    if names is None or any(column.is_parsed for column in columns):
        return np.zeros(0, int)
    spellings, codes = columns[-1].distinct()  # the last column seldom holds ids
    is_name = [_as_heading(cell) == names[-1].lower() for cell in spellings]
    if not any(is_name):
        return np.zeros(0, int)
    rows = np.flatnonzero(np.array(is_name).take(codes))
    for name, column in zip(names, columns, strict=True):
        is_name = [_as_heading(cell) == name.lower() for cell in column.select(rows).cells]
        rows = rows[np.array(is_name, bool)]
    return rows


def _as_heading(cell: str) -> str:
    return cell.strip('\ufeff"').lower()


def _totals(columns: list[TableColumn]) -> np.ndarray:
    """The last rows, as far as each of them sums up the rows above them all."""
    count = len(columns[0])
    if len(columns) > 1:
        for first in range(max(count - MOST_SUMMARY_ROWS, LEAST_DATA_ROWS), count):
            if all(_is_total(columns, row, first) for row in range(first, count)):
                return np.arange(first, count)
    return np.zeros(0, int)


def _is_total(columns: list[TableColumn], row: int, data_rows: int) -> bool:
    """Numbers beside a word that is no id and no class; or the sum of each column."""
    cells = [column.cell(row) for column in columns]
    if not all(not cell or NUMBER.fullmatch(cell) for cell in cells[1:]):
        return False
    word = cells[0]
    if word and not LOOKS_LIKE_ID.search(word):
        above = columns[0].written[:data_rows]
        are_distinct = pc.count_distinct(above).as_py() == data_rows
        are_like_ids = pc.all(pc.match_substring_regex(above, LOOKS_LIKE_ID.pattern)).as_py()
        if SUMMARY_WORD.fullmatch(word):
            is_new = word not in pc.unique(above).to_pylist()
            lacks_a_word = any(
                not cell and not column.is_numeric
                for column, cell in zip(columns, cells, strict=True)
            )
            are_numbers = not TableColumn(above).numbers()[1].any()
            return are_distinct or are_numbers or (is_new and (are_like_ids or lacks_a_word))
        if are_distinct and are_like_ids and any(cells[1:]):
            return True
    numbered = [pair for pair in zip(columns, cells, strict=True) if NUMBER.fullmatch(pair[1])]
    return bool(numbered) and all(_is_sum(cell, column, data_rows) for column, cell in numbered)


def _is_sum(cell: str, column: TableColumn, data_rows: int) -> bool:
    total = TableColumn([cell], decimal_comma=True).numbers()[0][0]
    if not total > 0:
        return False
    values = column.numbers()[0][:data_rows]
    return bool(total > 2 * values.max() > 0 and np.isclose(values.sum(), total))
