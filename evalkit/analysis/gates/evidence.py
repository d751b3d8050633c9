"""What a report's ground truth can show. A gate does not pass where no mistake was possible.

A `Column` does not say which kind of mistake its metric counts, so this goes by metrics' names.
"""

import re

from evalkit.analysis.gates.vacuous import Range
from evalkit.analysis.metric_ref import MetricRef
from evalkit.report.data import TaskReport

COUNTS_MISSES = re.compile(r"fn|missed_.+")
NEEDS_NEGATIVES = re.compile(r"(.+_)?precision|fp")


def possible_values(report: TaskReport, ref: MetricRef) -> Range:
    """The values that any model could get for this number, on the report's ground truth."""
    low, high = ref.declared(report).possible_values
    if ref.metric in ("tp", "fn"):
        return low, _positives(report, ref)
    if ref.metric == "fp":
        negatives = _negatives(report, ref)
        if negatives is not None:
            return low, negatives
    top_k = re.fullmatch(r"top_(\d+)_accuracy", ref.metric)
    if top_k and int(top_k[1]) >= len(report.classes):
        return high, high
    return low, high


def missing_evidence(report: TaskReport, ref: MetricRef) -> str | None:
    """Why the data cannot show the mistakes that this number is about, or None if it can."""
    if COUNTS_MISSES.fullmatch(ref.metric) and not _positives(report, ref):
        return "there is no ground truth to miss"
    if NEEDS_NEGATIVES.fullmatch(ref.metric) and _negatives(report, ref) == 0:
        return "there is no negative sample on which to raise a false alarm"
    return None


def _supports(report: TaskReport, ref: MetricRef) -> list[float]:
    """The support of the number's class, or of every class for an overall number."""
    if ref.row is None:
        return [row["support"] for row in report.classes]
    return [report.classes[ref.row]["support"]]


def _positives(report: TaskReport, ref: MetricRef) -> float:
    return sum(_supports(report, ref))


def _negatives(report: TaskReport, ref: MetricRef) -> float | None:
    """How many samples could be false positives. None for shapes and pixels, which set no limit."""
    if report.sample_noun == "examples":
        # Each example of another class is a negative, so the rarest class has the most.
        supports = [support for support in _supports(report, ref) if support]
        return report.counts["examples"] - min(supports, default=0)
    if "image_auroc" in report.metrics and not ref.metric.startswith("pixel_"):
        # Whole images are judged, and each one that belongs to no class is a negative.
        return report.counts["images"] - sum(row["support"] for row in report.classes)
    return None
