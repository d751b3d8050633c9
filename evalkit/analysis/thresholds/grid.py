"""True and false positives at each step of the page's slider."""

from typing import NamedTuple

import numpy as np

from evalkit.analysis.explainer import Explainer, RankedScores
from evalkit.analysis.thresholds.option_text import class_prefixes, threshold_option
from evalkit.analysis.thresholds.steps import slider_steps
from evalkit.report.data import AppliedThreshold, Sweep, TaskReport, ThresholdCounts
from evalkit.report.statistics import ClassId


class _SliderClass(NamedTuple):
    """What the slider needs of a class besides its counts. It holds none of the scores."""

    class_id: ClassId
    support: int
    good_images: int


def make_sweep(report: TaskReport, explainer: Explainer) -> Sweep | None:
    """The counts of each class at every step of the slider, or None if there are no scores."""
    candidates = explainer.candidates()
    if candidates is None:
        return None
    thresholds = slider_steps(candidates)
    classes = []
    counts_of_rank = []
    for scores in candidates.classes:
        classes.append(_SliderClass(scores.class_id, scores.support, scores.good_images))
        # The last column is for the class's own threshold. As a step it would burden every class.
        applied = candidates.applied_by_class.get(scores.class_id, thresholds[0])
        counts_of_rank.append(_counts(scores, [*thresholds, applied]))
    counts = list(candidates.ranks.total("sweep", np.array(counts_of_rank)))
    if candidates.pooled:
        support = sum(entry.support for entry in classes)
        classes.insert(0, _SliderClass(None, support, good_images=0))
        counts.insert(0, np.sum(counts, axis=0))

    prefixes = class_prefixes(report)
    rows = []
    for entry, (tp, fp) in zip(classes, counts, strict=True):
        if not (entry.support or tp.any() or fp.any()):
            continue
        prefix = prefixes[entry.class_id] if candidates.by_class else ""
        class_threshold = None
        applied = candidates.applied_by_class.get(entry.class_id, thresholds[0])
        if entry.class_id in candidates.applied_by_class and applied != candidates.applied:
            class_threshold = AppliedThreshold(applied, int(tp[-1]), int(fp[-1]))
        row = ThresholdCounts(
            class_id=entry.class_id,
            option=threshold_option(explainer.threshold_flag, prefix),
            support=entry.support,
            tp=tp[:-1].tolist(),
            fp=fp[:-1].tolist(),
            good_images=entry.good_images,
            applied=class_threshold,
        )
        rows.append(row)
    return Sweep(thresholds, candidates.applied, rows)


def _counts(scores: RankedScores, thresholds: list[float]) -> np.ndarray:
    """A row of true positives and a row of false positives, with a column for each threshold."""
    cutoffs = np.array([scores.cutoff(threshold) for threshold in thresholds])
    # Most scores reach no threshold, so leave them out before sorting. The key -inf marks an
    # unknown label, which never counts.
    lowest_cutoff = max(cutoffs.min(), -np.finfo(float).max)
    reaching = np.flatnonzero(scores.key >= lowest_cutoff)
    key = scores.key[reaching].astype(float)
    hit = scores.hit[reaching]
    tp = _count_at_least(key[hit], cutoffs)
    fp = _count_at_least(key[~hit], cutoffs)
    return np.array([tp, fp], np.int64)


def _count_at_least(keys: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    return len(keys) - np.sort(keys).searchsorted(cutoffs)
