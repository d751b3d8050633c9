"""A report for the terminal."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.text import Text

from evalkit.render.options import RenderOptions
from evalkit.render.tables import confusion as matrices
from evalkit.render.tables.choice import choice_tables
from evalkit.render.tables.classes import class_tables
from evalkit.render.tables.comparison import comparison_tables
from evalkit.render.tables.conclusion import conclusion
from evalkit.render.tables.intervals import interval_tables
from evalkit.render.tables.metrics import printable
from evalkit.render.tables.slices import slice_tables
from evalkit.render.tables.summary import explanation_tables, summary_tables, title_of
from evalkit.render.tables.text_table import TextTable
from evalkit.render.tables.verdicts import (
    check_lines,
    gate_sources,
    overall_status,
    status_label,
    verdict_line,
)
from evalkit.render.terminal_table import draw_table, fits, shade_with_glyphs
from evalkit.report.data import Confusion, ReportData
from evalkit.warning_codes import ReportWarning

LEAST_CELL_WIDTH = 3  # of a confusion matrix, with the space before it
LABEL_STYLES = {
    "FAIL": "bold red",
    "WARN": "bold yellow",
    "UNDECIDED": "bold yellow",
    "PASS": "bold green",
}


def renderables(
    report: ReportData, style: RenderOptions, console: Console
) -> Iterator[RenderableType]:
    """What to print for a report, apart from its warnings and its gates.

    A report that has a conclusion starts with it, and leaves the model's usual tables to --full.
    """
    opening = conclusion(report)
    if opening:
        yield from _opening_lines(report, opening)
    yield Text(printable(title_of(report)), "bold")
    for note in report.display.notes:
        yield Text(printable(note), "dim")

    with_model_tables = style.full or not opening
    for table in _tables(report, style, console, with_model_tables):
        yield Text()
        if table.title:
            yield Text(table.title, "bold")
        if table.rows:
            yield from draw_table(table, console)
        if table.caption:
            yield Text(table.caption, "dim")
    if not with_model_tables:
        yield Text()
        yield Text("--full adds all tables of the model.", "dim")


def warning_text(warning: ReportWarning) -> Text:
    """A warning's code and message, as one styled line."""
    return Text.assemble(
        (f"warning [{printable(warning.code)}]: ", "bold yellow"), printable(warning.message)
    )


def verdicts(report: ReportData, style: RenderOptions) -> Iterator[RenderableType]:
    """The outcome of all gates, and then each gate with its checks."""
    from rich.table import Table

    yield Text()
    yield _verdict_text(report)
    sources = gate_sources(report)
    if sources:
        yield Text(sources, "dim")
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for verdict in report.gates:
        label = status_label(verdict)
        table.add_row(Text(label, LABEL_STYLES[label]), Text(printable(verdict.gate), "bold"))
        for line in check_lines(verdict, style):
            table.add_row("", Text(printable(line)))
    yield table


def _verdict_text(report: ReportData) -> Text:
    return Text(verdict_line(report), LABEL_STYLES[overall_status(report)])


def _opening_lines(report: ReportData, opening: str) -> Iterator[Text]:
    if report.gates and not report.leaderboard:
        yield _verdict_text(report)
    leader_fails = report.leaderboard is not None and report.blocked
    yield Text(opening, LABEL_STYLES["FAIL"] if leader_fails else "bold")
    yield Text()


def _tables(
    report: ReportData, style: RenderOptions, console: Console, with_model_tables: bool
) -> list[TextTable]:
    tables = choice_tables(report, style)
    if with_model_tables:
        tables += summary_tables(report)
        tables += class_tables(report, style)
        if report.confusion and report.confusion.cells:
            tables.append(_confusion_table(report.confusion, style, console))
    tables += interval_tables(report, style)
    if style.full or not report.leaderboard:
        tables += comparison_tables(report, style, brief=not style.full)
    tables += slice_tables(report, style)
    tables += explanation_tables(report, style)
    return tables


def _confusion_table(confusion: Confusion, style: RenderOptions, console: Console) -> TextTable:
    """The first that fits: the matrix with names, the matrix with numbers, or the worst pairs."""
    most_classes = matrices.MOST_DRAWN if style.full else console.width // LEAST_CELL_WIDTH
    if len(matrices.occurring(confusion)) <= most_classes:
        named = _shaded_matrix(confusion, style, console, numbered=False)
        if fits(named, console.width):
            return named
        numbered = _shaded_matrix(confusion, style, console, numbered=True)
        if style.full or fits(numbered, console.width):
            return numbered
    return matrices.pairs_table(confusion)


def _shaded_matrix(
    confusion: Confusion, style: RenderOptions, console: Console, numbered: bool
) -> TextTable:
    table = matrices.matrix_table(confusion, style, numbered)
    if console.no_color or console.color_system is None:
        shade_with_glyphs(table, console)
    return table
