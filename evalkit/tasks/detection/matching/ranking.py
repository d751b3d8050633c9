"""Detections in the order of precision curves, and in the order of matching."""

import numpy as np
from msgspec import Struct

from evalkit import _native
from evalkit.compute.arrays import descending_rank, order_by, place_in_run
from evalkit.compute.backend import Array, Backend
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.geometry.pairs import GroupedRows
from evalkit.tasks.detection.settings.options import MatchingOptions


class DetectionOrder(Struct, frozen=True, kw_only=True):
    """The same detections in two orders."""

    # For the curves: by class, falling score, image and file order.
    row: np.ndarray  # in DetectionData.detections
    image: np.ndarray
    label: np.ndarray
    score: np.ndarray
    rank: np.ndarray  # 0 for the best of its image and class
    # For matching: by image, class and falling score. The first two stay on the device.
    grouped_row: Array
    group: Array
    position: np.ndarray  # in the first order


def order_detections(
    xp: Backend, data: DetectionData, options: MatchingOptions, cap: int
) -> DetectionOrder:
    """The detections that are among the best `cap` of their image and class."""
    detections = data.detections
    assert detections.score is not None
    given_rank = detections.rank
    if given_rank is None and options.rules.federated:  # no image reaches any cap
        given_rank = np.zeros(len(detections), np.int64)
    if xp.native:
        columns = _native.kernels.rank_detections(
            detections.image,
            detections.label,
            detections.score,
            given_rank,
            images=len(data.images),
            classes=len(data.classes),
            class_agnostic=options.class_agnostic,
            cap=cap,
            threads=xp.threads,
        )
        return DetectionOrder(**columns)

    classes = 1 if options.class_agnostic else len(data.classes)
    score_rank, distinct_scores = descending_rank(xp, xp.put(detections.score))
    by_group = grouped(xp, data, detections, classes, (score_rank, distinct_scores))
    if given_rank is None:
        rank = place_in_run(xp, by_group.group)
    else:
        rank = xp.put(given_rank)[by_group.rows]
    is_kept = rank < cap
    rows = by_group.rows[is_kept]
    group = by_group.group[is_kept]
    order = order_by(xp, (group % classes, classes), (score_rank[rows], distinct_scores))
    position = xp.zeros(len(order), "int64")
    position[order] = xp.arange(len(order))
    row = xp.get(rows[order])
    image, label = np.divmod(xp.get(group[order]), classes)
    return DetectionOrder(
        row=row,
        image=image,
        label=label,
        score=detections.score[row],
        rank=xp.get(rank[is_kept][order]),
        grouped_row=rows,
        group=group,
        position=xp.get(position),
    )


def grouped(
    xp: Backend, data: DetectionData, instances: Instances, classes: int, *keys: tuple[Array, int]
) -> GroupedRows:
    """The instances in order of image and class, then of `keys`, then of the file.

    `classes` is 1 where all classes are treated as one.
    """
    image = xp.put(instances.image)
    label = xp.put(instances.label)
    if classes == len(data.classes):
        group = image * classes + label
    else:
        group = image
        keys = (*keys, (label, len(data.classes)))  # pycocotools breaks ties by class then
    rows = order_by(xp, (group, len(data.images) * classes), *keys)
    return GroupedRows(rows, group[rows])


def order_by_score(xp: Backend, bucket: np.ndarray, buckets: int, score: np.ndarray) -> np.ndarray:
    """The stable order of rows by `bucket`, which is under `buckets`, and then by falling score."""
    if xp.native:
        return _native.kernels.order_by_score(bucket, buckets, score, xp.threads)
    return xp.get(order_by(xp, (xp.put(bucket), buckets), descending_rank(xp, xp.put(score))))
