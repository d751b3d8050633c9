"""A table's columns, and their cells as numbers."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from evalkit.io.tables import arrow
from evalkit.warning_codes import ReportWarning

NUMBER = re.compile(
    r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+|[ \xa0]?%)?|[-+]?(nan|inf|infinity)",
    re.IGNORECASE | re.ASCII,
)
# Thousands that no one could take for decimals: 1,234.5 and 1.234,5 and 1 234 and 1,234,567.
GROUPED_WITH_POINT = r"^[-+]?[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})$"
GROUPED_WITH_COMMA = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+,\d+$"
GROUPED_WITH_SPACE = "^[-+]?[1-9]\\d{0,2}([ '\xa0\u202f]\\d{3})+([.,]\\d+)?$"
ONE_GROUP = r"^[-+]?[1-9]\d{0,2},\d{3}$"  # 1,234 could be either
LARGEST_EXACT = 2**53


class TableColumn:
    """The cells of one column."""

    def __init__(
        self, cells: Any, decimal_comma: bool = False, read_text: Callable[[], Any] | None = None
    ) -> None:
        """`cells` is an Arrow array or a list.

        If they are numbers that were parsed from a text file, `read_text` gives them as written.
        """
        self._cells = cells
        self._decimal_comma = decimal_comma
        self._read_text = read_text

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def is_parsed(self) -> bool:
        """Whether its cells are numbers that were parsed from a text file."""
        return self._read_text is not None

    @property
    def parsed(self) -> Any:
        """The Arrow array of its floats, if it `is_parsed`."""
        return self._cells

    @cached_property
    def written(self) -> Any:
        """The Arrow array or the list of the cells, as the file has them."""
        return self._read_text() if self._read_text else self._cells

    @cached_property
    def cells(self) -> list[Any]:
        """The cells as Python objects. For a long column, `distinct` and `numbers` are quicker."""
        return self.written if isinstance(self.written, list) else self.written.to_pylist()

    def cell(self, row: int) -> Any:
        """One cell. A number from a text file may be spelled otherwise than it was written."""
        value = self._cells[row] if isinstance(self._cells, list) else self._cells[row].as_py()
        return repr(value) if self._read_text else value

    @cached_property
    def first(self) -> Any:
        """The first cell that is not empty."""
        cells = map(self.cell, range(len(self)))
        return next((cell for cell in cells if cell not in (None, "")), "")

    @property
    def is_nested(self) -> bool:
        """Whether its cells are lists or dicts."""
        return isinstance(self.first, list | dict)

    @cached_property
    def is_numeric(self) -> bool:
        """Judged by the first cell, so that a bad cell further down is refused as such."""
        if self.is_nested or self._read_text:
            return True
        return not TableColumn([self.first], self._decimal_comma).numbers()[1][0]

    def has_fractions(self) -> bool:
        """Whether any cell is a number that is not whole."""
        return bool((np.abs(np.modf(self.numbers()[0])[0]) > 0).any())

    def distinct(self) -> tuple[list[Any], np.ndarray]:
        """The values in the order in which they first occur, and each cell's position in them.

        A list or a dict is given as a tuple of its text.
        """
        return self._distinct

    @cached_property
    def _distinct(self) -> tuple[list[Any], np.ndarray]:
        if not isinstance(self.written, list) and arrow.is_text(self.written):
            return arrow.distinct(self.written)
        position: dict[Any, int] = {}
        cells = ((repr(cell),) if isinstance(cell, list | dict) else cell for cell in self.cells)
        codes = np.fromiter((position.setdefault(c, len(position)) for c in cells), np.int64)
        return list(position), codes

    def texts(self) -> Any:
        """The cells as one Arrow array, if they are all strings. Otherwise None."""
        if isinstance(self.written, list) or not arrow.is_text(self.written):
            return None
        if self.written.null_count:
            return None
        texts = self.written.cast(pa.string())
        return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts

    def select(self, rows: np.ndarray) -> "TableColumn":
        """The cells of an Arrow column at these positions."""
        positions = arrow.from_numpy(rows)
        read_text = (lambda: self.written.take(positions)) if self._read_text else None
        return TableColumn(self._cells.take(positions), self._decimal_comma, read_text)

    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """The values, as integers if all are written so; and which cells hold no number.

        Narrow floats keep their type, since a threshold is compared at the file's precision.
        """
        array = self._as_arrow()
        if pa.types.is_floating(array.type):
            return _with_nan_for_null(array)
        try:
            # A cast that fails costs as much as one that works, so the first cells go first.
            pc.cast(array.slice(0, 10), pa.float64(), safe=False)
            values, is_missing = _with_nan_for_null(pc.cast(array, pa.float64(), safe=False))
        except pa.ArrowException:
            spellings, codes = self.distinct() if array is self._cells else arrow.distinct(array)
            values = _spelled_numbers(spellings, self._decimal_comma)
            values, is_missing = (part.take(codes) for part in _with_nan_for_null(values))
        is_whole = bool((np.abs(values) < LARGEST_EXACT).all() and (values == values.round()).all())
        if is_whole and arrow.is_text(array):
            is_whole = not pc.any(pc.match_substring_regex(array, r"[.,%]|\d[eE]")).as_py()
        return values.astype(np.int64) if is_whole else values, is_missing

    def _as_arrow(self) -> Any:
        """The cells as numbers, booleans or text."""
        array = self._cells
        if isinstance(array, list) and all(isinstance(cell, str) for cell in array):
            return arrow.from_texts(array)
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            if isinstance(array, list):
                array = pa.array(array)
            is_number = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
            if is_number or pa.types.is_boolean(array.type) or arrow.is_text(array):
                return array
        return arrow.from_texts([ascii(str(cell))[1:-1] for cell in self.cells])


def _with_nan_for_null(array: Any) -> tuple[np.ndarray, np.ndarray]:
    """Floats as a NumPy array, and which of them were null."""
    values = arrow.as_numpy(array)
    if not array.null_count:
        return values, np.zeros(len(values), bool)
    is_null = arrow.as_numpy(array.is_null())
    return np.where(is_null, values.dtype.type(np.nan), values), is_null


def _spelled_numbers(cells: list[str | None], decimal_comma: bool) -> Any:
    """Numbers with decimal commas, thousands, percentages, true and false; null for other text."""
    text = pc.utf8_lower(arrow.from_texts([cell or "" for cell in cells]))
    text = _without_thousands(text, decimal_comma)
    text = pc.replace_substring_regex(text, "^true$", "1")
    text = pc.replace_substring_regex(text, "^false$", "0")
    no_value = pa.nulls(len(text), pa.string())
    numbers = pc.if_else(pc.match_substring_regex(text, f"^({NUMBER.pattern})$"), text, no_value)
    has_comma = pc.match_substring(numbers, ",")
    may_be_thousands = pc.all(pc.match_substring_regex(numbers.filter(has_comma), ONE_GROUP))
    if not decimal_comma and may_be_thousands.as_py():
        numbers = pc.if_else(has_comma, no_value, numbers)
    numbers = pc.replace_substring(numbers, ",", ".")
    numbers = pc.replace_substring_regex(numbers, r"[ \xa0]?%", "e-2")
    return pc.cast(pc.utf8_ltrim(numbers, "+"), pa.float64())


def _without_thousands(text: Any, decimal_comma: bool) -> Any:
    """Separators of thousands are removed where the column shows that that is what they are."""

    def remove(separator: str, pattern: str) -> Any:
        plain = pc.replace_substring_regex(text, separator, "")
        return pc.if_else(pc.match_substring_regex(text, pattern), plain, text)

    def has(pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())

    if has(GROUPED_WITH_POINT) or (has(ONE_GROUP) and has(r"^[-+]?\d+\.\d+$")):
        return remove(",", f"{GROUPED_WITH_POINT}|{ONE_GROUP}")
    # Beside whole numbers such as 900, and no other use of the comma, 1,100 is no fraction.
    if not decimal_comma and has(ONE_GROUP) and has(r"^[-+]?[1-9]\d{1,2}$"):
        ungrouped = remove(",", ONE_GROUP)
        if not pc.any(pc.match_substring(ungrouped, ",")).as_py():
            return ungrouped
    if has(GROUPED_WITH_COMMA):
        return remove(r"\.", r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$")
    return remove("[ '\xa0\u202f]", GROUPED_WITH_SPACE)


class DataTable(Struct):
    """Columns of one length, and where their rows came from."""

    path: str
    names: list[str] | None  # None: there is no header
    columns: list[TableColumn]
    lines: np.ndarray | None = None  # of each row in a text file
    warnings: list[ReportWarning] = []
    unfilled: list[str] = []  # the headings of columns that are empty, and not among `columns`
    index_columns: list[int] = []  # the positions of those that are the levels of pandas' index

    @classmethod
    def of(cls, path: str, names: list[str] | None, columns: Iterable[Any]) -> "DataTable":
        """From Arrow arrays or lists."""
        return cls(path, names, list(map(TableColumn, columns)))

    def place(self, row: int) -> str:
        """How a message refers to a row."""
        return f"row [{row}]" if self.lines is None else f"line {self.lines[row]}"
