"""Several classes in one cell, such as cloud|road."""

import re
from collections import Counter

import numpy as np

from evalkit.errors import InputError, short_list
from evalkit.io.fields import as_id, id_order
from evalkit.io.names import usual_spellings
from evalkit.tasks.classification.load.values import ExampleValues, by_name_and_number
from evalkit.warning_codes import ReportWarning, make_warning

SEPARATORS = "|;,"


def split_tags(
    predictions: ExampleValues, labels: ExampleValues, names: dict[int, str]
) -> list[ReportWarning]:
    """Turns each side that is text into a column for each tag. An empty cell has no tags."""
    sides = [side for side in (predictions, labels) if side.is_text and side.values.ndim == 1]
    if not sides:
        return []
    declared = list(names.values()) or _score_columns(predictions, labels)
    cells = {cell for side in sides for cell in np.unique(side.values).tolist()} - {"", *declared}
    separator = next((s for s in SEPARATORS if any(s in cell for cell in cells)), None)
    tags_of = {name: [name] for name in declared} | {
        cell: [tag.strip() for tag in cell.split(separator) if tag.strip()] for cell in cells
    }
    uses = Counter(
        tag for side in sides for cell in side.values.tolist() for tag in tags_of.get(cell, ())
    )
    usual, warnings = usual_spellings(uses, "the tags", declared)
    if all(map(str.isdecimal, uses)) and not set(uses) <= set(declared):
        count = len(declared) or (
            predictions.values.shape[1] if predictions.values.ndim == 2 else 0
        )
        declared = declared or list(map(str, range(count)))  # the tags are indices into these
        usual = {tag: declared[int(tag)] if int(tag) < count else tag for tag in uses}
    columns = declared or sorted(set(usual.values()), key=lambda tag: id_order(as_id(tag, "")))
    if unknown := sorted(set(usual.values()) - set(columns)):
        problem = (
            f"the tags {short_list(unknown)} are not among the classes {short_list(columns, 8)}."
        )
        raise InputError(problem, fix="Spell them alike in both files, and in --names.")
    if not declared and predictions.values.ndim == 2:
        raise by_name_and_number(labels.path, columns)
    position = {name: n for n, name in enumerate(columns)}
    for side in sides:
        distinct, codes = np.unique(side.values, return_inverse=True)
        rows = np.zeros((len(distinct), len(columns)), np.int8)
        for row, cell in zip(rows, distinct.tolist(), strict=True):
            row[[position[usual[tag]] for tag in tags_of.get(cell, ())]] = 1
        side.values, side.columns = rows[codes], columns
    return warnings


def _score_columns(*sides: ExampleValues) -> list[str]:
    return next((side.columns for side in sides if side.values.ndim == 2 and side.columns), [])


def joined_tags_warnings(labels: list[str]) -> list[ReportWarning]:
    """For a task with one class to an example. 'hot dog' is no pair of tags unless 'hot' is one."""
    alone = set(labels)
    for name in labels:
        parts = [
            part
            for part in re.split(r"\s*[|;,]\s*" if re.search("[|;,]", name) else " ", name)
            if part
        ]
        if len(parts) > 1 and ("|" in name or alone.issuperset(parts)):
            message = (
                f"Labels such as '{name}' look like several tags, and each combination was scored "
                "as one class. If they are tags, pass --multilabel."
            )
            return [make_warning("joined_tags", message)]
    return []
