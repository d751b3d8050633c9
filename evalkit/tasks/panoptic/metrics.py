"""Panoptic quality, and its parts: how well matches overlap (SQ), and how many there are (RQ)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evalkit.analysis.metric import Metric
from evalkit.compute.rates import Counts, mean_defined, ratio
from evalkit.report.data import Column, count_column
from evalkit.tasks.panoptic.data import Segments
from evalkit.tasks.panoptic.outcomes import SegmentOutcomes


class SegmentTotals(NamedTuple):
    """(classes,) each."""

    counts: Counts
    iou: np.ndarray  # summed over the matches
    is_thing: np.ndarray


def measure(outcomes: SegmentOutcomes, weights: np.ndarray | None = None) -> SegmentTotals:
    data, true = outcomes.data, outcomes.true

    def total(segments: Segments, values: np.ndarray) -> np.ndarray:
        weighted = values if weights is None else values * weights[segments.image]
        return np.bincount(segments.label, weighted, len(data.classes))

    sums = (
        total(data.true, true.right),
        total(data.predicted, outcomes.predicted.wrong),
        total(data.true, true.wrong),
    )
    counts = Counts(*(values.astype(np.int64) for values in sums))
    return SegmentTotals(counts, total(data.true, true.iou * true.right), data.is_thing)


def _halved(t: SegmentTotals) -> np.ndarray:
    return t.counts.tp + (t.counts.fp + t.counts.fn) / 2


QUALITIES: dict[str, Callable[[SegmentTotals], np.ndarray]] = {
    "pq": lambda t: ratio(t.iou, _halved(t)),
    "sq": lambda t: np.where(_halved(t) > 0, ratio(t.iou, t.counts.tp, 0.0), np.nan),
    "rq": lambda t: ratio(t.counts.tp, _halved(t)),
}
GROUPS: dict[str, Callable[[SegmentTotals], np.ndarray | slice]] = {
    "": lambda t: slice(None),
    "things": lambda t: t.is_thing,
    "stuff": lambda t: ~t.is_thing,
}


def _mean(quality: str, group: str) -> Metric[SegmentTotals]:
    metric = Column(f"{quality}_{group}".rstrip("_"), f"{quality.upper()} {group}".rstrip())
    return Metric(metric, lambda t: mean_defined(QUALITIES[quality](t)[GROUPS[group](t)]))


OVERALL = [_mean(quality, group) for group in GROUPS for quality in QUALITIES]
PER_CLASS: list[Metric[SegmentTotals]] = [
    Metric(count_column("support", "Segments"), lambda t: t.counts.tp + t.counts.fn),
    *(Metric(Column(name, name.upper()), compute) for name, compute in QUALITIES.items()),
    Metric(Column("precision", "Precision"), lambda t: t.counts.precision()),
    Metric(Column("recall", "Recall"), lambda t: t.counts.recall()),
    Metric(Column("tp", "TP", "count"), lambda t: t.counts.tp),
    Metric(Column("fp", "FP", "count", "lower"), lambda t: t.counts.fp),
    Metric(Column("fn", "FN", "count", "lower"), lambda t: t.counts.fn),
]
