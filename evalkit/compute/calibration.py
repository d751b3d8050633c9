"""Confidence against how often it is right, in equal bins that include their upper edge."""

from typing import NamedTuple

import numpy as np

from evalkit.compute.rates import ratio

BINS = 15
EDGES = np.arange(BINS + 1) / BINS


class Reliability(NamedTuple):
    """Totals, (BINS,) each."""

    entries: np.ndarray
    confidence: np.ndarray
    right: np.ndarray

    @classmethod
    def of(
        cls, confidence: np.ndarray, right: np.ndarray, weights: np.ndarray | None = None
    ) -> "Reliability":
        bins = EDGES[1:-1].searchsorted(confidence)
        each = np.ones(len(bins)) if weights is None else weights
        return cls(*(np.bincount(bins, v, BINS) for v in (each, confidence * each, right * each)))

    def error(self) -> float:
        """The expected calibration error."""
        return float(ratio(np.abs(self.confidence - self.right).sum(), self.entries.sum()))
