"""A report's title, its overall metrics, and the tables that a task or an analysis added."""

from msgspec.structs import replace

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.text_table import TextTable, as_text_table
from evalkit.report.data import BACKEND_NOTE, MetricView, ReportData, Table


def title_of(report: ReportData) -> str:
    """The report's title, with the model's name unless the title ends in it already."""
    title = report.display.title
    if report.name and not title.endswith(f" {report.name}"):
        return f"{title}: {report.name}"
    return title


def notes_of(report: ReportData, style: RenderOptions) -> list[str]:
    """The notes on how the input was read. Only --full also says where it was computed."""
    notes = report.display.notes
    return [note for note in notes if style.full or not note.startswith(BACKEND_NOTE)]


def metric_table(report: ReportData, view: MetricView) -> TextTable:
    """Some overall metrics, side by side in one row."""
    declared = report.declared
    header = [declared[name].label for name in view.columns]
    values = [cell(report.metrics[name], declared[name]) for name in view.columns]
    return TextTable(printable(view.title), header, [values])


def summary_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """The overall metrics, and then the tables that sum up the result."""
    views = [view for view in report.display.summary if style.full or not view.full_only]
    tables = [metric_table(report, view) for view in views]
    for table in _shown_tables(report, style):
        if table.role != "summary":
            continue
        if style.full or not table.total_first:
            tables.append(as_text_table(table))
        elif len(table.rows) > 1:
            tables.append(as_text_table(replace(table, rows=table.rows[1:])))
    return tables


def explanation_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """The tables of errors, thresholds and examples that the user asked for."""
    roles = ("explanation", "examples")
    tables = [table for table in _shown_tables(report, style) if table.role in roles]
    return [as_text_table(table, style.limit(table.lead)) for table in tables]


def _shown_tables(report: ReportData, style: RenderOptions) -> list[Table]:
    tables = [table for table in report.tables if table.name not in report.display.page_only]
    return [table for table in tables if style.full or not table.full_only]
