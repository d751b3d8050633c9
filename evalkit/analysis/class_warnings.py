"""Warnings that several tasks share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evalkit.analysis.metric import Metric
from evalkit.errors import counted, rounded, short_list
from evalkit.report.statistics import Value
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_HEADLINE = 0.2
FAILING_SHARE = 0.25  # of the headline


def hidden_class_warnings(
    headline: Metric,
    overall: Value,
    per_class: Sequence[Metric],
    rows: list[dict[str, Any]],
    name: str,
    least_support: int,
) -> list[ReportWarning]:
    """Whether the headline's `overall` value hides classes whose metric `name` is far lower."""
    if overall is None or overall < LEAST_HEADLINE:
        return []
    label = {metric.name: metric.label for metric in per_class}
    supported = (row for row in rows if row["support"] >= least_support)
    failing = [row for row in supported if row[name] < overall * FAILING_SHARE]
    if not failing:
        return []
    parts = [
        f"{row['name']} ({label[name]} {row[name]:.3f}, {row['support']:,} "
        f"{label['support'].lower()})"
        for row in sorted(failing, key=lambda row: row[name])
    ]
    hides = f"{headline.label} {rounded(overall)} hides {counted(len(failing), 'failing class')}"
    return [make_warning("hidden_class", f"{hides}: {short_list(parts, 3)}.")]


def shift_warnings(
    true: np.ndarray, predicted: np.ndarray, weight: np.ndarray, noun: str
) -> list[ReportWarning]:
    """For class indices on both sides: whether one side seems to count from another number."""
    offset, total = predicted - true, max(weight.sum(), 1)
    agree = {shift: weight[offset == shift].sum() / total for shift in (-1, 0, 1)}
    shift = max(agree, key=agree.__getitem__)
    if agree[shift] <= max(0.5, 3 * agree[0]) or len(np.unique(true[offset == shift])) < 2:
        return []
    message = (
        f"{agree[shift]:.0%} of {noun} are predicted as the class one "
        f"{'above' if shift > 0 else 'below'} the true one, and {agree[0]:.0%} as the true one. "
        "The two sides seem to count classes from different numbers; shift one of them."
    )
    return [make_warning("labels_shifted", message)]


def background_warning(value: int, noun: str, share: float) -> ReportWarning:
    message = (
        f"--ignore-index {value} leaves out {share:.0%} of the {noun}, and {value} seems to be the "
        "background. That hides all false positives on it: a model that marks everything loses "
        "nothing. Leave the option out, and gate on the classes that matter, as 'recall[1] >= 0.9'."
    )
    return make_warning("background_ignored", message)


def sides_note(truth: str, predictions: str, place: str) -> str:
    """Where both sides are bare classes, nothing else shows that they were swapped."""
    return f"The truth is {truth}, which comes {place}; the predictions are {predictions}"
