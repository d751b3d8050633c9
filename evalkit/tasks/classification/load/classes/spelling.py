"""One spelling for each class name, and signs that a name is not a class at all."""

import re
from collections import Counter
from difflib import SequenceMatcher

import numpy as np

from evalkit.errors import FILL_IN, InputError, counted
from evalkit.io.keys import MISSING_WORDS
from evalkit.io.names import usual_spellings
from evalkit.io.tables.names_by_row import NamesByRow
from evalkit.tasks.classification.load.classes.tags import joined_tags_warnings
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.warning_codes import ReportWarning, make_warning

NEARLY_EQUAL = 0.65  # the share of two names' letters that agree
LEAST_ROWS = 3  # with fewer, neither a header nor a misspelling stands out
LIKE_A_HEADING = re.compile("label|class|target|pred|categ|klasse", re.IGNORECASE)


def unify_names(
    preds: ExampleValues, truth: ExampleValues, declared: list[str], mapped: list[str]
) -> list[ReportWarning]:
    """Give each class one spelling on both sides: the declared one, or else the truth's.

    `mapped` are the classes that --class-map mentions.
    """
    sides = [side for side in (truth, preds) if _has_a_name_per_row(side)]
    warnings = _respell(sides, declared, first_weight=len(truth.values) + 1)
    warnings += _missing_value_warnings(sides, declared)
    if _has_a_name_per_row(truth) and not declared:
        warnings += joined_tags_warnings(truth.names().names)
    if len(sides) == 2 and len(truth.values) == len(preds.values):
        header_warnings = _header_warnings(preds, truth, declared)
        warnings += header_warnings or _misspelling_warnings(preds, truth, mapped)
    return warnings


def _has_a_name_per_row(side: ExampleValues) -> bool:
    return side.is_text and side.values.ndim == 1


def _respell(
    sides: list[ExampleValues], declared: list[str], first_weight: int
) -> list[ReportWarning]:
    """Give each name its usual spelling. A use on the first side counts `first_weight` times."""
    uses = Counter[str]()
    for weight, side in zip((first_weight, 1), sides, strict=False):
        uses.update({name: count * weight for name, count in side.names().counts().items()})
    usual, warnings = usual_spellings(uses, "the class names", declared)
    for side in sides:
        written = side.names()
        respelt = [usual[name] for name in written.names]
        if respelt != written.names:
            side.set_names(NamesByRow.from_codes(respelt, written.codes))
    return warnings


def _missing_value_warnings(sides: list[ExampleValues], declared: list[str]) -> list[ReportWarning]:
    """Refuse a word such as NA, unless it is declared, or is both a label and a prediction."""
    warnings = []
    for word in MISSING_WORDS:
        if word in declared or not any(word in side.names().names for side in sides):
            continue
        rows_by_side = [np.flatnonzero(side.names().is_among([word])) for side in sides]
        if len(sides) == 2 and all(map(len, rows_by_side)):
            message = (
                f"'{word}' is read as a class. If it marks missing values, fill them in; if it "
                "is a class, list it in --names."
            )
            in_same_rows = np.array_equal(rows_by_side[0], rows_by_side[1])
            warnings.append(make_warning("missing_or_class", message, suspect=in_same_rows))
            continue
        for side, rows in zip(sides, rows_by_side, strict=True):
            if len(rows):
                raise _missing_value_error(word, side, rows)
    return warnings


def _missing_value_error(word: str, side: ExampleValues, rows: np.ndarray) -> InputError:
    return InputError(
        f"'{word}' seems to mark a missing value ({counted(len(rows), 'such row')}).",
        file=side.path,
        record=f"id {side.ids[rows[0]]}" if side.ids else f"row [{rows[0]}]",
        fix=f"{FILL_IN} If it is a class, list it in --names.",
    )


def _header_warnings(
    preds: ExampleValues, truth: ExampleValues, declared: list[str]
) -> list[ReportWarning]:
    """Warn if the first row of tables without a known heading looks like a header after all."""
    if declared:
        return []
    sides = (preds, truth)
    for side in sides:
        if side.columns is not None or side.is_folder or len(side.values) < LEAST_ROWS:
            return []
    first_row = list(dict.fromkeys(side.values[0] for side in sides))
    later_uses = Counter(preds.names().counts()) + Counter(truth.names().counts())
    later_uses -= Counter(side.values[0] for side in sides)
    if later_uses.keys() & first_row:
        return []
    if len(first_row) > 1 and 2 * len(later_uses) > later_uses.total():
        return []  # most names occur only once
    quoted = " and ".join(repr(str(name)) for name in first_row)
    message = (
        f"The first row holds {quoted}, which no other row does. "
        "If it is a header, call the columns 'label' and 'prediction'. If not, list the classes "
        "with --names."
    )
    is_heading = len(first_row) > 1 or bool(LIKE_A_HEADING.search(first_row[0]))
    return [make_warning("possible_header", message, suspect=is_heading)]


def _misspelling_warnings(
    preds: ExampleValues, truth: ExampleValues, mapped: list[str]
) -> list[ReportWarning]:
    """Warn of a class that is never predicted, if its examples go to a name that is no label."""
    true_names = truth.names()
    pred_names = preds.names()
    rows = ~true_names.is_among(pred_names.names) & ~pred_names.is_among(true_names.names)
    pairs = Counter(zip(truth.values[rows].tolist(), preds.values[rows].tolist(), strict=True))
    support = true_names.counts()
    for (label, name), count in pairs.most_common():
        if count >= LEAST_ROWS and 2 * count > support[label] and {label, name}.isdisjoint(mapped):
            message = (
                f"'{label}' is never predicted, and '{name}', which is never a label, is predicted "
                f"for {count:,} of its {support[label]:,} examples. If they are one class, save "
                f"both files in one encoding and spelling, or pass --class-map '{name}={label}'."
            )
            is_misspelt = SequenceMatcher(None, label, name).ratio() >= NEARLY_EQUAL
            return [make_warning("names_differ", message, suspect=is_misspelt)]
    return []
