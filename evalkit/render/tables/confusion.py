"""A confusion matrix as a grid, or, where that is too large, its most confused pairs.

A label is referred to by its position in `Confusion.labels`.
"""

from collections import Counter
from typing import NamedTuple

from evalkit.errors import rounded
from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import printable
from evalkit.render.tables.text_table import TextTable
from evalkit.report.data import Confusion

PAIRS_SHOWN = 10
BRIEF_PAIRS = 4  # in the terminal
MOST_DRAWN = 300  # classes; beyond this the grid is of no use to a person, even on request
EMPTY = "."
CAPTIONS = {
    "counts": "Rows are true classes, columns predicted; shaded by share of the row.",
    "rows": "Rows are true classes, columns predicted; each row adds up to 1.",
    "columns": "Rows are true classes, columns predicted; each column adds up to 1.",
}


class ConfusedPair(NamedTuple):
    """How often one class was taken for another."""

    truth: int
    predicted: int
    mistakes: int
    share: float  # of the true class


def background_of(confusion: Confusion) -> int | None:
    """The label that stands for "nothing there", if the matrix has one."""
    return len(confusion.labels) - 1 if confusion.background else None


def occurring(confusion: Confusion) -> list[int]:
    """The labels that have any count, in order. The background is listed even without one."""
    labels = {label for row, column, _ in confusion.cells for label in (row, column)}
    background = background_of(confusion)
    if labels and background is not None:
        labels.add(background)
    return sorted(labels)


def label_name(confusion: Confusion, label: int) -> str:
    """The name to show for a label."""
    if label == background_of(confusion):
        return "(background)"  # the brackets tell it from a class of that name
    return printable(confusion.labels[label])


def _row_totals(confusion: Confusion) -> Counter[int]:
    totals: Counter[int] = Counter()
    for row, _, count in confusion.cells:
        totals[row] += count
    return totals


def _column_totals(confusion: Confusion) -> Counter[int]:
    totals: Counter[int] = Counter()
    for _, column, count in confusion.cells:
        totals[column] += count
    return totals


def confused_pairs(confusion: Confusion) -> list[ConfusedPair]:
    """The cells of two different classes, by their share of the true class and then by count.

    Misses and false alarms are in the per-class table, and would crowd these out.
    """
    totals = _row_totals(confusion)
    background = background_of(confusion)
    pairs = [
        ConfusedPair(row, column, count, count / totals[row])
        for row, column, count in confusion.cells
        if row != column and background not in (row, column)
    ]
    return sorted(pairs, key=lambda pair: (-pair.share, -pair.mistakes))


def most_confused(confusion: Confusion, count: int) -> list[int]:
    """The given number of labels, starting with those of the most confused pairs."""
    labels = []
    for pair in confused_pairs(confusion):
        labels += [pair.truth, pair.predicted]
    for row, column, _ in confusion.cells:
        labels += [row, column]
    return list(dict.fromkeys(labels))[:count]


def dense_matrix(
    confusion: Confusion, labels: list[int], style: RenderOptions
) -> tuple[list[list[str]], list[list[float]]]:
    """The text of each cell among these labels, and its share of its whole row or column."""
    by_column = style.confusion == "columns"
    totals = _column_totals(confusion) if by_column else _row_totals(confusion)
    position = {label: n for n, label in enumerate(labels)}
    texts = [[EMPTY] * len(labels) for _ in labels]
    shares = [[0.0] * len(labels) for _ in labels]
    for row, column, count in confusion.cells:
        if row not in position or column not in position:
            continue
        share = count / totals[column if by_column else row]
        text = f"{count:,}" if style.confusion == "counts" else rounded(share, 2)
        texts[position[row]][position[column]] = text
        shares[position[row]][position[column]] = share
    return texts, shares


def matrix_table(confusion: Confusion, style: RenderOptions, numbered: bool = False) -> TextTable:
    """The whole matrix of the labels that occur.

    `numbered` heads the columns with short numbers, and puts those before the rows' names.
    """
    labels = occurring(confusion)
    texts, shares = dense_matrix(confusion, labels, style)
    row_names = [label_name(confusion, label) for label in labels]
    column_names = row_names
    if numbered:
        background = background_of(confusion)
        column_names = ["bg" if label == background else str(label) for label in labels]
        row_names = [
            name if name == number else f"{number} {name}"
            for number, name in zip(column_names, row_names, strict=True)
        ]
    return TextTable(
        confusion.title,
        ["", *column_names],
        [[name, *cells] for name, cells in zip(row_names, texts, strict=True)],
        text_columns=1,
        caption=CAPTIONS[style.confusion],
        shades=shares,
    )


def pairs_table(
    confusion: Confusion, caption: str | None = None, most: int = PAIRS_SHOWN
) -> TextTable:
    """The most confused pairs. By default, the caption says where to find the whole matrix."""
    rows = [
        [
            label_name(confusion, pair.truth),
            label_name(confusion, pair.predicted),
            f"{pair.mistakes:,}",
            rounded(pair.share),
        ]
        for pair in confused_pairs(confusion)[:most]
    ]
    if caption is None:
        caption = _too_large_caption(len(occurring(confusion)))
    content = "the most confused pairs" if rows else "no two classes are confused"
    header = ["True", "Predicted", "Count", "Of true"]
    return TextTable(f"{confusion.title}: {content}", header, rows, text_columns=2, caption=caption)


def _too_large_caption(size: int) -> str:
    problem = f"The {size:,} x {size:,} matrix does not fit here"
    if size <= MOST_DRAWN:
        return f"{problem}; --full draws it."
    return f"{problem}; -o report.json has it."
