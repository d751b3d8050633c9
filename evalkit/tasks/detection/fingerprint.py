"""The hash of an instance evaluation's truth, which tells whether two reports can be compared."""

import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from evalkit.analysis.samples import digest, unordered
from evalkit.compute.arrays import even_blocks
from evalkit.compute.backend import Backend
from evalkit.io.classes import Id
from evalkit.io.names import class_keys
from evalkit.report.fingerprint import BY_NAME, Fingerprint
from evalkit.tasks.detection.data import rle
from evalkit.tasks.detection.data.instances import DetectionData
from evalkit.tasks.detection.data.masks import RleMasks

MASKS_AT_ONCE = 2048


def fingerprint(xp: Backend, data: DetectionData, settings: dict[str, Any]) -> Fingerprint:
    classes, masks = data.classes, data.objects.masks
    numbers, shapes = np.arange(len(classes)), list(data.objects.box.T)
    due, by_name = {}, {}
    if masks is not None:
        checksum, length = _checksums_and_lengths(masks)
        shapes = [*masks.size.T, masks.area, checksum]
        due["truth_v1"] = partial(_digest, data, _v1_columns(masks, length), classes.ids, numbers)
    due["truth"] = partial(_digest, data, shapes, classes.ids, numbers)
    if classes.are_named:
        names = class_keys(classes.names)
        place = np.argsort(np.argsort(names))
        due[BY_NAME] = partial(_digest, data, shapes, sorted(names), place)
        name_of = dict(zip(map(str, classes.ids), names, strict=True))
        by_name = {
            "classes": settings["classes"] and sorted(names),
            "class_conf": {name_of[i]: conf for i, conf in settings.get("class_conf", {}).items()},
        }
    hashes = dict(zip(due, xp.map(lambda work: work(), list(due.values())), strict=True))
    truth, truth_v1 = hashes.pop("truth"), hashes.pop("truth_v1", None)
    return Fingerprint.of(
        truth, list(settings), truth_v1=truth_v1, views=hashes, settings_by_name=by_name
    )


def _checksums_and_lengths(masks: RleMasks) -> tuple[np.ndarray, np.ndarray]:
    checksum, length = np.zeros((2, len(masks.area)), np.int64)
    for block in even_blocks(len(masks.area), MASKS_AT_ONCE):
        counts = masks.counts(np.arange(block.start, block.stop))
        checksum[block], length[block] = list(map(zlib.crc32, counts)), list(map(len, counts))
    return checksum, length


def _digest(
    data: DetectionData, shapes: list[np.ndarray], classes: Sequence[Id], place: np.ndarray
) -> str:
    """`place` has the position in `classes` of each of the scenes' classes."""
    objects = data.objects
    assert objects.crowd is not None
    columns = [objects.image, place[objects.label], objects.area, objects.crowd, *shapes]
    if objects.keypoints is not None and len(objects):
        columns += list(objects.keypoints.reshape(len(objects), -1).T)
    if objects.optional is not None:
        columns.append(objects.optional)
    lists = []
    if federation := data.federation:
        lists = [unordered([pairs[:, 0], place[pairs[:, 1]]]) for pairs in federation[:2]]
        lists.append(federation.frequency[np.argsort(place)])
    return digest([data.images.ids, classes, unordered(columns), *lists])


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
