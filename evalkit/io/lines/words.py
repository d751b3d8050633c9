"""Splitting text into lines of words, and reading the words as numbers or as names.

The native core does this where it can. The Arrow code is its reference, and gives the same.
"""

from typing import Any, NamedTuple

import numpy as np

from evalkit import _native
from evalkit.io.fields import NUMBER_PATTERN

TEXT, NUMBER, DIGITS = range(3)  # the kinds of word. DIGITS is a number without sign or point
BLANKS = " \t\v\f\n"
PIECE_BYTES = 1 << 18  # of the text, for one task of the native core


class SplitLines(NamedTuple):
    """The lines that have words, and all their words in turn."""

    line_start: np.ndarray  # the offset of each line in the text
    word_count: np.ndarray  # of each line
    value: np.ndarray  # of each word; NaN for text
    kind: np.ndarray  # of each word


def split_lines(text: bytes | memoryview, separator: str, threads: int) -> SplitLines:
    """From UTF-8 whose lines end in a line feed.

    With a space as the `separator`, any run of blanks parts words. With another one, words are
    trimmed, and empty ones at the end of a line are dropped.
    """
    if _native.enabled():
        columns = _native.kernels.split_lines(text, separator, PIECE_BYTES, threads)
        if columns is not None:
            return SplitLines(*columns)
    import pyarrow as pa
    import pyarrow.compute as pc

    from evalkit.io.tables.arrow import as_numpy, from_numpy

    line_start, words = _words_by_line(text, separator)
    flat = words.flatten()
    is_number = as_numpy(pc.match_substring_regex(flat, f"^{NUMBER_PATTERN}$"))
    numbers = pc.utf8_ltrim(flat.filter(from_numpy(is_number)), "+")
    value = np.full(len(flat), np.nan)
    value[is_number] = as_numpy(numbers.cast(pa.float64()))
    kind = is_number.astype(np.uint8) + as_numpy(pc.ascii_is_decimal(flat))
    return SplitLines(line_start, as_numpy(words.value_lengths()).astype(np.int64), value, kind)


def find_phrases(
    text: bytes | memoryview,
    separator: str,
    line_start: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    threads: int,
) -> tuple[list[str], np.ndarray]:
    """For each of these lines, its words from `first` up to `stop`, joined by spaces.

    The result has the distinct phrases in the order of their first use, and each line's position.
    """
    if _native.enabled():
        kernel = _native.kernels.find_phrases
        phrases, codes = kernel(text, separator, line_start, first, stop, threads)
        return [phrase.decode() for phrase in phrases], codes
    import pyarrow as pa
    import pyarrow.compute as pc

    from evalkit.io.tables.arrow import as_numpy, distinct, from_numpy, from_texts

    all_starts, words = _words_by_line(text, separator)
    first_word = as_numpy(words.offsets)[all_starts.searchsorted(line_start)] + first
    count = stop - first
    ends = np.append([0], np.cumsum(count))
    positions = np.repeat(first_word - ends[:-1], count) + np.arange(ends[-1])
    chosen = words.flatten().take(from_numpy(positions))
    space = from_texts([" "]).cast(chosen.type)[0]
    return distinct(pc.binary_join(pa.LargeListArray.from_arrays(from_numpy(ends), chosen), space))


def _words_by_line(text: bytes | memoryview, separator: str) -> tuple[np.ndarray, Any]:
    """Where each line that has words starts, and an Arrow array of the lists of those words."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from evalkit.io.tables.arrow import as_numpy, from_numpy

    breaks = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    ends = np.concatenate([[0], breaks + 1, [len(text)]])
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(text)]
    lines = pa.Array.from_buffers(pa.large_string(), len(ends) - 1, buffers)
    lines = pc.ascii_ltrim(pc.ascii_rtrim(lines, BLANKS + separator), BLANKS)
    has_words = as_numpy(pc.binary_length(lines)) > 0
    lines = lines.filter(from_numpy(has_words))
    if separator == " ":
        return ends[:-1][has_words], pc.ascii_split_whitespace(lines)
    cells = pc.split_pattern(lines, separator)
    trimmed = pc.ascii_trim(cells.flatten(), BLANKS)
    return ends[:-1][has_words], pa.ListArray.from_arrays(cells.offsets, trimmed)
