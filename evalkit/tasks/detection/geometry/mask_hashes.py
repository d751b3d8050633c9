"""The numbers that stand for masks in the fingerprint of the ground truth."""

import zlib

import numpy as np

from evalkit.compute.arrays import even_blocks
from evalkit.tasks.detection.data import rle
from evalkit.tasks.detection.data.masks import RleMasks

MASKS_AT_ONCE = 2048


def mask_hash_columns(masks: RleMasks) -> dict[str, list[np.ndarray]]:
    """The columns of `Geometry.hash_columns`. Masks with the same pixels hash alike."""
    checksum, length = np.zeros((2, len(masks.area)), np.int64)
    for block in even_blocks(len(masks.area), MASKS_AT_ONCE):
        counts = masks.counts(np.arange(block.start, block.stop))
        checksum[block] = list(map(zlib.crc32, counts))
        length[block] = list(map(len, counts))
    return {"truth": [*masks.size.T, masks.area, checksum], "truth_v1": _v1_columns(masks, length)}


def _v1_columns(masks: RleMasks, length: np.ndarray) -> list[np.ndarray]:
    """Version 1 hashed loose bounds, and the length of each encoding as it was read.

    Stored baselines depend on these, so they must not change.
    """
    height, width = masks.size.T
    # For masks without empty runs, this gives what `_v1_bounds_of_runs` would.
    bounds = masks.bounds.copy()
    reaches_bottom = bounds[:, 3] == height
    bounds[reaches_bottom, 1] = 0
    is_empty = masks.area == 0
    bounds[is_empty, 0] = width[is_empty]
    rows = np.flatnonzero(masks.has_empty_runs)
    for row, counts in zip(rows, masks.counts_as_read(rows), strict=True):
        bounds[row] = _v1_bounds_of_runs(rle.decode(counts), int(height[row]))
        length[row] = len(counts)
    return [*bounds.T, masks.area, length]


def _v1_bounds_of_runs(runs: list[int], height: int) -> list[int]:
    """Left, top, right and bottom. They span the whole height if a run leaves its column."""
    ends = np.cumsum(runs)
    ends_in_background = len(runs) % 2 == 1
    foreground_end = ends[-1] - runs[-1] if ends_in_background else ends[-1]
    left = runs[0] // height
    right = -(-foreground_end // height)  # rounded up
    rows = ends[:-1] % height  # where each run of foreground begins, and where it ends
    if ends_in_background and rows[1::2].sum() - rows[::2].sum() == sum(runs[1::2]):
        return [left, rows.min(), right, rows.max()]
    return [left, 0, right, height]
