"""The cells of a sheet's column as numbers or class names."""

import re
from typing import Any

import numpy as np

from evalkit.errors import InputError, short_repr
from evalkit.io.tables.reader import NUMBER, DataTable

BOOLEANS = {"true": 1.0, "false": 0.0}


def unpacked(cell: Any) -> Any:
    """A list, as pandas or NumPy write one into a CSV cell."""
    if not isinstance(cell, str) or not cell.startswith("[") or not cell.endswith("]"):
        return cell
    names = re.findall(r"""['"]([^'"]*)['"]""", cell)
    numbers = [as_number(word, False) for word in cell[1:-1].replace(",", " ").split()]
    return names or (cell if None in numbers else numbers)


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


def vector(table: DataTable, cells: list[Any], numeric: bool) -> np.ndarray:
    numbers = [as_number(cell, table.decimal_comma) for cell in cells]
    failed = numbers.count(None)
    if not failed:
        whole = all(
            isinstance(cell, int)
            or (isinstance(cell, str) and not re.search(r"[.,]|\de|n", cell.lower()))
            for cell in cells
        )
        array = np.array(numbers, float)
        return array.astype(np.int64) if whole and np.abs(array).max() < 2**53 else array
    numeric = numeric or any(number is not None and number % 1 for number in numbers[:1000])
    for row, (cell, number) in enumerate(zip(cells, numbers, strict=True)):
        missing = not isinstance(cell, str | int) or cell in (
            "",
            "NA",
            "N/A",
            "#N/A",
            "null",
            "NULL",
        )
        if missing or (numeric and number is None) or len(str(cell)) > 500:
            problem = (
                f"{short_repr(cell)} is not a number."
                if numeric
                else f"{short_repr(cell)} is no class."
            )
            raise InputError(
                problem,
                file=table.path,
                record=table.place(row),
                fix="Fill it in. Dropping such rows would flatter the model.",
            )
    return np.array([str(cell).strip() for cell in cells])


def as_number(cell: Any, decimal_comma: bool) -> float | None:
    try:
        if not isinstance(cell, str):
            return float(cell)
        if NUMBER.fullmatch(cell):
            return float(
                cell.replace(",", ".") if decimal_comma or re.match(r"-?0,", cell) else cell
            )
    except (TypeError, ValueError, OverflowError):
        return None
    return BOOLEANS.get(cell.lower())
