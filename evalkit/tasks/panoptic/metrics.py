"""Panoptic quality, and its parts: how well matches overlap (SQ), and how many there are (RQ)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evalkit.analysis.metric import Metric
from evalkit.analysis.rate_metrics import (
    COUNTS,
    PRECISION,
    RECALL,
    rate_metrics,
    support_metric,
)
from evalkit.compute.rates import Counts, mean_defined, ratio
from evalkit.tasks.panoptic.data import Segments
from evalkit.tasks.panoptic.outcomes import SegmentOutcomes


class SegmentTotals(NamedTuple):
    """The first two are per class."""

    counts: Counts
    iou: np.ndarray  # summed over the matches
    outcomes: SegmentOutcomes


def measure(outcomes: SegmentOutcomes, weights: np.ndarray | None = None) -> SegmentTotals:
    data, true = outcomes.data, outcomes.true

    def total(segments: Segments, values: np.ndarray) -> np.ndarray:
        weighted = values if weights is None else values * weights[segments.image]
        return np.bincount(segments.label, weighted, len(data.classes))

    sums = (
        total(data.truth, true.right),
        total(data.preds, outcomes.predicted.wrong),
        total(data.truth, true.wrong),
    )
    counts = Counts(*(values.astype(np.int64) for values in sums))
    return SegmentTotals(counts, total(data.truth, true.iou * true.right), outcomes)


def _halved(t: SegmentTotals) -> np.ndarray:
    return t.counts.tp + (t.counts.fp + t.counts.fn) / 2


QUALITIES: dict[str, Callable[[SegmentTotals], np.ndarray]] = {
    "pq": lambda t: ratio(t.iou, _halved(t)),
    "sq": lambda t: np.where(_halved(t) > 0, ratio(t.iou, t.counts.tp, 0.0), np.nan),
    "rq": lambda t: ratio(t.counts.tp, _halved(t)),
}
GROUPS: dict[str, Callable[[SegmentTotals], np.ndarray | slice]] = {
    "": lambda t: slice(None),
    "things": lambda t: t.outcomes.data.is_thing,
    "stuff": lambda t: ~t.outcomes.data.is_thing,
}


def _mean(quality: str, group: str) -> Metric[SegmentTotals]:
    name, label = f"{quality}_{group}".rstrip("_"), f"{quality.upper()} {group}".rstrip()
    return Metric(
        name,
        label,
        lambda t: mean_defined(QUALITIES[quality](t)[GROUPS[group](t)]),
        meaning=f"The mean `{quality}` of {f'the classes of {group}' if group else 'all classes'}",
    )


def _images_with_class(t: SegmentTotals, label: int | None) -> np.ndarray:
    true = t.outcomes.data.truth
    return np.unique(true.image[(true.label == label) & ~true.crowd])


def _true_or_false(t: SegmentTotals, label: int | None) -> np.ndarray:
    predicted = t.outcomes.data.preds
    false = predicted.image[(predicted.label == label) & t.outcomes.predicted.wrong]
    return np.union1d(_images_with_class(t, label), false)


OVERALL = [_mean(quality, group) for group in GROUPS for quality in QUALITIES]
PER_CLASS: list[Metric[SegmentTotals]] = [
    support_metric(
        "Segments",
        "The number of true segments, without crowds",
        lambda t: t.counts.tp + t.counts.fn,
        _true_or_false,
    ),
    Metric(
        "pq",
        "PQ",
        QUALITIES["pq"],
        involved=_true_or_false,
        meaning="Panoptic quality: SQ times RQ",
    ),
    Metric(
        "sq",
        "SQ",
        QUALITIES["sq"],
        involved=_images_with_class,
        meaning="Segmentation quality: the mean IoU of the matched segments",
    ),
    Metric(
        "rq",
        "RQ",
        QUALITIES["rq"],
        involved=_true_or_false,
        meaning="Recognition quality: the F1 of the segments",
    ),
    *rate_metrics(
        (PRECISION, RECALL, *COUNTS), lambda t: t.counts, _images_with_class, _true_or_false
    ),
]
