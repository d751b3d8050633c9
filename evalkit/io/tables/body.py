"""The rows of a text table below its header, read by pyarrow."""

import csv
import re
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from evalkit.errors import InputError
from evalkit.io.files import Content
from evalkit.io.tables import arrow
from evalkit.io.tables.layout import NumberedRow
from evalkit.io.tables.table import TableColumn

LONGEST_ROW = 1 << 24  # bytes
BLOCK_BYTES = 1 << 21  # for one thread
PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
Columns = tuple[list[TableColumn], np.ndarray]  # with the line of each row


class TableBody:
    """The lines of `text` from number `start` on, in which each row has `width` cells."""

    def __init__(self, text: Content, start: int, delimiter: str, width: int, path: str) -> None:
        self.text = text
        self.start = start
        self.delimiter = delimiter
        self.path = path
        self.names = list(map(str, range(width)))
        self.offset = 0
        for _ in range(start - 1):
            self.offset = text.find(b"\n", self.offset) + 1 or len(text)
        self.end = len(text)
        while self.end > self.offset and text[self.end - 1] == ord("\n"):
            self.end -= 1
        self.has_quotes = text.find(b'"', self.offset) >= 0

    def read(self, sample: list[NumberedRow]) -> Columns:
        """The columns, without empty rows. `sample` has the first rows."""
        return self._read_regular(sample) or self._read_any()

    def _read_regular(self, sample: list[NumberedRow]) -> Columns | None:
        """A whole row on every line is read on threads, and decimals straight to numbers.

        None if some line is not like the first ones.
        """
        types = dict.fromkeys(self.names, pa.string())
        sampled = zip(*(row.cells for row in sample), strict=False)
        for name, cells in zip(self.names, sampled, strict=False):
            if all(map(PLAIN_NUMBER.fullmatch, cells)) and any("." in cell for cell in cells):
                types[name] = pa.float64()
        try:
            table = self._parse(types, BLOCK_BYTES)
        except pa.ArrowInvalid:
            return None
        if self.has_quotes and len(table) != self._breaks_up_to(self.end) + 1:
            return None
        columns = []
        for name, array in zip(self.names, table.columns, strict=True):
            if arrow.is_text(array):
                columns.append(self._column(self._trimmed(array)))
            else:
                columns.append(self._column(array, lambda name=name: self._as_text[name]))
        return _without_empty_rows(columns, np.arange(len(table)) + self.start, table)

    @cached_property
    def _as_text(self) -> dict[str, Any]:
        types = dict.fromkeys(self.names, pa.string())
        table = self._parse(types, BLOCK_BYTES)
        return {name: self._trimmed(table[name]) for name in self.names}

    def _read_any(self) -> Columns:
        """Rows may be empty or end in empty cells, and a quoted cell may span several lines."""
        width = len(self.names)
        ragged: dict[int, list[str]] = {}

        def set_aside(row: Any) -> str:
            cells = next(csv.reader(row.text.splitlines(True), delimiter=self.delimiter), [])
            cells = [cell.strip() for cell in cells]
            ragged[row.number - 1] = cells if any(cells) else [""] * width
            return "skip"

        types = dict.fromkeys(self.names, pa.string())
        table = self._parse(types, LONGEST_ROW, newlines_in_values=True, handler=set_aside)
        if ragged:
            padded = ([*cells, *[""] * width] for cells in ragged.values())
            rows = [dict(zip(self.names, cells, strict=False)) for cells in padded]
            regular = np.setdiff1d(np.arange(len(table) + len(ragged)), list(ragged))
            table = pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)])
            table = table.take(np.argsort([*regular, *ragged]))
        lines = np.arange(len(table)) + self.start
        if self.has_quotes:
            self._refuse_open_quote()
            for array in table.columns:
                breaks = arrow.as_numpy(pc.count_substring(array, "\n"))
                lines[1:] += np.cumsum(breaks)[:-1]
        for row, cells in ragged.items():
            if len(cells) < width or any(cells[width:]):
                raise ragged_error(self.path, lines[row], len(cells), width)
        columns = [self._column(self._trimmed(array)) for array in table.columns]
        return _without_empty_rows(columns, lines, table)

    def _parse(
        self,
        types: dict[str, Any],
        block_bytes: int,
        newlines_in_values: bool = False,
        handler: Any = None,
    ) -> Any:
        """`handler` gets the rows of another width. Only one thread can tell their numbers."""
        body = memoryview(self.text)[self.offset : self.end] or b"\n"
        return arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(
                use_threads=handler is None, block_size=block_bytes, column_names=self.names
            ),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=newlines_in_values,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            arrow_csv.ConvertOptions(column_types=types, null_values=[], check_utf8=False),
        )

    def _column(self, array: Any, read_text: Any = None) -> TableColumn:
        return TableColumn(array, self.delimiter != ",", read_text)

    @cached_property
    def _may_have_spaces(self) -> bool:
        spaces = {b" ", b"\t", b'"'} - {self.delimiter.encode()}
        is_ascii = np.frombuffer(self.text, np.int8).min() >= 0
        return not is_ascii or any(self.text.find(space) >= 0 for space in spaces)

    def _breaks_up_to(self, stop: int) -> int:
        body = np.frombuffer(self.text, np.uint8)[self.offset : stop]
        return int(np.count_nonzero(body == ord("\n")))

    def _trimmed(self, array: Any) -> Any:
        return pc.utf8_trim_whitespace(array) if self._may_have_spaces else array

    def _refuse_open_quote(self) -> None:
        """A quote that is never closed would swallow the rows after it."""
        separator = re.escape(self.delimiter)
        quoted_cell = rf'(?m)(?:^|(?<={separator}))"(?:[^"]++|"")*+("[ \t]*(?:$|{separator}))?'
        for cell in re.compile(quoted_cell.encode()).finditer(self.text, self.offset):
            if not cell[1] and b"\n" in cell[0].rstrip():
                line = self.start + self._breaks_up_to(cell.start())
                raise InputError(
                    "a quote opens here and is not closed.",
                    file=self.path,
                    record=f"line {line}",
                    fix="Close the quote, or delete it.",
                )


def _without_empty_rows(columns: list[TableColumn], lines: np.ndarray, table: Any) -> Columns:
    if not all(map(arrow.is_text, table.columns)):  # no row with a number is empty
        return columns, lines
    is_empty = np.ones(len(lines), bool)
    for column in columns:
        if is_empty.any():
            is_empty &= arrow.as_numpy(pc.binary_length(column.written)) == 0
    if not is_empty.any():
        return columns, lines
    rows = np.flatnonzero(~is_empty)
    return [column.select(rows) for column in columns], lines[rows]


def ragged_error(path: str, line: int, cells: int, width: int) -> InputError:
    """The refusal of a row that has too many cells, or too few."""
    return InputError(
        f"it has {cells} cells, and most rows have {width}.",
        file=path,
        record=f"line {line}",
        fix="Put quotes around values that hold the delimiter.",
    )
