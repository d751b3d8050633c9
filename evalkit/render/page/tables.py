"""The page's tables: text cells, with their links and the kind of each column."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from evalkit.render.options import RenderOptions
from evalkit.render.page.links import class_links, picture_links
from evalkit.render.tables import confusion as matrices
from evalkit.render.tables.metrics import UNDEFINED, cell
from evalkit.render.tables.text_table import TextTable, as_text_table
from evalkit.report.data import CLASS_COLUMNS, Column, Confusion, ReportData, Table

MOST_ROWS = 2000
MOST_EXAMPLES = 100
MOST_PAIRS = 200
LARGEST_MATRIX = 25  # classes
NUMBER_START = re.compile(r"[-+]?\d")


class PageTable(NamedTuple):
    """A table whose cells may link to the view of one class, or to a picture."""

    text: TextTable
    links: Sequence[Sequence[str | None]] = ()  # the address for each cell; rows may end early
    is_by_class: bool = False  # whether the view of one class repeats that class's rows
    failing: Sequence[int] = ()  # the rows that fail a gate

    def numeric(self) -> list[bool]:
        """Whether each column holds numbers. Words can stand to the right of numbers too."""
        table = self.text
        return [
            column >= table.text_columns and all(_is_numeric(row[column]) for row in table.rows)
            for column in range(len(table.header))
        ]


def _is_numeric(text: str) -> bool:
    return text.strip() in ("", UNDEFINED) or bool(NUMBER_START.match(text))


def class_row_of_labels(report: ReportData, confusion: Confusion) -> list[int | None]:
    """For each label, its row in the report. An ignored class and the background have none."""
    # Classes that share a name take their rows in order.
    rows: dict[str, deque[int]] = defaultdict(deque)
    for n, row in enumerate(report.classes):
        rows[row["name"]].append(n)
    return [rows[label].popleft() if rows[label] else None for label in confusion.labels]


class TableLinker:
    """Makes the page's tables, and links the names of classes and of samples with a picture."""

    def __init__(self, report: ReportData, style: RenderOptions) -> None:
        self._report = report
        self._style = style
        self._class_links = class_links(report)
        self._picture_links = picture_links(style.pictures)
        uses = Counter(row["name"] for row in report.classes)
        self._link_by_unique_name = {
            row["name"]: self._class_links[row["id"]]
            for row in report.classes
            if uses[row["name"]] == 1
        }

    def of_text(self, text: TextTable) -> PageTable:
        """A text table, with links to the classes that it lists for its rows."""
        links = [[self._class_links.get(class_id) for class_id in row] for row in text.classes]
        return PageTable(text, links, is_by_class=bool(links))

    def of_samples(self, text: TextTable) -> PageTable:
        """A text table whose first column names samples."""
        return PageTable(text, [[self._picture_links.get(row[0])] for row in text.rows])

    def of_table(self, table: Table) -> PageTable:
        """One of the report's tables, with links in the columns that name a class or a sample."""
        most = MOST_EXAMPLES if table.role == "examples" else MOST_ROWS
        text = as_text_table(table, most, rest="the JSON report has all")
        if table.sideways:
            return PageTable(text)
        links = [
            [self._link(table, row, column) for column in table.columns]
            for row in table.rows[:most]
        ]
        has_class = any(column.name == "class" for column in table.columns)
        return PageTable(text, links, is_by_class=has_class)

    def _link(self, table: Table, row: dict[str, Any], column: Column) -> str | None:
        if column.name == "class" and "class_id" in row:
            return self._class_links.get(row["class_id"])
        if column.name in CLASS_COLUMNS or column.name in table.class_columns:
            return self._link_by_unique_name.get(row[column.name])
        lists_samples = table.role == "examples" or table.per_case or table.section
        if lists_samples and column.unit == "text":
            return self._picture_links.get(cell(row[column.name], column))
        return None

    def of_confusion(self, confusion: Confusion) -> list[PageTable]:
        """The matrix unless it is large, and its most confused pairs unless it is small."""
        label_links = [
            None if row is None else self._class_links[self._report.classes[row]["id"]]
            for row in class_row_of_labels(self._report, confusion)
        ]
        labels = matrices.occurring(confusion)
        tables = []
        if len(labels) <= LARGEST_MATRIX:
            links = [[label_links[label]] for label in labels]
            tables.append(PageTable(matrices.matrix_table(confusion, self._style), links))
        if len(labels) > matrices.PAIRS_SHOWN:
            tables.append(_pairs_table(confusion, label_links))
        return tables


def _pairs_table(confusion: Confusion, label_links: list[str | None]) -> PageTable:
    pairs = matrices.confused_pairs(confusion)
    caption = "By their share of the true class."
    if len(pairs) > MOST_PAIRS:
        caption += f" These are {MOST_PAIRS} of {len(pairs):,}; open a class for all of its own."
    links = [[label_links[pair.truth], label_links[pair.predicted]] for pair in pairs[:MOST_PAIRS]]
    return PageTable(matrices.pairs_table(confusion, caption, MOST_PAIRS), links)
