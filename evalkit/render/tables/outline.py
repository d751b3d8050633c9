"""Which tables the terminal and Markdown show, and in what order."""

from evalkit.render.options import RenderOptions
from evalkit.render.tables.choice import choice_tables
from evalkit.render.tables.classes import class_tables
from evalkit.render.tables.comparison import comparison_tables
from evalkit.render.tables.intervals import interval_tables
from evalkit.render.tables.slices import slice_tables
from evalkit.render.tables.summary import explanation_tables, summary_tables
from evalkit.render.tables.text_table import TextTable, without_undefined_columns
from evalkit.report.data import ReportData


def asked_tables(report: ReportData, style: RenderOptions, brief: bool) -> list[TextTable]:
    """The tables that an option asked for, which come first.

    With `brief`, a comparison has few enough rows for one screen.
    """
    tables = choice_tables(report, style)
    if not (brief and report.leaderboard):
        tables += comparison_tables(report, style, brief)
    tables += _trimmed(explanation_tables(report, style), style)
    tables += slice_tables(report, style)
    tables += interval_tables(report, style)
    return tables


def standard_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """The tables of every run, apart from the confusion matrix: overall, and then by class."""
    return _trimmed([*summary_tables(report, style), *class_tables(report, style)], style)


def _trimmed(tables: list[TextTable], style: RenderOptions) -> list[TextTable]:
    if style.full:
        return tables
    return [without_undefined_columns(table) for table in tables]
