"""The metrics of label maps, from pixel counts summed over all images."""

from functools import partial
from typing import NamedTuple

import numpy as np

from evalkit.analysis.metric import Metric, count_metrics
from evalkit.compute.rates import Counts, mean_defined, ratio
from evalkit.tasks.semantic.outcomes import PixelOutcomes


class PixelTotals(NamedTuple):
    counts: Counts  # for each scored class
    outcomes: PixelOutcomes


def measure(outcomes: PixelOutcomes, weights: np.ndarray | None = None) -> PixelTotals:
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
    return PixelTotals(Counts(tp, guessed - tp, support - tp), outcomes)


def support(t: PixelTotals) -> np.ndarray:
    return t.counts.tp + t.counts.fn


def iou(t: PixelTotals) -> np.ndarray:
    return ratio(t.counts.tp, support(t) + t.counts.fp)


def dice(t: PixelTotals) -> np.ndarray:
    return ratio(2 * t.counts.tp, support(t) + t.counts.tp + t.counts.fp)


def _images_with_class(t: PixelTotals, row: int | None, predicted: bool = False) -> np.ndarray:
    outcomes = t.outcomes
    label = np.flatnonzero(outcomes.scored)[row]
    cells = (outcomes.true == label) | (predicted & (outcomes.predicted == label))
    return np.flatnonzero(outcomes.pixels_by_image(cells))


_true_or_predicted = partial(_images_with_class, predicted=True)
PIXEL_ACCURACY: Metric[PixelTotals] = Metric(
    "pixel_accuracy", "Pixel accuracy", lambda t: ratio(t.counts.tp.sum(), support(t).sum())
)
OVERALL: list[Metric[PixelTotals]] = [
    Metric("miou", "mIoU", lambda t: mean_defined(iou(t))),
    Metric("mean_dice", "Mean Dice", lambda t: mean_defined(dice(t))),
    PIXEL_ACCURACY,
    Metric(
        "mean_accuracy", "Mean accuracy", lambda t: mean_defined(ratio(t.counts.tp, support(t)))
    ),
    Metric(
        "fwiou",
        "Frequency-weighted IoU",
        lambda t: ratio(np.nansum(iou(t) * support(t)), support(t).sum()),
    ),
]
PER_CLASS: list[Metric[PixelTotals]] = [
    Metric("support", "Pixels", support, "count", None, involved=_true_or_predicted),
    Metric("iou", "IoU", iou, involved=_true_or_predicted),
    Metric("dice", "Dice", dice, involved=_true_or_predicted),
    Metric("precision", "Precision", lambda t: t.counts.precision(), involved=_true_or_predicted),
    Metric("recall", "Recall", lambda t: t.counts.recall(), involved=_images_with_class),
    *count_metrics(lambda t: t.counts, _images_with_class, _true_or_predicted),
]
