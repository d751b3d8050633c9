"""A report for the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segments
from rich.text import Text

from evalkit.render.options import RenderOptions
from evalkit.render.tables import confusion as matrices
from evalkit.render.tables.classes import MOST_CLASSES, shown_classes
from evalkit.render.tables.lead import lead_sentences
from evalkit.render.tables.metrics import printable
from evalkit.render.tables.outline import asked_tables, standard_tables
from evalkit.render.tables.summary import notes_of, title_of
from evalkit.render.tables.text_table import TextTable
from evalkit.render.tables.verdicts import (
    check_lines,
    gate_sources,
    overall_status,
    status_label,
    verdict_line,
)
from evalkit.render.terminal_table import draw_table, fits, shade_with_glyphs
from evalkit.render.wrapping import wrapped
from evalkit.report.data import Confusion, ReportData
from evalkit.warning_codes import ReportWarning

MOST_LINES = 50  # of a report without options, however many classes it has
LEAST_CLASSES = 3
MOST_WARNING_LINES = 4
SHORT_MATRIX = 6  # rows; one with more does not fit in those lines
LEAST_CELL_WIDTH = 3  # of a confusion matrix, with the space before it
LABEL_STYLES = {
    "FAIL": "bold red",
    "WARN": "bold yellow",
    "UNDECIDED": "bold yellow",
    "PASS": "bold green",
}


@dataclass
class Paragraph:
    """Text that wraps at the console's width, but never within one of the report's file names."""

    report: ReportData
    text: str
    style: str = ""
    label: Text | None = None  # stands before the first line, in the indent
    indent: int = 0

    def lines(self, width: int) -> list[str]:
        """The text's lines in a console of this width, without the indent."""
        room = max(width - self.indent, 1)
        return wrapped(printable(self.text), room, _file_names(self.report))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        margin = self.label or Text()
        for line in self.lines(options.max_width):
            padding = " " * (self.indent - len(margin))
            yield Text.assemble(
                margin, padding, (line, self.style), overflow="ignore", no_wrap=True
            )
            margin = Text()


def renderables(
    report: ReportData, style: RenderOptions, console: Console
) -> Iterator[RenderableType]:
    """What to print for a report, apart from its warnings and the list of its gates.

    A report that compares models or runs leaves the model's standard tables to --full.
    """
    if _starts_with_verdict(report):
        yield _verdict(report)
    heading = list(_heading(report, style))
    yield from heading
    yield from _drawn(asked_tables(report, style, brief=not style.full), report, console)
    if style.full or not (report.leaderboard or report.runs or report.comparison):
        room = MOST_LINES - _height(heading, console) - _room_for_warnings(report, console)
        yield from _standard_part(report, style, console, room)
    else:
        yield Text()
        yield Text("--full adds all tables of the model.", "dim")


def warning_text(warning: ReportWarning) -> Text:
    """A warning's code and message, as one styled line."""
    return Text.assemble(
        (f"warning [{printable(warning.code)}]: ", "bold yellow"), printable(warning.message)
    )


def verdicts(
    report: ReportData, style: RenderOptions, alone: bool = False
) -> Iterator[RenderableType]:
    """Each gate with its checks. The verdict heads them unless the report above began with it.

    They are `alone` if standard output has a document in place of the tables.
    """
    yield Text()
    sources = gate_sources(report)
    if alone or not _starts_with_verdict(report):
        yield _verdict(report)
        if sources:
            yield Paragraph(report, sources, "dim")
    else:
        yield Paragraph(report, sources or "Gates", "bold")

    indent = max(len(status_label(verdict)) for verdict in report.gates) + 2
    for verdict in report.gates:
        label = status_label(verdict)
        yield Paragraph(report, verdict.gate, "bold", Text(label, LABEL_STYLES[label]), indent)
        for line in check_lines(verdict, style):
            yield Paragraph(report, line, indent=indent)


def _file_names(report: ReportData) -> list[str]:
    """The names of the files that the report's text may mention."""
    names = list(chain(*report.inputs.values()))
    names += [verdict.source for verdict in report.gates if verdict.source]
    names += [entry.name for entry in report.models]
    if report.comparison:
        names.append(report.comparison.baseline)
    return names


