"""A report as GitHub-flavoured Markdown."""

from evalkit.render.markdown_text import code, inline, paragraph
from evalkit.render.options import RenderOptions
from evalkit.render.tables import confusion as matrices
from evalkit.render.tables.lead import lead_sentences
from evalkit.render.tables.outline import asked_tables, standard_tables
from evalkit.render.tables.summary import notes_of, title_of
from evalkit.render.tables.text_table import TextTable
from evalkit.render.tables.verdicts import check_lines, gate_sources, status_label, verdict_line
from evalkit.report.data import Confusion, ReportData
from evalkit.report.statistics import Verdict

LARGEST_MATRIX = 16  # classes, without --full
WIDEST_PADDING = 40  # a longer cell sticks out, so that one long name does not swell every row
LEAST_COLUMN_WIDTH = 4
MOST_BYTES = 65_000  # a pull request comment holds 65,536 characters
CUT_NOTE = "\n\nCut here to fit a pull request comment; the JSON report has everything.\n"


def render(report: ReportData, style: RenderOptions) -> str:
    """The verdict, the answer, the failures, and the tables. A long report is cut at the end."""
    blocks = _heading(report, style)
    blocks += [_gate(verdict, style) for verdict in report.gates_worst_first]
    blocks += [f"> **Warning:** {inline(warning.message)}" for warning in report.warnings]
    tables = [*asked_tables(report, style, brief=False), *standard_tables(report, style)]
    if report.confusion and report.confusion.cells:
        tables.append(_confusion_table(report.confusion, style))
    blocks += [table_text(table) for table in tables]
    return _cut_to_fit("\n\n".join(blocks) + "\n")


def refusal(message: str) -> str:
    """The file of a run that ended before its gates were judged."""
    return f"## The run was refused\n\n{_bold(message)}\n"


def table_text(table: TextTable) -> str:
    """A table with its title and its caption. Its columns line up in the plain text too."""
    blocks = []
    if table.title:
        blocks.append(_bold(table.title))
    if table.rows:
        blocks.append("\n".join(_grid_lines(table)))
    if table.caption:
        blocks.append(paragraph(table.caption))
    return "\n\n".join(blocks)


def _bold(text: str) -> str:
    return f"**{inline(text.strip())}**"


def _heading(report: ReportData, style: RenderOptions) -> list[str]:
    """The verdict heads a report that has gates, and the title heads any other."""
    title = title_of(report)
    headline = verdict_line(report) if report.gates else title
    blocks = [f"## {inline(headline)}"]
    lead = lead_sentences(report)
    if lead:
        blocks.append(" ".join([_bold(lead[0]), *map(inline, lead[1:])]))
    if report.gates:
        blocks.append(_bold(title))
    notes = [*notes_of(report, style), gate_sources(report)]
    blocks.append(paragraph(" ".join(f"{note}." for note in notes if note)))
    return blocks


def _gate(verdict: Verdict, style: RenderOptions) -> str:
    lines = [f"- **{status_label(verdict)}** {code(verdict.gate)}"]
    lines += [f"  - {paragraph(line)}" for line in check_lines(verdict, style)]
    return "\n".join(lines)


def _confusion_table(confusion: Confusion, style: RenderOptions) -> TextTable:
    most_classes = matrices.MOST_DRAWN if style.full else LARGEST_MATRIX
    if len(matrices.occurring(confusion)) <= most_classes:
        return matrices.matrix_table(confusion, style)
    return matrices.pairs_table(confusion)


def _grid_lines(table: TextTable) -> list[str]:
    rows = [list(map(inline, cells)) for cells in [table.header, *table.rows, *table.footer]]
    columns = []
    for position, cells in enumerate(zip(*rows, strict=True)):
        width = min(max(LEAST_COLUMN_WIDTH, *map(len, cells)), WIDEST_PADDING)
        if position < table.text_columns:
            padded = [text.ljust(width) for text in cells]
            rule = "-" * width
        else:
            padded = [text.rjust(width) for text in cells]
            rule = "-" * (width - 1) + ":"
        columns.append([padded[0], rule, *padded[1:]])
    return [f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True)]


def _cut_to_fit(document: str) -> str:
    encoded = document.encode()
    if len(encoded) <= MOST_BYTES:
        return document
    whole_lines, _, _ = encoded[:MOST_BYTES].rpartition(b"\n")
    return whole_lines.decode() + CUT_NOTE
