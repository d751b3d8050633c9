"""A table's columns, and their cells as numbers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from evalkit.warning_codes import ReportWarning

NUMBER = re.compile(
    r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+|[ \xa0]?%)?|[-+]?(nan|inf|infinity)",
    re.IGNORECASE | re.ASCII,
)


class TableColumn:
    def __init__(self, cells: Any, decimal_comma: bool = False) -> None:
        """From an Arrow array, or from a list."""
        self._cells, self._decimal_comma = cells, decimal_comma

    def __len__(self) -> int:
        return len(self._cells)

    @cached_property
    def cells(self) -> list[Any]:
        return self._cells if isinstance(self._cells, list) else self._cells.to_pylist()

    @cached_property
    def first(self) -> Any:
        """The first cell that is not empty."""
        values = self._cells if isinstance(self._cells, list) else (c.as_py() for c in self._cells)
        return next((cell for cell in values if cell not in (None, "")), "")

    @property
    def is_nested(self) -> bool:
        return isinstance(self.first, list | dict)

    @cached_property
    def is_numeric(self) -> bool:
        """By the first cell, so that a bad cell further down is refused as such."""
        return self.is_nested or not TableColumn([self.first], self._decimal_comma).numbers()[1][0]

    def has_fractions(self) -> bool:
        return bool((np.abs(np.modf(self.numbers()[0])[0]) > 0).any())

    def distinct(self) -> tuple[list[Any], np.ndarray]:
        """The values in the order in which they first occur, and each cell's position in them."""
        position: dict[Any, int] = {}
        cells = (repr(cell) if isinstance(cell, list | dict) else cell for cell in self.cells)
        codes = np.fromiter((position.setdefault(c, len(position)) for c in cells), np.int64)
        return list(position), codes

    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """The values, as integers if all are written so; and which cells hold no number."""
        array = self._arrow()
        try:
            values = pc.cast(array, pa.float64(), safe=False)
        except pa.ArrowException:
            values = self._spelled_numbers(array)
        missing = values.is_null().to_numpy(zero_copy_only=False)
        values = values.to_numpy(zero_copy_only=False)
        is_whole = bool((np.abs(values) < 2**53).all() and (values == values.round()).all())
        if is_whole and pa.types.is_string(array.type):
            is_whole = not pc.any(pc.match_substring_regex(array, r"[.,%]|\d[eE]")).as_py()
        is_whole = is_whole and not pa.types.is_floating(array.type)
        return values.astype(np.int64) if is_whole else values, missing

    def _arrow(self) -> Any:
        """As numbers, booleans or text."""
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            array = pa.array(self._cells) if isinstance(self._cells, list) else self._cells
            kinds = (
                pa.types.is_integer,
                pa.types.is_floating,
                pa.types.is_boolean,
                pa.types.is_string,
            )
            if any(is_kind(array.type) for is_kind in kinds):
                return array
        return pa.array([ascii(str(cell))[1:-1] for cell in self.cells], pa.string())

    def _spelled_numbers(self, text: Any) -> Any:
        """With decimal commas, percentages, true and false; null where a cell is none of these."""
        text = pc.utf8_lower(text)
        numbers = pc.if_else(pc.match_substring_regex(text, f"^({NUMBER.pattern})$"), text, None)
        if not self._decimal_comma and _may_group_thousands(numbers):
            numbers = pc.if_else(pc.match_substring(numbers, ","), None, numbers)
        digits = pc.replace_substring_regex(
            pc.replace_substring(numbers, ",", "."), r"[ \xa0]?%", "e-2"
        )
        values = pc.cast(pc.utf8_ltrim(digits, "+"), pa.float64())
        return pc.coalesce(
            values, pc.cast(pc.index_in(text, pa.array(["false", "true"])), pa.float64())
        )


def _may_group_thousands(numbers: Any) -> bool:
    """Whether every comma stands as in 1,234."""
    with_comma = numbers.filter(pc.match_substring(numbers, ","))
    return bool(pc.all(pc.match_substring_regex(with_comma, r"^[-+]?[1-9]\d{0,2},\d{3}$")).as_py())


class DataTable(Struct):
    path: str
    names: list[str] | None  # None: there is no header
    columns: list[TableColumn]
    lines: np.ndarray | None = None  # of each row in a text file
    warnings: list[ReportWarning] = []
    unfilled: list[str] = []  # the headings of columns that are empty, and not among `columns`

    @classmethod
    def of(cls, path: str, names: list[str] | None, columns: Iterable[Any]) -> "DataTable":
        return cls(path, names, list(map(TableColumn, columns)))

    def place(self, row: int) -> str:
        return f"row [{row}]" if self.lines is None else f"line {self.lines[row]}"
