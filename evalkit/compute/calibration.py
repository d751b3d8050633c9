"""How often a model is right at each confidence, in equal bins that include their upper edge."""

from typing import NamedTuple

import numpy as np

from evalkit.compute.ranks import ALONE, Ranks
from evalkit.compute.rates import ratio

BINS = 15
DIGIT = 2.0**26  # a confidence is summed as two digits in this base
EDGES = np.arange(BINS + 1) / BINS


class Reliability(NamedTuple):
    """For each bin: the number of predictions, their total confidence, and how many are right."""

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
        """Count the predictions of all ranks into the bins.

        Each confidence is summed as two whole numbers, so the order of adding cannot matter.
        """
        bins = EDGES[1:-1].searchsorted(confidence)
        fraction, high_digits = np.modf(confidence.astype(np.float64) * DIGIT)
        low_digits = np.rint(fraction * DIGIT)
        sums = [np.bincount(bins, weights, BINS)]
        for values in (high_digits, low_digits, right):
            weighted = values if weights is None else values * weights
            sums.append(np.bincount(bins, weighted, BINS))
        totals = ranks.total("reliability", np.array(sums, np.float64))
        entries, high_sums, low_sums, right_sums = totals
        return cls(entries, (high_sums + low_sums / DIGIT) / DIGIT, right_sums)

    def error(self) -> float:
        """Return the expected calibration error (ECE; Naeini and others, 2015)."""
        return float(ratio(np.abs(self.confidence - self.right).sum(), self.entries.sum()))
