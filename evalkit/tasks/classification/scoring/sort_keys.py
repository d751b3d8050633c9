"""Scores in a form that ranks the examples exactly."""

import math
from typing import Literal

import numpy as np
from msgspec import Struct

from evalkit.compute.backend import Array, Backend
from evalkit.compute.score_kinds import as_stored
from evalkit.compute.spread_rows import SpreadRows

Scale = Literal["probability", "signed", "log_odds", "log_probability", "raw", "signed_raw"]


class SortKeys(Struct, frozen=True):
    """For each example and class, a number that rises with the probability and never saturates.

    Probabilities that are computed from logits would round to 0 or 1, and so make false ties.
    """

    values: SpreadRows  # (n, classes)
    # "signed": class 1 has its probability p, and class 0 has -p, because 1 - p rounds into ties.
    # "signed_raw" is the same for one column of raw scores.
    scale: Scale
    offsets: tuple[np.ndarray, ...] = ()  # each (n,); subtracted in turn, for log-softmax

    @classmethod
    def of_one_score(cls, scores: np.ndarray, scale: Scale) -> "SortKeys":
        """Make the keys of two classes from the score of class 1. Class 0 gets its negative."""
        keys = np.stack([-scores, scores], axis=1)
        return cls(SpreadRows.of(keys.view(scores.dtype)), scale)  # it may record a narrower type

    @property
    def is_raw(self) -> bool:
        """Whether the keys are scores in their own units, which have no probabilities."""
        return self.scale in ("raw", "signed_raw")

    def local_columns(
        self, xp: Backend, classes: slice, rows: np.ndarray | slice = slice(None)
    ) -> Array:
        """Return a new float64 array of (classes, rows). `rows` are positions among this rank's."""
        keys = xp.floats(xp.put(self.values.local_for(xp)[rows, classes]).T)
        for offset in self.offsets:
            keys -= xp.put(self.values.local_part(offset)[rows])
        return keys

    def columns(self, classes: slice) -> np.ndarray:
        """Return the keys of all ranks' examples on the host, as (classes, n)."""
        xp = self.values.xp
        local = xp.get(self.local_columns(xp, classes))
        (by_example,) = self.values.for_all_rows(local.T)
        return by_example.T

    def at(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the key of each pair of an example and a class."""
        keys = self.values.at(rows, labels)
        for offset in self.offsets:
            keys -= offset[rows]
        return keys

    def probability(self, keys: np.ndarray, labels: np.ndarray | int) -> np.ndarray:
        """Turn keys of these classes into probabilities."""
        if self.scale in ("probability", "signed"):
            is_negated = (self.scale == "signed") & (labels == 0)
            return keys + is_negated
        if self.scale == "log_probability":
            return np.exp(keys)
        return np.exp(-np.logaddexp(0, -keys))  # the logistic function, without overflow

    def cutoff(self, threshold: float, label: int) -> float:
        """Return the lowest key at which the class reaches `threshold`."""
        if self.scale == "signed_raw" and label == 0:
            return as_stored(-threshold, self.values.dtype)
        if self.scale == "signed" and label == 0:
            return as_stored(threshold - 1, self.values.dtype)
        if self.scale not in ("log_probability", "log_odds"):
            return as_stored(threshold, self.values.dtype)
        if threshold == 0:
            return -math.inf
        if self.scale == "log_probability":
            return math.log(threshold)
        if threshold < 1:
            return math.log(threshold / (1 - threshold))
        return math.inf

    def threshold(self, key: float, label: int) -> float:
        """Return the threshold whose cutoff is `key`, up to rounding."""
        if self.scale == "signed_raw" and label == 0:
            return -key
        if self.is_raw:
            return key
        probability = float(self.probability(np.array(key), label))
        return min(max(probability, 0.0), 1.0)
