"""AUROC, average precision, best F1 and AUPRO, from where the defects rank among the good.

AUPRO is the area under the per-region overlap (PRO) curve, as in the evaluation of MVTec AD.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalkit.compute.arrays import even_blocks
from evalkit.compute.ranked import RankedPositives, auroc, roc_corners

LEVELS_AT_ONCE = 1 << 16
CURVE_POINTS = 200


class CurveSummary(NamedTuple):
    """The figures that sum up one ranking. NaN means undefined."""

    auroc: float = math.nan
    average_precision: float = math.nan
    f1_max: float = math.nan
    f1_max_threshold: float = math.nan
    aupro: float = math.nan


class RankedDefects(NamedTuple):
    """Defective pixels or images, by their distinct scores from the highest down."""

    score: np.ndarray
    defective: np.ndarray  # the defective ones with that score
    above: np.ndarray  # the good ones that score higher
    reached: np.ndarray  # the good ones that score at least as high
    good: float  # all good ones
    overlap: np.ndarray | None = None  # as `defective`, with each pixel as its share of its region

    def summary(self, fpr_limit: float = 1.0) -> CurveSummary:
        """The areas under the curves, and the best F1. AUPRO is measured up to `fpr_limit`."""
        defects = float(self.defective.sum())
        if not defects:
            return CurveSummary()
        false_limit = fpr_limit * self.good
        wrong_pairs = 0.0
        precision_sum = 0.0
        pro_area = 0.0
        best_f1 = 0.0
        best_threshold = math.nan
        for block, caught in self._blocks():
            above = self.above[block].astype(np.float64)
            reached = self.reached[block].astype(np.float64)
            defective = self.defective[block].astype(np.float64)
            ranked = RankedPositives(defective, caught, above, reached)
            wrong_pairs += ranked.wrong_pairs().sum()
            precision_sum += ranked.precisions().sum()
            f1 = 2 * caught / (caught + reached + defects)
            if f1.max() > best_f1:
                best_f1 = f1.max()
                best_threshold = self.score[block][f1.argmax()]
            if self.overlap is not None and above[0] < false_limit:
                pro_area += (self.overlap[block] * _pro_widths(above, reached, false_limit)).sum()
        aupro = math.nan
        if self.overlap is not None and self.good:
            aupro = min(pro_area / false_limit / self.overlap.sum(), 1.0)
        return CurveSummary(
            auroc=float(auroc(wrong_pairs, defects, self.good)),
            average_precision=precision_sum / defects,
            f1_max=best_f1,
            f1_max_threshold=float(best_threshold),
            aupro=aupro,
        )

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Each block of scores, and the true positives at each. A block fits in the cache."""
        caught_before = 0.0
        for block in even_blocks(len(self.score), LEVELS_AT_ONCE):
            caught = np.cumsum(self.defective[block], dtype=np.float64) + caught_before
            yield block, caught
            caught_before = caught[-1]

    def roc(self) -> tuple[list[float], list[float]]:
        """The x and y of exact points on the ROC curve, thinned evenly."""
        shown = np.unique(np.linspace(0, len(self.score) - 1, CURVE_POINTS).round().astype(int))
        caught = np.cumsum(self.defective)[shown]
        x = roc_corners(self.above[shown], self.reached[shown], self.good)
        y = roc_corners(caught - self.defective[shown], caught, caught[-1])
        return [0.0, *x, 1.0], [0.0, *y, 1.0]


def _pro_widths(above: np.ndarray, reached: np.ndarray, false_limit: float) -> np.ndarray:
    """The area that a step of height 1 at each score adds to the PRO curve, in false positives.

    The curve rises in a straight line across the good pixels that tie with the score. After them,
    it stays up until the limit.
    """
    rising = np.clip(false_limit, above, reached) - above
    triangle = rising**2 / 2 / np.maximum(reached - above, 1)
    return np.maximum(false_limit - reached, 0) + triangle


def from_histograms(
    score: np.ndarray, defective: np.ndarray, good: np.ndarray, overlap: np.ndarray | None = None
) -> RankedDefects:
    """The ranking, from the counts at each score. The lowest score comes first."""
    used = np.flatnonzero(defective)[::-1]
    reached = np.cumsum(good[::-1])[::-1][used]
    return RankedDefects(
        score=score[used],
        defective=defective[used],
        above=reached - good[used],
        reached=reached,
        good=good.sum(),
        overlap=None if overlap is None else overlap[used],
    )
