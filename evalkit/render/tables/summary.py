"""A report's title, its overall metrics, and the tables that a task or an analysis added."""

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.text_table import TextTable, as_text_table
from evalkit.report.data import MetricView, ReportData, Table


def title_of(report: ReportData) -> str:
    """The report's title, with the model's name unless the title ends in it already."""
    title = report.display.title
    if report.name and not title.endswith(f" {report.name}"):
        return f"{title}: {report.name}"
    return title


def metric_table(report: ReportData, view: MetricView) -> TextTable:
    """Some overall metrics, side by side in one row."""
    declared = report.declared
    header = [declared[name].label for name in view.columns]
    values = [cell(report.metrics[name], declared[name]) for name in view.columns]
    return TextTable(printable(view.title), header, [values])


def summary_tables(report: ReportData) -> list[TextTable]:
    """The overall metrics, and then the tables that sum up the result."""
    tables = [metric_table(report, view) for view in report.display.summary]
    tables += [as_text_table(table) for table in _asked_tables(report) if table.role == "summary"]
    return tables


def explanation_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """The tables of errors, thresholds and examples that the user asked for."""
    tables = [table for table in _asked_tables(report) if table.role in ("explanation", "examples")]
    return [as_text_table(table, style.limit(table.lead)) for table in tables]


def _asked_tables(report: ReportData) -> list[Table]:
    return [table for table in report.tables if table.name not in report.display.page_only]
