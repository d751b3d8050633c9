"""True and false positives at fixed, short thresholds, for the page's slider."""

import math
from typing import NamedTuple

import numpy as np

from evalkit.analysis.explainer import Candidates, Explainer, RankedScores
from evalkit.analysis.thresholds.option_text import class_prefixes, threshold_option
from evalkit.report.data import Sweep, TaskReport, ThresholdCounts
from evalkit.report.statistics import ClassId

PROBABILITIES = [0.001, 0.002, 0.005, *(n / 100 for n in range(1, 100)), 0.995, 0.998, 0.999]
LEAST_STEPS = 60  # of the slider, for scores that are not probabilities
SMALLEST_STEP = 1e-300  # near the smallest float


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
    thresholds = _thresholds(candidates)
    classes = []
    counts_of_rank = []
    for scores in candidates.classes:
        classes.append(_SliderClass(scores.class_id, scores.support, scores.good_images))
        counts_of_rank.append(_counts(scores, thresholds))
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
        row = ThresholdCounts(
            class_id=entry.class_id,
            option=threshold_option(explainer.threshold_flag, prefix),
            support=entry.support,
            tp=tp.tolist(),
            fp=fp.tolist(),
            good_images=entry.good_images,
        )
        rows.append(row)
    return Sweep(thresholds, candidates.applied, rows)


def _thresholds(candidates: Candidates) -> list[float]:
    """The steps of the slider, in ascending order. The report's threshold is one of them."""
    if candidates.extent is None:
        thresholds = set(PROBABILITIES)
    else:
        thresholds = set(_round_steps(*candidates.extent))
    if candidates.applied is not None:
        thresholds.add(candidates.applied)
    return sorted(thresholds)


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


def _round_steps(low: float, high: float) -> list[float]:
    """Short decimals at even steps, from below the lowest score to above the highest.

    The step is 1, 2 or 5 times a power of ten.
    """
    largest_step = high / LEAST_STEPS - low / LEAST_STEPS  # high - low could overflow
    if largest_step < SMALLEST_STEP:
        return [low]
    power = math.floor(math.log10(largest_step))
    digit = max((digit for digit in (2, 5) if digit * 10.0**power <= largest_step), default=1)
    step = digit * 10.0**power
    first = math.floor(low / step)
    last = math.floor(high / step) + 1
    # Going through text gives 0.3 where 3 * 0.1 would give 0.30000000000000004.
    steps = [float(f"{n * digit}e{power}") for n in range(first, last + 1)]
    return [value for value in steps if math.isfinite(value)]
