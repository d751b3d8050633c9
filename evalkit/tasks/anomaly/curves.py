"""AUROC, average precision, best F1 and AUPRO, from where the defects rank among the good."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalkit.compute.arrays import even_blocks
from evalkit.compute.ranked import RankedPositives, auroc, roc_corners

LEVELS_AT_ONCE = 1 << 16
CURVE_POINTS = 200


class RankedDefects(NamedTuple):
    """Defective pixels or images, by their distinct scores from the highest down."""

    score: np.ndarray
    defective: np.ndarray  # the defective ones with that score
    above: np.ndarray  # the good ones that score higher
    reached: np.ndarray  # those that score at least as high
    good: float  # all good ones
    overlap: np.ndarray | None = None  # as `defective`, with each pixel as its share of its region

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """With the true positives at each score. Blocks keep the arithmetic in the cache."""
        before = 0.0
        for block in even_blocks(len(self.score), LEVELS_AT_ONCE):
            found = np.cumsum(self.defective[block], dtype=np.float64) + before
            yield block, found
            before = found[-1]

    def summary(self, fpr_limit: float = 1.0) -> "CurveSummary":
        defects, limit = float(self.defective.sum()), fpr_limit * self.good
        if not defects:
            return CurveSummary()
        wrong = precision = area = best = 0.0
        threshold = math.nan
        for block, found in self._blocks():
            count, above, reached = (
                part[block].astype(np.float64)
                for part in (self.defective, self.above, self.reached)
            )
            ranked = RankedPositives(count, found, above, reached)
            wrong += ranked.wrong_pairs().sum()
            precision += ranked.precisions().sum()
            f1 = 2 * found / (found + reached + defects)
            if f1.max() > best:
                best, threshold = f1.max(), self.score[block][f1.argmax()]
            if self.overlap is not None and above[0] < limit:
                # Across a tie the curve rises in a straight line; after it, it stays up.
                rise = np.clip(limit, above, reached) - above
                width = np.maximum(limit - reached, 0) + rise**2 / 2 / np.maximum(
                    reached - above, 1
                )
                area += (self.overlap[block] * width).sum()
        aupro = math.nan
        if self.overlap is not None and self.good:
            aupro = min(area / limit / self.overlap.sum(), 1.0)
        return CurveSummary(
            float(auroc(wrong, defects, self.good)),
            precision / defects,
            best,
            float(threshold),
            aupro,
        )

    def roc(self) -> tuple[list[float], list[float]]:
        """Exact points, thinned evenly: before each score's ties, and after them."""
        at = np.unique(np.linspace(0, len(self.score) - 1, CURVE_POINTS).round().astype(int))
        found = np.cumsum(self.defective)[at]
        x = roc_corners(self.above[at], self.reached[at], self.good)
        y = roc_corners(found - self.defective[at], found, found[-1])
        return [0.0, *x, 1.0], [0.0, *y, 1.0]


class CurveSummary(NamedTuple):
    auroc: float = math.nan
    average_precision: float = math.nan
    f1_max: float = math.nan
    f1_max_threshold: float = math.nan
    aupro: float = math.nan


def from_histograms(
    score: np.ndarray, defective: np.ndarray, good: np.ndarray, overlap: np.ndarray | None = None
) -> RankedDefects:
    """From the counts at each score, the lowest first."""
    used = np.flatnonzero(defective)[::-1]
    reached = np.cumsum(good[::-1])[::-1][used]
    shares = None if overlap is None else overlap[used]
    return RankedDefects(
        score[used], defective[used], reached - good[used], reached, good.sum(), shares
    )
