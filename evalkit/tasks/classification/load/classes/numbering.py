"""Giving the classes of both sides one numbering, however each side refers to them."""

import re
from typing import NamedTuple

import numpy as np

from evalkit.errors import InputError, has_names_error, short_list
from evalkit.io.classes.names import read_names
from evalkit.io.keys import column_key
from evalkit.io.names import CLASS_SPELLINGS, UNKNOWN, positions_by_name
from evalkit.tasks.classification.load.classes.columns import (
    columns_need_a_join,
    order_columns,
    take_column_names,
)
from evalkit.tasks.classification.load.classes.positive import positive_by_name
from evalkit.tasks.classification.load.classes.spelling import unify_names
from evalkit.tasks.classification.load.values import (
    ExampleValues,
    as_name,
    by_name_and_number,
    index_names,
    is_integer,
)
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning


class AlignedClasses(NamedTuple):
    """The classes that both sides now refer to. `AlignedExamples` describes the fields."""

    names: dict[int, str]
    pred_names: dict[int, str]
    numbers: list[int]
    has_given_order: bool
    is_joined_by_name: bool
    warnings: list[ReportWarning]


def take_pred_names(preds: ExampleValues, options: ClassifyOptions) -> dict[int, str]:
    """Read --pred-names, which take the place of any names in the file."""
    pred_names = read_names(options.pred_names, "--pred-names")
    if not pred_names:
        return {}
    if preds.is_text or preds.is_by_score:
        raise has_names_error(preds.path)
    columns = preds.values.shape[1] if preds.values.ndim == 2 else 1
    if columns not in (1, len(pred_names)):
        problem = f"there are {len(pred_names):,} names, and {columns:,} columns of scores."
        raise InputError(problem, file="--pred-names", fix="Give one name for each column.")
    preds.as_names = None
    return pred_names


def align_classes(
    preds: ExampleValues,
    truth: ExampleValues,
    names: dict[int, str],
    pred_names: dict[int, str],
    options: ClassifyOptions,
) -> AlignedClasses:
    """Put both sides' columns in the order of the classes, and turn class names into indices.

    `names` and `pred_names` are those of the options. If the result has `pred_names`, the
    predictions still have the model's numbering, and `renumber` joins that to the truth's.
    """
    mapped = options.class_map.words
    is_joined_by_name = all(side.is_text or side.columns_name_classes for side in (preds, truth))
    if pred_names:
        take_column_names(preds)
    elif columns_need_a_join(preds, truth, names, mapped):
        pred_names = take_column_names(preds)

    columns, warnings = order_columns(preds, truth, names, has_pred_names=bool(pred_names))
    # The columns are named for class numbers that are not their positions, such as 1, 2 and 3.
    are_numbered = bool(columns) and all(map(is_integer, columns))
    if not are_numbered and not pred_names:
        _require_class_order(preds, truth, names)
    if not columns and _labels_are_the_names(preds, truth, names, options):
        truth.values = _class_indices(truth, names)
    truth_has_indices = not (truth.is_text or are_numbered or truth.columns_name_classes)
    has_given_order = bool(names) or truth_has_indices

    numbers = []
    if truth.is_text or preds.is_text or are_numbered:
        warnings += unify_names(preds, truth, columns or list(names.values()), mapped)
        classes = dict(enumerate(columns)) or names
        if not classes:
            classes, has_given_order = _implied_classes(preds, truth, options)
        classes = _replace_names_by_indices(preds, truth, classes, are_numbered, options)
        if are_numbered and all(map(is_integer, classes.values())):
            numbers = list(map(int, classes.values()))
        if not (are_numbered and names):
            names = classes
    return AlignedClasses(
        names=names or dict(enumerate(columns)),
        pred_names=pred_names,
        numbers=numbers,
        has_given_order=has_given_order,
        is_joined_by_name=is_joined_by_name,
        warnings=warnings,
    )


def _require_class_order(preds: ExampleValues, truth: ExampleValues, names: dict[int, str]) -> None:
    """Classes that were listed by score have no order, so a truth of numbers needs --names."""
    if truth.is_text or truth.class_columns or not preds.is_by_score:
        return
    columns = preds.columns or []
    if min(positions_by_name(list(names.values()), columns, CLASS_SPELLINGS)) < 0:
        raise by_name_and_number(preds.path, columns)


