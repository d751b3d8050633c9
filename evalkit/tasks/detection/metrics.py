"""The figures of an instance evaluation, each declared beside its arithmetic."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalkit.analysis.metric import Metric
from evalkit.compute import rates
from evalkit.compute.backend import Backend
from evalkit.compute.calibration import Reliability
from evalkit.compute.score_kinds import within_unit_range
from evalkit.compute.threads import unlocked_cached_property
from evalkit.io.classes import FREQUENCIES
from evalkit.report.data import Column, count_column
from evalkit.tasks.detection.matching.operating_point import match_status, operating_point
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes
from evalkit.tasks.detection.matching.precision_recall import (
    RECALL_POINTS,
    PRAccumulator,
    average_precision,
    pr_accumulator,
)
from evalkit.tasks.detection.options import MatchingOptions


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
        """None unless the scores can be probabilities."""
        hit, detections = self.status.object >= 0, self.outcomes.detections
        if len(hit) and not within_unit_range(detections.score.min(), detections.score.max()):
            return None
        rows = np.flatnonzero(hit | self.status.false)
        return ScoredDetections(detections.score[rows], hit[rows], detections.image[rows])

    def tally(self, area: int) -> PRAccumulator:
        if area not in self._accumulators:
            lanes = [self.options.lanes.index(t) for t in self.options.thresholds]
            self._accumulators[area] = pr_accumulator(
                self.xp, self.outcomes, lanes, area, self.options.cap
            )
        return self._accumulators[area]


class WeightedMetrics:
    """The evaluation under one weighting of its images; each part is computed when first needed."""

    def __init__(self, cache: MatchCache, weights: np.ndarray | None = None) -> None:
        self.cache, self.weights = cache, weights
        self._ars: dict[tuple[int, int], np.ndarray] = {}
        self._aps: dict[int, np.ndarray] = {}

    @unlocked_cached_property
    def curves(self) -> np.ndarray:
        """(thresholds, classes, recall points) for objects of any size."""
        return self.cache.tally(0).precision(RECALL_POINTS, self.weights)

    def support(self, area: int = 0) -> np.ndarray:
        return self.cache.tally(area).support(self.weights)

    def aps(self, area: int = 0) -> np.ndarray:
        """(thresholds, classes)"""
        if area not in self._aps:
            how = self.cache.options.rules.interpolation
            self._aps[area] = (
                self.curves.mean(axis=2)
                if (area, how) == (0, "101 points")
                else average_precision(self.cache.tally(area), self.weights, how)
            )
        return self._aps[area]

    def ap(self, area: int = 0) -> np.ndarray:
        return self.aps(area).mean(axis=0)

    def ap_at(self, iou: float) -> np.ndarray:
        for lane, threshold in enumerate(self.cache.options.thresholds):
            if abs(threshold - iou) < 1e-12:
                return self.aps()[lane]
        return np.full(self.cache.outcomes.classes, np.nan)

    def ar(self, area: int = 0, cap: int | None = None) -> np.ndarray:
        cap = cap or self.cache.options.cap
        if (area, cap) not in self._ars:
            found = self.cache.tally(area).found(cap, self.weights)
            self._ars[area, cap] = rates.ratio(found, self.support(area)).mean(axis=0)
        return self._ars[area, cap]

    @unlocked_cached_property
    def counts(self) -> rates.Counts:
        return rates.Counts(*self.cache.point.counts(self.cache.outcomes, self.weights))


def calibration_error(m: WeightedMetrics) -> float:
    if (judged := m.cache.judged) is None:
        return np.nan
    weights = None if m.weights is None else m.weights[judged.image]
    return Reliability.of(judged.score, judged.hit, weights).error()


def overall_metrics(options: MatchingOptions) -> list[Metric[WeightedMetrics]]:
    mean = rates.mean_defined
    sizes = list(enumerate((size.name for size in options.area_ranges), 1))

    def by_size(area: int, name: str) -> list[Metric[WeightedMetrics]]:
        return [
            Metric(Column(f"map_{name}", f"mAP {name}"), lambda m: mean(m.ap(area))),
            Metric(Column(f"mar_{name}", f"mAR {name}"), lambda m: mean(m.ar(area))),
        ]

    def by_cap(cap: int) -> Metric[WeightedMetrics]:
        return Metric(Column(f"mar_{cap}", f"mAR@{cap}"), lambda m: mean(m.ar(cap=cap)))

    def by_frequency(group: int, name: str) -> Metric[WeightedMetrics]:
        metric = Column(f"map_{name}", f"mAP {name}")
        return Metric(metric, lambda m: mean(m.ap()[m.cache.outcomes.frequency == group]))

    sized = [by_size(area, name) for area, name in sizes]
    return [
        Metric(Column("map", "mAP"), lambda m: mean(m.ap())),
        Metric(Column("map_50", "mAP@.50"), lambda m: mean(m.ap_at(0.5))),
        Metric(Column("map_75", "mAP@.75"), lambda m: mean(m.ap_at(0.75))),
        *(ap for ap, _ in sized),
        *(by_frequency(*entry) for entry in enumerate(FREQUENCIES) if options.rules.federated),
        *map(by_cap, options.caps),
        *[Metric(Column("mar", "mAR"), lambda m: mean(m.ar()))] * (not options.caps),
        *(ar for _, ar in sized),
        Metric(Column("precision", "Precision"), lambda m: m.counts.pooled().precision()),
        Metric(Column("recall", "Recall"), lambda m: m.counts.pooled().recall()),
        Metric(Column("f1", "F1"), lambda m: m.counts.pooled().f_score()),
        Metric(Column("tp", "TP", "count"), lambda m: m.counts.tp.sum()),
        Metric(Column("fp", "FP", "count", "lower"), lambda m: m.counts.fp.sum()),
        Metric(Column("fn", "FN", "count", "lower"), lambda m: m.counts.fn.sum()),
        *[Metric(Column("ece", "ECE", better="lower"), calibration_error)] * options.calibration,
    ]


def class_metrics(options: MatchingOptions) -> list[Metric[WeightedMetrics]]:
    def by_size(area: int, name: str) -> Metric[WeightedMetrics]:
        return Metric(Column(f"ap_{name}", f"AP {name}"), lambda m: m.ap(area))

    return [
        Metric(count_column("support", "Objects"), lambda m: m.support()),
        Metric(Column("ap", "AP"), lambda m: m.ap()),
        Metric(Column("ap_50", "AP @.50"), lambda m: m.ap_at(0.5)),
        Metric(Column("ap_75", "AP @.75"), lambda m: m.ap_at(0.75)),
        *(by_size(area, size.name) for area, size in enumerate(options.area_ranges, 1)),
        Metric(Column("ar", "AR"), lambda m: m.ar()),
        Metric(Column("precision", "Precision"), lambda m: m.counts.precision()),
        Metric(Column("recall", "Recall"), lambda m: m.counts.recall()),
        Metric(Column("f1", "F1"), lambda m: m.counts.f_score()),
        Metric(Column("tp", "TP", "count"), lambda m: m.counts.tp),
        Metric(Column("fp", "FP", "count", "lower"), lambda m: m.counts.fp),
        Metric(Column("fn", "FN", "count", "lower"), lambda m: m.counts.fn),
    ]
