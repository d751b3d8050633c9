"""Precision and recall from the outcomes, touching only the detections that were matched."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from evalkit import _native
from evalkit.compute.arrays import descending_rank, prefix_sums
from evalkit.compute.backend import Array, Backend
from evalkit.compute.rates import ratio
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes
from evalkit.tasks.detection.protocols import Interpolation

RECALL_POINTS = np.linspace(0, 1, 101)  # built by NumPy: torch's differ at ten of the points
ELEVEN_POINTS = np.linspace(0, 1, 11)  # as the devkit's Python ports: 0.3 is slightly above 3/10
GRIDS = {"101 points": RECALL_POINTS, "11 points": ELEVEN_POINTS}


class PRAccumulator(Protocol):
    """The matches of one size range. Weights are whole numbers, and act as repeating an image."""

    def support(self, weights: np.ndarray | None) -> np.ndarray:
        """(classes,) the objects to find."""

    def found(self, cap: int, weights: np.ndarray | None) -> np.ndarray:
        """(thresholds, classes) the objects found by the best `cap` detections of their group."""

    def precision(self, grid: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """(thresholds, classes, grid) the best precision at each recall or above.

        The `grid` of recalls rises from 0.
        """

    def precision_sums(self, weights: np.ndarray | None) -> np.ndarray:
        """(thresholds, classes) the sum, over the hits, of the best precision at or after each."""


def pr_accumulator(
    xp: Backend, outcomes: MatchOutcomes, thresholds: list[int], area: int, cap: int
) -> PRAccumulator:
    """The matches in one size range, under a cap. `thresholds` are the positions of their bits."""
    if xp.native:
        return _native.kernels.PRAccumulator(outcomes, np.array(thresholds), area, cap, xp.threads)
    return ArrayPRAccumulator(xp, outcomes, thresholds, area, cap)


def average_precision(
    accumulator: PRAccumulator, weights: np.ndarray | None, how: Interpolation
) -> np.ndarray:
    """(thresholds, classes) the area under the interpolated precision-recall curve."""
    if how == "all points":
        return ratio(accumulator.precision_sums(weights), accumulator.support(weights))
    return accumulator.precision(GRIDS[how], weights).mean(axis=2)


class _ImagesToWeigh(NamedTuple):
    """Whose weight each entry adds to a running total: 1 + its image, or 0 for none.

    Each array starts with an extra 0, so that its running totals do.
    """

    chargeable: Array  # for each detection
    spared: Array  # for each event
    hit: Array  # for each hit


class ArrayPRAccumulator:
    """A `PRAccumulator` in array code.

    A detection is *chargeable* if it is a false positive unless it is matched. An *event* is a
    match at one threshold. It spares a chargeable detection, or is a *hit* on an object that
    counts, or both. Events lie in order of threshold and class, and those of one threshold and
    class form a *segment*.
    """

    def __init__(
        self, xp: Backend, outcomes: MatchOutcomes, thresholds: list[int], area: int, cap: int
    ) -> None:
        detections = outcomes.detections
        objects = outcomes.objects
        matches = outcomes.matches
        self.xp = xp
        self._classes = outcomes.classes
        self._shape = len(thresholds), outcomes.classes
        self._segments = len(thresholds) * outcomes.classes
        self._object_image = objects.image[objects.counts[area]]
        self._object_label = objects.label[objects.counts[area]]
        self._image = detections.image
        within_cap = detections.rank < cap
        chargeable = detections.counts[area] & within_cap
        self._chargeable = xp.put(chargeable)

        is_hit = objects.counts[area][matches.object] & within_cap[matches.detection]
        useful = np.flatnonzero(is_hit | chargeable[matches.detection])
        bits = xp.put(matches.threshold_bits[area][useful])
        by_threshold = [xp.nonzero((bits & (1 << position)) != 0) for position in thresholds]
        event = xp.concat(by_threshold)  # positions in `useful`
        event_counts = xp.put(np.array([len(events) for events in by_threshold]))
        threshold = xp.repeat(xp.arange(len(thresholds)), event_counts)
        label = xp.put(detections.label[matches.detection[useful]])[event]
        segment = threshold * outcomes.classes + label  # ascending
        self._event_detection = xp.put(matches.detection[useful])[event]
        self._spared = self._chargeable[self._event_detection]

        self._hits = xp.nonzero(xp.put(is_hit[useful])[event])  # positions among the events
        self._hit_detection = self._event_detection[self._hits]
        self._hit_segment = segment[self._hits]
        self._hit_label = label[self._hits]
        self._hit_rank = xp.put(detections.rank)[self._hit_detection]

        all_segments = xp.arange(self._segments)
        self._first_event = xp.searchsorted(segment, all_segments)
        self._first_hit = xp.searchsorted(self._hit_segment, all_segments)
        class_starts = detections.label.searchsorted(np.arange(outcomes.classes))
        self._first_detection = xp.put(np.tile(class_starts, len(thresholds)))

    def support(self, weights: np.ndarray | None) -> np.ndarray:
        per_object = None if weights is None else weights[self._object_image]
        return np.bincount(self._object_label, per_object, self._classes).astype(np.int64)

    def found(self, cap: int, weights: np.ndarray | None) -> np.ndarray:
        xp = self.xp
        per_hit = self._hit_rank < cap
        if weights is not None:
            per_hit = per_hit * xp.put(weights[self._image])[self._hit_detection]
        return xp.get(xp.bincount(self._hit_segment, self._segments, per_hit)).reshape(self._shape)

    def precision(self, grid: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        xp = self.xp
        support = self.support(weights)
        true_positives, precision = self._precision_at_hits(weights)
        divisor = xp.put(np.maximum(support, 1).astype(float))
        recall = true_positives / xp.take(divisor, self._hit_label)
        points = len(grid)
        point = xp.searchsorted(xp.put(grid), recall, right=True) - 1  # the last that it reaches
        best = xp.binmax(self._hit_segment * points + point, self._segments * points, precision)
        curves = xp.get(xp.cummax(best.reshape(*self._shape, points), reverse=True))
        curves[:, support == 0] = np.nan
        return curves

    def precision_sums(self, weights: np.ndarray | None) -> np.ndarray:
        xp = self.xp
        _, precision = self._precision_at_hits(weights)
        # One running maximum serves all segments, if each earlier one has greater keys. The keys
        # hold ranks in place of the precisions, so that nothing is lost to rounding.
        rank, distinct = descending_rank(xp, precision)
        keys = (self._segments - self._hit_segment) * distinct - rank
        best_rank = -xp.cummax(keys, reverse=True) % distinct
        precision_of_rank = xp.zeros(distinct, "float64")
        precision_of_rank[rank] = precision
        envelope = xp.get(precision_of_rank[best_rank])
        if weights is not None:
            envelope = envelope * weights[self._image[xp.get(self._hit_detection)]]
        return np.bincount(xp.get(self._hit_segment), envelope, self._segments).reshape(self._shape)

    def _precision_at_hits(self, weights: np.ndarray | None) -> tuple[Array, Array]:
        """For each hit, the true positives so far, and the precision as pycocotools has it."""
        true, false = map(self.xp.floats, self._counts_at_hits(weights))
        return true, true / (false + true + float(np.spacing(1)))

    def _counts_at_hits(self, weights: np.ndarray | None) -> tuple[Array, Array]:
        """The true and the false positives of its segment, down to each hit.

        Each is a running total over all segments, less its value where the segment begins.
        """
        xp = self.xp
        if weights is None:
            charged = prefix_sums(xp, self._chargeable)
            spared = prefix_sums(xp, self._spared)
            hits = xp.arange(len(self._hits) + 1)
        else:
            weight_of = xp.put(np.append([0], weights))
            charged = xp.cumsum(xp.take(weight_of, self._images_to_weigh.chargeable))
            spared = xp.cumsum(xp.take(weight_of, self._images_to_weigh.spared))
            hits = xp.cumsum(xp.take(weight_of, self._images_to_weigh.hit))
        false_before_segment = charged[self._first_detection] - spared[self._first_event]
        false = xp.take(charged[1:], self._hit_detection)
        false -= xp.take(spared[1:], self._hits)
        false -= xp.take(false_before_segment, self._hit_segment)
        true = hits[1:] - xp.take(hits[self._first_hit], self._hit_segment)
        return true, false

    @cached_property
    def _images_to_weigh(self) -> _ImagesToWeigh:
        xp = self.xp
        image = xp.put(self._image) + 1
        charged_image = image * self._chargeable
        zero = xp.zeros(1, "int64")
        return _ImagesToWeigh(
            chargeable=xp.concat([zero, charged_image]),
            spared=xp.concat([zero, charged_image[self._event_detection]]),
            hit=xp.concat([zero, image[self._hit_detection]]),
        )
