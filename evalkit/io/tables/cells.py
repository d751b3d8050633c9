"""A column's cells as numbers, class names, or lists of those."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from evalkit.errors import InputError, short_repr
from evalkit.io.tables.table import DataTable, TableColumn

MISSING = ("", "NA", "N/A", "#N/A", "null", "NULL")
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
                f"{short_repr(cell)} is empty, or unlike the first row.",
                file=table.path,
                record=table.place(row),
                fix="Give a value for every class in every row.",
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
    numeric = numeric or bool((seen != seen.round()).any())
    for row, cell in enumerate(column.cells):
        is_missing = not isinstance(cell, str | int) or cell in MISSING
        if not_numbers[row] if numeric else is_missing or len(str(cell)) > LONGEST_NAME:
            problem = f"{short_repr(cell)} is {'not a number' if numeric else 'no class'}."
            fix = "Fill it in. Dropping such rows would flatter the model."
            raise InputError(problem, file=table.path, record=table.place(row), fix=fix)
    return np.array([str(cell).strip() for cell in column.cells])
