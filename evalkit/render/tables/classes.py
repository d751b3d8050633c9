"""The tables that have a row for each class."""

from typing import Any

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.text_table import TextTable
from evalkit.report.data import Column, MetricView, ReportData

# Without --full, a table of more than MOST_ROWS classes or slices shows only the weakest.
MOST_ROWS = 30
WEAKEST_SHOWN = 15


def class_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """A table for each of the report's views of its classes."""
    shown, caption = shown_classes(report, style)
    if not shown:
        return []
    tables = [_class_table(report, view, shown) for view in report.display.class_views]
    if tables:
        tables[-1].caption = caption
    return tables


def shown_classes(report: ReportData, style: RenderOptions) -> tuple[list[dict[str, Any]], str]:
    """The rows of the classes to show, and a caption that says which were left out."""
    weakest_by = report.display.weakest_by
    if style.full or weakest_by is None:
        return sorted(report.classes, key=lambda row: not row["support"]), ""

    occurring = [row for row in report.classes if row["support"] or row.get("fp")]
    rest = "--full shows all, and so does -o report.json."
    if len(occurring) > MOST_ROWS:
        occurring.sort(key=lambda row: (not row["support"], row[weakest_by] or 0, -row["support"]))
        label = report.declared[weakest_by].label
        caption = (
            f"These are the {WEAKEST_SHOWN} weakest of {len(report.classes):,} classes by {label}; "
            f"{rest}"
        )
        return occurring[:WEAKEST_SHOWN], caption

    absent = len(report.classes) - len(occurring)
    if absent:
        return occurring, f"Classes that never occur ({absent:,}) are not shown; {rest}"
    return occurring, ""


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
