"""The metrics of label maps that come from pixel counts, summed over all images."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.metric import Metric
from evalkit.analysis.rate_metrics import (
    COUNTS,
    PRECISION,
    RECALL,
    rate_metrics,
    support_metric,
)
from evalkit.compute.rates import Counts, mean_defined, ratio
from evalkit.tasks.semantic.outcomes import PixelOutcomes

FOREGROUND = ("iou", "dice")  # the metrics that lead where there are two classes

Measure = TypeVar("Measure")


class PixelTotals(NamedTuple):
    """What the metrics are computed from, under one weighting of the images."""

    counts: Counts  # for each scored class
    outcomes: PixelOutcomes
    measures: Sequence[object]  # of structures, as far as the options ask for them
    weights: np.ndarray | None

    def measure(self, kind: type[Measure]) -> Measure:
        """The measure of this kind, with its results."""
        return next(measure for measure in self.measures if isinstance(measure, kind))


MapMetric = Metric[PixelTotals]


def pixel_totals(
    outcomes: PixelOutcomes, measures: Sequence[object], weights: np.ndarray | None = None
) -> PixelTotals:
    """The totals over all images. An image's weight is a whole number, and acts as repetition."""
    pixels = outcomes.counts.totals(weights)[outcomes.cell]

    def by_class(labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.bincount(labels, counts, len(outcomes.classes)).astype(np.int64)[outcomes.scored]

    tp = by_class(outcomes.true, pixels * (outcomes.true == outcomes.predicted))
    fp = by_class(outcomes.predicted, pixels) - tp
    fn = by_class(outcomes.true, pixels) - tp
    return PixelTotals(Counts(tp, fp, fn), outcomes, measures, weights)


def support(totals: PixelTotals) -> np.ndarray:
    """The true pixels of each class."""
    return totals.counts.tp + totals.counts.fn


def iou(totals: PixelTotals) -> np.ndarray:
    """The Jaccard index of each class."""
    return ratio(totals.counts.tp, support(totals) + totals.counts.fp)


def dice(totals: PixelTotals) -> np.ndarray:
    """The Dice coefficient of each class."""
    return ratio(2 * totals.counts.tp, support(totals) + totals.counts.tp + totals.counts.fp)


def _mean(totals: PixelTotals, by_class: np.ndarray) -> np.ndarray:
    return mean_defined(by_class[totals.outcomes.averaged])


def _weighted_iou(totals: PixelTotals) -> np.ndarray:
    weights = support(totals) * totals.outcomes.averaged
    return ratio(np.nansum(iou(totals) * weights), weights.sum())


def _images_with_class(totals: PixelTotals, row: int | None) -> np.ndarray:
    """The images whose ground truth has the scored class at this position."""
    outcomes = totals.outcomes
    label = np.flatnonzero(outcomes.scored)[row]
    return np.flatnonzero(outcomes.pixels_by_image(outcomes.true == label))


def true_or_predicted(totals: PixelTotals, row: int | None) -> np.ndarray:
    """The images that have this class on either side."""
    outcomes = totals.outcomes
    label = np.flatnonzero(outcomes.scored)[row]
    has_class = (outcomes.true == label) | (outcomes.predicted == label)
    return np.flatnonzero(outcomes.pixels_by_image(has_class))


PIXEL_ACCURACY: MapMetric = Metric(
    "pixel_accuracy",
    "Pixel accuracy",
    lambda totals: ratio(totals.counts.tp.sum(), support(totals).sum()),
    meaning="The share of pixels that are right, without the ignored ones",
)
WEIGHTED_IOU: MapMetric = Metric(
    "fwiou",
    "Frequency-weighted IoU",
    _weighted_iou,
    meaning="Mean IoU, weighted by each class's true pixels",
)
OVERALL: list[MapMetric] = [
    Metric(
        "miou",
        "mIoU",
        lambda totals: _mean(totals, iou(totals)),
        meaning="Mean IoU over the classes that are in the ground truth or the predictions",
    ),
    Metric(
        "mean_dice",
        "Mean Dice",
        lambda totals: _mean(totals, dice(totals)),
        meaning="Mean Dice over the same classes as `miou`",
    ),
    PIXEL_ACCURACY,
    Metric(
        "mean_accuracy",
        "Mean accuracy",
        lambda totals: _mean(totals, ratio(totals.counts.tp, support(totals))),
        meaning="Mean recall over the classes that are in the ground truth",
    ),
    WEIGHTED_IOU,
]
PER_CLASS: list[MapMetric] = [
    support_metric("Pixels", "The number of true pixels", support, true_or_predicted),
    Metric(
        "iou",
        "IoU",
        iou,
        involved=true_or_predicted,
        meaning="Intersection over union: TP / (TP + FP + FN)",
    ),
    Metric(
        "dice",
        "Dice",
        dice,
        involved=true_or_predicted,
        meaning="The Dice coefficient: 2 TP / (2 TP + FP + FN)",
    ),
    *rate_metrics(
        (PRECISION, RECALL, *COUNTS),
        lambda totals: totals.counts,
        _images_with_class,
        true_or_predicted,
    ),
]


def over_classes(metric: MapMetric) -> MapMetric:
    """The overall metric that is the mean of one for each class."""
    return replace(
        metric, compute=lambda totals: _mean(totals, metric.compute(totals)), involved=None
    )


def _of_foreground(metric: MapMetric, row: int) -> MapMetric:
    return replace(
        metric,
        compute=lambda totals: metric.compute(totals)[row],
        involved=lambda totals, _: true_or_predicted(totals, row),
        meaning=f"With two classes, the `{metric.name}` of the foreground",
    )


def pooled_metrics(classes_overlap: bool) -> list[MapMetric]:
    """The metrics over all classes. Pixel accuracy needs each pixel to have just one."""
    return [metric for metric in OVERALL if not (classes_overlap and metric is PIXEL_ACCURACY)]


def overall_metrics(foreground: int | None, classes_overlap: bool) -> list[MapMetric]:
    """The metrics of the whole. With just two classes, those of the foreground come first.

    `foreground` is then its position among the scored classes, and otherwise None.
    """
    if classes_overlap:
        return pooled_metrics(classes_overlap)
    if foreground is None:
        return list(OVERALL)
    leading = [metric for metric in PER_CLASS if metric.name in FOREGROUND]
    return [_of_foreground(metric, foreground) for metric in leading] + OVERALL
