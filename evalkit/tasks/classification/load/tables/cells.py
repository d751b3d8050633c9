"""The cells of the chosen columns, as one side's values."""

import re
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.compute.score_kinds import RANGE_TOLERANCE, within_unit_range
from evalkit.io.tables import cells
from evalkit.io.tables.table import DataTable, TableColumn
from evalkit.tasks.classification.load.tables.names import (
    MODEL_DECISION,
    PERCENT_SIGN,
    SCORE_PREFIX,
    SCORE_SUFFIX,
    TRUE_PREFIX,
)
from evalkit.tasks.classification.load.values import ExampleValues

FEW_ROWS = 3  # whose scores may all descend by chance


def with_lists(column: TableColumn) -> TableColumn:
    """Text such as [1 2] as lists, and a Hugging Face pipeline's lists as a score for each name."""
    if str(column.first)[:1] == "[" and not column.is_nested:
        column = TableColumn(list(map(cells.unpacked, column.cells)))
    if not (column.is_nested and all(map(_is_ranking, column.cells))):
        return column
    scores = [{str(item["label"]): item["score"] for item in cell} for cell in column.cells]
    if len(scores[0]) > 1 and all(own.keys() == scores[0].keys() for own in scores):
        return TableColumn(scores)
    return TableColumn([cell[0]["label"] for cell in column.cells])  # only the top few, in order


def _is_ranking(cell: Any) -> bool:
    is_list = isinstance(cell, list) and bool(cell)
    return is_list and all(
        isinstance(item, dict) and {"label", "score"} <= item.keys() for item in cell
    )


def top_ranked(column: TableColumn) -> TableColumn:
    """The top class from each of timm's top-k lists."""
    return TableColumn([c[0] if isinstance(c, list) and c else c for c in column.cells])


def _listed(column: TableColumn) -> list[list[str]] | None:
    """Lists of classes, as text. None for other cells, and for rows of scores or of 0 and 1."""
    lists = column.cells
    if not column.is_nested or not all(isinstance(cell, list) for cell in lists):
        return None
    items = [item for cell in lists for item in cell]
    are_indices = len(set(map(len, lists))) > 1 and all(
        isinstance(i, int | float) and i % 1 == 0 for i in items
    )
    if not (are_indices or all(isinstance(item, str) for item in items)):
        return None
    return [[f"{item:.0f}" if are_indices else item for item in cell] for cell in lists]


def read_values(
    table: DataTable,
    side: ExampleValues,
    chosen: dict[str, TableColumn],
    *,
    truth: bool,
    multilabel: bool,
) -> ExampleValues:
    """`side` has the ids. The result has the values too, and the classes that the columns name."""
    names, columns = list(chosen) if table.names else [], list(chosen.values())
    if len(columns) == 1 and (listed := _listed(columns[0])):
        if not multilabel and any(len(set(cell)) < len(cell) for cell in listed):
            return _tokens(table, side, listed)
        if multilabel and not any(
            isinstance(item, str) for cell in columns[0].cells for item in cell
        ):
            return replace(side, values=np.array(["|".join(cell) for cell in listed]))
    if len(columns) == 1 and columns[0].is_nested:
        first = columns[0].cells[0]
        side = replace(
            side, lists_names=isinstance(first, list) and all(isinstance(i, str) for i in first)
        )
        names, lists = cells.unnested(table, columns[0].cells)
        if isinstance(first, dict) and _are_listed_by_score(columns[0].cells):
            names, lists, has_numbers = _in_fixed_order(names, lists)
            side = replace(side, is_by_score=not has_numbers)
        columns = list(map(TableColumn, lists))
    elif len(columns) == 1 and (multilabel or str(columns[0].first).endswith("%")):
        texts = cells.texts(table, columns[0], may_be_empty=multilabel)
        if multilabel or truth:  # tags, and classes such as 10%, can look like numbers
            return replace(side, values=texts, columns=names or None)
        side = replace(side, names=texts)
    values = [cells.vector(table, column, len(columns) > 1) for column in columns]
    array = values[0] if len(values) == 1 and not side.lists_names else np.stack(values, axis=1)
    if truth:
        return replace(side, values=array, columns=[TRUE_PREFIX.sub("", n) for n in names] or None)
    return _as_scores(replace(side, values=array), names)


def _are_listed_by_score(rows: list[dict[Any, Any]]) -> bool:
    """As a Hugging Face pipeline lists them. The first row's order is then not the model's."""
    if any(list(row) != list(rows[0]) for row in rows):
        return True
    scores = (list(row.values()) for row in rows)
    return len(rows) > FEW_ROWS and all(
        all(isinstance(score, float) for score in own) and own == sorted(own, reverse=True)
        for own in scores
    )


def _in_fixed_order(
    names: list[str], columns: list[list[Any]]
) -> tuple[list[str], list[list[Any]], bool]:
    """Sorted by name; and whether the names say their numbers, as LABEL_0 and LABEL_1 do."""
    unnamed = [f"LABEL_{n}" for n in range(len(names))]
    order = unnamed if set(names) == set(unnamed) else sorted(names)
    by_name = dict(zip(names, columns, strict=True))
    return order, [by_name[name] for name in order], order == unnamed


def _tokens(table: DataTable, side: ExampleValues, sequences: list[list[str]]) -> ExampleValues:
    """Lists that repeat a class are read as one class for each token, not as sets of tags."""
    keys = side.ids or list(map(str, range(len(sequences))))
    ids = [f"{key}#{n}" for key, own in zip(keys, sequences, strict=True) for n in range(len(own))]
    flat = TableColumn([token for own in sequences for token in own])
    return replace(
        side, values=cells.vector(replace(table, lines=None), flat, False), ids=ids, index=None
    )


def _as_scores(side: ExampleValues, headings: list[str]) -> ExampleValues:
    values, names = side.values, [PERCENT_SIGN.sub("", name) for name in headings]
    if all(matches := [SCORE_PREFIX.fullmatch(name) for name in names]):
        names = [match[2] or match[3] for match in matches if match]
    elif len(names) > 1 and all(
        matches := [SCORE_SUFFIX.fullmatch(n) or MODEL_DECISION.fullmatch(n) for n in names]
    ):
        names = [match[1] or match[2] for match in matches if match]
    are_rates = (
        headings
        and not side.is_text
        and all(re.search("(?i)prob|conf|%", name) for name in headings)
    )
    if are_rates and values.min() >= 0 and 1 + RANGE_TOLERANCE < values.max() <= 100:
        side = replace(
            side, values=values / 100, source=f"{side.source or headings[0]}, in percent"
        )
    if names == ["0"] and headings != ["0"] and side.values.dtype.kind == "f":  # prob_0 alone
        own = side.values
        side = replace(side, values=1 - own if within_unit_range(own.min(), own.max()) else -own)
    return replace(side, columns=names or None)
