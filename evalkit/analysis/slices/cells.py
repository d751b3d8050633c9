"""The cells of a table of slices, as text."""

import re
import unicodedata
from collections import Counter
from typing import Any

from evalkit.io.names import usual_spellings
from evalkit.warning_codes import ReportWarning

WHOLE_NUMBER_OR_EMPTY = re.compile(r"(-?\d+(\.0)?)?")


def cell_text(cell: Any) -> str:
    """A cell as trimmed text in Unicode's composed form. None and NaN give the empty string."""
    if cell is None or cell != cell:
        return ""
    return unicodedata.normalize("NFC", str(cell).strip())


def column_texts(cells: list[Any]) -> list[str]:
    """The text of each cell. In a column of whole numbers, 1.0 becomes 1.

    pandas writes whole numbers with a fraction once their column has a gap.
    """
    texts = [cell_text(cell) for cell in cells]
    if all(WHOLE_NUMBER_OR_EMPTY.fullmatch(text) for text in set(texts)):
        return [text.removesuffix(".0") for text in texts]
    return texts


def count_distinct_tags(cells: list[Any]) -> int:
    """How many different values a column has. Each item of a list counts as a value."""
    tags = []
    for cell in cells:
        if isinstance(cell, list):
            tags.extend(cell)
        else:
            tags.append(cell)
    return len(set(column_texts(tags)))


def tags_of_rows(
    cells: list[Any], texts: list[str], where: str
) -> tuple[list[list[str]], list[ReportWarning]]:
    """The tags of each row: the items of its cell if that is a list, and otherwise its text.

    Different spellings of one tag are merged, with a warning that names the column as `where`.
    """
    rows = []
    for cell, text in zip(cells, texts, strict=True):
        if isinstance(cell, list):
            rows.append(column_texts(cell))
        else:
            rows.append([text])
    uses = Counter(tag for tags in rows for tag in tags)
    usual, warnings = usual_spellings(uses, where)
    return [[usual[tag] for tag in tags] for tags in rows], warnings
