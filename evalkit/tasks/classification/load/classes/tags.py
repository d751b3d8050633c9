"""Several classes in one cell, such as cloud|road."""

import re
from collections import Counter
from collections.abc import Container

import numpy as np

from evalkit.errors import InputError, short_list
from evalkit.io.fields import as_id, id_order
from evalkit.io.names import usual_spellings
from evalkit.tasks.classification.load.values import ExampleValues, by_name_and_number, index_names
from evalkit.warning_codes import ReportWarning, make_warning

SEPARATORS = "|;,"


def split_tags(
    preds: ExampleValues, truth: ExampleValues, names: dict[int, str]
) -> list[ReportWarning]:
    """Turn each side that is text into a column of 0 and 1 for each tag. An empty cell has none."""
    sides = [side for side in (preds, truth) if side.is_text and side.values.ndim == 1]
    if not sides:
        return []
    declared = list(names.values()) or preds.class_columns or truth.class_columns
    tags_of = _tags_by_cell(sides, declared)
    uses = Counter(tag for side in sides for cell in side.values.tolist() for tag in tags_of[cell])
    class_of, warnings = usual_spellings(uses, "the tags", declared)

    if all(map(str.isdecimal, uses)) and not set(uses) <= set(declared):  # the tags are indices
        if not declared and preds.values.ndim == 2:
            declared = index_names(preds.values.shape[1])
        class_of = {tag: declared[int(tag)] if int(tag) < len(declared) else tag for tag in uses}

    used = set(class_of.values())
    classes = declared or sorted(used, key=lambda tag: id_order(as_id(tag, "")))
    unknown = sorted(used - set(classes))
    if unknown:
        raise InputError(
            f"the tags {short_list(unknown)} are not among the classes {short_list(classes, 8)}.",
            fix="Spell them the same way in both files and in --names.",
        )
    if not declared and preds.values.ndim == 2:
        raise by_name_and_number(truth.path, classes)

    position = {name: n for n, name in enumerate(classes)}
    for side in sides:
        cells, codes = np.unique(side.values, return_inverse=True)
        indicators = np.zeros((len(cells), len(classes)), np.int8)
        for row, cell in zip(indicators, cells.tolist(), strict=True):
            row[[position[class_of[tag]] for tag in tags_of[cell]]] = 1
        side.values = indicators[codes]
        side.columns = classes
    return warnings


def _tags_by_cell(sides: list[ExampleValues], declared: list[str]) -> dict[str, list[str]]:
    """Return the tags in each distinct cell.

    A side with a clear separator is split first, since its tags help to split the other side.
    """
    cells_by_side = [np.unique(side.values).tolist() for side in sides]
    cells_by_side.sort(key=lambda cells: _separator(cells, declared) is None)
    tags_of: dict[str, list[str]] = {}
    for cells in cells_by_side:
        known = set(declared).union(*tags_of.values())
        tags_of |= _split_cells(cells, known)
    return tags_of


def _separator(cells: list[str], known: Container[str]) -> str | None:
    """Return the first separator that occurs in a cell which is not itself a known tag."""
    for separator in SEPARATORS:
        if any(separator in cell for cell in cells if cell not in known):
            return separator
    return None


def _split_cells(cells: list[str], known: set[str]) -> dict[str, list[str]]:
    """Return the tags in each cell of one side.

    Spaces separate tags only if the words also occur apart, so 'Science Fiction' is one tag.
    """
    separator = _separator(cells, known)
    cells_with_word = Counter(word for cell in cells for word in set(cell.split()))

    def tags(cell: str) -> list[str]:
        if cell in known:
            return [cell]
        if re.fullmatch(r"(set)?[({].*[)}]", cell):  # a tuple or a set, as pandas writes one
            return re.findall(r"""['"]([^'"]*)['"]""", cell) or re.findall(r"\d+", cell)
        if separator or any(cells_with_word[word] > 1 or word in known for word in cell.split()):
            return [tag.strip() for tag in cell.split(separator) if tag.strip()]
        return [cell] if cell else []

    return {cell: tags(cell) for cell in cells}


def joined_tags_warnings(labels: list[str]) -> list[ReportWarning]:
    """Warn if the classes of a multi-class task look like joined tags.

    'hot dog' counts as two tags only if 'hot' and 'dog' are classes too, and even then one such
    name may be a coincidence.
    """
    classes = set(labels)
    joined = []
    for name in labels:
        separator = rf"\s*[{SEPARATORS}]\s*" if _has_separator(name) else " "
        parts = [part for part in re.split(separator, name) if part]
        if len(parts) > 1 and ("|" in name or classes.issuperset(parts)):
            joined.append(name)
    if not joined:
        return []
    message = (
        f"Labels such as '{joined[0]}' look like several tags. If they are, pass --multilabel. If "
        "each combination is one class, list the classes with --names."
    )
    is_clear = len(joined) > 1 or _has_separator(joined[0])
    return [make_warning("joined_tags", message, suspect=is_clear)]


def _has_separator(name: str) -> bool:
    return any(separator in name for separator in SEPARATORS)
