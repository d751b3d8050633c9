"""Rows of a text table that are not data: a header that comes again, and totals at the end."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from evalkit.errors import counted, short_list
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
    """A word such as Total in place of an id, beside numbers. As a class, the word is data."""
    first, *others = (column[row].as_py() for column in columns)
    if NUMBER.fullmatch(first) or not all(not cell or NUMBER.fullmatch(cell) for cell in others):
        return False
    is_named, ids = bool(SUMMARY_WORD.fullmatch(first)), columns[0][:data_rows]
    if not is_named and not NUMBER.fullmatch(ids[0].as_py()) and first:
        return False
    are_numbers = not TableColumn(ids).numbers()[1].any()
    if is_named:
        return are_numbers or pc.count_distinct(ids).as_py() == data_rows
    # Under any other word, or none, the row must hold the sums of its columns.
    sums = [
        (
            TableColumn(column[:data_rows], True).numbers()[0].sum(),
            TableColumn([cell], True).numbers()[0][0],
        )
        for column, cell in zip(columns[1:], others, strict=True)
        if cell
    ]
    is_odd_one = are_numbers or not (first or pc.any(pc.equal(ids, "")).as_py())
    return bool(is_odd_one and sums and all(s > 1 and np.isclose(s, cell) for s, cell in sums))
