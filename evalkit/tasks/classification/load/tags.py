"""Several classes in one cell, such as cloud|road."""

import re
from collections import Counter
from collections.abc import Container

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
    tags_of: dict[str, list[str]] = {}
    by_side = [np.unique(side.values).tolist() for side in sides]
    for cells in sorted(by_side, key=lambda cells: _separator(cells, declared) is None):
        tags_of |= _tags_of(cells, {*declared, *(tag for tags in tags_of.values() for tag in tags)})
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
        raise InputError(problem, fix="Spell them the same way in both files and in --names.")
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


def _separator(cells: list[str], known: Container[str]) -> str | None:
    return next((s for s in SEPARATORS if any(s in c for c in cells if c not in known)), None)


def _tags_of(cells: list[str], known: set[str]) -> dict[str, list[str]]:
    """The tags of one input.

    Spaces separate tags only if the words also occur apart, so 'Science Fiction' is one tag.
    """
    separator, words = (
        _separator(cells, known),
        Counter(word for cell in cells for word in set(cell.split())),
    )

    def tags(cell: str) -> list[str]:
        if cell in known:
            return [cell]
        if re.fullmatch(r"(set)?[({].*[)}]", cell):  # a tuple or a set, as pandas writes one
            return re.findall(r"""['"]([^'"]*)['"]""", cell) or re.findall(r"\d+", cell)
        if separator or any(words[word] > 1 or word in known for word in cell.split()):
            return [tag.strip() for tag in cell.split(separator) if tag.strip()]
        return [cell] if cell else []

    return dict(zip(cells, map(tags, cells), strict=True))


def _score_columns(*sides: ExampleValues) -> list[str]:
    return next((side.columns for side in sides if side.values.ndim == 2 and side.columns), [])


def joined_tags_warnings(labels: list[str]) -> list[ReportWarning]:
    """Warn if the classes of a multi-class task look like joined tags.

    'hot dog' counts as two tags only if 'hot' and 'dog' are classes too, and even then one such
    name may be a coincidence.
    """
    alone = set(labels)
    joined = []
    for name in labels:
        separator = r"\s*[|;,]\s*" if re.search("[|;,]", name) else " "
        parts = [part for part in re.split(separator, name) if part]
        if len(parts) > 1 and ("|" in name or alone.issuperset(parts)):
            joined.append(name)
    if not joined:
        return []
    message = (
        f"Labels such as '{joined[0]}' look like several tags. If they are, pass --multilabel. If "
        "each combination is one class, list the classes with --names."
    )
    is_plain = len(joined) > 1 or re.search("[|;,]", joined[0]) is not None
    return [make_warning("joined_tags", message, suspect=is_plain)]
