"""The metrics of label maps: from pixel counts summed over all images, and case by case."""

from collections.abc import Callable
from typing import NamedTuple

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
from evalkit.report.data import Column, Direction
from evalkit.report.metric_roles import MetricRole, Misses
from evalkit.tasks.semantic.boundaries import BoundaryCounts
from evalkit.tasks.semantic.cases import MEASURES, CaseResults
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import PixelOutcomes
from evalkit.tasks.semantic.structures import Structures

FOREGROUND = ("iou", "dice")  # the metrics that lead where there are two classes


class PixelTotals(NamedTuple):
    """What the metrics are computed from, under one weighting of the images."""

    counts: Counts  # for each scored class
    outcomes: PixelOutcomes
    cases: CaseResults | None
    boundaries: BoundaryCounts | None
    weights: np.ndarray | None


def measure(
    outcomes: PixelOutcomes,
    cases: CaseResults | None,
    boundaries: BoundaryCounts | None,
    weights: np.ndarray | None = None,
) -> PixelTotals:
    """The totals over all images. An image's weight is a whole number, and acts as repetition."""
    pixels = outcomes.counts.totals(weights)[outcomes.cell]

    def by_class(labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.bincount(labels, counts, len(outcomes.classes)).astype(np.int64)[outcomes.scored]

    tp = by_class(outcomes.true, pixels * (outcomes.true == outcomes.predicted))
    fp = by_class(outcomes.predicted, pixels) - tp
    fn = by_class(outcomes.true, pixels) - tp
    return PixelTotals(Counts(tp, fp, fn), outcomes, cases, boundaries, weights)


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


def _true_or_predicted(totals: PixelTotals, row: int | None) -> np.ndarray:
    """The images that have this class on either side."""
    outcomes = totals.outcomes
    label = np.flatnonzero(outcomes.scored)[row]
    has_class = (outcomes.true == label) | (outcomes.predicted == label)
    return np.flatnonzero(outcomes.pixels_by_image(has_class))


PIXEL_ACCURACY: Metric[PixelTotals] = Metric(
    "pixel_accuracy",
    "Pixel accuracy",
    lambda totals: ratio(totals.counts.tp.sum(), support(totals).sum()),
    meaning="The share of pixels that are right, without the ignored ones",
)
OVERALL: list[Metric[PixelTotals]] = [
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
    Metric(
        "fwiou",
        "Frequency-weighted IoU",
        _weighted_iou,
        meaning="Mean IoU, weighted by each class's true pixels",
    ),
]
PER_CLASS: list[Metric[PixelTotals]] = [
    support_metric("Pixels", "The number of true pixels", support, _true_or_predicted),
    Metric(
        "iou",
        "IoU",
        iou,
        involved=_true_or_predicted,
        meaning="Intersection over union: TP / (TP + FP + FN)",
    ),
    Metric(
        "dice",
        "Dice",
        dice,
        involved=_true_or_predicted,
        meaning="The Dice coefficient: 2 TP / (2 TP + FP + FN)",
    ),
    *rate_metrics(
        (PRECISION, RECALL, *COUNTS),
        lambda totals: totals.counts,
        _images_with_class,
        _true_or_predicted,
    ),
]


def _boundary_iou(totals: PixelTotals) -> np.ndarray:
    assert totals.boundaries is not None
    structures, both, either = totals.boundaries
    weights = totals.weights
    return ratio(structures.by_class(both, weights), structures.by_class(either, weights))


def _case_mean(column: Column, meaning: str) -> Metric[PixelTotals]:
    """The metric that is each class's mean of one measure, over its cases."""

    def compute(totals: PixelTotals) -> np.ndarray:
        assert totals.cases is not None
        structures = totals.cases.structures
        sums = structures.by_class(totals.cases.values[column.name], totals.weights)
        return ratio(sums, structures.by_class(1, totals.weights))

    return Metric(
        column.name,
        column.label,
        compute,
        column.unit,
        column.better,
        involved=_true_or_predicted,
        meaning=meaning,
    )


def _case_count(
    name: str,
    label: str,
    is_counted: Callable[[Structures], np.ndarray | int],
    better: Direction,
    meaning: str,
    role: MetricRole | None = None,
) -> Metric[PixelTotals]:
    """The metric that counts some of each class's cases."""

    def compute(totals: PixelTotals) -> np.ndarray:
        assert totals.cases is not None
        structures = totals.cases.structures
        return structures.by_class(is_counted(structures), totals.weights).astype(np.int64)

    return Metric(
        name,
        label,
        compute,
        "count",
        better,
        involved=_true_or_predicted,
        meaning=meaning,
        role=role,
    )


def _over_classes(metric: Metric[PixelTotals]) -> Metric[PixelTotals]:
    """The overall metric that is the mean of one for each class."""
    return replace(
        metric, compute=lambda totals: _mean(totals, metric.compute(totals)), involved=None
    )


BOUNDARY_IOU: Metric[PixelTotals] = Metric(
    "boundary_iou",
    "Boundary IoU",
    _boundary_iou,
    involved=_true_or_predicted,
    meaning="The IoU of the bands along the outlines",
)
CASE_MEANS = [_case_mean(column, meaning) for column, meaning in MEASURES.items()]
CASE_COUNTS = [
    _case_count(
        "cases",
        "Cases",
        lambda structures: 1,
        None,
        meaning="The number of cases with the class in the ground truth or the prediction",
    ),
    _case_count(
        "missed_cases",
        "Missed",
        lambda structures: structures.predicted_pixels == 0,
        "lower",
        meaning="The number of cases with the class only in the ground truth",
        role=Misses(out_of=()),
    ),
    _case_count(
        "false_cases",
        "False",
        lambda structures: structures.true_pixels == 0,
        "lower",
        meaning="The number of cases with the class only in the prediction",
    ),
]


def _optional_metrics(options: SemanticOptions) -> list[Metric[PixelTotals]]:
    """The metrics that options add for each class, and whose means they add overall."""
    metrics = []
    if options.boundary:
        metrics.append(BOUNDARY_IOU)
    if options.per_case:
        metrics += CASE_MEANS
    return metrics


def _of_foreground(metric: Metric[PixelTotals], row: int) -> Metric[PixelTotals]:
    return replace(
        metric,
        compute=lambda totals: metric.compute(totals)[row],
        involved=lambda totals, _: _true_or_predicted(totals, row),
        meaning=f"With two classes, the `{metric.name}` of the foreground",
    )


def overall_metrics(
    options: SemanticOptions, foreground: int | None = 1
) -> list[Metric[PixelTotals]]:
    """The metrics of the whole. With just two classes, those of the foreground come first.

    `foreground` is then its position among the scored classes, and otherwise None.
    """
    metrics = [*OVERALL, *map(_over_classes, _optional_metrics(options))]
    if foreground is None:
        return metrics
    leading = [metric for metric in PER_CLASS if metric.name in FOREGROUND]
    return [_of_foreground(metric, foreground) for metric in leading] + metrics


def class_metrics(options: SemanticOptions) -> list[Metric[PixelTotals]]:
    """The metrics of each class."""
    metrics = PER_CLASS + _optional_metrics(options)
    if options.per_case:
        metrics += CASE_COUNTS
    return metrics