def _starts_with_verdict(report: ReportData) -> bool:
    """A leaderboard starts with its recommendation, which takes the gates into account."""
    return bool(report.gates) and not report.leaderboard


def _verdict(report: ReportData) -> Paragraph:
    return Paragraph(report, verdict_line(report), LABEL_STYLES[overall_status(report)])


def _heading(report: ReportData, style: RenderOptions) -> Iterator[RenderableType]:
    """The leading sentences, each on a new line, and then what was evaluated."""
    lead = lead_sentences(report)
    if lead:
        leader_fails = report.leaderboard is not None and report.blocked
        yield Paragraph(report, lead[0], LABEL_STYLES["FAIL"] if leader_fails else "bold")
        for sentence in lead[1:]:
            yield Paragraph(report, sentence)
        yield Text()
    yield Paragraph(report, title_of(report), "bold")
    for note in notes_of(report, style):
        yield Paragraph(report, note, "dim")


def _standard_part(
    report: ReportData, style: RenderOptions, console: Console, room: int
) -> list[RenderableType]:
    """The standard tables. Of many classes, they show as many as fit in this number of lines."""
    matrix = []
    if report.confusion and report.confusion.cells:
        matrix.append(_confusion_table(report.confusion, len(report.classes), style, console))
    parts = list(_drawn([*standard_tables(report, style), *matrix], report, console))
    excess = _height(parts, console) - room
    if style.full or excess <= 0 or len(report.classes) <= MOST_CLASSES:
        return parts
    if sum(not view.full_only for view in report.display.class_views) > 1:
        return parts  # an option asked for more than the default report
    shown, _ = shown_classes(report, style)
    style = replace(style, weakest_classes=max(len(shown) - excess, LEAST_CLASSES))
    return list(_drawn([*standard_tables(report, style), *matrix], report, console))


def _drawn(
    tables: list[TextTable], report: ReportData, console: Console
) -> Iterator[RenderableType]:
    for table in tables:
        yield Text()
        if table.title:
            yield Paragraph(report, table.title, "bold")
        if table.rows:
            yield from draw_table(table, console)
        if table.caption:
            yield Paragraph(report, table.caption, "dim")


def _height(parts: list[RenderableType], console: Console) -> int:
    """The number of lines that these will take. Asking rich would take as long as printing."""
    height = 0
    for part in parts:
        if isinstance(part, Paragraph):
            height += len(part.lines(console.width))
        elif isinstance(part, Segments):
            height += sum(segment.text == "\n" for segment in part.segments)
        else:
            height += 1
    return height


def _room_for_warnings(report: ReportData, console: Console) -> int:
    """The warnings follow on the same screen. Many of them must not crowd out the classes."""
    texts = [warning_text(warning).plain for warning in report.warnings]
    return min(sum(len(wrapped(text, console.width)) for text in texts), MOST_WARNING_LINES)


def _confusion_table(
    confusion: Confusion, classes: int, style: RenderOptions, console: Console
) -> TextTable:
    """The first that fits: the matrix with names, the matrix with numbers, or the worst pairs."""
    if style.full:
        most_labels = matrices.MOST_DRAWN
    elif classes > MOST_CLASSES:
        most_labels = SHORT_MATRIX
    else:
        most_labels = console.width // LEAST_CELL_WIDTH
    if len(matrices.occurring(confusion)) <= most_labels:
        named = _shaded_matrix(confusion, style, console, numbered=False)
        if fits(named, console.width):
            return named
        numbered = _shaded_matrix(confusion, style, console, numbered=True)
        if style.full or fits(numbered, console.width):
            return numbered
    return matrices.pairs_table(confusion, most=matrices.BRIEF_PAIRS)


def _shaded_matrix(
    confusion: Confusion, style: RenderOptions, console: Console, numbered: bool
) -> TextTable:
    table = matrices.matrix_table(confusion, style, numbered)
    if console.no_color or console.color_system is None:
        shade_with_glyphs(table, console)
    return table
