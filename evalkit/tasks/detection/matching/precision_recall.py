"""Precision and recall from the outcomes, touching only the detections that were matched."""

from functools import cached_property
from typing import Protocol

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
        """(thresholds, classes) those found by at most `cap` detections an image and class."""

    def precision(self, grid: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """(thresholds, classes, grid): the best precision at that recall or above.

        The grid rises from 0.
        """

    def precision_sums(self, weights: np.ndarray | None) -> np.ndarray:
        """(thresholds, classes): the sum, over the hits, of the best precision from each on."""


def pr_accumulator(
    xp: Backend, outcomes: MatchOutcomes, thresholds: list[int], area: int, cap: int
) -> PRAccumulator:
    if xp.native:
        return _native.kernels.PRAccumulator(outcomes, np.array(thresholds), area, cap, xp.threads)
    return ArrayPRAccumulator(xp, outcomes, thresholds, area, cap)


def average_precision(
    accumulator: PRAccumulator, weights: np.ndarray | None, how: Interpolation
) -> np.ndarray:
    """(thresholds, classes)"""
    if how == "all points":
        return ratio(accumulator.precision_sums(weights), accumulator.support(weights))
    return accumulator.precision(GRIDS[how], weights).mean(axis=2)


class ArrayPRAccumulator:
    """A `PRAccumulator` in array code, laid out threshold by threshold and class by class."""

    def __init__(
        self, xp: Backend, outcomes: MatchOutcomes, thresholds: list[int], area: int, cap: int
    ):
        detections, objects, matches = outcomes.detections, outcomes.objects, outcomes.matches
        self.xp, self.shape = xp, (len(thresholds), outcomes.classes)
        within_cap = detections.rank < cap
        chargeable = detections.counts[area] & within_cap
        self._chargeable, self._image = xp.put(chargeable), detections.image
        self._object_image = objects.image[objects.counts[area]]
        self._object_label = objects.label[objects.counts[area]]

        # A match makes a hit, or spares its detection from being a false positive, or both.
        is_hit = objects.counts[area][matches.object] & within_cap[matches.detection]
        useful = np.flatnonzero(is_hit | chargeable[matches.detection])
        bits = xp.put(matches.threshold_bits[area][useful])
        by_threshold = [xp.nonzero((bits & (1 << position)) != 0) for position in thresholds]
        event = xp.concat(by_threshold)
        position = xp.repeat(
            xp.arange(len(thresholds)), xp.put(np.array([len(part) for part in by_threshold]))
        )
        self._detection = xp.put(matches.detection[useful])[event]
        label = xp.put(detections.label[matches.detection[useful]])[event]
        segment = position * outcomes.classes + label  # ascending
        self._spared = self._chargeable[self._detection]

        self._hits = xp.nonzero(xp.put(is_hit[useful])[event])
        self._hit_detection = self._detection[self._hits]
        self._hit_segment, self._hit_label = segment[self._hits], label[self._hits]
        self._hit_rank = xp.put(detections.rank)[self._hit_detection]
        segments = xp.arange(self.shape[0] * self.shape[1])
        self._first_event = xp.searchsorted(segment, segments)
        self._first_hit = xp.searchsorted(self._hit_segment, segments)
        self._first_detection = xp.put(
            np.tile(detections.label.searchsorted(np.arange(outcomes.classes)), len(thresholds))
        )

    def support(self, weights: np.ndarray | None) -> np.ndarray:
        per_object = None if weights is None else weights[self._object_image]
        return np.bincount(self._object_label, per_object, self.shape[1]).astype(np.int64)

    def found(self, cap: int, weights: np.ndarray | None) -> np.ndarray:
        xp = self.xp
        kept = self._hit_rank < cap
        if weights is not None:
            kept = kept * xp.put(weights[self._image])[self._hit_detection]
        found = xp.bincount(self._hit_segment, self.shape[0] * self.shape[1], kept)
        return xp.get(found).reshape(self.shape)

    def precision_sums(self, weights: np.ndarray | None) -> np.ndarray:
        xp, segments = self.xp, self.shape[0] * self.shape[1]
        precision = self._precision_at_hits(weights)[1]
        # Ranks in place of values let one running maximum restart at each class, exactly.
        rank, bound = descending_rank(xp, precision)
        best = xp.cummax((segments - self._hit_segment) * bound - rank, reverse=True)
        value = xp.zeros(bound, "float64")
        value[rank] = precision
        envelope = xp.get(value[-best % bound])
        if weights is not None:
            envelope = envelope * weights[self._image[xp.get(self._hit_detection)]]
        return np.bincount(xp.get(self._hit_segment), envelope, segments).reshape(self.shape)

    def _precision_at_hits(self, weights: np.ndarray | None) -> tuple[Array, Array]:
        """The true positives so far, and the precision."""
        true, false = map(self.xp.floats, self._counts_at_hits(weights))
        return true, true / (false + true + float(np.spacing(1)))

    def precision(self, grid: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        xp, support = self.xp, self.support(weights)
        true, precision = self._precision_at_hits(weights)
        recall = true / xp.take(xp.put(np.maximum(support, 1).astype(float)), self._hit_label)
        points = len(grid)
        point = xp.searchsorted(xp.put(grid), recall, right=True) - 1  # the last that it reaches
        cells = self.shape[0] * self.shape[1] * points
        best = xp.binmax(self._hit_segment * points + point, cells, precision)
        curves = xp.get(xp.cummax(best.reshape(*self.shape, points), reverse=True))
        curves[:, support == 0] = np.nan
        return curves

    @cached_property
    def _weighed(self) -> tuple[Array, Array, Array]:
        """The image whose weight each detection, event and hit adds, from 1; 0 stands for none.

        Each list starts with a 0, so that its running totals do.
        """
        xp = self.xp
        image, nothing = xp.put(self._image) + 1, xp.zeros(1, "int64")
        charged = image * self._chargeable
        lists = charged, charged[self._detection], image[self._hit_detection]
        charged, spared, hit = (xp.concat([nothing, images]) for images in lists)
        return charged, spared, hit

    def _counts_at_hits(self, weights: np.ndarray | None) -> tuple[Array, Array]:
        """The true and the false positives of its class and threshold, down to each hit."""
        xp = self.xp
        if weights is None:
            charged, spared = prefix_sums(xp, self._chargeable), prefix_sums(xp, self._spared)
            true = xp.arange(len(self._hits) + 1)
        else:
            table = xp.put(np.append(0, weights))
            charged, spared, true = (xp.cumsum(xp.take(table, rows)) for rows in self._weighed)
        false = xp.take(charged[1:], self._hit_detection)
        false -= xp.take(spared[1:], self._hits)
        false -= xp.take(
            charged[self._first_detection] - spared[self._first_event], self._hit_segment
        )
        return true[1:] - xp.take(true[self._first_hit], self._hit_segment), false
