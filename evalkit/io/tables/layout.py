"""What the first lines of a text table show: its delimiter, any title, and any header."""

import csv
import re
from collections import Counter
from itertools import dropwhile
from typing import NamedTuple

from evalkit.io.keys import column_key
from evalkit.io.tables.table import NUMBER

DELIMITERS = ("\t", ";", ",", "|")
MOST_TITLE_LINES = 10
LOOKS_LIKE_ID = re.compile(r"\d|\.[A-Za-z]{3,4}$")


class NumberedRow(NamedTuple):
    """A row's cells, and the number of the line on which it begins."""

    line: int
    cells: list[str]


def find_delimiter(lines: list[str], headings: frozenset[str]) -> str | None:
    """The delimiter that splits most lines, or None for a single column.

    Cells may hold another delimiter. So one is preferred that gives a header of the usual width,
    and then one that gives all lines the same width.
    """
    if _is_decimal_column(lines):
        return None
    evidence = {}
    for delimiter in DELIMITERS:
        split = list(csv.reader(lines, delimiter=delimiter))
        widths = Counter(map(len, split))
        if 2 * widths[1] < len(split):
            usual = max(widths, key=lambda width: (width > 1, widths[width]))
            headers = (row for row in split[:MOST_TITLE_LINES] if len(row) == usual)
            has_header = any(column_key(cell) in headings for row in headers for cell in row)
            evidence[delimiter] = has_header, len(widths) == 1
    if evidence:
        return max(evidence, key=evidence.__getitem__)
    # Spaces separate numbers, or an id and its number. But 'grade 1' and 'grade 2' are classes.
    rows = [
        words for words in map(str.split, lines) if len(words) > 1 and NUMBER.fullmatch(words[-1])
    ]
    leading = [words[0] for words in rows if not NUMBER.fullmatch(words[0])]
    return " " if 2 * len(rows) > len(lines) and len(set(leading)) == len(leading) else None


def _is_decimal_column(lines: list[str]) -> bool:
    """Whether lines such as 0,73 are one number each, not two."""
    first, *others = (line.strip() for line in lines)
    if not all("," in line and NUMBER.fullmatch(line) for line in others):
        return False
    if not NUMBER.fullmatch(first):
        return "," not in first  # a header of one column
    fractions = all(line.startswith(("0,", "1,")) for line in others)
    return fractions and any(re.search(r",0\d", line) for line in lines)


def without_titles(rows: list[NumberedRow], headings: frozenset[str]) -> list[NumberedRow]:
    """The rows from the header on, or from the first row of data."""
    if not rows:
        return []
    usual = Counter(_filled(row.cells) for row in rows).most_common(1)[0][0]
    for start, (_, cells) in enumerate(rows[:MOST_TITLE_LINES]):
        if _filled(cells) >= usual and any(column_key(cell) in headings for cell in cells):
            return rows[start:]  # a known heading ends a title of any width
        if " " not in cells[0]:
            break  # this is not a sentence, so it may be data: a class can be called gold or image
    return list(dropwhile(lambda row: _is_title(row.cells, usual), rows))


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_title(cells: list[str], usual: int) -> bool:
    """A comment, or a few words in a row that has fewer than the `usual` cells filled."""
    if cells[0].startswith(("#", "sep=")):
        return True
    if cells[0] == "":  # the header of pandas' index
        usual -= 1
    return _filled(cells) < min(usual, 3) and not NUMBER.fullmatch(cells[0])


def is_header(first: list[str], rows: list[list[str]], headings: frozenset[str]) -> bool:
    """Whether the first row names the columns, and is not like the rows below it."""
    if any(column_key(cell) in headings for cell in first) or (len(first) > 1 and first[0] == ""):
        return True
    if first == [str(n) for n in range(len(first))]:  # pandas' names for unnamed columns
        return len(first) > 2 or any("." in cell for row in rows for cell in row)
    columns = list(zip(first, *rows, strict=False))
    if len(rows) > 1 and _heads_ids(columns):
        return True
    return any(
        not NUMBER.fullmatch(cell)
        and cell.lower() not in ("true", "false")
        and all(NUMBER.fullmatch(row[n]) for row in rows)
        for n, cell in enumerate(first[: min(map(len, rows), default=0)])
    )


def _heads_ids(columns: list[tuple[str, ...]]) -> bool:
    """Whether a word stands above ids such as img7 or a.jpg, in a row that is like no other."""
    if len(columns) < 2 or any(top in rest for top, *rest in columns):
        return False
    looks_like_id = LOOKS_LIKE_ID.search
    return any(
        not looks_like_id(top) and all(map(looks_like_id, rest)) and len(set(rest)) == len(rest)
        for top, *rest in columns
    )
