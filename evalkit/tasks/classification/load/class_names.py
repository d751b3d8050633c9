"""Classes that are given by name, as indices; and signs that a name is not a class at all."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from evalkit.errors import FILL_IN, InputError, counted, short_list
from evalkit.io.keys import MISSING_WORDS, column_key
from evalkit.io.names import CLASS_SPELLINGS, positions_by_name, usual_spellings
from evalkit.tasks.classification.load.positive_class import positive_by_name
from evalkit.tasks.classification.load.tags import joined_tags_warnings
from evalkit.tasks.classification.load.values import ExampleValues, by_name_and_number
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning, make_warning

NEARLY_EQUAL = 0.65  # the share of two names' letters that agree


def unify_names(
    predictions: ExampleValues, labels: ExampleValues, declared: list[str], mapped: list[str]
) -> list[ReportWarning]:
    """Gives each class one spelling on both sides, the truth's if none is declared.

    `mapped` are the names that --class-map deals with.
    """
    sides = [side for side in (labels, predictions) if side.is_text and side.values.ndim == 1]
    found = [np.unique(side.values, return_inverse=True, return_counts=True) for side in sides]
    uses = Counter[str]()
    for weight, (names, _, counts) in zip((len(labels.values) + 1, 1), found, strict=False):
        uses.update(dict(zip(names.tolist(), (counts * weight).tolist(), strict=True)))
    usual, warnings = usual_spellings(uses, "the class names", declared)
    for side, (names, codes, _) in zip(sides, found, strict=True):
        side.values = np.array([usual[name] for name in names.tolist()], str)[codes]
    warnings += _missing_value_warnings(sides, declared)
    if labels.is_text and labels.values.ndim == 1 and not declared:
        warnings += joined_tags_warnings(np.unique(labels.values).tolist())
    if len(sides) == 2 and len(labels.values) == len(predictions.values):
        warnings += _header_warnings((predictions, labels), declared) or _misspelling_warnings(
            predictions, labels, mapped
        )
    return warnings


def _missing_value_warnings(sides: list[ExampleValues], declared: list[str]) -> list[ReportWarning]:
    """NA is a class if it is declared, or if it is both a label and a prediction."""
    warnings = []
    for word in (word for word in MISSING_WORDS if word not in declared):
        rows = [np.flatnonzero(side.values == word) for side in sides]
        if len(rows) == 2 and all(map(len, rows)):
            message = (
                f"'{word}' is read as a class. If it marks missing values, fill them in; if it "
                "is a class, list it in --names."
            )
            warnings.append(
                make_warning("missing_or_class", message, np.array_equal(rows[0], rows[1]))
            )
            continue
        for side, own in zip(sides, rows, strict=True):
            if len(own):
                problem = (
                    f"'{word}' seems to mark a missing value ({counted(len(own), 'such row')})."
                )
                fix = f"{FILL_IN} If it is a class, list it in --names."
                record = f"id {side.ids[own[0]]}" if side.ids else f"row [{own[0]}]"
                raise InputError(problem, file=side.path, record=record, fix=fix)
    return warnings


def _header_warnings(sides: Sequence[ExampleValues], declared: list[str]) -> list[ReportWarning]:
    """For tables without a known heading."""
    if declared or any(
        side.columns is not None or side.is_folder or len(side.values) < 3 for side in sides
    ):
        return []
    tops = list(dict.fromkeys(side.values[0] for side in sides))
    others = np.concatenate([side.values[1:] for side in sides])
    if np.isin(tops, others).any() or (len(tops) > 1 and 2 * len(np.unique(others)) > len(others)):
        return []
    message = (
        f"The first row holds {' and '.join(map(repr, map(str, tops)))}, which no other row does. "
        "If it is a header, call the columns 'label' and 'prediction'. If not, list the classes "
        "with --names."
    )
    is_heading = len(tops) > 1 or re.search("(?i)label|class|target|pred|categ|klasse", tops[0])
    return [make_warning("possible_header", message, suspect=bool(is_heading))]


def _misspelling_warnings(
    predictions: ExampleValues, labels: ExampleValues, mapped: list[str]
) -> list[ReportWarning]:
    """A class that is never predicted, whose examples go to a name that is never a label."""
    true, predicted = labels.values, predictions.values
    rows = ~np.isin(true, predicted) & ~np.isin(predicted, true)
    pairs, support = (
        Counter(zip(true[rows].tolist(), predicted[rows].tolist(), strict=True)),
        Counter(true.tolist()),
    )
    for (label, name), count in pairs.most_common():
        if count > 2 and 2 * count > support[label] and {label, name}.isdisjoint(mapped):
            message = (
                f"'{label}' is never predicted, and '{name}', which is never a label, is predicted "
                f"for {count:,} of its {support[label]:,} examples. If they are one class, save "
                f"both files in one encoding and spelling, or pass --class-map '{name}={label}'."
            )
            is_misspelt = SequenceMatcher(None, label, name).ratio() >= NEARLY_EQUAL
            return [make_warning("names_differ", message, suspect=is_misspelt)]
    return []


def implied_classes(
    predictions: ExampleValues, labels: ExampleValues, options: ClassifyOptions
) -> tuple[dict[int, str], bool]:
    """The classes where nothing lists them; and whether the user has said which is class 1."""
    true = np.unique(labels.values).tolist()
    if labels.is_text and predictions.is_text:  # the truth's come first, whatever is predicted
        others = sorted(set(predictions.values.tolist()) - set(true))
        return dict(enumerate([*true, *others])), False
    if labels.is_text and options.pred_names is not None:  # the two sides are joined by name
        return dict(enumerate(true)), False
    if labels.is_folder and labels.is_text:  # as torchvision's ImageFolder and Keras number them
        if all(map(str.isdecimal, true)) and true != list(map(str, range(len(true)))):
            # The numbers could be meant, or their order.
            raise by_name_and_number(labels.path, true)
        return dict(enumerate(true)), False
    if labels.is_text and len(true) == 2 and predictions.values.ndim == 1:
        keys = list(map(column_key, true))
        wanted = column_key(options.positive or next(iter(predictions.columns or ()), ""))
        positive = keys.index(wanted) if wanted in keys else None
        if positive is None and not options.positive:
            positive = positive_by_name(true)
        if positive is not None:
            return {0: true[1 - positive], 1: true[positive]}, True
    text = labels if labels.is_text else predictions
    raise by_name_and_number(text.path, np.unique(text.values).tolist())


def class_indices(side: ExampleValues, classes: dict[int, str]) -> np.ndarray:
    values, codes = np.unique(side.values, return_inverse=True)
    wanted = [str(value).removesuffix(".0") for value in values.tolist()]
    found = positions_by_name(list(classes.values()), wanted, CLASS_SPELLINGS)
    if unknown := [name for name, position in zip(wanted, found, strict=True) if position < 0]:
        raise InputError(
            f"its classes {short_list(unknown)} are not among "
            f"{short_list(list(classes.values()), 8)}.",
            file=side.path,
            fix="Spell them the same way in both files and in --names."
            + (
                " If a cell holds several tags, pass --multilabel."
                if re.search("[|;, ]", unknown[0])
                else ""
            ),
        )
    return np.array(list(classes))[found][codes]
