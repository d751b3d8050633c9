"""Rows of a text table that are not data: a header that comes again, and totals at the end."""

import re
from typing import Any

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


def without_other_rows(
    names: list[str] | None, columns: list[Any], lines: np.ndarray, path: str
) -> tuple[list[Any], np.ndarray, list[ReportWarning]]:
    """The columns of text and the lines of the rows that are data, and a warning about the rest."""
    found = {"repeated header": _repeated_headers(names, columns), "total": _totals(columns)}
    warnings = [
        make_warning(
            "rows_left_out",
            f"Left out {counted(len(rows), what)} in {path}, on line "
            f"{short_list(lines[rows].tolist())}.",
        )
        for what, rows in found.items()
        if len(rows)
    ]
    if not warnings:
        return columns, lines, []
    kept = np.ones(len(lines), bool)
    kept[np.concatenate(list(found.values()))] = False
    return [column.filter(kept) for column in columns], lines[kept], warnings


def _repeated_headers(names: list[str] | None, columns: list[Any]) -> np.ndarray:
    """Joining files with cat repeats the header, and any byte-order mark before it."""
    same = np.full(len(columns[0]), names is not None)
    for name, column in zip(names or (), columns, strict=False):
        if same.any():
            cells = pc.utf8_lower(pc.utf8_trim(column, '\ufeff"'))
            same &= pc.equal(cells, name.lower()).to_numpy()
    return np.flatnonzero(same)


def _totals(columns: list[Any]) -> np.ndarray:
    count = len(columns[0])
    rows = range(max(count - MOST_SUMMARY_ROWS, 2), count) if len(columns) > 1 else ()
    first = next(
        (row for row in rows if all(_is_total(columns, n, row) for n in range(row, count))), count
    )
    return np.arange(first, count)


def _is_total(columns: list[Any], row: int, data_rows: int) -> bool:
    """Numbers beside a word that is no id and no class; or the sum of each column."""
    cells = [column[row].as_py() for column in columns]
    if not all(not cell or NUMBER.fullmatch(cell) for cell in cells[1:]):
        return False
    word, above = cells[0], columns[0][:data_rows]
    if word and not LOOKS_LIKE_ID.search(word):
        are_ids = pc.count_distinct(above).as_py() == data_rows
        if SUMMARY_WORD.fullmatch(word):
            return are_ids or not TableColumn(above).numbers()[1].any()
        if (
            are_ids
            and any(cells[1:])
            and pc.all(pc.match_substring_regex(above, LOOKS_LIKE_ID.pattern)).as_py()
        ):
            return True
    numbers = [
        (column, cell)
        for column, cell in zip(columns, cells, strict=True)
        if NUMBER.fullmatch(cell)
    ]
    return bool(numbers) and all(_is_sum(cell, column[:data_rows]) for column, cell in numbers)


def _is_sum(cell: str, column: Any) -> bool:
    total, values = (
        TableColumn([cell], True).numbers()[0][0],
        TableColumn(column, True).numbers()[0],
    )
    return bool(total > 2 * values.max() > 0 and np.isclose(values.sum(), total))
