"""The cells of the chosen columns, as one side's values."""

import re
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.compute.score_kinds import RANGE_TOLERANCE, within_unit_range
from evalkit.io.tables import cells
from evalkit.io.tables.names_by_row import NamesByRow
from evalkit.io.tables.table import DataTable, TableColumn
from evalkit.tasks.classification.load.tables.headings import (
    MODEL_DECISION,
    PERCENT_SIGN,
    SCORE_PREFIX,
    SCORE_SUFFIX,
    TRUE_PREFIX,
)
from evalkit.tasks.classification.load.values import ExampleValues, are_ranked_labels, index_names

FEW_ROWS = 3  # in so few, all scores may descend by chance
MAY_BE_PERCENT = re.compile("prob|conf|%", re.IGNORECASE)  # in a heading


def with_lists(column: TableColumn) -> TableColumn:
    """Read text such as [1 2] as lists, and a Hugging Face pipeline's lists as scores by name."""
    if str(column.first)[:1] == "[" and not column.is_nested:
        column = TableColumn(list(map(cells.unpacked, column.cells)))
    if not (column.is_nested and all(map(_is_pipeline_ranking, column.cells))):
        return column
    rows = [{str(item["label"]): item["score"] for item in cell} for cell in column.cells]
    if len(rows[0]) > 1 and all(row.keys() == rows[0].keys() for row in rows):
        return TableColumn(rows)
    return TableColumn([cell[0]["label"] for cell in column.cells])  # it lists only the top few


def with_zero_shot_scores(table: DataTable) -> DataTable:
    """Join the parallel `labels` and `scores` of Hugging Face's zero-shot pipeline in one column.

    Each row lists its best class first, so a score's position does not say which class it is for.
    """
    names = table.names or []
    if "labels" not in names or "scores" not in names:
        return table
    columns = dict(zip(names, table.columns, strict=True))
    if not columns["labels"].is_nested:
        return table
    rows = list(zip(columns.pop("labels").cells, columns["scores"].cells, strict=True))
    if not all(are_ranked_labels(labels, scores) for labels, scores in rows):
        return table
    rankings = [
        [{"label": label, "score": score} for label, score in zip(*row, strict=True)]
        for row in rows
    ]
    columns["scores"] = with_lists(TableColumn(rankings))
    return replace(table, names=list(columns), columns=list(columns.values()))


def _is_pipeline_ranking(cell: Any) -> bool:
    if not isinstance(cell, list) or not cell:
        return False
    return all(isinstance(item, dict) and {"label", "score"} <= item.keys() for item in cell)


def top_ranked(column: TableColumn) -> TableColumn:
    """Return the top class from each of timm's top-k lists. Other cells stay as they are."""
    return TableColumn([c[0] if isinstance(c, list) and c else c for c in column.cells])


def read_values(
    table: DataTable,
    side: ExampleValues,
    chosen: dict[str, TableColumn],
    *,
    is_truth: bool,
    multilabel: bool,
) -> ExampleValues:
    """Return `side` with the values of the `chosen` columns, and the classes that they name."""
    headings = list(chosen) if table.names else []
    columns = list(chosen.values())
    first = columns[0]
    if len(columns) == 1 and first.is_nested:
        listed = _read_class_lists(table, side, first, multilabel)
        if listed is not None:
            return listed
        side, headings, columns = _spread_into_columns(table, side, first)
    elif len(columns) == 1 and (multilabel or str(first.first).endswith("%")):
        texts = cells.texts(table, first, may_be_empty=multilabel)
        if multilabel or is_truth:  # tags, and classes such as 10%, can look like numbers
            return replace(side, values=texts, columns=headings or None)
        side = replace(side, as_names=texts)

    if len(columns) == 1 and not side.lists_names:
        values = cells.numbers_or_names(table, columns[0], numeric=False)
        if isinstance(values, NamesByRow):
            side = replace(side, values=values.values, known_names=values)
        else:
            side = replace(side, values=values)
    else:
        side = replace(side, values=cells.matrix(table, columns))
    if is_truth:
        classes = [TRUE_PREFIX.sub("", heading) for heading in headings]
        return replace(side, columns=classes or None)
    return _as_scores(side, headings)


def _read_class_lists(
    table: DataTable, side: ExampleValues, column: TableColumn, multilabel: bool
) -> ExampleValues | None:
    """Read lists that hold a class for each token, or the indices of tags. Others give None."""
    lists = _class_lists(column)
    if not lists:
        return None
    if not multilabel:
        repeats_a_class = any(len(set(classes)) < len(classes) for classes in lists)
        return _read_tokens(table, side, lists) if repeats_a_class else None
    if any(isinstance(item, str) for cell in column.cells for item in cell):
        return None
    return replace(side, values=np.array(["|".join(indices) for indices in lists]))


