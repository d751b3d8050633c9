"""A report as GitHub-flavoured Markdown."""

import re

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
from evalkit.render.tables.verdicts import check_lines, gate_sources, status_label, verdict_line
from evalkit.report.data import Confusion, ReportData
from evalkit.report.statistics import Verdict

LARGEST_MATRIX = 16  # classes, without --full
MOST_BYTES = 65_000  # a pull request comment holds 65,536 characters
CUT_NOTE = "\n\nCut here to fit a pull request comment; the JSON report has everything.\n"
# As character references these stay text everywhere: no markup, maths, emoji, link or mention.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)")


def escape(text: str) -> str:
    """Text in a form that Markdown shows as it is."""
    return _SPECIAL.sub(lambda match: f"&#{ord(match[0])};", printable(text))


def render(report: ReportData, style: RenderOptions) -> str:
    """The verdict, the failures, and then the tables. A long report is cut at the end."""
    blocks = _heading(report)
    blocks += [_gate(verdict, style) for verdict in report.gates_worst_first]
    blocks += [f"> **Warning:** {escape(warning.message)}" for warning in report.warnings]
    blocks += [_table(table) for table in _tables(report, style)]
    return _cut_to_fit("\n\n".join(blocks) + "\n")


def refusal(message: str) -> str:
    """The file of a run that ended before its gates were judged."""
    return f"## The run was refused\n\n**{escape(message)}**\n"


def _heading(report: ReportData) -> list[str]:
    """The verdict heads a report that has gates, and the title heads any other."""
    title = title_of(report)
    headline = verdict_line(report) if report.gates else title
    blocks = [f"## {escape(headline)}"]
    opening = conclusion(report)
    if opening:
        blocks.append(f"**{escape(opening)}**")
    if report.gates:
        blocks.append(f"**{escape(title)}**")
    notes = [*report.display.notes, gate_sources(report)]
    blocks.append(" ".join(f"{escape(note)}." for note in notes if note))
    return blocks


def _gate(verdict: Verdict, style: RenderOptions) -> str:
    lines = [f"- **{status_label(verdict)}** {escape(verdict.gate)}"]
    lines += [f"  - {escape(line)}" for line in check_lines(verdict, style)]
    return "\n".join(lines)


def _tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """The most important first, since the last may be cut."""
    tables = [
        *choice_tables(report, style),
        *comparison_tables(report, style),
        *summary_tables(report),
        *interval_tables(report, style),
        *slice_tables(report, style),
        *explanation_tables(report, style),
        *class_tables(report, style),
    ]
    if report.confusion and report.confusion.cells:
        tables.append(_confusion_table(report.confusion, style))
    return tables


def _confusion_table(confusion: Confusion, style: RenderOptions) -> TextTable:
    most_classes = matrices.MOST_DRAWN if style.full else LARGEST_MATRIX
    if len(matrices.occurring(confusion)) <= most_classes:
        return matrices.matrix_table(confusion, style)
    return matrices.pairs_table(confusion)


def _table(table: TextTable) -> str:
    blocks = []
    if table.title:
        blocks.append(f"**{escape(table.title)}**")
    if table.rows:
        alignments = ["---" if n < table.text_columns else "---:" for n in range(len(table.header))]
        lines = [_row(table.header), f"|{'|'.join(alignments)}|"]
        lines += [_row(cells) for cells in table.rows + table.footer]
        blocks.append("\n".join(lines))
    if table.caption:
        blocks.append(escape(table.caption))
    return "\n\n".join(blocks)


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(map(escape, cells))} |"


def _cut_to_fit(document: str) -> str:
    encoded = document.encode()
    if len(encoded) <= MOST_BYTES:
        return document
    whole_lines, _, _ = encoded[:MOST_BYTES].rpartition(b"\n")
    return whole_lines.decode() + CUT_NOTE
