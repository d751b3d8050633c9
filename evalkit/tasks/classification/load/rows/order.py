"""Rows that are paired by their order, and signs that another order was meant."""

import math
import re

import numpy as np

from evalkit.compute.spread_rows import Matrix, SpreadRows
from evalkit.errors import short_list
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_STANDARD_ERRORS = 3.5  # by which another order must win


def order_warnings(shards: list[ExampleValues], labels: ExampleValues) -> list[ReportWarning]:
    """A shell puts 10 before 2, and DistributedSampler deals rows out in turn."""
    message = (
        f"Without ids on both sides, the rows of {short_list([side.path for side in shards], 3)} "
        f"are paired with {labels.path} in that order."
    )
    parts = {side.path: rough_decisions(side.values) for side in shards if side.values.size}
    true = rough_decisions(labels.values)
    if sum(map(len, parts.values())) != len(true) or not parts:
        return []  # the lengths are refused next

    def numerically(path: str) -> list[str]:
        return [piece.zfill(30) for piece in re.split(r"(\d+)", path)]

    ordered = [parts[path] for path in sorted(parts, key=numerically)]
    turn = np.concatenate([np.arange(len(part)) for part in ordered])
    readings = {
        "in the order of the files' numbers": np.concatenate(ordered),
        "a row from each file in turn": np.concatenate(ordered)[np.argsort(turn, kind="stable")],
    }
    as_given = np.concatenate(list(parts.values())) == true
    for way, decisions in readings.items():
        if _is_clearly_better(decisions == true, as_given):
            message += (
                f" Taken {way}, accuracy would be {np.mean(decisions == true):.3f} rather than "
                f"{as_given.mean():.3f}. Save the labels or ids in each file."
            )
            return [make_warning("joined_by_order", message)]
    return [make_warning("joined_by_order", message, suspect=False)]


def shuffled_index_warnings(
    predictions: ExampleValues, labels: ExampleValues
) -> list[ReportWarning]:
    """For one table whose index is out of order, beside a side without ids."""
    for side, other in ((predictions, labels), (labels, predictions)):
        in_order = list(map(str, range(len(side.index or ()))))
        if not side.index or side.index == in_order or sorted(side.index) != sorted(in_order):
            continue
        message = f"The index of {side.path} is shuffled, and {other.path} has no ids."
        if len(side.values) == len(other.values):
            indexed, plain = rough_decisions(side.values), rough_decisions(other.values)
            by_index = indexed == plain[list(map(int, side.index))]
            if _is_clearly_better(by_index, indexed == plain):
                message += (
                    f" By that index, accuracy would be {by_index.mean():.3f} rather than "
                    f"{np.mean(indexed == plain):.3f}. Sort it by its index, or save ids in both."
                )
                return [make_warning("shuffled_index", message)]
        return [make_warning("shuffled_index", f"{message} Rows were paired in order.", False)]
    return []


def _is_clearly_better(right: np.ndarray, right_before: np.ndarray) -> bool:
    """By McNemar's statistic. A perfect order wins on fewer rows."""
    gained = int((right & ~right_before).sum())
    lost = int((right_before & ~right).sum())
    if right.all() and len(right) >= 12:
        return gained > 0
    return gained - lost > LEAST_STANDARD_ERRORS * math.sqrt(gained + lost)


def rough_decisions(values: Matrix) -> np.ndarray:
    """Approximate decisions, which are enough to tell one order of the rows from another."""
    if isinstance(values, SpreadRows):
        return values.by_row(lambda xp, rows: xp.argmax(rows, 1))
    if values.ndim > 1 and values[0].size > 1:
        return values.reshape(len(values), -1).argmax(axis=1)
    values = values.reshape(-1)
    return values >= 0.5 if values.dtype.kind == "f" and (values % 1).any() else values
