"""What became of every detection and object. Metrics need nothing else."""

from functools import reduce
from itertools import pairwise
from operator import or_

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from evalkit.compute.arrays import order_by
from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Similarity, best_of_each
from evalkit.tasks.detection.matching.greedy import effective, match
from evalkit.tasks.detection.matching.ranking import grouped, order_detections
from evalkit.tasks.detection.options import MatchingOptions


class RankedDetections(Struct, frozen=True):
    """Those within the largest cap, by class, falling score, image and file order."""

    row: np.ndarray  # (n,) in DetectionData.detections
    image: np.ndarray
    label: np.ndarray
    score: np.ndarray
    rank: np.ndarray  # 0 for the best of its image and class
    counts: np.ndarray  # (ranges, n) whether it is a false positive there if left unmatched

    def select(self, rows: np.ndarray) -> "RankedDetections":
        return RankedDetections(*(column.take(rows, axis=-1) for column in astuple(self)))


class GroupedObjects(Struct, frozen=True):
    row: np.ndarray  # (n,) in DetectionData.objects
    image: np.ndarray
    label: np.ndarray
    counts: np.ndarray  # (ranges, n) whether it must be found there


class Matches(Struct, frozen=True):
    """In the order of their detections."""

    detection: np.ndarray  # (n,) position in RankedDetections
    object: np.ndarray  # (n,) position in Objects
    threshold_bits: np.ndarray  # (ranges, n) bit t: matched at iou_thresholds[t]


class MatchOutcomes(Struct, frozen=True):
    images: int
    classes: int
    detections: RankedDetections
    objects: GroupedObjects
    matches: Matches
    frequency: np.ndarray | None  # of each class, for LVIS
    conf: np.ndarray  # (classes,) the score from which a detection counts at the operating point
    confident_over_cap: int  # such detections that the cap cut off

    def confident(self) -> np.ndarray:
        if (self.conf == self.conf[0]).all():
            return self.detections.score >= self.conf[0]
        return self.detections.score >= self.conf[self.detections.label]


def find_outcomes(
    xp: Backend,
    data: DetectionData,
    similarity: Similarity,
    options: MatchingOptions,
    runtime: Runtime | None = None,
) -> MatchOutcomes:
    assert data.detections.score is not None
    classes = 1 if options.class_agnostic else len(data.classes)
    conf = np.full(classes, options.min_score)
    for name, value in options.conf.classes.items():
        conf[data.classes.find(name, "--conf")] = value
    order = order_detections(xp, data, options)
    ranked = RankedDetections(
        *(order.row, order.image, order.label, order.score, order.rank),
        counts=_counting(data.detections, order.row, options),
    )
    least = conf[0] if classes == 1 else conf[data.detections.label[order.over_cap]]
    cut = int((data.detections.score[order.over_cap] >= least).sum())

    detections = GroupedRows(order.grouped_row, order.group)
    objects = grouped(xp, data, data.objects, classes)
    counts, reusable = _object_rules(data, xp.get(objects.rows), options)
    found = _matches(
        xp, detections, objects, counts, reusable, similarity, options, runtime or Runtime()
    )
    position = order.position[found.detection]
    in_order = order_by(NumpyBackend(), (position, len(order.position)))
    matches = Matches(
        position[in_order], found.object[in_order], found.threshold_bits.take(in_order, 1)
    )
    frequency = data.federation.frequency if data.federation else None
    image, label = np.divmod(xp.get(objects.group), classes)
    truth = GroupedObjects(xp.get(objects.rows), image, label, counts)
    return MatchOutcomes(len(data.images), classes, ranked, truth, matches, frequency, conf, cut)


def _object_rules(
    data: DetectionData, rows: np.ndarray, options: MatchingOptions
) -> tuple[np.ndarray, np.ndarray]:
    """In which ranges each object must be found, and whether many detections may fall on it."""
    assert data.objects.crowd is not None
    crowd = data.objects.crowd[rows]
    counts = _counting(data.objects, rows, options) & ~crowd
    counts[1:] &= data.sized
    return counts, ~counts[0] if options.rules.nearest_only else crowd


def _matches(
    xp: Backend,
    detections: GroupedRows,
    objects: GroupedRows,
    counts: np.ndarray,
    reusable: np.ndarray,
    similarity: Similarity,
    options: MatchingOptions,
    runtime: Runtime,
) -> Matches:
    """By position in the two sides. Each rank matches some of the images."""

    def match_part(part: slice) -> list[np.ndarray]:
        ours = GroupedRows(detections.rows[part], detections.group[part])
        pairs = similarity.pairs(xp, ours, objects, effective(options.iou_thresholds[0]))
        if options.rules.nearest_only:
            pairs = best_of_each(xp, pairs, len(ours.rows), len(objects.rows))
        won = match(
            xp, pairs, ours.group, options.iou_thresholds, xp.put(counts.T), xp.put(reusable)
        )
        made = xp.nonzero(reduce(or_, won.T) != 0)
        found = pairs.detection[made] + part.start, pairs.object[made], xp.take(won, made)
        return list(map(xp.get, found))

    parts = _whole_groups(
        xp, detections.group, runtime.process_group.size if runtime.process_group else 1
    )
    found = runtime.share(lambda own: list(map(match_part, own)), parts)
    detection, obj, won = map(np.concatenate, zip(*found, strict=True))
    return Matches(detection, obj, won.T)


def _whole_groups(xp: Backend, group: Array, count: int) -> list[slice]:
    """So many even parts of an ascending array, with no group in two of them."""
    marks = np.arange(1, count if len(group) else 1) * len(group) // count
    cuts = xp.get(xp.searchsorted(group, group[xp.put(marks)])).tolist()
    return [slice(start, stop) for start, stop in pairwise([0, *cuts, len(group)])]


def _counting(instances: Instances, rows: np.ndarray, options: MatchingOptions) -> np.ndarray:
    """(ranges, rows) whether it is a mistake in that size range to leave the instance unmatched."""
    area, within = instances.area.take(rows), np.empty((len(options.ranges), len(rows)), bool)
    for size, own in zip(options.ranges, within, strict=True):
        np.logical_and(area >= size.low, area <= size.high, out=own)
    return within if instances.optional is None else within & ~instances.optional[rows]
