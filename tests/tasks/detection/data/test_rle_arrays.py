"""The check of many masks at once, against the check of one."""

import random

import numpy as np

from evalkit.tasks.detection.data import rle, rle_arrays


def random_mask(rng):
    longest = rng.choice([3, 40, 5000, 1 << 25])
    runs = [rng.randrange(longest) for _ in range(rng.randint(1, 9))]
    counts = bytearray(rle.encode(runs))
    for _ in range(rng.choice([0, 0, 1, 2])):
        position = rng.randrange(len(counts))
        counts[position : position + rng.randint(0, 1)] = rng.choice([b"P" * 6, rng.randbytes(1)])
    return bytes(counts), sum(runs)


def one_by_one(counts, pixels):
    try:
        runs = rle.checked_runs(counts, 1, pixels)
    except rle.BadMaskError:
        return None
    return sum(runs[1::2]), 0 in runs[1:]


def test_damaged_masks_among_whole_ones():
    rng = random.Random(0)
    outcomes = []
    for _ in range(300):
        counts, pixels = zip(*(random_mask(rng) for _ in range(rng.randint(1, 12))), strict=True)
        checked = rle_arrays.check(counts, np.array(pixels))
        together = [
            tuple(rest) if is_valid else None for is_valid, *rest in zip(*checked, strict=True)
        ]
        assert together == list(map(one_by_one, counts, pixels))
        outcomes += together
    assert 0.3 < outcomes.count(None) / len(outcomes) < 0.7
