"""The figures of a semantic evaluation, from pixel counts summed over all images."""

import numpy as np

from evalkit.analysis.metric import Metric
from evalkit.compute.rates import Counts, mean_defined, ratio
from evalkit.report.data import Column, count_column
from evalkit.tasks.semantic.outcomes import PixelOutcomes


def measure(outcomes: PixelOutcomes, weights: np.ndarray | None = None) -> Counts:
    """Per scored class. Weights are whole numbers per image, and act as repeating it."""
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
    return Counts(tp, guessed - tp, support - tp)


def support(c: Counts) -> np.ndarray:
    return c.tp + c.fn


def iou(c: Counts) -> np.ndarray:
    return ratio(c.tp, c.tp + c.fp + c.fn)


def dice(c: Counts) -> np.ndarray:
    return ratio(2 * c.tp, 2 * c.tp + c.fp + c.fn)


OVERALL: list[Metric[Counts]] = [
    Metric(Column("miou", "mIoU"), lambda c: mean_defined(iou(c))),
    Metric(Column("mean_dice", "Mean Dice"), lambda c: mean_defined(dice(c))),
    Metric(
        Column("pixel_accuracy", "Pixel accuracy"), lambda c: ratio(c.tp.sum(), support(c).sum())
    ),
    Metric(
        Column("mean_accuracy", "Mean accuracy"), lambda c: mean_defined(ratio(c.tp, support(c)))
    ),
    Metric(
        Column("fwiou", "Frequency-weighted IoU"),
        lambda c: ratio(np.nansum(iou(c) * support(c)), support(c).sum()),
    ),
]
PER_CLASS: list[Metric[Counts]] = [
    Metric(count_column("support", "Pixels"), support),
    Metric(Column("iou", "IoU"), iou),
    Metric(Column("dice", "Dice"), dice),
    Metric(Column("precision", "Precision"), Counts.precision),
    Metric(Column("recall", "Recall"), Counts.recall),
    Metric(Column("tp", "TP", "count"), lambda c: c.tp),
    Metric(Column("fp", "FP", "count", "lower"), lambda c: c.fp),
    Metric(Column("fn", "FN", "count", "lower"), lambda c: c.fn),
]
