"""AUROC, average precision and the ROC curve, from where the positives rank among the negatives.

The arrays have an entry for each positive, or for each distinct score that positives have.
"""

from typing import Any, NamedTuple

import numpy as np

from evalkit.compute.rates import ratio


class RankedPositives(NamedTuple):
    """Counts at each entry's score. The best score comes first."""

    positives: Any  # how many the entry stands for
    true: np.ndarray  # the positives that score at least as high
    false_above: np.ndarray  # the negatives that score higher
    false: np.ndarray  # the negatives that score at least as high

    def wrong_pairs(self) -> np.ndarray:
        """The pairs in which the negative scores higher. A tie counts half."""
        return self.positives * (self.false_above + self.false) / 2

    def precisions(self) -> np.ndarray:
        """Summed and divided by the positives, these give AP without interpolation."""
        return self.positives * self.true / np.maximum(self.true + self.false, 1)


def auroc(wrong_pairs: Any, positives: Any, negatives: Any) -> np.ndarray:
    """The share of pairs in the right order, which is the Mann-Whitney statistic."""
    return 1 - ratio(wrong_pairs, positives * negatives)


def roc_corners(above: np.ndarray, reached: np.ndarray, total: Any) -> list[float]:
    """One coordinate of a ROC curve. Each score has two corners: before its ties, and after."""
    return (np.stack([above, reached]) / total).T.ravel().tolist()
