"""The lines of some text files, as columns."""

import copy
import re
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from evalkit.compute.arrays import even_blocks
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_repr
from evalkit.io.lines import folders
from evalkit.io.lines.words import DIGITS, TEXT, find_phrases, split_lines
from evalkit.io.source import Source

Place = int | np.ndarray  # of a word in its line: the same for all lines, or one for each

# A cell that is a number. It may have a decimal comma, and then points between its thousands.
NUMBER_CELL = re.compile(rb"(?<![^;\t|\n]) *[-+]?\d[\d.]*(,\d+)? *(?![^;\t|\n])")

BLOCK_BYTES = 1 << 20
GROWTH = 4  # room that is never written costs no memory


class Lines:
    """The lines that have words. A negative place counts from the end of a line.

    For each line, `count` has the number of its words, `file` its position in `paths`, and `number`
    its number in that file, from 1.
    """

    def __init__(
        self, folder: Source, paths: Sequence[str], runtime: Runtime, separator: str = " "
    ) -> None:
        self.paths = paths
        self.separator = separator
        self._threads = runtime.threads
        texts = folders.texts(folder, paths, runtime)
        if separator != " ":
            texts = (_with_plain_cells(text, separator) for text in texts)
        self._text, file_start = _joined(texts)
        split = split_lines(self._text, separator, runtime.threads)
        self._start, self.count, self._value, self._kind = split
        self._first_word = np.cumsum(self.count)
        self._first_word -= self.count
        first_line = self._start.searchsorted(file_start)
        self.file = np.repeat(np.arange(len(paths)), np.diff(first_line))
        self.number = self._numbers(file_start, first_line)

    def _numbers(self, file_start: np.ndarray, first_line: np.ndarray) -> np.ndarray:
        text = np.frombuffer(self._text, np.uint8)
        blocks = even_blocks(len(text), BLOCK_BYTES)
        breaks = sum(np.count_nonzero(text[block] == ord("\n")) for block in blocks)
        if breaks == len(self):  # there is no blank line
            position = np.arange(1, len(self) + 1, dtype=np.int32)
            return position - first_line.astype(np.int32).take(self.file)
        places = np.flatnonzero(text == ord("\n"))
        breaks_before_file = places.searchsorted(file_start).take(self.file)
        return (places.searchsorted(self._start) - breaks_before_file + 1).astype(np.int32)

    def __len__(self) -> int:
        return len(self.count)

    def select(self, rows: np.ndarray | slice) -> Self:
        """Some of the lines."""
        part = copy.copy(self)
        part._start = self._start[rows]
        part._first_word = self._first_word[rows]
        part.count = self.count[rows]
        part.file = self.file[rows]
        part.number = self.number[rows]
        return part

    def shortened(self, by: np.ndarray) -> Self:
        """The same lines, each without so many words at its end."""
        part = copy.copy(self)
        part.count = self.count - by
        return part

    def value(self, place: Place) -> np.ndarray:
        """The number at this place of each line; NaN for text. A line must have that place."""
        return self._value.take(self._word(place))

    def values(self, place: Place, length: int) -> np.ndarray:
        """(lines, length): the numbers from this place on."""
        if not len(self):
            return np.zeros((0, length))
        windows = np.lib.stride_tricks.sliding_window_view(self._value, length)
        rows = windows.view(f"V{windows.itemsize * length}")[:, 0]  # each is then copied at once
        return rows[self._word(place)].view(float).reshape(-1, length)

    def ragged_values(self, place: Place, length: np.ndarray) -> np.ndarray:
        """The numbers of all lines in turn: from this place on, each line's own `length`."""
        if len(length) and length.min() == length.max():
            return self.values(place, int(length[0])).ravel()
        starts = self._word(place)
        before = np.cumsum(length) - length
        return self._value[np.repeat(starts - before, length) + np.arange(length.sum())]

    def is_digits(self, place: Place) -> np.ndarray:
        """Whether the word at this place is a whole number, written without a sign or a point."""
        return self._kind.take(self._word(place)) == DIGITS

    def has_numbers(self, places: Sequence[int]) -> np.ndarray:
        """Whether a line has a number at each of these places."""
        are_numbers = np.ones(len(self), bool)
        for place in places:
            are_numbers &= self._kind.take(self._word(place)) != TEXT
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

    def origin(self, row: int) -> tuple[str, str]:
        """The file of one line, and its place there."""
        return self.paths[self.file[row]], f"line {self.number[row]}"

    def refuse(self, is_bad: np.ndarray, problem: str, fix: str) -> None:
        """Refuse the first of these lines, if there is one. Its text goes in place of {line}."""
        if is_bad.any():
            row = int(is_bad.argmax())
            file, place = self.origin(row)
            problem = problem.replace("{line}", short_repr(self.text(row)))
            raise InputError(problem, file=file, record=place, fix=fix)

    def _word(self, place: Place) -> np.ndarray:
        """The position among all words of each line's word at this place."""
        return self._first_word + self._from_start(place)

    def _from_start(self, place: Place) -> Place:
        return self.count + place if isinstance(place, int) and place < 0 else place


def _joined(texts: Iterable[bytes]) -> tuple[memoryview, np.ndarray]:
    """The texts end to end, each ending in a line feed; and where each starts, and the last ends.

    NumPy gets large blocks of memory from the system several times as fast as Python does.
    """
    joined = np.empty(BLOCK_BYTES, np.uint8).data
    starts = [0]
    for text in texts:
        if text and not text.endswith(b"\n"):
            text += b"\n"
        start = starts[-1]
        stop = start + len(text)
        if stop > len(joined):
            larger = np.empty(GROWTH * stop, np.uint8).data
            larger[:start] = joined[:start]
            joined = larger
        joined[start:stop] = text
        starts.append(stop)
    return joined[: starts[-1]], np.array(starts)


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
