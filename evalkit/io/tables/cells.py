"""A column's cells as numbers, class names, or lists of those."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from evalkit.errors import FILL_IN, InputError, short_repr
from evalkit.io.keys import MISSING_WORDS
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
    if all(
        isinstance(cell, list) and all(isinstance(item, str) for item in cell) for cell in cells
    ):
        names = sorted({name for cell in cells for name in cell})
        if names:
            return names, [[name in cell for cell in cells] for name in names]
    for row, cell in enumerate(cells):
        if (
            type(cell) is not type(first)
            or len(cell) != len(first)
            or not cell
            or (isinstance(cell, dict) and cell.keys() != first.keys())
        ):
            raise InputError(
                f"{short_repr(cell)} is empty, or has a different form from the first row.",
                file=table.path,
                record=table.place(row),
                fix="Give a value for every class in every row. For lists of classes, pass "
                "--multilabel.",
            )
    keys = list(first) if isinstance(first, dict) else range(len(first))
    return list(map(str, first)) if isinstance(first, dict) else [], [
        [cell[key] for cell in cells] for key in keys
    ]


def vector(table: DataTable, column: TableColumn, numeric: bool) -> np.ndarray:
    """Numbers; or class names, unless the column must be `numeric` or holds fractions."""
    numbers, not_numbers = column.numbers()
    if not not_numbers.any():
        return numbers
    seen = numbers[:1000][~not_numbers[:1000]]
    others = {str(column.cells[row]) for row in np.flatnonzero(not_numbers)}
    if numeric or (seen != seen.round()).any() or others <= {*MISSING_WORDS, *NO_VALUE}:
        row = int(not_numbers.argmax())
        verdict = "not a number" if numeric or len(seen) else "not a class"
        problem = f"{short_repr(column.cells[row])} is {verdict}."
        raise InputError(problem, file=table.path, record=table.place(row), fix=FILL_IN)
    return texts(table, column)


def texts(table: DataTable, column: TableColumn, may_be_empty: bool = False) -> np.ndarray:
    cells = ["" if cell is None or cell != cell else cell for cell in column.cells]
    for row, cell in enumerate(cells):
        is_missing = cell in NO_VALUE and not (may_be_empty and cell == "")
        if is_missing or not isinstance(cell, str | int) or len(str(cell)) > LONGEST_NAME:
            problem = f"{short_repr(column.cells[row])} is not a class."
            raise InputError(problem, file=table.path, record=table.place(row), fix=FILL_IN)
    return np.array([str(cell).strip() for cell in cells])
