"""A report's tables as text cells, built once for every format that people read."""

import re
from typing import Any

from msgspec import Struct

from evalkit.errors import rounded
from evalkit.render.options import RenderOptions
from evalkit.report.data import Column, MetricView, ReportData, Table
from evalkit.report.statistics import ClassId

MOST_CLASSES = 30
WEAKEST_SHOWN = 15
UNDEFINED = "-"
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class TextTable(Struct):
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 0  # this many columns on the left hold text; the rest hold numbers
    footer: list[list[str]] = []
    caption: str = ""
    shades: list[list[float]] = []  # from 0 to 1, for the number cells of a confusion matrix
    tight: bool = False  # one space between columns, where two would not fit
    classes: list[list[ClassId]] = []  # for each row, the classes that its first cells name


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def without_ci_commands(text: str) -> str:
    """Text as laid out for a log, in which no name can be taken for a command to the CI system.

    GitHub obeys a line that starts with `::`, and `##[` anywhere. Azure obeys `##vso[`.
    """
    text = re.sub(r"(?m)^((?:[^\S\n]|\x1b\[[0-9;]*m)*)::", r"\1\\::", text)
    return re.sub(r"(##(?:vso)?)\[", r"\1\\[", text)


def title_of(report: ReportData) -> str:
    title, name = report.display.title, report.name
    return f"{title}: {name}" if name and not title.endswith(f" {name}") else title


def cell(value: Any, metric: Column) -> str:
    if value is None:
        return UNDEFINED
    if metric.unit == "text":
        return printable(str(value))
    if metric.unit == "exact":
        return repr(value)
    if metric.unit == "count":
        return f"{value:,.0f}"
    if metric.unit == "quantity":
        return quantity(value)
    if metric.unit == "measure":  # about three significant digits: more would be noise
        return (
            f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"
            if abs(value) >= 1
            else f"{value:.3g}"
        )
    if metric.unit == "setting":
        return f"{value:.2f}" if abs(value - round(value, 2)) < 1e-9 else f"{value:g}"
    return rounded(value) if metric.unit == "fraction" else f"{value:,.3f}"


def quantity(value: float) -> str:
    for scale, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if abs(value) >= scale:
            return f"{value / scale:.2f} {prefix}"
    return f"{value:,.0f}"


def metric_tables(report: ReportData) -> list[TextTable]:
    declared = report.declared
    return [
        TextTable(
            printable(view.title),
            [declared[name].label for name in view.columns],
            [[cell(report.metrics[name], declared[name]) for name in view.columns]],
        )
        for view in report.display.summary
    ]


def summary_tables(report: ReportData) -> list[TextTable]:
    tables = [table for table in _asked_tables(report) if table.role == "summary"]
    return metric_tables(report) + [as_text_table(table) for table in tables]


def explanation_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    tables = [table for table in _asked_tables(report) if table.role in ("explanation", "examples")]
    return [as_text_table(table, None if style.full else table.lead) for table in tables]


def _asked_tables(report: ReportData) -> list[Table]:
    return [table for table in report.tables if table.name not in report.display.page_only]


def as_text_table(
    table: Table, most: int | None = None, rest: str = "--full shows all"
) -> TextTable:
    title, header = printable(table.title), [printable(column.label) for column in table.columns]
    rows = [[cell(row[c.name], c) for c in table.columns] for row in table.rows[:most]]
    if table.sideways:
        header, *rows = map(list, zip(header, *rows, strict=True))
        return TextTable(title, header, rows, 1)
    units = [column.unit for column in table.columns]
    text_columns = next((n for n, unit in enumerate(units) if unit != "text"), len(units))
    caption = printable(table.note)
    if len(rows) < len(table.rows):
        rest = "--errors-csv FILE saves them" if table.role == "examples" else rest
        caption = f"{len(rows):,} of {len(table.rows):,}; {rest}. {caption}".strip()
    return TextTable(title, header, rows, text_columns, caption=caption)


def class_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    shown, caption = shown_classes(report, style)
    if not shown:
        return []
    grids = [_class_table(report, view, shown) for view in report.display.class_views]
    if grids:
        grids[-1].caption = caption
    return grids


def shown_classes(report: ReportData, style: RenderOptions) -> tuple[list[dict[str, Any]], str]:
    if style.full or report.display.weakest_by is None:
        return sorted(report.classes, key=lambda row: not row["support"]), ""
    present = [row for row in report.classes if row["support"] or row.get("fp")]
    rest = "--full shows all, and so does -o report.json."
    if len(present) > MOST_CLASSES:
        key = report.display.weakest_by
        label = report.declared[key].label
        present.sort(key=lambda row: (not row["support"], row[key] or 0, -row["support"]))
        shown = (
            f"These are the {WEAKEST_SHOWN} weakest of {len(report.classes):,} classes by {label}"
        )
        return present[:WEAKEST_SHOWN], f"{shown}; {rest}"
    absent = len(report.classes) - len(present)
    return present, f"Classes that never occur ({absent:,}) are not shown; {rest}" if absent else ""


def _class_table(report: ReportData, view: MetricView, shown: list[dict[str, Any]]) -> TextTable:
    declared = report.declared
    columns = [declared[name] for name in view.columns]
    rows = [[printable(row["name"]), *(cell(row[c.name], c) for c in columns)] for row in shown]
    footer = [
        [
            f"{average} avg",
            *(
                cell(report.metrics[name], c)
                if (name := f"{average}_{c.name}") in report.metrics
                else ""
                for c in columns
            ),
        ]
        for average in view.averages
    ]
    header = ["Class", *(c.label for c in columns)]
    return TextTable(view.title, header, rows, 1, footer, classes=[[row["id"]] for row in shown])
