"""The lines of some text files, as columns."""

import copy
import re
from collections.abc import Sequence
from typing import Self

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_repr
from evalkit.io.lines import folders
from evalkit.io.lines.words import DIGITS, TEXT, find_phrases, split_lines
from evalkit.io.source import Source

Place = int | np.ndarray  # of a word in its line: the same for all lines, or one for each

# A cell that is a number. It may have a decimal comma, and then points between its thousands.
NUMBER_CELL = re.compile(rb"(?<![^;\t|\n]) *[-+]?\d[\d.]*(,\d+)? *(?![^;\t|\n])")


class Lines:
    """The lines that have words. A negative place counts from the end of a line.

    `count` has the number of words of each line, and `file` its position in `paths`.
    """

    def __init__(
        self, folder: Source, paths: Sequence[str], runtime: Runtime, separator: str = " "
    ) -> None:
        self.paths = paths
        self.separator = separator
        self._threads = runtime.threads
        texts = list(folders.texts(folder, paths, runtime))
        if separator != " ":
            texts = [_with_plain_cells(text, separator) for text in texts]
        self._file_start = np.cumsum([0, *(len(text) + 1 for text in texts)])
        self._text = b"\n".join(texts)
        del texts
        split = split_lines(self._text, separator, runtime.threads)
        self._start, self.count, self._value, self._kind = split
        self._first_word = np.cumsum(self.count) - self.count
        lines_by_file = np.diff(self._start.searchsorted(self._file_start))
        self.file = np.repeat(np.arange(len(paths)), lines_by_file)

    def __len__(self) -> int:
        return len(self.count)

    def select(self, rows: np.ndarray | slice) -> Self:
        """Some of the lines."""
        part = copy.copy(self)
        part._start = self._start[rows]
        part._first_word = self._first_word[rows]
        part.count = self.count[rows]
        part.file = self.file[rows]
        return part

    def shortened(self, by: np.ndarray) -> Self:
        """The same lines, each without so many words at its end."""
        part = copy.copy(self)
        part.count = self.count - by
        return part

    def value(self, place: Place) -> np.ndarray:
        """The number at this place of each line; NaN for text. A line must have that place."""
        return self._value[self._first_word + self._from_start(place)]

    def values(self, place: Place, length: int) -> np.ndarray:
        """(lines, length): the numbers from this place on."""
        if not len(self):
            return np.zeros((0, length))
        windows = np.lib.stride_tricks.sliding_window_view(self._value, length)
        return windows[self._first_word + self._from_start(place)]

    def ragged_values(self, place: Place, length: np.ndarray) -> np.ndarray:
        """The numbers of all lines in turn: from this place on, each line's own `length`."""
        if len(length) and length.min() == length.max():
            return self.values(place, int(length[0])).ravel()
        starts = self._first_word + self._from_start(place)
        before = np.cumsum(length) - length
        return self._value[np.repeat(starts - before, length) + np.arange(length.sum())]

    def is_digits(self, place: Place) -> np.ndarray:
        """Whether the word at this place is a whole number, written without a sign or a point."""
        return self._kind[self._first_word + self._from_start(place)] == DIGITS

    def has_numbers(self, places: Sequence[int]) -> np.ndarray:
        """Whether a line has a number at each of these places."""
        are_numbers = np.ones(len(self), bool)
        for place in places:
            are_numbers &= self._kind[self._first_word + self._from_start(place)] != TEXT
        return are_numbers

    def number_count(self) -> np.ndarray:
        """How many of each line's words are numbers."""
        texts = np.flatnonzero(self._kind == TEXT)
        if not len(texts):
            return self.count
        texts_before = texts.searchsorted(self._first_word)
        return self.count - (texts.searchsorted(self._first_word + self.count) - texts_before)

    def are_numbers(self) -> np.ndarray:
        """Whether all the words of a line are numbers."""
        return self.number_count() == self.count

    def phrases(self, first: Place, stop: Place) -> tuple[list[str], np.ndarray]:
        """The distinct texts of the words from `first` up to `stop`, and each line's position."""
        firsts = np.full(len(self), self._from_start(first))
        stops = np.full(len(self), self._from_start(stop))
        return find_phrases(self._text, self.separator, self._start, firsts, stops, self._threads)

    def text(self, row: int) -> str:
        """One line, with single spaces."""
        line = re.compile(rb".*").match(self._text, int(self._start[row]))
        assert line is not None
        return " ".join(line[0].decode().split())

    def numbers(self) -> np.ndarray:
        """The number of each line in its file, from 1."""
        breaks = np.flatnonzero(np.frombuffer(self._text, np.uint8) == ord("\n"))
        breaks_before_file = breaks.searchsorted(self._file_start)
        numbers = breaks.searchsorted(self._start) - breaks_before_file[self.file] + 1
        return numbers.astype(np.int32)

    def origin(self, row: int) -> tuple[str, str]:
        """The file of one line, and its place there."""
        file = self.file[row]
        number = self._text.count(b"\n", self._file_start[file], self._start[row]) + 1
        return self.paths[file], f"line {number}"

    def refuse(self, is_bad: np.ndarray, problem: str, fix: str) -> None:
        """Refuse the first of these lines, if there is one. Its text goes in place of {line}."""
        if is_bad.any():
            row = int(is_bad.argmax())
            file, place = self.origin(row)
            problem = problem.replace("{line}", short_repr(self.text(row)))
            raise InputError(problem, file=file, record=place, fix=fix)

    def _from_start(self, place: Place) -> Place:
        return self.count + place if isinstance(place, int) and place < 0 else place


def _with_plain_cells(text: bytes, separator: str) -> bytes:
    """Without the quotes and the decimal commas of a spreadsheet."""
    text = text.replace(b'"', b"")
    if separator == "," or b"," not in text:
        return text
    if not any(cell[1] for cell in NUMBER_CELL.finditer(text)):
        return text
    return NUMBER_CELL.sub(lambda cell: _with_decimal_point(cell[0]), text)


def _with_decimal_point(cell: bytes) -> bytes:
    without_thousands = re.sub(rb"(?<!^0)\.(?=\d{3}(\D|$))", b"", cell.strip())
    return without_thousands.replace(b",", b".")
