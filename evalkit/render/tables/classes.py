"""The tables that have a row for each class."""

from typing import Any

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.text_table import TextTable
from evalkit.report.data import Column, MetricView, ReportData

# Without --full, a table of more than MOST_ROWS slices or changes shows only the weakest.
MOST_ROWS = 30
WEAKEST_SHOWN = 15
MOST_CLASSES = 20  # likewise, for the classes of a report


def class_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """A table for each of the report's views of its classes."""
    shown, caption = shown_classes(report, style)
    if not shown:
        return []
    views = [view for view in report.display.class_views if style.full or not view.full_only]
    tables = [_class_table(report, view, shown) for view in views]
    if tables:
        tables[-1].caption = caption
    return tables


def weakest_classes(report: ReportData) -> list[dict[str, Any]]:
    """The rows of the classes that occur, the weakest first. Those without truth come last."""
    assert report.display.weakest_by
    metric = report.declared[report.display.weakest_by]

    def order(row: dict[str, Any]) -> tuple[bool, float, float]:
        support = row["support"] or 0
        return not support, metric.sign * (row[metric.name] or 0), -support

    return sorted((row for row in report.classes if row["support"] or row.get("fp")), key=order)


def shown_classes(report: ReportData, style: RenderOptions) -> tuple[list[dict[str, Any]], str]:
    """The rows of the classes to show, and a caption that says which were left out."""
    weakest_by = report.display.weakest_by
    if style.full or weakest_by is None:
        return sorted(report.classes, key=lambda row: not row["support"]), ""

    rows = weakest_classes(report)
    if len(report.classes) > MOST_CLASSES and len(rows) > style.weakest_classes:
        label = report.declared[weakest_by].label
        shown = f"The {style.weakest_classes} weakest of {len(report.classes):,} classes by {label}"
        return rows[: style.weakest_classes], f"{shown}; --full shows all."

    absent = len(report.classes) - len(rows)
    if absent:
        return rows, f"Classes that never occur ({absent:,}) are not shown; --full shows all."
    return rows, ""


def _class_table(report: ReportData, view: MetricView, shown: list[dict[str, Any]]) -> TextTable:
    declared = report.declared
    columns = [declared[name] for name in view.columns]
    rows = []
    for row in shown:
        values = [cell(row[column.name], column) for column in columns]
        rows.append([printable(row["name"]), *values])
    return TextTable(
        view.title,
        ["Class", *(column.label for column in columns)],
        rows,
        text_columns=1,
        footer=[_average_row(report, average, columns) for average in view.averages],
        classes=[[row["id"]] for row in shown],
    )


def _average_row(report: ReportData, average: str, columns: list[Column]) -> list[str]:
    cells = [f"{average} avg"]
    for column in columns:
        name = f"{average}_{column.name}"
        if name in report.metrics:
            cells.append(cell(report.metrics[name], column))
        else:
            cells.append("")
    return cells
