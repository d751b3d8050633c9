"""A table of text cells, which the terminal, Markdown and the page each lay out in their way."""

from msgspec import Struct
from msgspec.structs import replace

from evalkit.render.tables.metrics import UNDEFINED, cell, printable
from evalkit.report.data import Table
from evalkit.report.statistics import ClassId


class TextTable(Struct):
    """A table whose cells are formatted already, and safe to print."""

    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 0  # this many columns on the left hold text; the rest hold numbers
    footer: list[list[str]] = []
    caption: str = ""
    shades: list[list[float]] = []  # from 0 to 1, for the number cells of a confusion matrix
    tight: bool = False  # one space between columns, where two would not fit
    classes: list[list[ClassId]] = []  # for each row, the classes that its first cells name


def as_text_table(
    table: Table, most: int | None = None, rest: str = "--full shows all"
) -> TextTable:
    """A report's table as text, cut to `most` rows. `rest` says where to find the other rows."""
    title = printable(table.title)
    header = [printable(column.label) for column in table.columns]
    rows = [
        [cell(row[column.name], column) for column in table.columns] for row in table.rows[:most]
    ]
    if table.sideways:
        turned = [list(cells) for cells in zip(header, *rows, strict=True)]
        return TextTable(title, turned[0], turned[1:], text_columns=1)

    caption = printable(table.note)
    if len(rows) < len(table.rows):
        if table.role == "examples":
            rest = "--errors-csv FILE saves them"
        caption = f"{len(rows):,} of {len(table.rows):,}; {rest}. {caption}".strip()
    return TextTable(title, header, rows, _leading_text_columns(table), caption=caption)


def _leading_text_columns(table: Table) -> int:
    for position, column in enumerate(table.columns):
        if column.unit != "text":
            return position
    return len(table.columns)


def without_empty_columns(
    header: list[str], rows: list[list[str]]
) -> tuple[list[str], list[list[str]]]:
    """The header and the rows without the columns in which every cell is empty."""
    used = [n for n in range(len(header)) if any(row[n] for row in rows)]
    return [header[n] for n in used], [[row[n] for n in used] for row in rows]


def without_undefined_columns(table: TextTable) -> TextTable:
    """The table without the columns in which no row has a value, unless that is all of them."""
    rows = table.rows + table.footer
    blank = ("", UNDEFINED)
    used = [n for n in range(len(table.header)) if any(row[n] not in blank for row in rows)]
    if not used:
        return table
    return replace(
        table,
        header=[table.header[n] for n in used],
        rows=[[row[n] for n in used] for row in table.rows],
        footer=[[row[n] for n in used] for row in table.footer],
        text_columns=sum(n < table.text_columns for n in used),
    )


def shortened_caption(shown: int, total: int) -> str:
    """The caption of a table that leaves out some rows, or "" if it has them all."""
    if shown == total:
        return ""
    return f"{shown} of {total:,}; --full shows all."
