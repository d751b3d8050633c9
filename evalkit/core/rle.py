"""COCO's compressed run lengths, many masks at a time: read, checked, written and compared.

Runs that do not add up to the image would give wrong overlaps, and an endless loop in pycocotools'
C code. So every encoding passes through `measure` first.

A mask is runs of background and foreground in turn, down each column. Each number is written in
groups of five bits, the lowest first, as characters from '0'; 32 marks that another group follows,
and 16 in the last group is the sign. From the fourth on, a number is the difference from the run
two before.
"""

from typing import NamedTuple

import numpy as np

MOST_GROUPS = 6
MOST_PIXELS = (1 << 29) - 1  # what six groups can hold; the C code has no room for a seventh
ZERO = ord("0")
FOLLOWED = ZERO + 32  # characters from this one on are not a number's last
_SIGNED = bytes(((((char - ZERO) & 31) ^ 16) - 16) & 255 for char in range(256))
_LOWER_GROUPS = bytes(range(FOLLOWED, 256))


class BadMaskError(Exception):
    """The position of a malformed mask among those given, and what is wrong with it."""


class Runs(NamedTuple):
    """Those of several masks, end to end."""

    lengths: np.ndarray  # int32
    start: np.ndarray  # (masks,)
    stop: np.ndarray
    area: np.ndarray


def check_sizes(size: np.ndarray) -> None:
    height, width = size.T.astype(float)
    wrong = (height < 1) | (width < 1) | (height * width > MOST_PIXELS)
    _refuse(wrong, f"its size must be positive and under {MOST_PIXELS + 1:,} pixels")


