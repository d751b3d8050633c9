"""The figures of a semantic evaluation, from pixel counts summed over all images."""

import numpy as np

from evalkit.core.formula import Formula
from evalkit.core.rates import Counts, mean_defined, ratio
from evalkit.core.report import Metric, count_column
from evalkit.tasks.semantic.outcomes import Outcomes


def measure(outcomes: Outcomes, weights: np.ndarray | None = None) -> Counts:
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


OVERALL: list[Formula[Counts]] = [
    Formula(Metric("miou", "mIoU"), lambda c: mean_defined(iou(c))),
    Formula(Metric("mean_dice", "Mean Dice"), lambda c: mean_defined(dice(c))),
    Formula(
        Metric("pixel_accuracy", "Pixel accuracy"), lambda c: ratio(c.tp.sum(), support(c).sum())
    ),
    Formula(
        Metric("mean_accuracy", "Mean accuracy"), lambda c: mean_defined(ratio(c.tp, support(c)))
    ),
    Formula(
        Metric("fwiou", "Frequency-weighted IoU"),
        lambda c: ratio(np.nansum(iou(c) * support(c)), support(c).sum()),
    ),
]
PER_CLASS: list[Formula[Counts]] = [
    Formula(count_column("support", "Pixels"), support),
    Formula(Metric("iou", "IoU"), iou),
    Formula(Metric("dice", "Dice"), dice),
    Formula(Metric("precision", "Precision"), Counts.precision),
    Formula(Metric("recall", "Recall"), Counts.recall),
    Formula(Metric("tp", "TP", "count"), lambda c: c.tp),
    Formula(Metric("fp", "FP", "count", "lower"), lambda c: c.fp),
    Formula(Metric("fn", "FN", "count", "lower"), lambda c: c.fn),
]
