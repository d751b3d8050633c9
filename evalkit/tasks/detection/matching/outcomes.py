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
from evalkit.tasks.detection.matching.ranking import DetectionOrder, grouped, order_detections
from evalkit.tasks.detection.settings.options import NO_CAP, MatchingOptions

ANY_SIZE = 0  # the position of the size range that has all objects


class RankedDetections(Struct, frozen=True):
    """The detections by class, falling score, image and file order."""

    row: np.ndarray  # (n,) in DetectionData.detections
    image: np.ndarray
    label: np.ndarray
    score: np.ndarray
    rank: np.ndarray  # 0 for the best of its image and class
    counts: np.ndarray  # (ranges, n) whether it is a false positive there if left unmatched
    optional: np.ndarray  # whether the protocol excuses it if it is left unmatched

    def select(self, rows: np.ndarray) -> "RankedDetections":
        """The detections at these positions."""
        return RankedDetections(*(column.take(rows, axis=-1) for column in astuple(self)))


class GroupedObjects(Struct, frozen=True):
    """The objects by image and class."""

    row: np.ndarray  # (n,) in DetectionData.objects
    image: np.ndarray
    label: np.ndarray
    counts: np.ndarray  # (ranges, n) whether it must be found there

    def select(self, rows: np.ndarray) -> "GroupedObjects":
        """The objects at these positions."""
        return GroupedObjects(*(column.take(rows, axis=-1) for column in astuple(self)))


class Matches(Struct, frozen=True):
    """The pairs that match at some threshold, in the order of their detections."""

    detection: np.ndarray  # (n,) position in RankedDetections
    object: np.ndarray  # (n,) position in GroupedObjects
    threshold_bits: np.ndarray  # (ranges, n) bit t is set if they match at iou_thresholds[t]

    def moved_to(self, detection: np.ndarray, detections: int) -> "Matches":
        """The matches, in order again, after each one's detection has got this new position."""
        order = order_by(NumpyBackend(), (detection, detections))
        return Matches(
            detection[order], self.object[order], self.threshold_bits.take(order, axis=1)
        )


class MatchOutcomes(Struct, frozen=True):
    """The outcomes on the images that this rank owns."""

    images: int
    classes: int
    detections: RankedDetections
    objects: GroupedObjects
    matches: Matches
    frequency: np.ndarray | None  # of each class, for LVIS
    conf: np.ndarray  # (classes,) the score from which a detection counts at the operating point
    ranks: Ranks = ALONE

    def confident(self) -> np.ndarray:
        """Whether each detection's score reaches the threshold of its class."""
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
    classes = 1 if options.class_agnostic else len(data.classes)
    conf = np.full(classes, options.min_score)
    for name, value in options.conf.classes.items():
        conf[data.classes.find(name, "--conf")] = value

    order = order_detections(xp, data, options, cap)
    detections = GroupedRows(order.grouped_row, order.group)
    objects = _owned_objects(xp, data, classes)
    object_rows = xp.get(objects.rows)
    counts, reusable = _object_rules(data, object_rows, options)
    matches = _matches(xp, detections, objects, counts, reusable, similarity, options)
    image, label = np.divmod(xp.get(objects.group), classes)
    return MatchOutcomes(
        images=len(data.images),
        classes=classes,
        detections=_ranked(data.detections, order, options),
        objects=GroupedObjects(object_rows, image, label, counts),
        matches=matches.moved_to(order.position[matches.detection], len(order.position)),
        frequency=data.federation.frequency if data.federation else None,
        conf=conf,
        ranks=data.ranks,
    )


def _ranked(
    detections: Instances, order: DetectionOrder, options: MatchingOptions
) -> RankedDetections:
    if detections.optional is None:
        optional = np.zeros(len(order.row), bool)
    else:
        optional = detections.optional[order.row]
    counts = _counts_in_ranges(detections, order.row, options)
    return RankedDetections(
        order.row, order.image, order.label, order.score, order.rank, counts, optional
    )


def _owned_objects(xp: Backend, data: DetectionData, classes: int) -> GroupedRows:
    objects = grouped(xp, data, data.objects, classes)
    if data.owned is None:
        return objects
    owned = xp.nonzero(xp.put(data.owned)[objects.group // classes])
    return GroupedRows(objects.rows[owned], objects.group[owned])


def _object_rules(
    data: DetectionData, rows: np.ndarray, options: MatchingOptions
) -> tuple[np.ndarray, np.ndarray]:
    """In which ranges each object must be found, and whether many detections may fall on it."""
    assert data.objects.crowd is not None
    crowd = data.objects.crowd[rows]
    counts = _counts_in_ranges(data.objects, rows, options) & ~crowd
    counts[ANY_SIZE + 1 :] &= data.sized
    reusable = ~counts[ANY_SIZE] if options.rules.nearest_only else crowd
    return counts, reusable


def _matches(
    xp: Backend,
    detections: GroupedRows,
    objects: GroupedRows,
    counts: np.ndarray,
    reusable: np.ndarray,
    similarity: Similarity,
    options: MatchingOptions,
) -> Matches:
    """The matches, by their positions in `detections` and `objects`."""
    thresholds = options.iou_thresholds
    pairs = similarity.pairs(xp, detections, objects, effective(thresholds[0]))
    if options.rules.nearest_only:
        pairs = best_of_each(xp, pairs, len(detections.rows), len(objects.rows))
    bits = match(xp, pairs, detections.group, thresholds, xp.put(counts.T), xp.put(reusable))
    made = xp.nonzero(reduce(or_, bits.T) != 0)
    return Matches(
        detection=xp.get(pairs.detection[made]),
        object=xp.get(pairs.object[made]),
        threshold_bits=xp.get(xp.take(bits, made)).T,
    )


def _counts_in_ranges(
    instances: Instances, rows: np.ndarray, options: MatchingOptions
) -> np.ndarray:
    """(ranges, rows) whether it is a mistake in that size range to leave the instance unmatched."""
    area = instances.area.take(rows)
    counts = np.empty((len(options.ranges), len(rows)), bool)
    for n, size in enumerate(options.ranges):
        np.logical_and(area >= size.low, area <= size.high, out=counts[n])
    if instances.optional is not None:
        counts &= ~instances.optional[rows]
    return counts
