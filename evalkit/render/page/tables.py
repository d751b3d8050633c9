"""The page's tables: text cells, with links to their classes and the kind of each column."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from evalkit.render.options import RenderOptions
from evalkit.render.tables import confusion as matrices
from evalkit.render.tables.metrics import UNDEFINED
from evalkit.render.tables.text_table import TextTable, as_text_table
from evalkit.report.data import CLASS_COLUMNS, Confusion, ReportData, Table

MOST_ROWS = 2000
MOST_EXAMPLES = 100
MOST_PAIRS = 200
LARGEST_MATRIX = 25  # classes
NUMBER_START = re.compile(r"[-+]?\d")


class PageTable(NamedTuple):
    """A table whose cells may link to the view of one class."""

    text: TextTable
    # For each cell, the report's row of the class that it links to. Rows may end early.
    links: Sequence[Sequence[int | None]] = ()
    is_by_class: bool = False  # whether the view of one class repeats that class's rows

    def numeric(self) -> list[bool]:
        """Whether each column holds numbers. Words can stand to the right of numbers too."""
        table = self.text
        return [
            column >= table.text_columns and all(_is_numeric(row[column]) for row in table.rows)
            for column in range(len(table.header))
        ]


def _is_numeric(text: str) -> bool:
    return text in ("", UNDEFINED) or bool(NUMBER_START.match(text))


class TableLinker:
    """Makes the page's tables, and links each name of a class to its row in the report."""

    def __init__(self, report: ReportData) -> None:
        self.report = report
        self.row_by_id = {row["id"]: n for n, row in enumerate(report.classes)}
        uses = Counter(row["name"] for row in report.classes)
        self._row_by_unique_name = {
            row["name"]: n for n, row in enumerate(report.classes) if uses[row["name"]] == 1
        }

    def of_text(self, text: TextTable) -> PageTable:
        """A text table, with links to the classes that it lists for its rows."""
        links = [[self.row_by_id.get(class_id) for class_id in row] for row in text.classes]
        return PageTable(text, links, is_by_class=bool(links))

    def of_table(self, table: Table) -> PageTable:
        """One of the report's tables, with links in the columns that name a class."""
        most = MOST_EXAMPLES if table.role == "examples" else MOST_ROWS
        text = as_text_table(table, most, rest="the JSON report has all")
        if table.sideways:
            return PageTable(text)
        names = [column.name for column in table.columns]
        links = [[self._link(table, row, name) for name in names] for row in table.rows[:most]]
        return PageTable(text, links, is_by_class="class" in names)

    def _link(self, table: Table, row: dict[str, Any], column: str) -> int | None:
        if column == "class" and "class_id" in row:
            return self.row_by_id.get(row["class_id"])
        if column in CLASS_COLUMNS or column in table.class_columns:
            return self._row_by_unique_name.get(row[column])
        return None

    def confusion_rows(self, confusion: Confusion) -> list[int | None]:
        """For each label, its row in the report. An ignored class and the background have none."""
        # Classes that share a name take their rows in order.
        rows: dict[str, deque[int]] = defaultdict(deque)
        for n, row in enumerate(self.report.classes):
            rows[row["name"]].append(n)
        return [rows[label].popleft() if rows[label] else None for label in confusion.labels]

    def of_confusion(self, confusion: Confusion, style: RenderOptions) -> list[PageTable]:
        """The matrix unless it is large, and its most confused pairs unless it is small."""
        class_rows = self.confusion_rows(confusion)
        labels = matrices.occurring(confusion)
        tables = []
        if len(labels) <= LARGEST_MATRIX:
            links = [[class_rows[label]] for label in labels]
            tables.append(PageTable(matrices.matrix_table(confusion, style), links))
        if len(labels) > matrices.PAIRS_SHOWN:
            tables.append(_pairs_table(confusion, class_rows))
        return tables


def _pairs_table(confusion: Confusion, class_rows: list[int | None]) -> PageTable:
    pairs = matrices.confused_pairs(confusion)
    caption = "By their share of the true class."
    if len(pairs) > MOST_PAIRS:
        caption += f" These are {MOST_PAIRS} of {len(pairs):,}; open a class for all of its own."
    links = [[class_rows[pair.truth], class_rows[pair.predicted]] for pair in pairs[:MOST_PAIRS]]
    return PageTable(matrices.pairs_table(confusion, caption, MOST_PAIRS), links)
