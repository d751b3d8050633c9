"""Laying out a table in the terminal. No number is ever cut: a table too wide continues below.

Tables are drawn line by line, because `rich.Table` would measure every cell again. That takes a
tenth of a whole run.
"""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

from evalkit.render.tables.text_table import TextTable
from evalkit.render.wrapping import is_file_name, wrapped

LEAST_NAME_WIDTH = 14
HEADER_ROW = -1

# A cell of a confusion matrix has one of four shades, by how many of these steps its share reaches.
SHADE_STEPS = (0.1, 0.35, 0.7)
RIGHT_SHADES = ("default", "white on color(22)", "white on color(28)", "black on color(34)")
WRONG_SHADES = ("red", "white on color(52)", "white on color(124)", "white on color(160)")
SHADE_GLYPHS = "░▒▓█"
ASCII_SHADE_GLYPHS = " -+#"


def draw_table(table: TextTable, console: Console) -> Iterator[RenderableType]:
    """The table's header and rows, in as many panels as the console's width needs."""
    widths = _column_widths(table, console.width)
    for number, columns in enumerate(_panels(table, widths, console.width)):
        if number > 0:
            yield Text()
        yield _draw_panel(table, _padded_widths(table, widths, columns), console)


def fits(table: TextTable, room: int) -> bool:
    """Whether the table can be drawn as one panel in a console of this width."""
    return len(_panels(table, _column_widths(table, room), room)) == 1


def shade_with_glyphs(table: TextTable, console: Console) -> None:
    """Put a glyph before each shaded cell, for a pipe or a terminal that has no colours."""
    glyphs = ASCII_SHADE_GLYPHS if console.options.ascii_only else SHADE_GLYPHS
    for row, shares in zip(table.rows, table.shades, strict=True):
        for column, share in enumerate(shares, start=1):
            if share:
                row[column] = glyphs[_shade(share)] + row[column]


def _shade(share: float) -> int:
    return sum(share >= step for step in SHADE_STEPS)


def _gap(table: TextTable) -> int:
    """The number of spaces between two columns."""
    return 1 if table.shades or table.tight else 2


def _excess(table: TextTable, widths: list[int], room: int) -> int:
    """By how many characters the table is too wide."""
    return sum(widths) + _gap(table) * (len(widths) - 1) - room


def _column_widths(table: TextTable, room: int) -> list[int]:
    """The width of each column. To fit the room, first the headings wrap, and then the names."""
    columns = zip(*table.rows, *table.footer, strict=True)
    body_widths = [max(map(cell_len, cells)) for cells in columns]
    widths = [
        max(body_width, cell_len(heading), 1)
        for body_width, heading in zip(body_widths, table.header, strict=True)
    ]
    if _excess(table, widths, room) > 0 and not table.shades:
        longest_words = [max(map(cell_len, heading.split()), default=1) for heading in table.header]
        widths = list(map(max, body_widths, longest_words))

    if _excess(table, widths, room) <= 0:
        return widths
    if table.text_columns and any(is_file_name(row[0]) for row in table.rows):
        # File names that take lines of their own leave the room to the other columns.
        spare = widths[0] - _excess(table, widths, room)
        fitting = [cell_len(row[0]) for row in table.rows if cell_len(row[0]) <= spare]
        widths[0] = max([cell_len(table.header[0]), 1, *fitting])
    least_widths = [_least_width(table, column) for column in range(table.text_columns)]
    while _excess(table, widths, room) > 0:
        narrowable = [n for n, least in enumerate(least_widths) if widths[n] > least]
        if not narrowable:
            break
        widest = max(narrowable, key=lambda column: widths[column])
        cut = max(_excess(table, widths, room) // len(narrowable), 1)
        widths[widest] = max(widths[widest] - cut, least_widths[widest])
    return widths


def _least_width(table: TextTable, column: int) -> int:
    """How narrow a column of text may get. A long name in the first column has its own line."""
    if column == 0:
        return LEAST_NAME_WIDTH
    file_names = [row[column] for row in table.rows if is_file_name(row[column])]
    return max([LEAST_NAME_WIDTH, *map(cell_len, file_names)])


def _panels(table: TextTable, widths: list[int], room: int) -> list[list[int]]:
    """The columns of each panel. Every panel repeats the columns of text."""
    gap = _gap(table)
    text_columns = range(table.text_columns)
    panels = [list(text_columns)]
    for column in range(table.text_columns, len(widths)):
        used = sum(widths[earlier] + gap for earlier in panels[-1])
        has_numbers = len(panels[-1]) > table.text_columns
        if has_numbers and used + widths[column] > room:
            panels.append(list(text_columns))
        panels[-1].append(column)
    return panels


def _padded_widths(table: TextTable, widths: list[int], columns: list[int]) -> dict[int, int]:
    """The width of each column of a panel, with its part of the gap.

    One space is drawn between columns, and the rest of the gap pads the cells. The first column of
    numbers needs none, since the text on its left is padded on the right.
    """
    padded = {column: widths[column] + _gap(table) - 1 for column in columns}
    unpadded = columns[min(table.text_columns, len(columns) - 1)]
    padded[unpadded] = widths[unpadded]
    return padded


def _draw_panel(table: TextTable, widths: dict[int, int], console: Console) -> Segments:
    stroke = "-" if console.options.ascii_only else "─"
    panel_width = sum(widths.values()) + len(widths) - 1
    rule = Segment(stroke * panel_width, console.get_style("dim"))
    segments = []
    for row, cells in enumerate([table.header, *table.rows, *table.footer], start=HEADER_ROW):
        if row in (0, len(table.rows)):  # below the header, and above the footer
            segments += [rule, Segment.line()]
        segments += _row_segments(table, row, cells, widths, console)
    return Segments(segments)


def _row_segments(
    table: TextTable, row: int, cells: list[str], widths: dict[int, int], console: Console
) -> Iterator[Segment]:
    """One row, on several lines if a cell wraps. Headings align at the bottom, cells at the top.

    A name that is too long for the first column stands whole, above the rest of its row.
    """
    name = cells[0]
    if row != HEADER_ROW and table.text_columns and cell_len(name) > widths[0]:
        for text in [name] if is_file_name(name) else wrapped(name, console.width):
            yield Segment(text)
            yield Segment.line()
        cells = ["", *cells[1:]]

    lines_of = {column: wrapped(cells[column], width) for column, width in widths.items()}
    height = max(map(len, lines_of.values()))
    for column, lines in lines_of.items():
        blanks = [""] * (height - len(lines))
        if row == HEADER_ROW:
            lines_of[column] = blanks + lines
        else:
            lines_of[column] = lines + blanks

    for line in range(height):
        for place, (column, lines) in enumerate(lines_of.items()):
            if place > 0:
                yield Segment(" ")
            text = lines[line]
            padding = " " * (widths[column] - cell_len(text))
            aligned = text + padding if column < table.text_columns else padding + text
            style = _cell_style(table, row, column)
            yield Segment(aligned, console.get_style(style) if style else None)
        yield Segment.line()


def _cell_style(table: TextTable, row: int, column: int) -> str:
    """Green on the diagonal of a confusion matrix and red off it. Other tables have no style."""
    if not table.shades or column == 0 or row == HEADER_ROW:
        return ""
    predicted = column - 1  # the first column holds the names
    share = table.shades[row][predicted]
    if not share:
        return "dim"
    shades = RIGHT_SHADES if row == predicted else WRONG_SHADES
    return shades[_shade(share)]
