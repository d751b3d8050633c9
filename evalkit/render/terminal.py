"""A report for the terminal. No number is ever cut: a table too wide continues below."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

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
    overall_status,
    status_label,
    verdict_line,
)
from evalkit.report.data import Confusion, ReportData
from evalkit.warning_codes import ReportWarning

GAP = 2
LEAST_NAME_WIDTH = 14
SHADE_GLYPHS = "░▒▓█"  # for terminals without colour, and pipes
RIGHT_SHADES = ("default", "white on color(22)", "white on color(28)", "black on color(34)")
WRONG_SHADES = ("red", "white on color(52)", "white on color(124)", "white on color(160)")
SHADE_STEPS = (0.1, 0.35, 0.7)
MARK_STYLES = {
    "FAIL": "bold red",
    "WARN": "bold yellow",
    "UNDECIDED": "bold yellow",
    "PASS": "bold green",
}


def renderables(
    report: ReportData, style: RenderOptions, console: Console
) -> Iterator[RenderableType]:
    """A choice or a comparison leads with its conclusion, and leaves the rest to --full."""
    lead = conclusion(report)
    if lead:
        if report.gates and not report.leaderboard:
            yield Text(verdict_line(report), MARK_STYLES[overall_status(report)])
        yield Text(lead, MARK_STYLES["FAIL"] if report.leaderboard and report.blocked else "bold")
        yield Text()
    yield Text(printable(title_of(report)), "bold")
    for note in report.display.notes:
        yield Text(printable(note), "dim")
    grids = choice_tables(report, style)
    if style.full or not lead:
        grids += [*summary_tables(report), *class_tables(report, style)]
        if report.confusion and report.confusion.cells:
            grids.append(_confusion_table(report.confusion, style, console))
    grids += interval_tables(report, style)
    if style.full or not report.leaderboard:
        grids += comparison_tables(report, style, brief=not style.full)
    grids += [*slice_tables(report, style), *explanation_tables(report, style)]
    for grid in grids:
        yield Text()
        if grid.title:
            yield Text(grid.title, "bold")
        if grid.rows:
            yield from _tables(grid, console)
        if grid.caption:
            yield Text(grid.caption, "dim")
    if lead and not style.full:
        yield Text()
        yield Text("--full adds all tables of the model.", "dim")


def warning_text(warning: ReportWarning) -> Text:
    return Text.assemble(
        (f"warning [{printable(warning.code)}]: ", "bold yellow"), printable(warning.message)
    )


def verdicts(report: ReportData, style: RenderOptions) -> Iterator[RenderableType]:
    from rich.table import Table

    labels = [status_label(verdict) for verdict in report.gates]
    yield Text()
    yield Text(verdict_line(report), MARK_STYLES[overall_status(report)])
    if sources := gate_sources(report):
        yield Text(sources, "dim")
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for label, verdict in zip(labels, report.gates, strict=True):
        table.add_row(Text(label, MARK_STYLES[label]), Text(printable(verdict.gate), "bold"))
        for line in check_lines(verdict, style):
            table.add_row("", Text(printable(line)))
    yield table


def _confusion_table(confusion: Confusion, style: RenderOptions, console: Console) -> TextTable:
    size = len(matrices.occurring(confusion))
    if size <= (matrices.MOST_DRAWN if style.full else console.width // 3):
        for numbered in (False, True):
            grid = matrices.matrix_table(confusion, style, numbered)
            if console.no_color or console.color_system is None:
                _shade_with_glyphs(grid, console)
            if len(_layout(grid, console.width)[1]) == 1:
                return grid
        if style.full:
            return grid
    return matrices.pairs_table(confusion)


def _shade(share: float) -> int:
    return sum(share >= step for step in SHADE_STEPS)


def _shade_with_glyphs(grid: TextTable, console: Console) -> None:
    glyphs = " -+#" if console.options.ascii_only else SHADE_GLYPHS
    for row, shares in zip(grid.rows, grid.shades, strict=True):
        row[1:] = [
            (glyphs[_shade(share)] if share else "") + text
            for text, share in zip(row[1:], shares, strict=True)
        ]


def _gap(grid: TextTable) -> int:
    return 1 if grid.shades or grid.tight else GAP


def _layout(grid: TextTable, room: int) -> tuple[list[int], list[list[int]]]:
    """The width of each column, and the columns of each panel that fits the room."""
    gap, texts, count = _gap(grid), grid.text_columns, len(grid.header)
    body = [max(map(cell_len, column)) for column in zip(*grid.rows, *grid.footer, strict=True)]

    def excess() -> int:
        return sum(widths) + gap * (count - 1) - room

    widths = [max(width, cell_len(name), 1) for width, name in zip(body, grid.header, strict=True)]
    if excess() > 0 and not grid.shades:  # let the headings wrap
        words = [max(map(cell_len, name.split()), default=1) for name in grid.header]
        widths = list(map(max, body, words))
    while texts and excess() > 0:  # then the names
        widest = max(range(texts), key=widths.__getitem__)
        if widths[widest] <= LEAST_NAME_WIDTH:
            break
        widths[widest] = max(widths[widest] - max(excess() // texts, 1), LEAST_NAME_WIDTH)

    panels = [list(range(texts))]
    for column in range(texts, count):
        used = sum(widths[n] + gap for n in panels[-1])
        if used + widths[column] > room and len(panels[-1]) > texts:
            panels.append(list(range(texts)))
        panels[-1].append(column)
    return widths, panels


def _tables(grid: TextTable, console: Console) -> Iterator[RenderableType]:
    """Drawn line by line: `rich.Table` would measure every cell again, for a tenth of a run."""
    widths, panels = _layout(grid, console.width)
    for number, panel in enumerate(panels):
        if number:
            yield Text()
        # One space parts the columns; the rest of the gap is part of the width.
        first_number = panel[min(grid.text_columns, len(panel) - 1)]
        room = {n: widths[n] + (0 if n == first_number else _gap(grid) - 1) for n in panel}
        stroke = "-" if console.options.ascii_only else "─"
        rule = Segment(stroke * (sum(room.values()) + len(room) - 1), console.get_style("dim"))
        segments = []
        for row, cells in enumerate([grid.header, *grid.rows, *grid.footer], start=-1):
            if row in (0, len(grid.rows)):
                segments += [rule, Segment.line()]
            segments += _row_segments(grid, row, cells, room, console)
        yield Segments(segments)


def _row_segments(
    grid: TextTable, row: int, cells: list[str], room: dict[int, int], console: Console
) -> Iterator[Segment]:
    """Row -1 is the header, whose cells stand on their last line; others hang from their first."""
    wrapped = {column: _wrapped(cells[column], width, console) for column, width in room.items()}
    height = max(map(len, wrapped.values()))
    for line in range(height):
        for place, (column, lines) in enumerate(wrapped.items()):
            own = line - (height - len(lines) if row < 0 else 0)
            text = lines[own] if 0 <= own < len(lines) else ""
            padding = " " * (room[column] - cell_len(text))
            style = _cell_style(grid, row, column)
            if place:
                yield Segment(" ")
            yield Segment(
                text + padding if column < grid.text_columns else padding + text,
                console.get_style(style) if style else None,
            )
        yield Segment.line()


def _wrapped(text: str, width: int, console: Console) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    return [line.plain.rstrip() for line in Text(text).wrap(console, width, overflow="fold")]


def _cell_style(grid: TextTable, row: int, column: int) -> str:
    if not grid.shades or column == 0 or row < 0:
        return ""
    share = grid.shades[row][column - 1]
    return (RIGHT_SHADES if row == column - 1 else WRONG_SHADES)[_shade(share)] if share else "dim"
