"""The numbers that stand for masks in the fingerprint of the ground truth."""

import zlib

import numpy as np

from evalkit.compute.arrays import even_blocks
from evalkit.tasks.detection.data import rle
from evalkit.tasks.detection.data.masks import RleMasks

MASKS_AT_ONCE = 2048


def mask_hash_columns(masks: RleMasks) -> dict[str, list[np.ndarray]]:
    checksum, length = _checksums_and_lengths(masks)
    return {"truth": [*masks.size.T, masks.area, checksum], "truth_v1": _v1_columns(masks, length)}


def _checksums_and_lengths(masks: RleMasks) -> tuple[np.ndarray, np.ndarray]:
    checksum, length = np.zeros((2, len(masks.area)), np.int64)
    for block in even_blocks(len(masks.area), MASKS_AT_ONCE):
        counts = masks.counts(np.arange(block.start, block.stop))
        checksum[block], length[block] = list(map(zlib.crc32, counts)), list(map(len, counts))
    return checksum, length


def _v1_columns(masks: RleMasks, length: np.ndarray) -> list[np.ndarray]:
    """Version 1 hashed loose bounds, and the length of each encoding as it was read.

    Stored baselines depend on these, so they must not change.
    """
    bounds, (height, width) = masks.bounds.copy(), masks.size.T
    # For masks without empty runs, this is what `_v1_bounds_of_runs` comes to.
    bounds[bounds[:, 3] == height, 1] = 0
    bounds[masks.area == 0, 0] = width[masks.area == 0]
    rows = np.flatnonzero(masks.has_empty_runs)
    for row, counts in zip(rows, masks.counts_as_read(rows), strict=True):
        bounds[row] = _v1_bounds_of_runs(rle.decode(counts), int(height[row]))
        length[row] = len(counts)
    return [*bounds.T, masks.area, length]


def _v1_bounds_of_runs(runs: list[int], height: int) -> tuple[int, int, int, int]:
    ends = np.cumsum(runs)
    ends_in_background = len(runs) % 2 == 1
    left = runs[0] // height
    right = -(-(ends[-1] - runs[-1] if ends_in_background else ends[-1]) // height)
    rows = ends[:-1] % height
    if ends_in_background and rows[1::2].sum() - rows[::2].sum() == sum(runs[1::2]):
        return left, rows.min(), right, rows.max()
    return left, 0, right, height
