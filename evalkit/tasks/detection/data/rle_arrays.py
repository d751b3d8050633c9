"""Checking many compressed masks at once with array code, where there is no native core.

`rle.py` describes the encoding, and explains a mask that is not valid.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalkit.tasks.detection.data import rle

FOLLOWED_BIT = rle.FOLLOWED - rle.ZERO


class CheckedMasks(NamedTuple):
    """An entry for each mask. The last two mean nothing for one that is not valid."""

    is_valid: np.ndarray
    area: np.ndarray
    has_empty_runs: np.ndarray  # other than the first


def check(counts: Sequence[bytes], pixels: np.ndarray) -> CheckedMasks:
    """Whether the runs of each mask add up to its `pixels`. No counts may be empty."""
    stop = np.cumsum(list(map(len, counts)))
    group = np.frombuffer(b"".join(counts), np.uint8) - np.uint8(rle.ZERO)
    is_valid = group[stop - 1] < FOLLOWED_BIT
    is_valid[stop.searchsorted(np.flatnonzero(group >= 2 * FOLLOWED_BIT), side="right")] = False
    group[stop - 1] &= rle.GROUP_MASK  # so that a broken mask does not run on into the next

    followed = np.flatnonzero(group >= FOLLOWED_BIT)
    values, too_long = _numbers(group, followed)
    number_stop = stop - followed.searchsorted(stop)
    first = np.append([0], number_stop[:-1])
    is_valid[number_stop.searchsorted(too_long, side="right")] = False

    area = np.zeros(len(counts), np.int64)
    total = np.zeros(len(counts), np.int64)
    for parity in (0, 1):
        runs = values[parity::2]
        _undo_differences(runs, first, number_stop, parity)
        sums = _sums(runs, (first + 1 - parity) // 2, (number_stop + 1 - parity) // 2)
        total += sums
        area += sums * ((first & 1) != parity)  # a mask's second run is its first foreground
    is_valid &= (total == pixels) & (pixels > 0) & (pixels <= rle.MOST_PIXELS)

    not_positive = np.flatnonzero(values <= 0)
    mask = number_stop.searchsorted(not_positive, side="right")
    is_valid[mask[values[not_positive] < 0]] = False
    has_empty_runs = np.zeros(len(counts), bool)
    has_empty_runs[mask[not_positive != first[mask]]] = True
    return CheckedMasks(is_valid, area, has_empty_runs)


def _numbers(group: np.ndarray, followed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers that the groups spell, and the positions of those with too many groups.

    Most numbers are one group, so only the `followed` ones are gone through.
    """
    last_groups = group[group < FOLLOWED_BIT]
    values = ((last_groups ^ rle.SIGN_BIT).view(np.int8) - rle.SIGN_BIT).astype(np.int64)
    number = followed - np.arange(len(followed))
    before_last = np.flatnonzero(group[followed + 1] < FOLLOWED_BIT)  # positions in `followed`
    for _ in range(rle.MOST_GROUPS - 1):
        position = number[before_last]
        low_bits = group[followed[before_last]] & rle.GROUP_MASK
        values[position] = (values[position] << rle.GROUP_BITS) + low_bits
        has_more = (before_last > 0) & (number[before_last - 1] == position)
        before_last = before_last[has_more] - 1
    return values, number[before_last]


def _undo_differences(runs: np.ndarray, first: np.ndarray, stop: np.ndarray, parity: int) -> None:
    """Turn every second number, from `parity` on, into its run. A mask's first three are runs."""
    starts = first[:, None] + np.arange(3)
    starts = starts[(starts < stop[:, None]) & ((starts & 1) == parity)] // 2
    if len(starts):
        # Taking off the total of the stretch before starts the running sum anew.
        runs[starts[1:]] -= np.add.reduceat(runs, starts)[:-1]
        np.cumsum(runs, out=runs)


def _sums(values: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The totals of stretches that follow each other. They may be empty."""
    sums = np.zeros(len(start), np.int64)
    is_filled = start < stop
    if is_filled.any():
        sums[is_filled] = np.add.reduceat(values, start[is_filled])
    return sums
