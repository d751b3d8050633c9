"""A report as GitHub-flavoured Markdown."""

import re

from evalkit.render.options import RenderOptions
from evalkit.render.tables import confusion as matrices
from evalkit.render.tables.choice import choice_tables, conclusion
from evalkit.render.tables.metrics import (
    TextTable,
    class_tables,
    explanation_tables,
    printable,
    summary_tables,
    title_of,
)
from evalkit.render.tables.slices import slice_tables
from evalkit.render.tables.statistics import comparison_tables, interval_tables
from evalkit.render.tables.verdicts import (
    check_lines,
    gate_sources,
    status_label,
    verdict_line,
)
from evalkit.report.data import ReportData

MOST_COLUMNS = 16
MOST_BYTES = 65_000  # a pull request comment holds 65,536 characters
CUT_NOTE = "\n\nCut here to fit a pull request comment; the JSON report has everything.\n"
# As character references these stay text everywhere: no markup, maths, emoji, link or mention.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)")


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda found: f"&#{ord(found[0])};", printable(text))


def render(report: ReportData, style: RenderOptions) -> str:
    """The verdict, the failures, then the tables: what a size limit cuts is what matters least."""
    title = escape(title_of(report))
    parts = (
        [f"## {escape(verdict_line(report))}", f"**{title}**"] if report.gates else [f"## {title}"]
    )
    if lead := conclusion(report):
        parts.insert(1, f"**{escape(lead)}**")
    notes = filter(None, [*report.display.notes, gate_sources(report)])
    parts.append(" ".join(f"{escape(note)}." for note in notes))
    for verdict in report.gates_worst_first:
        lines = (f"\n  - {escape(line)}" for line in check_lines(verdict, style))
        parts.append(f"- **{status_label(verdict)}** {escape(verdict.gate)}{''.join(lines)}")
    parts += [f"> **Warning:** {escape(warning.message)}" for warning in report.warnings]
    grids = [
        *choice_tables(report, style),
        *comparison_tables(report, style),
        *summary_tables(report),
        *interval_tables(report, style),
        *slice_tables(report, style),
        *explanation_tables(report, style),
        *class_tables(report, style),
    ]
    if report.confusion and report.confusion.cells:
        most = matrices.MOST_DRAWN if style.full else MOST_COLUMNS
        if len(matrices.occurring(report.confusion)) <= most:
            grids.append(matrices.matrix_table(report.confusion, style))
        else:
            grids.append(matrices.pairs_table(report.confusion))
    document = ("\n\n".join([*parts, *map(_table, grids)]) + "\n").encode()
    if len(document) <= MOST_BYTES:
        return document.decode()
    return document[: max(document.rfind(b"\n", 0, MOST_BYTES), 0)].decode() + CUT_NOTE


def refusal(message: str) -> str:
    """The file of a run that ended before its gates were judged."""
    return f"## The run was refused\n\n**{escape(message)}**\n"


def _table(grid: TextTable) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(map(escape, cells))} |"

    rule = ["---" if n < grid.text_columns else "---:" for n in range(len(grid.header))]
    lines = [line(grid.header), f"|{'|'.join(rule)}|", *map(line, grid.rows + grid.footer)]
    parts = [
        grid.title and f"**{escape(grid.title)}**",
        "\n".join(lines) if grid.rows else "",
        escape(grid.caption),
    ]
    return "\n\n".join(part for part in parts if part)
