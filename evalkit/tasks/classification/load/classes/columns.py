"""Sides that have a column for each class: matching the columns by name, and ordering them."""

import numpy as np

from evalkit.errors import InputError, short_list
from evalkit.io.classes.names import renaming_warnings
from evalkit.io.keys import column_key
from evalkit.io.names import (
    CLASS_SPELLINGS,
    are_generic,
    case_folded,
    normalized,
    positions_by_name,
)
from evalkit.tasks.classification.load.values import ExampleValues, are_index_names, index_names
from evalkit.warning_codes import ReportWarning, make_warning


def columns_need_a_join(
    preds: ExampleValues, truth: ExampleValues, names: dict[int, str], mapped: list[str]
) -> bool:
    """Whether the score columns name partly other classes than the truth's columns or --names do.

    Their names then act as --pred-names. `mapped` are the classes that --class-map mentions.
    """
    if truth.is_text or not preds.columns_name_classes:
        return False
    listed = truth.class_columns if truth.columns_name_classes else names.values()
    truth_classes = set(map(case_folded, listed))
    pred_classes = set(map(case_folded, preds.class_columns))
    if not truth_classes or pred_classes == truth_classes:
        return False
    on_one_side = pred_classes ^ truth_classes
    if on_one_side.intersection(map(case_folded, mapped)):
        return True
    return bool(pred_classes & truth_classes) and not truth.columns_name_classes


def take_column_names(preds: ExampleValues) -> dict[int, str]:
    """Take the names off the score columns and return them, so that `renumber` does the join.

    Columns that are named by numbers are sorted first.
    """
    columns = preds.columns or []
    if preds.values.ndim == 2:
        if columns and not preds.columns_name_classes:
            preds.values = preds.values[:, np.argsort(list(map(int, columns)))]
        preds.columns = None
    return dict(enumerate(columns))


def order_columns(
    preds: ExampleValues, truth: ExampleValues, names: dict[int, str], has_pred_names: bool
) -> tuple[list[str], list[ReportWarning]]:
    """Bring both sides' columns into the order of the classes, and return the columns' names.

    There are no names if the columns have none, or are only numbered from 0. With
    `has_pred_names`, the predictions keep the model's order, which those names refer to.
    """
    warnings = []
    if preds.class_columns and truth.class_columns:
        warnings += _match_columns(preds, truth)
    columns = truth.class_columns or preds.class_columns
    if not columns:
        return [], warnings

    are_indices = are_index_names(columns)
    wanted = index_names(len(columns)) if are_indices else [names[n] for n in sorted(names)]
    order = positions_by_name(columns, wanted, CLASS_SPELLINGS)
    if sorted(order) != list(range(len(columns))):  # --names does not give their order
        if truth.class_columns:
            warnings += renaming_warnings(dict(enumerate(columns)), names)
        return columns, warnings
    sides = [truth] if has_pred_names else [truth, preds]
    for side in sides:
        if side.values.shape[1:] == (len(order),):  # any other width is refused later
            side.values = side.values[:, order]
    if are_indices:
        return [], warnings
    return wanted, warnings


def _match_columns(preds: ExampleValues, truth: ExampleValues) -> list[ReportWarning]:
    """Put the predictions' columns in the order of the truth's, by their names."""
    all_classes = sorted({*preds.class_columns, *truth.class_columns})
    for side in (preds, truth):
        if side.lists_names:
            _add_unlisted_classes(side, all_classes)
    pred_keys = [column_key(normalized(name)) for name in preds.class_columns]
    truth_keys = [column_key(normalized(name)) for name in truth.class_columns]
    if len(set(pred_keys)) < len(pred_keys):  # only the exact spelling tells them apart
        pred_keys = preds.class_columns
        truth_keys = truth.class_columns

    if set(pred_keys) == set(truth_keys):
        preds.values = preds.values[:, [pred_keys.index(key) for key in truth_keys]]
        return []
    if set(pred_keys) & set(truth_keys):
        only_preds = short_list(sorted(set(pred_keys) - set(truth_keys))) or "none"
        only_truth = short_list(sorted(set(truth_keys) - set(pred_keys))) or "none"
        raise InputError(
            f"the columns differ: only {preds.path} has {only_preds}, and only "
            f"{truth.path} has {only_truth}.",
            fix="Choose the classes' columns with --pred-key A,B,... and --label-key A,B,...",
        )
    if pred_keys == index_names(len(pred_keys)):
        return []
    message = (
        "The two files' columns have no name in common, so they can be paired only in order. "
        "Give the true name of each score column with --pred-names."
    )
    are_numbered = are_generic(pred_keys) or are_generic(truth_keys)
    return [make_warning("names_differ", message, suspect=not are_numbered)]


def _add_unlisted_classes(side: ExampleValues, all_classes: list[str]) -> None:
    """Give the side a column for every class. One that none of its rows lists is all zeros."""
    listed = side.class_columns
    padded = np.column_stack([side.values, np.zeros(len(side.values), int)])
    side.values = padded[:, [listed.index(name) if name in listed else -1 for name in all_classes]]
    side.columns = all_classes
