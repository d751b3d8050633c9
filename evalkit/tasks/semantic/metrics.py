"""The metrics of label maps: from pixel counts summed over all images, and case by case."""

from collections.abc import Callable
from functools import partial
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
from evalkit.tasks.semantic.boundaries import BoundaryCounts
from evalkit.tasks.semantic.cases import MEASURES, CaseResults
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import PixelOutcomes
from evalkit.tasks.semantic.structures import Structures

FOREGROUND = ("iou", "dice")  # the metrics that lead where there are two classes


class PixelTotals(NamedTuple):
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
    """Weights are whole numbers per image, and act as repeating it."""
    pixels = outcomes.counts.totals(weights)[outcomes.cell]
    right = pixels * (outcomes.true == outcomes.predicted)
    tp, support, guessed = (
        np.bincount(bins, counts, len(outcomes.classes)).astype(np.int64)[outcomes.scored]
        for bins, counts in (
            (outcomes.true, right),
            (outcomes.true, pixels),
            (outcomes.predicted, pixels),
        )
    )
    return PixelTotals(Counts(tp, guessed - tp, support - tp), outcomes, cases, boundaries, weights)


def support(t: PixelTotals) -> np.ndarray:
    return t.counts.tp + t.counts.fn


def iou(t: PixelTotals) -> np.ndarray:
    return ratio(t.counts.tp, support(t) + t.counts.fp)


def dice(t: PixelTotals) -> np.ndarray:
    return ratio(2 * t.counts.tp, support(t) + t.counts.tp + t.counts.fp)


def _mean(t: PixelTotals, by_class: np.ndarray) -> np.ndarray:
    return mean_defined(by_class[t.outcomes.averaged])


def _weighted_iou(t: PixelTotals) -> np.ndarray:
    weights = support(t) * t.outcomes.averaged
    return ratio(np.nansum(iou(t) * weights), weights.sum())


def _images_with_class(t: PixelTotals, row: int | None, predicted: bool = False) -> np.ndarray:
    outcomes = t.outcomes
    label = np.flatnonzero(outcomes.scored)[row]
    cells = (outcomes.true == label) | (predicted & (outcomes.predicted == label))
    return np.flatnonzero(outcomes.pixels_by_image(cells))


_true_or_predicted = partial(_images_with_class, predicted=True)
PIXEL_ACCURACY: Metric[PixelTotals] = Metric(
    "pixel_accuracy",
    "Pixel accuracy",
    lambda t: ratio(t.counts.tp.sum(), support(t).sum()),
    meaning="The share of pixels that are right, without the ignored ones",
)
OVERALL: list[Metric[PixelTotals]] = [
    Metric(
        "miou",
        "mIoU",
        lambda t: _mean(t, iou(t)),
        meaning="Mean IoU over the classes that are in the ground truth or the predictions",
    ),
    Metric(
        "mean_dice",
        "Mean Dice",
        lambda t: _mean(t, dice(t)),
        meaning="Mean Dice over the same classes as `miou`",
    ),
    PIXEL_ACCURACY,
    Metric(
        "mean_accuracy",
        "Mean accuracy",
        lambda t: _mean(t, ratio(t.counts.tp, support(t))),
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
        (PRECISION, RECALL, *COUNTS), lambda t: t.counts, _images_with_class, _true_or_predicted
    ),
]


def _boundary_iou(t: PixelTotals) -> np.ndarray:
    assert t.boundaries is not None
    structures, *counts = t.boundaries
    both, either = (structures.by_class(own, t.weights) for own in counts)
    return ratio(both, either)


def _case_mean(column: Column, meaning: str) -> Metric[PixelTotals]:
    def compute(t: PixelTotals) -> np.ndarray:
        assert t.cases is not None
        total = partial(t.cases.structures.by_class, weights=t.weights)
        return ratio(total(t.cases.values[column.name]), total(1))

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
    marks: Callable[[Structures], np.ndarray | int],
    better: Direction,
    meaning: str,
) -> Metric[PixelTotals]:
    def compute(t: PixelTotals) -> np.ndarray:
        assert t.cases is not None
        return t.cases.structures.by_class(marks(t.cases.structures), t.weights).astype(np.int64)

    return Metric(
        name, label, compute, "count", better, involved=_true_or_predicted, meaning=meaning
    )


def _over_classes(metric: Metric[PixelTotals]) -> Metric[PixelTotals]:
    return replace(metric, compute=lambda t: _mean(t, metric.compute(t)), involved=None)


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
        lambda cases: 1,
        None,
        meaning="The number of cases with the class in the ground truth or the prediction",
    ),
    _case_count(
        "missed_cases",
        "Missed",
        lambda cases: cases.predicted_pixels == 0,
        "lower",
        meaning="The number of cases with the class only in the ground truth",
    ),
    _case_count(
        "false_cases",
        "False",
        lambda cases: cases.true_pixels == 0,
        "lower",
        meaning="The number of cases with the class only in the prediction",
    ),
]


def _class_means(options: SemanticOptions) -> list[Metric[PixelTotals]]:
    return [
        *([BOUNDARY_IOU] if options.boundary else []),
        *(CASE_MEANS if options.per_case else []),
    ]


def _of_foreground(metric: Metric[PixelTotals], row: int) -> Metric[PixelTotals]:
    return replace(
        metric,
        compute=lambda t: metric.compute(t)[row],
        involved=lambda t, _: _true_or_predicted(t, row),
        meaning=f"With two classes, the `{metric.name}` of the foreground",
    )


def overall_metrics(
    options: SemanticOptions, foreground: int | None = 1
) -> list[Metric[PixelTotals]]:
    """`foreground` is its position among the scored classes; None unless there are just two."""
    metrics = [*OVERALL, *map(_over_classes, _class_means(options))]
    if foreground is None:
        return metrics
    return [*(_of_foreground(m, foreground) for m in PER_CLASS if m.name in FOREGROUND), *metrics]


def class_metrics(options: SemanticOptions) -> list[Metric[PixelTotals]]:
    return [*PER_CLASS, *_class_means(options), *(CASE_COUNTS if options.per_case else [])]
