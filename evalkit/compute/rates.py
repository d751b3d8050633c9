"""Rates from counts, and the one home for division by zero. NaN stands for undefined."""

from typing import Any, NamedTuple

import numpy as np


def ratio(numerator: Any, denominator: Any, undefined: float = np.nan) -> np.ndarray:
    top, bottom = np.broadcast_arrays(np.asarray(numerator, float), np.asarray(denominator, float))
    return np.divide(top, bottom, out=np.full(top.shape, undefined), where=bottom != 0)


class Counts(NamedTuple):
    """True positives, false positives and false negatives. In their rates, 0/0 counts as 0."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray

    def pooled(self) -> "Counts":
        """All classes as one, for micro averages."""
        return Counts(*(count.sum() for count in self))

    def precision(self) -> np.ndarray:
        return ratio(self.tp, self.tp + self.fp, 0.0)

    def recall(self) -> np.ndarray:
        return ratio(self.tp, self.tp + self.fn, 0.0)

    def f_score(self, beta: float = 1.0) -> np.ndarray:
        weight = float(beta) ** 2
        return ratio(
            (1 + weight) * self.tp, (1 + weight) * self.tp + weight * self.fn + self.fp, 0.0
        )


def mean_defined(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The mean of the values that are defined; undefined where none is."""
    known = ~np.isnan(values)
    return ratio(np.where(known, values, 0.0).sum(axis), known.sum(axis))