def _class_lists(column: TableColumn) -> list[list[str]] | None:
    """Return lists of classes as text; None for other cells, such as rows of scores."""
    lists = column.cells
    if not all(isinstance(cell, list) for cell in lists):
        return None
    items = [item for cell in lists for item in cell]
    differ_in_length = len(set(map(len, lists))) > 1
    if differ_in_length and all(isinstance(item, int | float) and item % 1 == 0 for item in items):
        return [[f"{index:.0f}" for index in cell] for cell in lists]
    if all(isinstance(item, str) for item in items):
        return lists
    return None


def _read_tokens(
    table: DataTable, side: ExampleValues, sequences: list[list[str]]
) -> ExampleValues:
    """Give each token a row, with an id such as sentence#3."""
    keys = side.ids or index_names(len(sequences))
    ids = [
        f"{key}#{n}"
        for key, sequence in zip(keys, sequences, strict=True)
        for n in range(len(sequence))
    ]
    tokens = TableColumn([token for sequence in sequences for token in sequence])
    values = cells.vector(replace(table, lines=None), tokens, numeric=False)
    return replace(side, values=values, ids=ids, index=None)


def _spread_into_columns(
    table: DataTable, side: ExampleValues, nested: TableColumn
) -> tuple[ExampleValues, list[str], list[TableColumn]]:
    """Turn a column of lists or dicts into a column for each class.

    Return the side, which now says how the cells listed the classes; the headings; and the columns.
    """
    first_cell = nested.cells[0]
    lists_names = isinstance(first_cell, list) and all(isinstance(c, str) for c in first_cell)
    headings, columns = cells.unnested(table, nested.cells)
    is_by_score = False
    if isinstance(first_cell, dict) and _are_listed_by_score(nested.cells):
        by_heading = dict(zip(headings, columns, strict=True))
        numbered = [f"LABEL_{n}" for n in range(len(headings))]  # Hugging Face's default names
        is_by_score = set(headings) != set(numbered)
        headings = sorted(headings) if is_by_score else numbered
        columns = [by_heading[heading] for heading in headings]
    side = replace(side, lists_names=lists_names, is_by_score=is_by_score)
    return side, headings, list(map(TableColumn, columns))


def _are_listed_by_score(rows: list[dict[Any, Any]]) -> bool:
    """Whether each row lists its best class first, as a Hugging Face pipeline does.

    The order of the first row is then not the model's order of the classes.
    """
    if any(list(row) != list(rows[0]) for row in rows):
        return True
    return len(rows) > FEW_ROWS and all(_are_descending(list(row.values())) for row in rows)


def _are_descending(scores: list[Any]) -> bool:
    are_floats = all(isinstance(score, float) for score in scores)
    return are_floats and scores == sorted(scores, reverse=True)


def _as_scores(preds: ExampleValues, headings: list[str]) -> ExampleValues:
    """Name the classes after the headings, and bring the scores into their usual form."""
    if _are_percentages(preds, headings):
        read_from = f"{preds.read_from or headings[0]}, in percent"
        preds = replace(preds, values=preds.values / 100, read_from=read_from)
    classes = _scored_classes(headings)
    scores = preds.values
    if classes == ["0"] and headings != ["0"] and scores.dtype.kind == "f":
        # A single score is read as that of class 1, and this one is called prob_0 or the like.
        are_probabilities = within_unit_range(scores.min(), scores.max())
        scores = 1 - scores if are_probabilities else -scores
    return replace(preds, values=scores, columns=classes or None)


def _are_percentages(preds: ExampleValues, headings: list[str]) -> bool:
    if not headings or preds.is_text or not all(map(MAY_BE_PERCENT.search, headings)):
        return False
    return bool(preds.values.min() >= 0 and 1 + RANGE_TOLERANCE < preds.values.max() <= 100)


def _scored_classes(headings: list[str]) -> list[str]:
    """Return the headings without a prefix or suffix such as prob, if all of them have one."""
    names = [PERCENT_SIGN.sub("", heading) for heading in headings]
    prefixed = [SCORE_PREFIX.fullmatch(name) for name in names]
    if all(prefixed):
        return [match[2] or match[3] for match in prefixed if match]
    suffixed = [SCORE_SUFFIX.fullmatch(name) or MODEL_DECISION.fullmatch(name) for name in names]
    if len(names) > 1 and all(suffixed):
        return [match[1] or match[2] for match in suffixed if match]
    return names