def _labels_are_the_names(
    preds: ExampleValues, truth: ExampleValues, names: dict[int, str], options: ClassifyOptions
) -> bool:
    """Whether labels that cannot be indices are all names, as with scikit-learn's `classes_`."""
    has_columns = preds.values.ndim == 2 and preds.values.shape[1] == len(names)
    are_numbers = truth.values.ndim == 1 and not truth.is_text
    if not (has_columns and are_numbers and all(map(is_integer, names.values()))):
        return False
    used = set(np.unique(truth.values).tolist())
    are_indices = used <= {*names, options.ignore_index}
    return not are_indices and used <= set(map(int, names.values()))


def _implied_classes(
    preds: ExampleValues, truth: ExampleValues, options: ClassifyOptions
) -> tuple[dict[int, str], bool]:
    """Return the classes where nothing lists them, and whether it is known which is class 1."""
    if not truth.is_text:
        raise by_name_and_number(preds.path, preds.names().names)
    labels = truth.names().names
    if preds.is_text:  # the truth's classes come first, whatever is predicted
        only_predicted = sorted(set(preds.names().names) - set(labels))
        return dict(enumerate([*labels, *only_predicted])), False
    if options.pred_names is not None:  # the two sides are joined by name
        return dict(enumerate(labels)), False
    if truth.is_folder:  # in sorted order, as torchvision's ImageFolder and Keras number them
        if all(map(str.isdecimal, labels)) and labels != index_names(len(labels)):
            # The folders' numbers could be meant, or their order.
            raise by_name_and_number(truth.path, labels)
        return dict(enumerate(labels)), False
    if len(labels) == 2 and preds.values.ndim == 1:
        positive = _scored_class(labels, preds, options)
        if positive is not None:
            return {0: labels[1 - positive], 1: labels[positive]}, True
    raise by_name_and_number(truth.path, labels)


def _scored_class(labels: list[str], preds: ExampleValues, options: ClassifyOptions) -> int | None:
    """Return which of two labels a single column of scores is for, or None if nothing says so."""
    keys = list(map(column_key, labels))
    heading = preds.columns[0] if preds.columns else ""
    wanted = column_key(options.positive or heading)
    if wanted in keys:
        return keys.index(wanted)
    if options.positive:
        return None
    return positive_by_name(labels)


def _replace_names_by_indices(
    preds: ExampleValues,
    truth: ExampleValues,
    classes: dict[int, str],
    numbers_are_names: bool,
    options: ClassifyOptions,
) -> dict[int, str]:
    """Turn each side that has a name for each example into indices, and return their classes.

    They are `classes`, followed by any others that --class-map will deal with.
    """
    vectors = [side for side in (preds, truth) if side.values.ndim == 1]
    sides = [side for side in vectors if side.is_text or numbers_are_names]
    if options.class_map:
        used = sorted({name for side in sides for name in _distinct_names(side)})
        if not numbers_are_names:  # a shift or a preset maps numbers that it does not mention
            mapped = list(dict.fromkeys(options.class_map.words))
            unmapped = set(_not_among(mapped, used))
            used = [name for name in used if name not in unmapped]
        further = _not_among(list(classes.values()), used)
        classes = classes | dict(enumerate(further, max(classes) + 1))
    for side in sides:
        side.values = _class_indices(side, classes)
    return classes


def _distinct_names(side: ExampleValues) -> list[str]:
    return [as_name(value) for value in side.names().names]


def _not_among(declared: list[str], names: list[str]) -> list[str]:
    """Return the names that are not declared in any spelling."""
    positions = positions_by_name(declared, names, CLASS_SPELLINGS)
    return [name for name, n in zip(names, positions, strict=True) if n == UNKNOWN]


def _class_indices(side: ExampleValues, classes: dict[int, str]) -> np.ndarray:
    """Return the index of each row's class. A name that is not among `classes` is refused."""
    used = _distinct_names(side)
    declared = list(classes.values())
    positions = positions_by_name(declared, used, CLASS_SPELLINGS)
    unknown = [name for name, position in zip(used, positions, strict=True) if position < 0]
    if unknown:
        problem = f"its classes {short_list(unknown)} are not among {short_list(declared, 8)}."
        fix = "Spell them the same way in both files and in --names."
        if re.search("[|;, ]", unknown[0]):
            fix += " If a cell holds several tags, pass --multilabel."
        raise InputError(problem, file=side.path, fix=fix)
    return np.array(list(classes))[positions].take(side.names().codes)
