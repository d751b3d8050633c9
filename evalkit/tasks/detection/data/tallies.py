"""Adding up what each rank has counted among its own detections.

Geometries and checks know nothing of ranks. They count what they are given, and get the totals.
"""

import math
from functools import reduce
from operator import add
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct

from evalkit.compute.ranks import Ranks

Tally = TypeVar("Tally")


class Extent(Struct, frozen=True):
    """The least and the greatest of some values. Without any, they are inf and -inf."""

    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, values: np.ndarray) -> "Extent":
        """The extent of an array of any shape."""
        if not values.size:
            return cls()
        return cls(float(values.min()), float(values.max()))

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(min(self.low, other.low), max(self.high, other.high))

    @property
    def is_empty(self) -> bool:
        """Whether there were no values."""
        return self.low > self.high


def add_up(ranks: Ranks, step: str, tally: Tally) -> Tally:
    """The total of every rank's tally. All ranks must call this, in the same order.

    A tally is a whole number, an `Extent`, an array of whole numbers or of booleans, or a named
    tuple of those. A total of booleans is true where any rank's is.
    """
    if ranks.size == 1:
        return tally
    return _total(ranks.gather(step, tally))


def _total(tallies: list[Any]) -> Any:
    if isinstance(tallies[0], tuple):
        totals = [_total(list(values)) for values in zip(*tallies, strict=True)]
        return type(tallies[0])(*totals)
    return reduce(add, tallies)
