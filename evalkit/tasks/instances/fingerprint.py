"""The hash of an instance evaluation's truth, which tells whether two reports can be compared."""

import deflate
import numpy as np

from evalkit.core import rle
from evalkit.core.evidence import digest, unordered
from evalkit.core.instances import Scenes
from evalkit.core.masks import Masks
from evalkit.core.verdicts import Fingerprint


def fingerprint(scenes: Scenes, settings: list[str]) -> Fingerprint:
    masks = scenes.objects.masks
    if masks is None:
        return Fingerprint.of(_digest(scenes, list(scenes.objects.box.T)), settings)
    checksums = list(map(deflate.crc32, masks.counts(np.arange(len(masks.area)))))
    content = [*masks.size.T, masks.area, np.array(checksums)]
    as_in_v1 = [*_v1_bounds(masks).T, masks.area, masks.span[:, 2] - masks.span[:, 1]]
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


def _v1_bounds(masks: Masks) -> np.ndarray:
    """Version 1 hashed loose bounds. Stored baselines depend on them, so they must not change."""
    bounds, (height, width) = masks.bounds.copy(), masks.size.T
    # For masks without empty runs, this is what `_v1_bounds_of_runs` comes to.
    bounds[bounds[:, 3] == height, 1] = 0
    bounds[masks.area == 0, 0] = width[masks.area == 0]
    rows = np.flatnonzero(masks.has_empty_runs)
    for row, counts in zip(rows, masks.counts_as_read(rows), strict=True):
        bounds[row] = _v1_bounds_of_runs(rle.decode(counts), int(height[row]))
    return bounds


def _v1_bounds_of_runs(runs: list[int], height: int) -> tuple[int, int, int, int]:
    ends = np.cumsum(runs)
    ends_in_background = len(runs) % 2 == 1
    left = runs[0] // height
    right = -(-(ends[-1] - runs[-1] if ends_in_background else ends[-1]) // height)
    rows = ends[:-1] % height
    if ends_in_background and rows[1::2].sum() - rows[::2].sum() == sum(runs[1::2]):
        return left, rows.min(), right, rows.max()
    return left, 0, right, height
