"""What became of every detection and object. Metrics need nothing else."""

from functools import reduce
from operator import or_

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from evalkit.compute.arrays import order_by
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.compute.ranks import ALONE, Ranks
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.geometry.pairs import GroupedRows, Similarity, best_of_each
from evalkit.tasks.detection.matching.greedy import effective, match
from evalkit.tasks.detection.matching.ranking import grouped, order_detections
from evalkit.tasks.detection.settings.options import NO_CAP, MatchingOptions


class RankedDetections(Struct, frozen=True):
    """By class, falling score, image and file order."""

    row: np.ndarray  # (n,) in DetectionData.detections
    image: np.ndarray
    label: np.ndarray
    score: np.ndarray
    rank: np.ndarray  # 0 for the best of its image and class
    counts: np.ndarray  # (ranges, n) whether it is a false positive there if left unmatched
    optional: np.ndarray  # whether the protocol excuses it if it is left unmatched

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
    """Those of the images that this rank owns."""

    images: int
    classes: int
    detections: RankedDetections
    objects: GroupedObjects
    matches: Matches
    frequency: np.ndarray | None  # of each class, for LVIS
    conf: np.ndarray  # (classes,) the score from which a detection counts at the operating point
    ranks: Ranks = ALONE

    def confident(self) -> np.ndarray:
        if (self.conf == self.conf[0]).all():
            return self.detections.score >= self.conf[0]
        return self.detections.score >= self.conf[self.detections.label]


def find_outcomes(
    xp: Backend,
    data: DetectionData,
    similarity: Similarity,
    options: MatchingOptions,
    cap: int = NO_CAP,
) -> MatchOutcomes:
    """Match the detections to the objects.

    Precision and recall count every detection. A caller that wants only AP and AR, which apply
    their own cap, saves work by giving that `cap`.
    """
    assert data.detections.score is not None
    classes = 1 if options.class_agnostic else len(data.classes)
    conf = np.full(classes, options.min_score)
    for name, value in options.conf.classes.items():
        conf[data.classes.find(name, "--conf")] = value
    order = order_detections(xp, data, options, cap)
    optional = data.detections.optional
    ranked = RankedDetections(
        *(order.row, order.image, order.label, order.score, order.rank),
        counts=_counting(data.detections, order.row, options),
        optional=np.zeros(len(order.row), bool) if optional is None else optional[order.row],
    )

    detections = GroupedRows(order.grouped_row, order.group)
    objects = grouped(xp, data, data.objects, classes)
    if data.owned is not None:
        own = xp.nonzero(xp.put(data.owned)[objects.group // classes])
        objects = GroupedRows(objects.rows[own], objects.group[own])
    counts, reusable = _object_rules(data, xp.get(objects.rows), options)
    found = _matches(xp, detections, objects, counts, reusable, similarity, options)
    position = order.position[found.detection]
    in_order = order_by(NumpyBackend(), (position, len(order.position)))
    matches = Matches(
        position[in_order], found.object[in_order], found.threshold_bits.take(in_order, 1)
    )
    frequency = data.federation.frequency if data.federation else None
    image, label = np.divmod(xp.get(objects.group), classes)
    truth = GroupedObjects(xp.get(objects.rows), image, label, counts)
    return MatchOutcomes(
        len(data.images), classes, ranked, truth, matches, frequency, conf, data.ranks
    )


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
) -> Matches:
    """By position in the two sides."""
    thresholds = options.iou_thresholds
    pairs = similarity.pairs(xp, detections, objects, effective(thresholds[0]))
    if options.rules.nearest_only:
        pairs = best_of_each(xp, pairs, len(detections.rows), len(objects.rows))
    won = match(xp, pairs, detections.group, thresholds, xp.put(counts.T), xp.put(reusable))
    made = xp.nonzero(reduce(or_, won.T) != 0)
    detection, obj = xp.get(pairs.detection[made]), xp.get(pairs.object[made])
    return Matches(detection, obj, xp.get(xp.take(won, made)).T)


def _counting(instances: Instances, rows: np.ndarray, options: MatchingOptions) -> np.ndarray:
    """(ranges, rows) whether it is a mistake in that size range to leave the instance unmatched."""
    area, within = instances.area.take(rows), np.empty((len(options.ranges), len(rows)), bool)
    for size, own in zip(options.ranges, within, strict=True):
        np.logical_and(area >= size.low, area <= size.high, out=own)
    return within if instances.optional is None else within & ~instances.optional[rows]
