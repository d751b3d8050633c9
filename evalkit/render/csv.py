"""As CSV, unrounded: the models, runs or cases; else the classes; else the task's first table."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import printable
from evalkit.report.data import ReportData


def render(report: ReportData, style: RenderOptions) -> str:
    rows = [
        {"model": e.name, "passed": e.passed, "standing": e.standing, **e.metrics}
        for e in report.models
    ] or [{"run": run.name, **run.metrics} for run in report.runs]
    rows = rows or next((table.rows for table in report.tables if table.per_case), [])
    rows = rows or report.classes or next((table.rows for table in report.tables), [report.metrics])
    return as_csv(next(iter(rows), {}), rows)


def as_csv(columns: Iterable[str], rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), extrasaction="ignore")
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(value)
