"""AP, AR and counts from the matches, under any weighting of the images."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalkit.compute import rates
from evalkit.compute.backend import Backend
from evalkit.compute.score_kinds import within_unit_range
from evalkit.compute.threads import unlocked_cached_property
from evalkit.tasks.detection.data.tallies import Extent, add_up
from evalkit.tasks.detection.matching.across_ranks import Accumulators, accumulators
from evalkit.tasks.detection.matching.operating_point import match_status, operating_point
from evalkit.tasks.detection.matching.outcomes import ANY_SIZE, GroupedObjects, MatchOutcomes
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
    """What all weightings of the images share. Ranks must ask for its parts in step."""

    def __init__(self, xp: Backend, outcomes: MatchOutcomes, options: MatchingOptions) -> None:
        self.xp = xp
        self.outcomes = outcomes
        self.options = options
        self.status = match_status(outcomes, options)
        self.point = operating_point(outcomes, self.status)
        self._accumulators: dict[int, PRAccumulator] = {}

    def accumulator(self, area: int) -> PRAccumulator:
        """The matches at AP's thresholds, in the size range at this position."""
        if area not in self._accumulators:
            bits = [self.options.iou_thresholds.index(iou) for iou in self.options.ap_thresholds]
            self._accumulators[area] = self._make_accumulator(bits, area, self.options.cap)
        return self._accumulators[area]

    @cached_property
    def _make_accumulator(self) -> Accumulators:
        return accumulators(self.xp, self.outcomes)

    @cached_property
    def score_extent(self) -> Extent:
        """The lowest and the highest score on any rank."""
        return add_up(self.outcomes.ranks, "scores", Extent.of(self.outcomes.detections.score))

    @cached_property
    def judged(self) -> ScoredDetections | None:
        """This rank's detections for calibration. None unless the scores can be probabilities.

        They are those that reach --conf. Thousands near score 0 would all be rightly unsure, and
        would hide how far off the scores are that anyone acts on.
        """
        scores = self.score_extent
        if not scores.is_empty and not within_unit_range(scores.low, scores.high):
            return None
        detections = self.outcomes.detections
        is_hit = self.status.is_hit
        rows = np.flatnonzero((is_hit | self.status.false) & self.outcomes.confident())
        return ScoredDetections(detections.score[rows], is_hit[rows], detections.image[rows])

    @cached_property
    def objects(self) -> GroupedObjects:
        """The objects of all ranks."""
        local = self.outcomes.objects
        row, image, label, counts = self.outcomes.ranks.joined(
            "objects", local.row, local.image, local.label, local.counts.T
        )
        return GroupedObjects(row, image, label, counts.T)

    @cached_property
    def false_positive_places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each image and class that has a false positive at the operating point, on any rank."""
        detections = self.outcomes.detections
        classes = self.outcomes.classes
        false = self.point.false
        local = np.unique(detections.image[false] * classes + detections.label[false])
        (places,) = self.outcomes.ranks.joined("false positives", local)
        return np.divmod(places, classes)


class WeightedMetrics:
    """The evaluation under one weighting of its images. Each part is computed when first needed.

    `area` is the position of a size range. A result has a value for each class, unless it says.
    """

    def __init__(self, cache: MatchCache, weights: np.ndarray | None = None) -> None:
        self.cache = cache
        self.weights = weights
        self._aps: dict[int, np.ndarray] = {}
        self._recalls: dict[tuple[int, int], np.ndarray] = {}

    @unlocked_cached_property
    def curves(self) -> np.ndarray:
        """(thresholds, classes, recall points) the precision for objects of any size."""
        return self.cache.accumulator(ANY_SIZE).precision(RECALL_POINTS, self.weights)

    @unlocked_cached_property
    def counts(self) -> rates.Counts:
        """The counts at the operating point."""
        return self.cache.point.counts(self.cache.outcomes, self.weights)

    def support(self, area: int = ANY_SIZE) -> np.ndarray:
        """The number of objects to find."""
        return self.cache.accumulator(area).support(self.weights)

    def aps(self, area: int = ANY_SIZE) -> np.ndarray:
        """(thresholds, classes) the AP at each threshold."""
        if area not in self._aps:
            interpolation = self.cache.options.rules.interpolation
            if area == ANY_SIZE and interpolation == "101 points":  # the report needs these curves
                self._aps[area] = self.curves.mean(axis=2)
            else:
                accumulator = self.cache.accumulator(area)
                self._aps[area] = average_precision(accumulator, self.weights, interpolation)
        return self._aps[area]

    def ap(self, area: int = ANY_SIZE) -> np.ndarray:
        """AP, averaged over the thresholds."""
        return self.aps(area).mean(axis=0)

    def ap_at(self, iou: float) -> np.ndarray:
        """AP at one threshold. It is NaN if that is not among those of --iou."""
        position = self.cache.options.ap_threshold_position(iou)
        if position is None:
            return np.full(self.cache.outcomes.classes, np.nan)
        return self.aps()[position]

    def recalls(self, area: int = ANY_SIZE, cap: int | None = None) -> np.ndarray:
        """(thresholds, classes) the recall from the best `cap` detections of an image."""
        cap = cap or self.cache.options.cap
        if (area, cap) not in self._recalls:
            matched = self.cache.accumulator(area).found(cap, self.weights)
            self._recalls[area, cap] = rates.ratio(matched, self.support(area))
        return self._recalls[area, cap]

    def ar(self, area: int = ANY_SIZE, cap: int | None = None) -> np.ndarray:
        """Recall, averaged over the thresholds."""
        return self.recalls(area, cap).mean(axis=0)
