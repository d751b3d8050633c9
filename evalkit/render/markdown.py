"""A report as GitHub-flavoured Markdown."""

import re

from evalkit.core.report import Report
from evalkit.render import confusion as matrices
from evalkit.render.grids import Grid, Style, class_grids, printable, summary_grids

MOST_COLUMNS = 16
# As character references these stay text everywhere: no markup, maths, emoji, link or mention.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)")


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda found: f"&#{ord(found[0])};", printable(text))


def render(report: Report, style: Style) -> str:
    parts = [f"## {escape(report.display.title)}"]
    parts.append(" ".join(f"{escape(note)}." for note in report.display.notes))
    parts += [f"> **Warning:** {escape(notice.message)}" for notice in report.warnings]
    grids = [*summary_grids(report), *class_grids(report, style)]
    if report.confusion and report.confusion.cells:
        most = matrices.MOST_DRAWN if style.full else MOST_COLUMNS
        if len(matrices.occurring(report.confusion)) <= most:
            grids.append(matrices.matrix_grid(report.confusion, style))
        else:
            grids.append(matrices.pairs_grid(report.confusion))
    return "\n\n".join([*parts, *map(_table, grids)]) + "\n"


def _table(grid: Grid) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(map(escape, cells))} |"

    rule = ["---" if n < grid.text_columns else "---:" for n in range(len(grid.header))]
    lines = [line(grid.header), f"|{'|'.join(rule)}|", *map(line, grid.rows + grid.footer)]
    parts = [grid.title and f"**{escape(grid.title)}**", "\n".join(lines), escape(grid.caption)]
    return "\n\n".join(part for part in parts if part)
