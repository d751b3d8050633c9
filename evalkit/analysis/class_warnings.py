"""Warnings that several tasks share."""

from collections.abc import Sequence
from typing import Any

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


def background_warning(value: int, noun: str, share: float, fix: str) -> ReportWarning:
    message = (
        f"--ignore-index {value} leaves out {share:.0%} of the {noun}, and {value} seems to be the "
        "background. That hides all false positives on it: a model that marks everything loses "
        f"nothing. {fix}"
    )
    return make_warning("background_ignored", message)


def sides_note(truth: str, predictions: str, place: str) -> str:
    """Says which input was the ground truth. If both are class labels, a swap is invisible."""
    return f"The truth is {truth}, which comes {place}; the predictions are {predictions}"
