"""Where a detector loses most of its mAP, and what tends to help there.

All of it is read from AP and recall at each threshold, which the report needs anyway.
"""

from typing import NamedTuple

import numpy as np

from evalkit.tasks.detection.matching.weighted import WeightedMetrics

LEAST_LOSS = 0.001  # a smaller one would be shown as 0
CUT_FROM = 0.02  # a detector that saves everything has scores below this


class Losses(NamedTuple):
    """The parts of the mAP that a detector falls short by. With the mAP they add up to 1."""

    loose: float  # what mAP gains if every match at the lowest threshold holds at all of them
    false: float  # what it then gains without the false positives
    missed: float  # the rest: objects that no detection matches, whatever its score


def mean_ap_losses(measured: WeightedMetrics) -> Losses | None:
    """Split what the mAP lacks into its causes. It is None if there are no objects."""
    has_objects = measured.support() > 0
    if not has_objects.any():
        return None
    lowest = np.argmin(measured.cache.options.ap_thresholds)
    aps = measured.aps()[:, has_objects]
    # Without false positives, AP would be the recall. Interpolation can put it a little higher.
    recall = measured.recalls()[lowest, has_objects]
    best_possible = np.maximum(recall, aps[lowest]).mean()
    return Losses(
        loose=float(aps[lowest].mean() - aps.mean()),
        false=float(best_possible - aps[lowest].mean()),
        missed=float(1 - best_possible),
    )


def advice(measured: WeightedMetrics, cells: np.ndarray, lowest_score: float) -> str:
    """One sentence on the largest loss. `cells` are those of the confusion matrix."""
    lost = mean_ap_losses(measured)
    if lost is None or max(lost) < LEAST_LOSS:
        return ""
    largest = max(lost)
    options = measured.cache.options
    cause = f"objects without a match at {options.geometry.measure} {min(options.ap_thresholds):g}"
    if largest == lost.loose:
        cause = f"loose {options.geometry.field.noun}"
        step = "check how exact the labels are, or raise the input's resolution"
    elif largest == lost.false:
        cause = "false positives that outscore true ones"
        step = "see with --errors whether they are unlabelled objects"
    elif _are_mostly_confused(cells, background=measured.cache.outcomes.classes):
        step = "most are taken for another class, so check the labels of the confused classes"
    elif CUT_FROM <= lowest_score <= 1:
        step = f"save detections down to score 0.001, since none is under {_floor(lowest_score)}"
    else:
        step = "train on more like those that --errors shows"
    return f"The largest loss of mAP, {largest:.3f}, comes from {cause}: {step}."


def _are_mostly_confused(cells: np.ndarray, background: int) -> bool:
    """Whether over half of the missed objects lie under a detection of another class."""
    truth, predicted, count = cells.T
    is_missed = (truth != background) & (truth != predicted)
    confused = count[is_missed & (predicted != background)].sum()
    return bool(2 * confused > count[is_missed].sum())


def _floor(score: float) -> str:
    return f"{np.floor(score * 100 + 1e-9) / 100:g}"
