"""Lining the predictions up with the truth: first the rows, then the classes."""

import numpy as np

from evalkit.errors import InputError
from evalkit.tasks.classification.load.classes.numbering import align_classes, take_pred_names
from evalkit.tasks.classification.load.classes.tags import split_tags
from evalkit.tasks.classification.load.rows.join import join_rows
from evalkit.tasks.classification.load.scores.columns import (
    check_score_columns,
    top_confidence_warnings,
)
from evalkit.tasks.classification.load.values import AlignedExamples, ExampleValues
from evalkit.tasks.classification.options import ClassifyOptions


def align(
    preds: ExampleValues, truth: ExampleValues, names: dict[int, str], options: ClassifyOptions
) -> AlignedExamples:
    """Put the rows of both sides in one order, and turn their classes into indices.

    --class-map is applied later. Here, the classes that it mentions are only let through, even if
    the other side lacks them.
    """
    for side in (preds, truth):
        _refuse_matrix_of_names(side)
    pred_names = take_pred_names(preds, options)
    _prefer_names(preds, truth)
    warnings = join_rows(preds, truth)
    if options.multilabel:
        warnings += split_tags(preds, truth, names or pred_names)

    known_classes = [*names.values(), *pred_names.values(), *options.class_map.words]
    check_score_columns(preds, truth, known_classes)
    if options.scores is None and options.positive is None:
        warnings += top_confidence_warnings(preds, truth)

    classes = align_classes(preds, truth, names, pred_names, options)
    return AlignedExamples(
        preds=preds.values,
        truth=truth.values,
        preds_file=preds.path,
        truth_file=truth.path,
        names=classes.names,
        warnings=warnings + classes.warnings,
        notes=_notes_on_columns(preds, truth),
        ids=truth.ids or preds.ids,
        index=truth.index or preds.index,
        has_given_order=classes.has_given_order,
        is_joined_by_name=classes.is_joined_by_name,
        id_key=truth.id_key or preds.id_key,
        pred_names=classes.pred_names,
        numbers=classes.numbers,
    )


def _refuse_matrix_of_names(side: ExampleValues) -> None:
    if side.is_text and side.values.ndim > 1:
        raise InputError(
            f"there must be one class name for each example, but its shape is {side.values.shape}.",
            file=side.path,
            fix="Save the names as one list, as with ravel().",
        )


def _prefer_names(preds: ExampleValues, truth: ExampleValues) -> None:
    """If the predictions come both as numbers and as names, use the names beside a named truth."""
    if not truth.is_text or preds.as_names is None:
        return
    are_percentages = preds.values.dtype.kind == "f"  # such as 10%: a score, or a class's name
    if not are_percentages or np.isin(preds.as_names, truth.values).any():
        preds.values = preds.as_names


def _notes_on_columns(preds: ExampleValues, truth: ExampleValues) -> list[str]:
    """Say which columns of a table were read."""
    parts = []
    if preds.read_from:
        parts.append(f"predictions from {preds.read_from}")
    if truth.read_from:
        parts.append(f"labels from {truth.read_from}")
    if not parts:
        return []
    note = "; ".join(parts)
    return [note[0].upper() + note[1:]]
