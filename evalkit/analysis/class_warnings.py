"""Warnings that several tasks share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evalkit.analysis.metric import Metric
from evalkit.errors import counted, rounded, short_list
from evalkit.io.classes.presets import PRESETS
from evalkit.report.statistics import Value
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_HEADLINE = 0.2
MOST_PAIRS = 12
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


def numbering_warnings(
    true: np.ndarray, predicted: np.ndarray, weight: np.ndarray, noun: str, presets: bool = False
) -> list[ReportWarning]:
    """For class indices on both sides: whether a --class-map would make far more of them agree."""
    readings = {"": true == predicted, "+1": true == predicted + 1, "-1": true == predicted - 1}
    for name, (pairs, _) in PRESETS.items() if presets else ():
        # Of a pair of presets, the one that numbers the classes from 0 gives the usual report.
        if set(pairs.values()) == set(range(len(pairs))):
            ours, theirs = (
                np.array([pairs.get(n, -1) for n in side.tolist()]) for side in (true, predicted)
            )
            readings |= {f"truth:{name}": ours == predicted, name: true == theirs}
    ours, theirs = np.unique(true), np.unique(predicted)
    if (
        presets
        and 2 < len(ours) == len(theirs) <= MOST_PAIRS
        and not np.isin(ours[1:], theirs).any()
    ):
        pairs = {
            old: new for old, new in zip(ours.tolist(), theirs.tolist(), strict=True) if old != new
        }
        flag = "truth:" + ",".join(f"{old}={new}" for old, new in pairs.items())
        readings[flag] = theirs[ours.searchsorted(true)] == predicted  # grey levels, in order
    agree = {flag: weight[same].sum() / max(weight.sum(), 1) for flag, same in readings.items()}
    best = max(agree, key=agree.__getitem__)
    is_shift = best in ("+1", "-1")
    if (
        agree[best] <= max(0.5 if is_shift else 0.25, 3 * agree[""])
        or len(np.unique(true[readings[best]])) < 2
    ):
        return []
    message = (
        f"{agree['']:.0%} of {noun} are predicted as the true class, and {agree[best]:.0%} would "
        "be with the classes numbered another way. If the two files number their classes "
        f"differently, pass --class-map {best}."
    )
    return [make_warning("labels_shifted" if is_shift else "class_numbering", message)]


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
