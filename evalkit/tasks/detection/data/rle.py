"""COCO's compressed run lengths: checking them before pycocotools is trusted with them.

Runs that do not add up to the image would give wrong overlaps, and an endless loop in pycocotools'
C code. So every encoding passes through `checked_runs` first, or through the native core's check.

A mask is runs of background and foreground in turn, down each column. Each number is written in
groups of five bits, the lowest first, as characters from '0'; 32 marks that another group follows,
and 16 in the last group is the sign. From the fourth on, a number is the difference from the run
two before.
"""

import functools
import re
from itertools import accumulate

GROUP_BITS = 5
GROUP_MASK = 31
SIGN_BIT = 16
MOST_GROUPS = 6
MOST_PIXELS = (1 << 29) - 1  # what six groups can hold; the C code has no room for a seventh
ZERO = ord("0")
FOLLOWED = ZERO + 32  # characters from this one on are not a number's last
FIX = "Encode masks at the image's own size with pycocotools.mask.encode, and decode counts to str."


class BadMaskError(Exception):
    """What is wrong with a mask, and the fix. The caller knows the file and the record."""

    def __init__(self, problem: str, fix: str = FIX) -> None:
        super().__init__(problem)
        self.problem = problem
        self.fix = fix


def checked_runs(counts: bytes | list[int], height: int, width: int) -> list[int]:
    """The runs of a mask, from its compressed or its plain counts."""
    if height < 1 or width < 1 or height * width > MOST_PIXELS:
        raise BadMaskError(f"its size must be positive and under {MOST_PIXELS + 1:,} pixels")
    runs = decode(counts) if isinstance(counts, bytes) else counts
    if min(runs, default=0) < 0:
        raise BadMaskError("it has a run of negative length")
    if sum(runs) != height * width:
        raise BadMaskError(
            f"its runs cover {sum(runs):,} pixels, and its size {height} x {width} is "
            f"{height * width:,}"
        )
    return runs


def decode(counts: bytes) -> list[int]:
    """The runs that compressed counts stand for. They may not add up to any mask."""
    if not counts:
        raise BadMaskError("its counts are empty")
    if not re.fullmatch(rb"[0-o]+", counts):
        raise BadMaskError("its counts hold a character outside '0' to 'o'")
    if counts[-1] >= FOLLOWED:
        raise BadMaskError("its counts stop in the middle of a number")
    runs = list(map(_number, re.findall(rb"[P-o]*[0-O]", counts)))
    runs[1::2] = accumulate(runs[1::2])
    runs[2::2] = accumulate(runs[2::2])
    return runs


@functools.lru_cache(1 << 12)
def _number(groups: bytes) -> int:
    if len(groups) > MOST_GROUPS:
        raise BadMaskError("it has a run that is too long")
    value = 0
    for place, char in enumerate(groups):
        value |= ((char - ZERO) & GROUP_MASK) << (GROUP_BITS * place)
    if (groups[-1] - ZERO) & SIGN_BIT:
        value -= 1 << (GROUP_BITS * len(groups))
    return value


def encode(runs: list[int]) -> bytes:
    """The compressed counts of runs that have been checked.

    pycocotools' encoder writes one byte past its buffer when every number takes six groups, which
    can abort the process. So it is not used here.
    """
    text = bytearray()
    for place, run in enumerate(runs):
        value = run - runs[place - 2] if place > 2 else run
        is_last = False
        while not is_last:
            group = value & GROUP_MASK
            value >>= GROUP_BITS
            is_last = value == (-1 if group & SIGN_BIT else 0)
            text.append((ZERO if is_last else FOLLOWED) + group)
    return bytes(text)


def without_empty_runs(runs: list[int]) -> list[int]:
    """The same pixels as an encoder would write them: only the first run may be empty."""
    joined = [0]
    for place, run in enumerate(runs):
        continues_last = place % 2 == (len(joined) - 1) % 2  # both are background, or neither is
        if continues_last:
            joined[-1] += run
        elif run:
            joined.append(run)
    return joined
