"""Precision and recall from the outcomes, touching only the detections that were matched."""

import numpy as np

from evalkit.core.arrays import prefix_sums
from evalkit.core.backend import Array, Backend
from evalkit.core.rates import ratio
from evalkit.tasks.instances.outcomes import Outcomes

RECALL_POINTS = np.linspace(0, 1, 101)  # built by NumPy: torch's differ at ten of the points


class Tally:
    """The matches of one size range, laid out threshold by threshold and class by class.

    Weights are whole numbers per image, and act as repeating that image.
    """

    def __init__(self, xp: Backend, outcomes: Outcomes, lanes: list[int], area: int, cap: int):
        detections, objects, matches = outcomes.detections, outcomes.objects, outcomes.matches
        self.xp, self.shape = xp, (len(lanes), outcomes.classes)
        within_cap = detections.rank < cap
        chargeable = detections.counts[area] & within_cap
        self._chargeable, self._image = xp.put(chargeable), detections.image
        self._object_image = objects.image[objects.counts[area]]
        self._object_label = objects.label[objects.counts[area]]

        # A match makes a hit, or spares its detection from being a false positive, or both.
        is_hit = objects.counts[area][matches.object] & within_cap[matches.detection]
        useful = np.flatnonzero(is_hit | chargeable[matches.detection])
        bits = xp.put(matches.lanes[area][useful])
        by_lane = [xp.nonzero((bits & (1 << lane)) != 0) for lane in lanes]
        event = xp.concat(by_lane)
        lane = xp.repeat(xp.arange(len(lanes)), xp.put(np.array([len(part) for part in by_lane])))
        self._detection = xp.put(matches.detection[useful])[event]
        label = xp.put(detections.label[matches.detection[useful]])[event]
        segment = lane * outcomes.classes + label  # ascending
        self._spared = self._chargeable[self._detection]

        self._hits = xp.nonzero(xp.put(is_hit[useful])[event])
        self._hit_detection = self._detection[self._hits]
        self._hit_segment, self._hit_label = segment[self._hits], label[self._hits]
        self._hit_rank = xp.put(detections.rank)[self._hit_detection]
        segments = xp.arange(self.shape[0] * self.shape[1])
        self._first_event = xp.searchsorted(segment, segments)
        self._first_hit = xp.searchsorted(self._hit_segment, segments)
        self._first_detection = xp.put(
            np.tile(detections.label.searchsorted(np.arange(outcomes.classes)), len(lanes))
        )

    def support(self, weights: np.ndarray | None = None) -> np.ndarray:
        """(classes,) the objects to find."""
        per_object = None if weights is None else weights[self._object_image]
        return np.bincount(self._object_label, per_object, self.shape[1]).astype(np.int64)

    def recall(self, cap: int, weights: np.ndarray | None = None) -> np.ndarray:
        """(thresholds, classes) with at most `cap` detections for each image and class."""
        xp = self.xp
        kept = self._hit_rank < cap
        if weights is not None:
            kept = kept * xp.put(weights[self._image])[self._hit_detection]
        found = xp.bincount(self._hit_segment, self.shape[0] * self.shape[1], kept)
        return ratio(xp.get(found).reshape(self.shape), self.support(weights))

    def precision(self, weights: np.ndarray | None = None) -> np.ndarray:
        """(thresholds, classes, recall points): the best precision at that recall or above."""
        xp, support = self.xp, self.support(weights)
        true, false = self._counts_at_hits(weights)
        true = xp.floats(true)
        precision = true / (xp.floats(false) + true + float(np.spacing(1)))
        recall = true / xp.put(np.maximum(support, 1).astype(float))[self._hit_label]
        point = xp.searchsorted(xp.put(RECALL_POINTS), recall, right=True) - 1
        points = len(RECALL_POINTS)
        cells = self.shape[0] * self.shape[1] * points
        best = xp.binmax(self._hit_segment * points + point, cells, precision)
        curves = xp.get(xp.cummax(best.reshape(*self.shape, points), reverse=True))
        curves[:, support == 0] = np.nan
        return curves

    def _counts_at_hits(self, weights: np.ndarray | None) -> tuple[Array, Array]:
        """The true and the false positives of its class and threshold, down to each hit."""
        xp, chargeable, spared = self.xp, self._chargeable, self._spared
        if weights is None:
            true_before = xp.arange(len(self._hits) + 1)
        else:
            weight = xp.put(weights)[xp.put(self._image)]
            chargeable, spared = weight * chargeable, weight[self._detection] * spared
            true_before = prefix_sums(xp, weight[self._hit_detection])
        true = true_before[1:] - true_before[self._first_hit][self._hit_segment]
        charged_before, spared_before = prefix_sums(xp, chargeable), prefix_sums(xp, spared)
        at_start = charged_before[self._first_detection] - spared_before[self._first_event]
        so_far = charged_before[1:][self._hit_detection] - spared_before[1:][self._hits]
        return true, so_far - at_start[self._hit_segment]
