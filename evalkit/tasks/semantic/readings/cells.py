"""The values in the cells of the confusion matrix, as they are stored and as they are read."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np


class CellValues(NamedTuple):
    """For each cell of `PixelCounts`: its two values, and its pixels in all images."""

    true: np.ndarray
    predicted: np.ndarray
    pixels: np.ndarray


class SideReading(NamedTuple):
    """How one side's values are read. Both arrays have an entry for each cell."""

    stored: np.ndarray  # the value in the files
    read_as: np.ndarray  # the class index or the ignored label that it stands for

    def translate(self, values: np.ndarray) -> np.ndarray:
        """What each of these stored values stands for."""
        known, cells = np.unique(self.stored, return_index=True)
        return self.read_as[cells][known.searchsorted(values)]

    def mask(self, values: np.ndarray, labels: Sequence) -> np.ndarray:
        """Which of these stored values stand for one of the labels."""
        wanted = np.unique(self.stored[np.isin(self.read_as, labels)]).tolist()
        if not wanted:
            return np.zeros(values.shape, bool)
        return reduce(np.logical_or, (values == value for value in wanted))


def distinct(values: np.ndarray) -> set[int]:
    """The values that occur."""
    return set(np.unique(values).tolist())
