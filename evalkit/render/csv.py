"""A report's main table as CSV, with unrounded values."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import printable
from evalkit.report.data import ReportData

FORMULA_STARTS = ("=", "+", "-", "@")


def render(report: ReportData, style: RenderOptions) -> str:
    """The first that the report has of: models, runs, cases, classes, a table, overall metrics."""
    rows = _main_rows(report)
    columns = list(rows[0]) if rows else []
    return as_csv(columns, rows)


def _main_rows(report: ReportData) -> list[dict[str, Any]]:
    if report.models:
        return [
            {
                "model": model.name,
                "passed": model.passed,
                "standing": model.standing,
                **model.metrics,
            }
            for model in report.models
        ]
    if report.runs:
        return [{"run": run.name, **run.metrics} for run in report.runs]
    for table in report.tables:
        if table.per_case and table.rows:
            return table.rows
    if report.classes:
        return report.classes
    if report.tables:
        return report.tables[0].rows
    return [report.metrics]


def as_csv(columns: Iterable[str], rows: list[dict[str, Any]]) -> str:
    """These columns of the rows, under a header. A row may lack some of them."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), extrasaction="ignore")
    writer.writeheader()
    for row in rows:
        writer.writerow({key: _never_a_formula(value) for key, value in row.items()})
    return text.getvalue()


def _never_a_formula(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula, unless an apostrophe precedes it."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(FORMULA_STARTS):
        return f"'{printable(value)}"
    return printable(value)
