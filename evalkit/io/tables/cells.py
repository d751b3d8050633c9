"""A column's cells as numbers, class names, or lists of those."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from evalkit.errors import FILL_IN, InputError, short_repr
from evalkit.io.keys import MISSING_WORDS
from evalkit.io.tables import arrow
from evalkit.io.tables.names_by_row import NamesByRow
from evalkit.io.tables.table import DataTable, TableColumn

NO_VALUE = ("", "#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?")
LONGEST_NAME = 500


def unpacked(cell: Any) -> Any:
    """A list, as pandas or NumPy write one into a CSV cell."""
    if not isinstance(cell, str) or not cell.startswith("[") or not cell.endswith("]"):
        return cell
    names = re.findall(r"""['"]([^'"]*)['"]""", cell)
    with suppress(ValueError):
        words = cell[1:-1].lower().replace(",", " ").split()
        return names or [float({"true": 1, "false": 0}.get(word, word)) for word in words]
    return cell


def unnested(table: DataTable, cells: list[Any]) -> tuple[list[str], list[list[Any]]]:
    """Cells that hold a score for each class, as a list or by name; or lists of class names."""
    first = cells[0]
    if all(map(_is_list_of_names, cells)):
        names = sorted({name for cell in cells for name in cell})
        if names:
            return names, [[name in cell for cell in cells] for name in names]
    for row, cell in enumerate(cells):
        if not cell or not _has_same_form(cell, first):
            raise InputError(
                f"{short_repr(cell)} is empty, or has a different form from the first row.",
                file=table.path,
                record=table.place(row),
                fix="Give a value for every class in every row. For lists of classes, pass "
                "--multilabel.",
            )
    if isinstance(first, dict):
        return list(map(str, first)), [[cell[key] for cell in cells] for key in first]
    return [], list(map(list, zip(*cells, strict=True)))


def _is_list_of_names(cell: Any) -> bool:
    return isinstance(cell, list) and all(isinstance(item, str) for item in cell)


def _has_same_form(cell: Any, first: Any) -> bool:
    if type(cell) is not type(first) or len(cell) != len(first):
        return False
    return not isinstance(cell, dict) or cell.keys() == first.keys()


def vector(table: DataTable, column: TableColumn, numeric: bool) -> np.ndarray:
    """Numbers; or class names, unless the column must be `numeric` or holds fractions."""
    values = numbers_or_names(table, column, numeric)
    return values.values if isinstance(values, NamesByRow) else values


def numbers_or_names(
    table: DataTable, column: TableColumn, numeric: bool
) -> np.ndarray | NamesByRow:
    """As `vector`, with the distinct names."""
    numbers, is_text = column.numbers()
    if not is_text.any():
        return numbers
    first_numbers = numbers[:1000][~is_text[:1000]]
    has_fractions = (np.abs(np.modf(first_numbers)[0]) > 0).any()
    values, codes = column.distinct()
    words = {str(values[code]) for code in np.flatnonzero(np.bincount(codes[is_text]))}
    if numeric or has_fractions or words <= {*MISSING_WORDS, *NO_VALUE}:
        row = int(is_text.argmax())
        verdict = "not a number" if numeric or len(first_numbers) else "not a class"
        problem = f"{short_repr(column.cell(row))} is {verdict}."
        raise InputError(problem, file=table.path, record=table.place(row), fix=FILL_IN)
    return class_names(table, column)


def texts(table: DataTable, column: TableColumn, may_be_empty: bool = False) -> np.ndarray:
    """The cells as class names. A cell that holds none is refused."""
    return class_names(table, column, may_be_empty).values


def class_names(table: DataTable, column: TableColumn, may_be_empty: bool = False) -> NamesByRow:
    """As `texts`, with the distinct names."""
    values, codes = column.distinct()
    names = []
    for code, value in enumerate(values):
        name = "" if value is None or value != value else value
        is_missing = name in NO_VALUE and not (may_be_empty and name == "")
        if is_missing or not isinstance(name, str | int) or len(str(name)) > LONGEST_NAME:
            row = int((codes == code).argmax())
            problem = f"{short_repr(column.cell(row))} is not a class."
            raise InputError(problem, file=table.path, record=table.place(row), fix=FILL_IN)
        names.append(str(name).strip())
    return NamesByRow.from_codes(names, codes)


def matrix(table: DataTable, columns: list[TableColumn]) -> np.ndarray:
    """(rows, columns) the numbers of several columns. Any other cell is refused."""
    if all(column.is_parsed for column in columns):
        return arrow.as_matrix([column.parsed for column in columns])
    vectors = [vector(table, column, numeric=len(columns) > 1) for column in columns]
    return np.stack(vectors, axis=1)
