"""A confusion matrix as a grid, or, where that is too large, its most confused pairs."""

from collections import Counter

from evalkit.errors import rounded
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import TextTable, printable
from evalkit.report.data import Confusion

PAIRS_SHOWN = 10
MOST_DRAWN = 300  # classes; beyond this the grid is of no use to a person, even on request
EMPTY = "."
READINGS = {
    "counts": "Rows are true classes, columns predicted; shaded by share of the row.",
    "rows": "Rows are true classes, columns predicted; each row adds up to 1.",
    "columns": "Rows are true classes, columns predicted; each column adds up to 1.",
}


def occurring(confusion: Confusion) -> list[int]:
    used = {n for row, column, _ in confusion.cells for n in (row, column)}
    return sorted(used | {len(confusion.labels) - 1} if confusion.background and used else used)


def name(confusion: Confusion, n: int) -> str:
    if confusion.background and n == len(confusion.labels) - 1:
        return "(background)"  # the brackets tell it from a class of that name
    return printable(confusion.labels[n])


def totals(confusion: Confusion, axis: int) -> Counter[int]:
    sums: Counter[int] = Counter()
    for entry in confusion.cells:
        sums[entry[axis]] += entry[2]
    return sums


def cell_text(count: int, share: float, style: RenderOptions) -> str:
    return f"{count:,}" if style.confusion == "counts" else rounded(share, 2)


def confused_pairs(confusion: Confusion) -> list[tuple[int, int, int]]:
    """The cells of two different classes, by their share of the true class and then by count.

    Misses and false alarms are in the per-class table, and would crowd these out.
    """
    sums = totals(confusion, 0)
    background = len(confusion.labels) - 1 if confusion.background else None
    mistakes = (e for e in confusion.cells if e[0] != e[1] and background not in e[:2])
    return sorted(mistakes, key=lambda entry: (-entry[2] / sums[entry[0]], -entry[2]))


def most_confused(confusion: Confusion, count: int) -> list[int]:
    """The given number of classes, starting with the most confused pairs."""
    ordered = [*confused_pairs(confusion), *confusion.cells]
    return list(dict.fromkeys(n for entry in ordered for n in entry[:2]))[:count]


def matrix_table(confusion: Confusion, style: RenderOptions, numbered: bool = False) -> TextTable:
    """`numbered` heads the columns with short numbers, and puts those before the rows' names."""
    used = occurring(confusion)
    axis = int(style.confusion == "columns")
    sums = totals(confusion, axis)
    position = {n: place for place, n in enumerate(used)}
    rows = [[EMPTY] * len(used) for _ in used]
    shades = [[0.0] * len(used) for _ in used]
    for entry in confusion.cells:
        row, column, count = entry
        share = count / sums[entry[axis]]
        text = cell_text(count, share, style)
        rows[position[row]][position[column]], shades[position[row]][position[column]] = text, share
    header = names = [name(confusion, n) for n in used]
    if numbered:
        header = [
            "bg" if confusion.background and n == len(confusion.labels) - 1 else str(n)
            for n in used
        ]
        names = [
            label if label == key else f"{key} {label}"
            for key, label in zip(header, names, strict=True)
        ]
    named = [[label, *row] for label, row in zip(names, rows, strict=True)]
    return TextTable(
        confusion.title, ["", *header], named, 1, [], READINGS[style.confusion], shades
    )


def pairs_table(
    confusion: Confusion, caption: str | None = None, most: int = PAIRS_SHOWN
) -> TextTable:
    sums = totals(confusion, 0)
    rows = [
        [
            name(confusion, row),
            name(confusion, column),
            f"{count:,}",
            rounded(count / sums[row]),
        ]
        for row, column, count in confused_pairs(confusion)[:most]
    ]
    size = len(occurring(confusion))
    rest = (
        "--full draws it, and -o report.json has it"
        if size <= MOST_DRAWN
        else "-o report.json has it"
    )
    if caption is None:
        caption = f"The {size:,} x {size:,} matrix does not fit here; {rest}."
    title = (
        f"{confusion.title}: {'the most confused pairs' if rows else 'no two classes are confused'}"
    )
    return TextTable(title, ["True", "Predicted", "Count", "Of true"], rows, 2, [], caption)
