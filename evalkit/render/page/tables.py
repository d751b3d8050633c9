"""The page's tables: text cells, with links to their classes and the kind of each column."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from evalkit.render.options import RenderOptions
from evalkit.render.tables import confusion as matrices
from evalkit.render.tables.metrics import UNDEFINED, TextTable, as_text_table
from evalkit.report.data import Confusion, ReportData, Table

MOST_EXAMPLES, MOST_ROWS, MOST_PAIRS, LARGEST_MATRIX = 100, 2000, 200, 25
CLASS_COLUMNS = ("class", "truth", "predicted")
NUMBER = re.compile(r"[-+]?\d")


class PageTable(NamedTuple):
    text: TextTable
    links: Sequence[
        Sequence[int | None]
    ] = ()  # for each row, the report's row of each cell's class
    is_by_class: bool = False  # whether the view of one class repeats that class's rows

    def numeric(self) -> list[bool]:
        """A column of words can stand to the right of the numbers too."""
        return [
            n >= self.text.text_columns
            and all(row[n] in ("", UNDEFINED) or NUMBER.match(row[n]) for row in self.text.rows)
            for n in range(len(self.text.header))
        ]


class TableLinker:
    def __init__(self, report: ReportData) -> None:
        self.report = report
        self.by_id = {row["id"]: n for n, row in enumerate(report.classes)}
        uses = Counter(row["name"] for row in report.classes)
        self._by_name = {r["name"]: n for n, r in enumerate(report.classes) if uses[r["name"]] == 1}

    def of_text(self, text: TextTable) -> PageTable:
        links = [[self.by_id.get(class_id) for class_id in row] for row in text.classes]
        return PageTable(text, links, is_by_class=bool(links))

    def of_table(self, table: Table) -> PageTable:
        most = MOST_EXAMPLES if table.role == "examples" else MOST_ROWS
        text = as_text_table(table, most, rest="the JSON report has all")
        names = [] if table.sideways else [column.name for column in table.columns]
        links = [
            [
                self.by_id.get(row["class_id"])
                if name == "class" and "class_id" in row
                else self._by_name.get(row[name])
                if name in CLASS_COLUMNS or name in table.class_columns
                else None
                for name in names
            ]
            for row in table.rows[:most]
        ]
        return PageTable(text, links, is_by_class="class" in names)

    def confusion_rows(self, confusion: Confusion) -> list[int | None]:
        """For each label, its row in the report. An ignored class and the background have none."""
        rows: dict[str, deque[int]] = defaultdict(deque)
        for n, row in enumerate(self.report.classes):
            rows[row["name"]].append(n)
        return [rows[label].popleft() if rows[label] else None for label in confusion.labels]

    def of_confusion(self, confusion: Confusion, style: RenderOptions) -> list[PageTable]:
        rows, used, tables = self.confusion_rows(confusion), matrices.occurring(confusion), []
        if len(used) <= LARGEST_MATRIX:
            tables.append(
                PageTable(matrices.matrix_table(confusion, style), [[rows[n]] for n in used])
            )
        if len(used) > matrices.PAIRS_SHOWN:
            pairs = matrices.confused_pairs(confusion)
            caption = "By their share of the true class."
            if len(pairs) > MOST_PAIRS:
                caption += (
                    f" These are {MOST_PAIRS} of {len(pairs):,}; open a class for all of its own."
                )
            text = matrices.pairs_table(confusion, caption, MOST_PAIRS)
            tables.append(PageTable(text, [[rows[a], rows[b]] for a, b, _ in pairs[:MOST_PAIRS]]))
        return tables
