"""Rows that are paired by their order, and signs that another order was meant."""

import math
import re

import numpy as np

from evalkit.compute.spread_rows import Matrix, SpreadRows
from evalkit.errors import short_list
from evalkit.tasks.classification.load.values import ExampleValues, are_index_names, index_names
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_STANDARD_ERRORS = 3.5  # by which another order must win
LEAST_PERFECT_ROWS = 12  # from this many rows on, an order that gets all of them right wins
LONGEST_NUMBER = 30  # digits in a file's name


def order_warnings(shards: list[ExampleValues], truth: ExampleValues) -> list[ReportWarning]:
    """Say that the shards' rows are paired with the truth in order, and ask if another fits better.

    Two other orders are tried: a shell puts 10 before 2, and DistributedSampler deals the rows out
    in turn.
    """
    by_path = {shard.path: rough_decisions(shard.values) for shard in shards if shard.values.size}
    labels = rough_decisions(truth.values)
    if not by_path or sum(map(len, by_path.values())) != len(labels):
        return []  # the lengths are refused later

    parts = [by_path[path] for path in sorted(by_path, key=_numeric_order)]
    by_number = np.concatenate(parts)
    row_in_part = np.concatenate([np.arange(len(part)) for part in parts])
    other_orders = {
        "in the order of the files' numbers": by_number,
        "a row from each file in turn": by_number[np.argsort(row_in_part, kind="stable")],
    }
    message = (
        f"Without ids on both sides, the rows of {short_list([side.path for side in shards], 3)} "
        f"are paired with {truth.path} in that order."
    )
    right_as_given = np.concatenate(list(by_path.values())) == labels
    for way, decisions in other_orders.items():
        right = decisions == labels
        if _is_clearly_better(right, right_as_given):
            message += (
                f" Taken {way}, accuracy would be {right.mean():.3f} rather than "
                f"{right_as_given.mean():.3f}. Save the labels or ids in each file."
            )
            return [make_warning("joined_by_order", message)]
    return [make_warning("joined_by_order", message, suspect=False)]


def _numeric_order(path: str) -> list[str]:
    return [piece.zfill(LONGEST_NUMBER) for piece in re.split(r"(\d+)", path)]


def shuffled_index_warnings(preds: ExampleValues, truth: ExampleValues) -> list[ReportWarning]:
    """Warn if pandas' index of one side is shuffled, and the other side has no ids."""
    for side, other in ((preds, truth), (truth, preds)):
        index = side.index
        if index and index != index_names(len(index)) and are_index_names(index):
            return [_shuffled_index_warning(side, other, list(map(int, index)))]
    return []


def _shuffled_index_warning(
    shuffled: ExampleValues, other: ExampleValues, index: list[int]
) -> ReportWarning:
    message = f"The index of {shuffled.path} is shuffled, and {other.path} has no ids."
    if len(shuffled.values) == len(other.values):
        shuffled_classes = rough_decisions(shuffled.values)
        other_classes = rough_decisions(other.values)
        right_by_index = shuffled_classes == other_classes[index]
        right_as_given = shuffled_classes == other_classes
        if _is_clearly_better(right_by_index, right_as_given):
            message += (
                f" By that index, accuracy would be {right_by_index.mean():.3f} rather than "
                f"{right_as_given.mean():.3f}. Sort it by its index, or save ids in both."
            )
            return make_warning("shuffled_index", message)
    return make_warning("shuffled_index", f"{message} Rows were paired in order.", suspect=False)


def counting_index_warnings(
    preds: ExampleValues, truth: ExampleValues, position: np.ndarray
) -> list[ReportWarning]:
    """Ask if a default index is joined to a shuffled one, though the rows fit far better in order.

    `position` has the row of the predictions that the join gives each row of the truth.
    """
    if len(preds.values) != len(truth.values):
        return []
    decisions = rough_decisions(preds.values)
    labels = rough_decisions(truth.values)
    right_in_order = decisions == labels
    right_by_index = decisions[position] == labels
    if not _is_clearly_better(right_in_order, right_by_index):
        return []
    message = (
        f"Of the indices of {preds.path} and {truth.path}, one is shuffled and one only counts "
        f"rows. Joined by them, accuracy is {right_by_index.mean():.3f}; in order, it would be "
        f"{right_in_order.mean():.3f}. Give both the same index, or leave it out."
    )
    return [make_warning("shuffled_index", message)]


def _is_clearly_better(right: np.ndarray, right_before: np.ndarray) -> bool:
    """Whether an order gets more rows right than another, by McNemar's test."""
    gained = int((right & ~right_before).sum())
    lost = int((right_before & ~right).sum())
    if right.all() and len(right) >= LEAST_PERFECT_ROWS:
        return gained > 0
    return gained - lost > LEAST_STANDARD_ERRORS * math.sqrt(gained + lost)


def rough_decisions(values: Matrix) -> np.ndarray:
    """Return approximate decisions, which are enough to tell one order of the rows from another."""
    if isinstance(values, SpreadRows):
        return values.by_row(lambda xp, rows: xp.argmax(rows, 1))
    if values.ndim > 1 and values[0].size > 1:
        return values.reshape(len(values), -1).argmax(axis=1)
    column = values.reshape(-1)
    if column.dtype.kind == "f" and (column % 1).any():
        return column >= 0.5
    return column
