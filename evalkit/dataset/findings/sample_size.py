"""What a split can show: how wide a class's interval will be, and what a narrower one needs."""

from bisect import bisect_left
from functools import cache

import numpy as np

from evalkit.analysis.stats.distributions import exact_interval
from evalkit.dataset.pool import PooledSplits

MOST_EXAMPLES = 10**7  # enough for the smallest --margin


def label_counts(pool: PooledSplits) -> np.ndarray:
    """(splits, classes) how many labels each class has."""
    return _counts(pool, pool.split[pool.image], pool.label)


def independent_counts(pool: PooledSplits) -> np.ndarray:
    """(splits, classes) how many images have the class, or how many groups if there are any.

    Objects of one image tend to be found or missed together, so they count as one.
    """
    unit = pool.image
    if pool.groups is not None:
        unit = np.unique(pool.groups, return_inverse=True)[1][pool.image]
    shape = len(pool.splits), len(pool.classes), len(pool)
    cells = np.ravel_multi_index((pool.split[pool.image], pool.label, unit), shape)
    split, label, _ = np.unravel_index(np.unique(cells), shape)
    return _counts(pool, split, label)


def _counts(pool: PooledSplits, split: np.ndarray, label: np.ndarray) -> np.ndarray:
    shape = len(pool.splits), len(pool.classes)
    return np.bincount(split * shape[1] + label, minlength=shape[0] * shape[1]).reshape(shape)


@cache
def margin_of(examples: int, recall: float) -> float:
    """Half the width of the exact 95% interval of this recall, on so many examples."""
    lower, upper = exact_interval(recall * examples, examples)
    return (upper - lower) / 2


def examples_for(margin: float, recall: float) -> int:
    """The fewest examples on which the interval of this recall has at most this margin."""
    return bisect_left(range(MOST_EXAMPLES), True, key=lambda n: margin_of(n, recall) <= margin)