def measure(data: bytes, length: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The area (n,) and the bounds (n, 4) of each of the masks that lie end to end."""
    check_sizes(size)
    _check_characters(np.frombuffer(data, np.uint8), length)
    runs, start, stop, area = decode(data, length)
    if runs.min() < 0:
        _refuse(np.minimum.reduceat(runs, start) < 0, "it has a run of negative length")
    height, pixels = size[:, 0], size[:, 0] * size[:, 1]
    leading, trailing = runs[start], runs[stop - 1] * ((stop - start) & 1)
    runs[start[1:]] -= pixels[:-1]  # so that one running total restarts at each mask
    ends = np.cumsum(runs, dtype=np.int32)
    # A total that overflows must first turn negative.
    if (ends[stop - 1] != pixels).any() or ends.min() < 0:
        total = np.add.reduceat(runs, start, dtype=np.int64) + np.append(0, pixels[:-1])
        n = int(np.argmax(total != pixels))
        raise BadMaskError(n, describe_total(int(total[n]), *size[n].tolist()))
    bounds = np.empty((len(area), 4), np.int32)
    bounds[:, 0], bounds[:, 2] = leading // height, -((trailing - pixels) // height)
    bounds[:, 1], bounds[:, 3] = _rows(ends, start, stop, height, area)
    return area, bounds


def describe_total(total: int, height: int, width: int) -> str:
    return f"its runs cover {total:,} pixels, and its size {height} x {width} is {height * width:,}"


def _check_characters(chars: np.ndarray, length: np.ndarray) -> None:
    _refuse(length == 0, "its counts are empty")
    ends = np.cumsum(length)
    if chars.min() < ZERO or chars.max() >= FOLLOWED + 32:
        mask = ends.searchsorted(np.argmax(chars - np.uint8(ZERO) > 63), "right")
        raise BadMaskError(int(mask), "its counts hold a character outside '0' to 'o'")
    _refuse(chars[ends - 1] >= FOLLOWED, "its counts stop in the middle of a number")


def _rows(
    ends: np.ndarray, start: np.ndarray, stop: np.ndarray, height: np.ndarray, area: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each mask's first row and the one after its last, from the pixel at which each run ends."""
    same = (height == height[0]).all()  # dividing by one number is far quicker
    tall = int(height[0]) if same else np.repeat(height.astype(np.int32), stop - start)
    row = ends // tall
    row *= tall
    np.subtract(ends, row, out=row)
    last = stop - 1
    row[last] = row[start]  # the last run ends with the image, which says nothing
    top, bottom = np.minimum.reduceat(row, start), np.maximum.reduceat(row, start)
    # That holds unless a run goes on into the next column; then the rows do not add up to the area.
    row[last] = 0
    row[1::2] *= -1
    covered = np.add.reduceat(row, start, dtype=np.int32) * ((start & 1) * 2 - 1)
    within_columns = (covered == area) & ((stop - start) & 1 == 1)
    return top * within_columns, np.where(within_columns, bottom, height)


def decode(data: bytes, length: np.ndarray) -> Runs:
    runs, stop = _numbers(data, np.cumsum(length))
    start = np.concatenate([[0], stop[:-1]])
    leading = runs[start]
    runs[start] = 0  # the first run is in no chain of differences
    # The last mask's spare number stands for the start of one more.
    starts = np.append(start, stop[-1]) if stop[-1] & 1 else start
    totals = _undo_differences(runs[: stop[-1] + (stop[-1] & 1)], starts)
    runs[start] = leading
    return Runs(runs[:-1], start, stop, totals[np.arange(len(start)), 1 - (start & 1)])


def _numbers(data: bytes, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the numbers written and a spare 0, and the position after each mask's last."""
    numbers = np.frombuffer(data.translate(_SIGNED, _LOWER_GROUPS) + b"\0", np.int8).astype("<i4")
    # Few numbers have lower groups. Add those, from the highest down.
    chars = np.frombuffer(data, np.uint8)
    lower = (chars >= FOLLOWED).nonzero()[0]
    stop = ends - lower.searchsorted(ends)
    owner = lower - np.arange(len(lower))
    highest = (chars[1:].take(lower) < FOLLOWED).nonzero()[0]
    lower, owner = lower.take(highest), owner.take(highest)
    for _ in range(1, MOST_GROUPS):
        numbers[owner] = (numbers.take(owner) << 5) + (chars.take(lower) - FOLLOWED)
        lower -= 1  # from the very first, this wraps round to a last group
        more = (chars.take(lower) >= FOLLOWED).nonzero()[0]
        if not len(more):
            return numbers, stop
        lower, owner = lower.take(more), owner.take(more)
    raise BadMaskError(int(ends.searchsorted(lower[0], "right")), "it has a run that is too long")


def _undo_differences(runs: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Accumulate every second number in place, mask by mask; return (masks, 2) the chains' totals.

    `runs` has an even length and 0 at each start. Two neighbours are added as the halves of one
    integer, which is five times quicker than two sums in strides.
    """
    pairs = runs.view("<i8")
    pairs -= (pairs & 1 << 31) << 1  # a negative lower half borrows from the upper
    first = (start + 1) >> 1  # a pair that two masks share is the earlier's, as the later has 0
    present = first < np.append(first[1:], len(pairs))
    first = first[present]
    pairs[first[1:]] -= np.add.reduceat(pairs, first)[:-1]  # so one sum restarts at each mask
    np.cumsum(pairs, out=pairs)
    runs[start] = 0
    totals = np.zeros(len(start), "<i8")
    totals[present] = np.add.reduceat(pairs, first)
    return totals.view("<i4").reshape(-1, 2)


def encode(runs: np.ndarray, counts: np.ndarray) -> tuple[bytes, np.ndarray]:
    """Masks with so many of these runs each: end to end, and each one's bytes."""
    stop, numbers = np.cumsum(counts), runs.copy()
    numbers[2:] -= runs[:-2]
    for place in range(3):
        plain = (stop - counts + place)[counts > place]
        numbers[plain] = runs[plain]
    long = np.flatnonzero((numbers >= 16) | (numbers < -16))
    rest = numbers[long]
    more = (16 << 5 * np.arange(MOST_GROUPS)).searchsorted(np.maximum(rest, ~rest), "right")
    groups = np.ones(len(numbers), np.intp)
    groups[long] += more
    chars = ((numbers & 31) + ZERO).astype(np.uint8).repeat(groups)
    added = np.append(0, np.cumsum(more))
    at = long + added[:-1]
    while len(at):
        chars[at] += 32
        at, rest, more = at + 1, rest >> 5, more - 1
        chars[at] = (rest & 31) + ZERO
        left = more.nonzero()[0]
        at, rest, more = at[left], rest[left], more[left]
    return chars.tobytes(), np.diff(stop + added[long.searchsorted(stop)], prepend=0)


def unshared(ours: Runs, theirs: Runs) -> np.ndarray:
    """For pairs of masks of one size: the pixels that only one of the two covers.

    Sort both masks' edges together, and those pixels lie between the first and the second edge,
    the third and the fourth, and so on.
    """
    edges, counts = [], 0
    for runs in (ours, theirs):
        ends = np.cumsum(runs.lengths, dtype=np.int64)
        # After a last run of background the image ends, which is no edge; twice, it cancels out.
        odd = (runs.stop - runs.start) & 1
        edges += [ends, ends[runs.stop[odd == 1] - 1]]
        counts += runs.stop - runs.start + odd
    merged = np.concatenate(edges)
    merged.sort(kind="stable")  # it finds the sorted parts, and only merges them
    return np.add.reduceat(merged[1::2] - merged[::2], (np.cumsum(counts) - counts) >> 1)


def _refuse(wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        raise BadMaskError(int(wrong.argmax()), problem)
