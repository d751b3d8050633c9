"""The hash of an instance evaluation's truth, which tells whether two reports can be compared."""

import zlib

import numpy as np

from evalkit.core import rle
from evalkit.core.arrays import even_blocks
from evalkit.core.evidence import digest, unordered
from evalkit.core.instances import Scenes
from evalkit.core.masks import Masks
from evalkit.core.verdicts import Fingerprint

MASKS_AT_ONCE = 2048


def fingerprint(scenes: Scenes, settings: list[str]) -> Fingerprint:
    masks = scenes.objects.masks
    if masks is None:
        return Fingerprint.of(_digest(scenes, list(scenes.objects.box.T)), settings)
    checksum, length = np.zeros((2, len(masks.area)), np.int64)
    for block in even_blocks(len(masks.area), MASKS_AT_ONCE):
        counts = masks.counts(np.arange(block.start, block.stop))
        checksum[block], length[block] = list(map(zlib.crc32, counts)), list(map(len, counts))
    content = [*masks.size.T, masks.area, checksum]
    as_in_v1 = _v1_columns(masks, length)
    return Fingerprint.of(_digest(scenes, content), settings, v1=_digest(scenes, as_in_v1))


def _digest(scenes: Scenes, shapes: list[np.ndarray]) -> str:
    objects = scenes.objects
    assert objects.crowd is not None
    columns = [objects.image, objects.label, objects.area, objects.crowd, *shapes]
    if objects.keypoints is not None and len(objects):
        columns += list(objects.keypoints.reshape(len(objects), -1).T)
    if objects.optional is not None:
        columns.append(objects.optional)
    lists = []
    if federation := scenes.federation:
        lists = [*(unordered(list(pairs.T)) for pairs in federation[:2]), federation.frequency]
    return digest([scenes.images.ids, scenes.classes.ids, unordered(columns), *lists])


def _v1_columns(masks: Masks, length: np.ndarray) -> list[np.ndarray]:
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
