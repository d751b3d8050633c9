"""Checking and measuring compressed run lengths, many masks at a time.

pycocotools' C code trusts its input: runs that do not add up to the image give wrong overlaps or
an endless loop. So every encoding passes through here first.

A mask is runs of background and foreground in turn, down each column. Each number is written in
groups of five bits, the lowest first, as characters from '0'; 32 marks that another group follows,
and 16 in the last group is the sign. From the fourth on, a number is the difference from the run
two before.
"""

import numpy as np

MOST_GROUPS = 6
MOST_PIXELS = (1 << 29) - 1  # what six groups can hold; the C code has no room for a seventh


class BadMaskError(Exception):
    """The position of a malformed mask among those given, and what is wrong with it."""


def check_sizes(size: np.ndarray) -> None:
    height, width = size.T.astype(float)
    wrong = (height < 1) | (width < 1) | (height * width > MOST_PIXELS)
    _refuse(wrong, f"its size must be positive and under {MOST_PIXELS + 1:,} pixels")


def measure(data: bytes, length: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The area (n,) and the bounds (n, 4) of each of the masks that lie end to end."""
    check_sizes(size)
    _refuse(length == 0, "its counts are empty")
    runs, stop = _numbers(np.frombuffer(data, np.uint8) - np.uint8(ord("0")), np.cumsum(length))
    start = np.concatenate([[0], stop[:-1]])
    leading = runs[start]
    runs[start] = 0  # the first run is in no chain of differences
    even, odd = (_undo_differences(runs, start, stop, parity) for parity in (0, 1))
    runs[start] = leading
    if runs.min() < 0:
        _refuse(np.minimum.reduceat(runs, start) < 0, "it has a run of negative length")

    height, pixels = size[:, 0], size[:, 0] * size[:, 1]
    total = leading + even + odd
    if (wrong := np.flatnonzero(total != pixels)).size:
        n = int(wrong[0])
        raise BadMaskError(n, describe_total(int(total[n]), *size[n].tolist()))
    trailing = runs[stop - 1] * ((stop - start) % 2)
    area = np.where(start % 2, even, odd)
    runs[start[1:]] -= pixels[:-1]  # so that one running total restarts at each mask
    top, bottom = _rows(np.cumsum(runs).astype(np.int32), start, stop, height, area)
    return area, np.stack(
        [leading // height, top, -((trailing - pixels) // height), bottom], axis=1
    )


def _rows(
    ends: np.ndarray, start: np.ndarray, stop: np.ndarray, height: np.ndarray, area: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each mask's first row and the one after its last, from the pixel at which each run ends."""
    same = (height == height[0]).all()  # dividing by one number is far quicker
    tall = int(height[0]) if same else np.repeat(height.astype(np.int32), stop - start)
    row = ends - ends // tall * tall
    row[stop - 1] = row[start]  # the last run ends with the image, which says nothing
    top, bottom = np.minimum.reduceat(row, start), np.maximum.reduceat(row, start)

    # That holds unless a run goes on into the next column; then the rows do not add up to the area.
    row[stop - 1] = 0
    row[1::2] *= -1
    covered = np.add.reduceat(row, start, dtype=np.int64) * np.where(start % 2, 1, -1)
    within_columns = (covered == area) & ((stop - start) % 2 == 1)
    return top * within_columns, np.where(within_columns, bottom, height)


def describe_total(total: int, height: int, width: int) -> str:
    return f"its runs cover {total:,} pixels, and its size {height} x {width} is {height * width:,}"


def _numbers(groups: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the numbers written, and the position after each mask's last."""
    if groups.max() > 63:
        mask = ends.searchsorted(np.argmax(groups > 63), "right")
        raise BadMaskError(int(mask), "its counts hold a character outside '0' to 'o'")
    final = groups < 32
    _refuse(~final[ends - 1], "its counts stop in the middle of a number")
    highest = (groups[final] ^ 16).view(np.int8)
    highest -= 16
    numbers = highest.astype(np.int64)

    # Few numbers have lower groups. Add those, from the highest down.
    lower = np.flatnonzero(~final)
    stop = ends - lower.searchsorted(ends)
    owner = lower - np.arange(len(lower))
    for depth in range(1, MOST_GROUPS):
        ready = final[depth:].take(lower)
        now, later = np.flatnonzero(ready), np.flatnonzero(~ready)
        target = owner.take(now)
        numbers[target] = numbers.take(target) * 32 + (groups.take(lower.take(now)) - 32)
        lower, owner = lower.take(later), owner.take(later)
        if not len(lower):
            return numbers, stop
    raise BadMaskError(int(ends.searchsorted(lower[0], "right")), "it has a run that is too long")


def _undo_differences(
    runs: np.ndarray, start: np.ndarray, stop: np.ndarray, parity: int
) -> np.ndarray:
    """Accumulate every second number in place, mask by mask; return each mask's total of them."""
    chain = runs[parity::2]
    first = (start + 1 - parity) // 2
    present = (stop + 1 - parity) // 2 > first
    first = first[present]
    totals = np.zeros(len(start), np.int64)
    if len(first):
        chain[first[1:]] -= np.add.reduceat(chain, first)[:-1]  # so one sum restarts at each mask
        np.cumsum(chain, out=chain)
        totals[present] = np.add.reduceat(chain, first)
    return totals


def _refuse(wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        raise BadMaskError(int(wrong.argmax()), problem)
