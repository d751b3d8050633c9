"""AP, AR and counts from the matches, under any weighting of the images."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from evalkit.compute import rates
from evalkit.compute.backend import Backend
from evalkit.compute.score_kinds import within_unit_range
from evalkit.compute.threads import unlocked_cached_property
from evalkit.tasks.detection.matching.across_ranks import Accumulators, accumulators
from evalkit.tasks.detection.matching.operating_point import match_status, operating_point
from evalkit.tasks.detection.matching.outcomes import GroupedObjects, MatchOutcomes
from evalkit.tasks.detection.matching.precision_recall import (
    RECALL_POINTS,
    PRAccumulator,
    average_precision,
)
from evalkit.tasks.detection.settings.options import MatchingOptions


class ScoredDetections(NamedTuple):
    """The detections that are right or wrong, not ignored."""

    score: np.ndarray
    hit: np.ndarray
    image: np.ndarray


class MatchCache:
    """What all weightings of the images share."""

    def __init__(self, xp: Backend, outcomes: MatchOutcomes, options: MatchingOptions) -> None:
        self.xp, self.outcomes, self.options = xp, outcomes, options
        self.status = match_status(outcomes, options)
        self.point = operating_point(outcomes, self.status)
        self._accumulators: dict[int, PRAccumulator] = {}

    @cached_property
    def judged(self) -> ScoredDetections | None:
        """This rank's scored detections. None unless the scores can be probabilities."""
        hit, detections = self.status.object >= 0, self.outcomes.detections
        low, high = self.outcomes.ranks.extent("judged", detections.score)
        if low <= high and not within_unit_range(low, high):
            return None
        rows = np.flatnonzero(hit | self.status.false)
        return ScoredDetections(detections.score[rows], hit[rows], detections.image[rows])

    def accumulator(self, area: int) -> PRAccumulator:
        if area not in self._accumulators:
            thresholds = [self.options.iou_thresholds.index(t) for t in self.options.ap_thresholds]
            self._accumulators[area] = self._accumulator(thresholds, area, self.options.cap)
        return self._accumulators[area]

    @cached_property
    def _accumulator(self) -> Accumulators:
        return accumulators(self.xp, self.outcomes)

    @cached_property
    def objects(self) -> GroupedObjects:
        """Those of all ranks."""
        row, image, label, counts = astuple(self.outcomes.objects)
        row, image, label, counts = self.outcomes.ranks.joined(
            "objects", row, image, label, counts.T
        )
        return GroupedObjects(row, image, label, counts.T)

    @cached_property
    def false_positive_places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each image and class that has a false positive at the operating point, on any rank."""
        detections, false, classes = (
            self.outcomes.detections,
            self.point.false,
            self.outcomes.classes,
        )
        own = np.unique(detections.image[false] * classes + detections.label[false])
        return np.divmod(self.outcomes.ranks.joined("false positives", own)[0], classes)


class WeightedMetrics:
    """The evaluation under one weighting of its images; each part is computed when first needed."""

    def __init__(self, cache: MatchCache, weights: np.ndarray | None = None) -> None:
        self.cache, self.weights = cache, weights
        self._ars: dict[tuple[int, int], np.ndarray] = {}
        self._aps: dict[int, np.ndarray] = {}

    @unlocked_cached_property
    def curves(self) -> np.ndarray:
        """(thresholds, classes, recall points) for objects of any size."""
        return self.cache.accumulator(0).precision(RECALL_POINTS, self.weights)

    def support(self, area: int = 0) -> np.ndarray:
        return self.cache.accumulator(area).support(self.weights)

    def aps(self, area: int = 0) -> np.ndarray:
        """(thresholds, classes)"""
        if area not in self._aps:
            how = self.cache.options.rules.interpolation
            self._aps[area] = (
                self.curves.mean(axis=2)
                if (area, how) == (0, "101 points")
                else average_precision(self.cache.accumulator(area), self.weights, how)
            )
        return self._aps[area]

    def ap(self, area: int = 0) -> np.ndarray:
        return self.aps(area).mean(axis=0)

    def ap_at(self, iou: float) -> np.ndarray:
        for position, threshold in enumerate(self.cache.options.ap_thresholds):
            if abs(threshold - iou) < 1e-12:
                return self.aps()[position]
        return np.full(self.cache.outcomes.classes, np.nan)

    def ar(self, area: int = 0, cap: int | None = None) -> np.ndarray:
        cap = cap or self.cache.options.cap
        if (area, cap) not in self._ars:
            found = self.cache.accumulator(area).found(cap, self.weights)
            self._ars[area, cap] = rates.ratio(found, self.support(area)).mean(axis=0)
        return self._ars[area, cap]

    @unlocked_cached_property
    def counts(self) -> rates.Counts:
        return rates.Counts(*self.cache.point.counts(self.cache.outcomes, self.weights))
