"""A class name for each row, kept so that rules for names run once for each distinct name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class NamesByRow(NamedTuple):
    """Row n has `names[codes[n]]`, which is also `values[n]`."""

    values: np.ndarray
    names: list[str]  # sorted; each is used
    codes: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "NamesByRow":
        """From an array of text, or of numbers that stand for names."""
        names, codes = np.unique(values, return_inverse=True)
        return cls(values, names.tolist(), codes)

    @classmethod
    def from_codes(cls, written: Sequence[str], codes: np.ndarray) -> "NamesByRow":
        """From each row's position in `written`. Each of those is used, and some may be equal."""
        names, position = np.unique(np.array(written, str), return_inverse=True)
        codes = position.take(codes)
        return cls(names.take(codes), names.tolist(), codes)

    def counts(self) -> dict[str, int]:
        """How many rows have each name."""
        counts = np.bincount(self.codes, minlength=len(self.names))
        return dict(zip(self.names, counts.tolist(), strict=True))

    def is_among(self, names: Sequence[str]) -> np.ndarray:
        """Whether each row has one of these names."""
        wanted = set(names)
        return np.array([name in wanted for name in self.names], bool).take(self.codes)
