"""Putting the rows of the predictions in the order of the truth's."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from evalkit.errors import InputError, counted, short_list
from evalkit.io.samples.join import RowJoin
from evalkit.tasks.classification.load.rows.order import (
    counting_index_warnings,
    shuffled_index_warnings,
)
from evalkit.tasks.classification.load.values import ExampleValues, are_index_names, index_names
from evalkit.warning_codes import ReportWarning, make_warning


def join_rows(preds: ExampleValues, truth: ExampleValues) -> list[ReportWarning]:
    """Reorder the predictions by their ids. Without ids on both sides, rows are paired in order."""
    pred_ids = preds.ids
    truth_ids = truth.ids
    warnings = []
    if pred_ids is None or truth_ids is None:
        pred_ids = _ids_or_index(preds, truth)
        truth_ids = _ids_or_index(truth, preds)
    if pred_ids is None or truth_ids is None:
        return _folder_order_warnings(preds, truth) + shuffled_index_warnings(preds, truth)
    if pred_ids == truth_ids:
        return []

    from evalkit.io.samples.ids import SampleIds  # it imports pyarrow

    truth_ids = SampleIds.of(truth_ids)
    position = truth_ids.positions_in(SampleIds.of(pred_ids))
    ordered_ids: Sequence[str] = truth_ids
    if position is None:
        position = _by_any_spelling(pred_ids, truth_ids, preds.path, truth.path)
        ordered_ids = [pred_ids[n] for n in position.tolist()]
    if _only_counts_rows(preds) or _only_counts_rows(truth):
        warnings = counting_index_warnings(preds, truth, position)
    preds.reorder(position)
    preds.ids = ordered_ids
    return warnings


def _by_any_spelling(
    pred_ids: Sequence[str], truth_ids: Sequence[str], preds_file: str, truth_file: str
) -> np.ndarray:
    """Return the row of the predictions for each row of the truth. Any row left over is refused."""
    _refuse_repeated_ids(pred_ids, preds_file)
    _refuse_repeated_ids(truth_ids, truth_file)
    join = RowJoin(truth_ids, pred_ids)
    if not join.is_one_to_one:
        unpredicted = join.stray_keys()
        unlabelled = [pred_ids[n] for n in join.unnamed_targets()]
        raise InputError(
            f"the ids differ: {counted(len(unpredicted), 'row')} of {truth_file} without a "
            f"prediction ({short_list(unpredicted, 3) or 'none'}), "
            f"and {counted(len(unlabelled), 'row')} of {preds_file} without a label "
            f"({short_list(unlabelled, 3) or 'none'}).",
            fix="Give the same examples in both files. --id-key chooses the column to join on.",
        )
    return join.position


def _ids_or_index(side: ExampleValues, other: ExampleValues) -> Sequence[str] | None:
    """Return the side's ids, or else pandas' index.

    An index that only counts the rows cannot be joined to the other side's real ids, nor to an
    index of other numbers, such as a test split's.
    """
    if side.ids:
        return side.ids
    if _only_counts_rows(side) and (other.ids or not are_index_names(other.index or [])):
        return None
    return side.index


def _only_counts_rows(side: ExampleValues) -> bool:
    """Whether its only ids are the index that pandas gives by default."""
    if side.ids or side.has_named_index or not side.index:
        return False
    return side.index == index_names(len(side.index))


def _refuse_repeated_ids(ids: Sequence[str], path: str) -> None:
    repeated = [key for key, count in Counter(ids).items() if count > 1]
    if repeated:
        raise InputError(
            f"ids are repeated ({short_list(repeated, 3)}), so its rows cannot be joined.",
            file=path,
            fix="Give each example one row, or choose another --id-key.",
        )


def _folder_order_warnings(preds: ExampleValues, truth: ExampleValues) -> list[ReportWarning]:
    if not truth.is_folder:
        return []
    message = (
        f"{preds.path} has no file names, so its rows were paired with the files of "
        f"{truth.path} in sorted order, as ImageFolder lists them."
    )
    return [make_warning("joined_by_order", message, suspect=False)]
