"""Confidence against how often it is right, in equal bins that include their upper edge."""

from typing import NamedTuple

import numpy as np

from evalkit.compute.ranks import ALONE, Ranks
from evalkit.compute.rates import ratio

BINS = 15
DIGIT = 2.0**26
EDGES = np.arange(BINS + 1) / BINS


class Reliability(NamedTuple):
    """Totals, (BINS,) each."""

    entries: np.ndarray
    confidence: np.ndarray
    right: np.ndarray

    @classmethod
    def of(
        cls,
        confidence: np.ndarray,
        right: np.ndarray,
        weights: np.ndarray | None = None,
        ranks: Ranks = ALONE,
    ) -> "Reliability":
        """Each confidence is summed as two integers, so that the order of adding cannot matter."""
        bins = EDGES[1:-1].searchsorted(confidence)
        fraction, high = np.modf(confidence.astype(np.float64) * DIGIT)
        columns = high, np.rint(fraction * DIGIT), right
        sums = [np.bincount(bins, c if weights is None else c * weights, BINS) for c in columns]
        own = np.array([np.bincount(bins, weights, BINS), *sums], np.float64)
        entries, high, low, right = ranks.total("reliability", own)
        return cls(entries, (high + low / DIGIT) / DIGIT, right)

    def error(self) -> float:
        """The expected calibration error."""
        return float(ratio(np.abs(self.confidence - self.right).sum(), self.entries.sum()))
