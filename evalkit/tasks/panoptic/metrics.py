"""Panoptic quality, and its parts: how well matches overlap (SQ), and how many there are (RQ).

The definitions are those of Kirillov et al. (2019), "Panoptic Segmentation".
"""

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
    """What the metrics are computed from, under one weighting of the images."""

    counts: Counts  # for each class
    iou: np.ndarray  # for each class, summed over its matches
    outcomes: SegmentOutcomes


def measure(outcomes: SegmentOutcomes, weights: np.ndarray | None = None) -> SegmentTotals:
    """The totals over all images. An image's weight is a whole number, and acts as repetition."""
    data = outcomes.data

    def by_class(segments: Segments, values: np.ndarray) -> np.ndarray:
        weighted = values if weights is None else values * weights[segments.image]
        return np.bincount(segments.label, weighted, len(data.classes))

    tp = by_class(data.truth, outcomes.truth.right).astype(np.int64)
    fp = by_class(data.preds, outcomes.preds.wrong).astype(np.int64)
    fn = by_class(data.truth, outcomes.truth.wrong).astype(np.int64)
    iou = by_class(data.truth, outcomes.truth.iou * outcomes.truth.right)
    return SegmentTotals(Counts(tp, fp, fn), iou, outcomes)


def _denominator(totals: SegmentTotals) -> np.ndarray:
    """TP + FP / 2 + FN / 2, by which PQ and RQ are divided."""
    return totals.counts.tp + (totals.counts.fp + totals.counts.fn) / 2


def _panoptic_quality(totals: SegmentTotals) -> np.ndarray:
    return ratio(totals.iou, _denominator(totals))


def _segmentation_quality(totals: SegmentTotals) -> np.ndarray:
    """It is 0 for a class that occurs and has no match, as in panopticapi."""
    return np.where(_denominator(totals) > 0, ratio(totals.iou, totals.counts.tp, 0.0), np.nan)


def _recognition_quality(totals: SegmentTotals) -> np.ndarray:
    return ratio(totals.counts.tp, _denominator(totals))


QUALITIES: dict[str, Callable[[SegmentTotals], np.ndarray]] = {
    "pq": _panoptic_quality,
    "sq": _segmentation_quality,
    "rq": _recognition_quality,
}


def _mean_of_all(quality: str) -> Metric[SegmentTotals]:
    return Metric(
        quality,
        quality.upper(),
        lambda totals: mean_defined(QUALITIES[quality](totals)),
        meaning=f"The mean `{quality}` of all classes",
    )


def _mean_of_group(quality: str, group: str) -> Metric[SegmentTotals]:
    """The `group` is "things" or "stuff"."""

    def compute(totals: SegmentTotals) -> np.ndarray:
        is_thing = totals.outcomes.data.is_thing
        in_group = is_thing if group == "things" else ~is_thing
        return mean_defined(QUALITIES[quality](totals)[in_group])

    return Metric(
        f"{quality}_{group}",
        f"{quality.upper()} {group}",
        compute,
        meaning=f"The mean `{quality}` of the classes of {group}",
    )


def _images_with_class(totals: SegmentTotals, label: int | None) -> np.ndarray:
    """The images that have a true segment of this class."""
    truth = totals.outcomes.data.truth
    return np.unique(truth.image[(truth.label == label) & ~truth.crowd])


def _true_or_false(totals: SegmentTotals, label: int | None) -> np.ndarray:
    """The images that have a true or a false segment of this class."""
    preds = totals.outcomes.data.preds
    with_false = preds.image[(preds.label == label) & totals.outcomes.preds.wrong]
    return np.union1d(_images_with_class(totals, label), with_false)


OF_ALL_CLASSES = [_mean_of_all(quality) for quality in QUALITIES]
OF_GROUPS = [
    _mean_of_group(quality, group) for group in ("things", "stuff") for quality in QUALITIES
]
OVERALL = OF_ALL_CLASSES + OF_GROUPS
PER_CLASS: list[Metric[SegmentTotals]] = [
    support_metric(
        "Segments",
        "The number of true segments, without crowds",
        lambda totals: totals.counts.tp + totals.counts.fn,
        _true_or_false,
    ),
    Metric(
        "pq",
        "PQ",
        _panoptic_quality,
        involved=_true_or_false,
        meaning="Panoptic quality: SQ times RQ",
    ),
    Metric(
        "sq",
        "SQ",
        _segmentation_quality,
        involved=_images_with_class,
        meaning="Segmentation quality: the mean IoU of the matched segments",
    ),
    Metric(
        "rq",
        "RQ",
        _recognition_quality,
        involved=_true_or_false,
        meaning="Recognition quality: the F1 of the segments",
    ),
    *rate_metrics(
        (PRECISION, RECALL, *COUNTS),
        lambda totals: totals.counts,
        _images_with_class,
        _true_or_false,
    ),
]
