"""The mistake that costs a model of label maps most, and what tends to help against it."""

import numpy as np

from evalkit.compute.rates import ratio
from evalkit.errors import class_phrase
from evalkit.report.data import Confusion
from evalkit.report.statistics import Value
from evalkit.tasks.semantic.outcomes import PixelOutcomes

LEAST_GAIN = 0.001  # a smaller one would be shown as 0


def advice(confusion: Confusion, outcomes: PixelOutcomes, values: dict[str, Value]) -> str:
    """One sentence on what to mend. Where objects are counted, their mistakes come first."""
    missed = values.get("object_fn") or 0
    false = values.get("object_fp") or 0
    if not missed + false:
        return _pixel_advice(confusion, outcomes)
    total = f"{missed + false:,.0f}"
    if missed >= false:
        return (
            f"The commonest mistake is a missed object ({missed:,.0f} of {total}): train on more "
            "like those that --errors shows."
        )
    return (
        f"The commonest mistake is a false object ({false:,.0f} of {total}): see with --errors "
        "whether they are specks, or objects without a label."
    )


def _pixel_advice(confusion: Confusion, outcomes: PixelOutcomes) -> str:
    """One sentence on the cell of the matrix whose mending would add most to mIoU.

    With a foreground, it is the foreground's IoU, since that leads the report.
    """
    scored = np.flatnonzero(outcomes.scored)
    if outcomes.foreground is None:
        metric = "mIoU"
        averaged = scored[outcomes.averaged]
    else:
        metric = "IoU"
        averaged = scored[[outcomes.foreground]]
    cells = np.array(confusion.cells, np.int64).reshape(-1, 3)
    gains = _gains(cells, len(confusion.labels), averaged)
    if not len(gains) or gains.max() < LEAST_GAIN:
        return ""
    truth, predicted, _ = cells[gains.argmax()]
    true_class = class_phrase(confusion.labels[truth])
    predicted_class = class_phrase(confusion.labels[predicted])
    if not outcomes.scored[predicted]:
        cause = f"missed parts of {true_class}"
    elif not outcomes.scored[truth]:
        cause = f"false parts of {predicted_class}"
    else:
        cause = f"{true_class} taken for {predicted_class}"
    return (
        f"The largest loss of {metric}, {gains.max():.3f}, comes from {cause}: check the labels of "
        "the worst images, which --errors lists."
    )


def _gains(cells: np.ndarray, classes: int, averaged: np.ndarray) -> np.ndarray:
    """For each cell, how much the mean IoU of the `averaged` classes rises if its pixels are right.

    The true class gains those pixels, and the predicted one loses them from its union.
    """
    truth, predicted, pixels = cells.T
    is_right = truth == predicted
    overlap = np.bincount(truth[is_right], pixels[is_right], classes)
    union = np.bincount(truth, pixels, classes) + np.bincount(predicted, pixels, classes) - overlap
    iou = ratio(overlap, union, 0.0)
    is_averaged = np.isin(np.arange(classes), averaged) & (union > 0)
    total = iou[is_averaged].sum()
    count = is_averaged.sum()

    smaller_union = union[predicted] - pixels
    true_gain = ratio(pixels, union[truth], 0.0)
    predicted_gain = ratio(overlap[predicted], smaller_union, 0.0) - iou[predicted]
    new_total = total + true_gain * is_averaged[truth] + predicted_gain * is_averaged[predicted]
    # A class that is then on neither side leaves the mean.
    new_count = count - (is_averaged[predicted] & (smaller_union == 0))
    gains = ratio(new_total, new_count, 0.0) - total / max(count, 1)
    return np.where(is_right, 0, gains)
