"""The figures of an instance evaluation, each declared beside its arithmetic."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalkit.core import rates
from evalkit.core.backend import Backend
from evalkit.core.calibration import Reliability
from evalkit.core.classes import FREQUENCIES
from evalkit.core.formula import Formula
from evalkit.core.report import Metric, count_column
from evalkit.core.scores import within_unit_range
from evalkit.core.threads import unlocked_cached_property
from evalkit.tasks.instances.accumulate import RECALL_POINTS, Tally, average_precision, tally_of
from evalkit.tasks.instances.operating_point import find_fates, operating_point
from evalkit.tasks.instances.options import InstanceOptions
from evalkit.tasks.instances.outcomes import Outcomes


class Judged(NamedTuple):
    """The detections that are right or wrong, not ignored."""

    score: np.ndarray
    hit: np.ndarray
    image: np.ndarray


class Evaluation:
    """What all weightings of the images share."""

    def __init__(self, xp: Backend, outcomes: Outcomes, options: InstanceOptions) -> None:
        self.xp, self.outcomes, self.options = xp, outcomes, options
        self.fates = find_fates(outcomes, options)
        self.point = operating_point(outcomes, self.fates)
        self._tallies: dict[int, Tally] = {}

    @cached_property
    def judged(self) -> Judged | None:
        """None unless the scores can be probabilities."""
        hit, detections = self.fates.object >= 0, self.outcomes.detections
        if len(hit) and not within_unit_range(detections.score.min(), detections.score.max()):
            return None
        rows = np.flatnonzero(hit | self.fates.false)
        return Judged(detections.score[rows], hit[rows], detections.image[rows])

    def tally(self, area: int) -> Tally:
        if area not in self._tallies:
            lanes = [self.options.lanes.index(t) for t in self.options.thresholds]
            self._tallies[area] = tally_of(self.xp, self.outcomes, lanes, area, self.options.cap)
        return self._tallies[area]


class Measured:
    """The evaluation under one weighting of its images; each part is computed when first needed."""

    def __init__(self, evaluation: Evaluation, weights: np.ndarray | None = None) -> None:
        self.evaluation, self.weights = evaluation, weights
        self._ars: dict[tuple[int, int], np.ndarray] = {}
        self._aps: dict[int, np.ndarray] = {}

    @unlocked_cached_property
    def curves(self) -> np.ndarray:
        """(thresholds, classes, recall points) for objects of any size."""
        return self.evaluation.tally(0).precision(RECALL_POINTS, self.weights)

    def support(self, area: int = 0) -> np.ndarray:
        return self.evaluation.tally(area).support(self.weights)

    def aps(self, area: int = 0) -> np.ndarray:
        """(thresholds, classes)"""
        if area not in self._aps:
            how = self.evaluation.options.rules.interpolation
            self._aps[area] = (
                self.curves.mean(axis=2)
                if (area, how) == (0, "101 points")
                else average_precision(self.evaluation.tally(area), self.weights, how)
            )
        return self._aps[area]

    def ap(self, area: int = 0) -> np.ndarray:
        return self.aps(area).mean(axis=0)

    def ap_at(self, iou: float) -> np.ndarray:
        for lane, threshold in enumerate(self.evaluation.options.thresholds):
            if abs(threshold - iou) < 1e-12:
                return self.aps()[lane]
        return np.full(self.evaluation.outcomes.classes, np.nan)

    def ar(self, area: int = 0, cap: int | None = None) -> np.ndarray:
        cap = cap or self.evaluation.options.cap
        if (area, cap) not in self._ars:
            found = self.evaluation.tally(area).found(cap, self.weights)
            self._ars[area, cap] = rates.ratio(found, self.support(area)).mean(axis=0)
        return self._ars[area, cap]

    @unlocked_cached_property
    def counts(self) -> rates.Counts:
        return rates.Counts(*self.evaluation.point.counts(self.evaluation.outcomes, self.weights))


def calibration_error(m: Measured) -> float:
    if (judged := m.evaluation.judged) is None:
        return np.nan
    weights = None if m.weights is None else m.weights[judged.image]
    return Reliability.of(judged.score, judged.hit, weights).error()


def overall_formulas(options: InstanceOptions) -> list[Formula[Measured]]:
    mean = rates.mean_defined
    sizes = list(enumerate((size.name for size in options.area_ranges), 1))

    def by_size(area: int, name: str) -> list[Formula[Measured]]:
        return [
            Formula(Metric(f"map_{name}", f"mAP {name}"), lambda m: mean(m.ap(area))),
            Formula(Metric(f"mar_{name}", f"mAR {name}"), lambda m: mean(m.ar(area))),
        ]

    def by_cap(cap: int) -> Formula[Measured]:
        return Formula(Metric(f"mar_{cap}", f"mAR@{cap}"), lambda m: mean(m.ar(cap=cap)))

    def by_frequency(group: int, name: str) -> Formula[Measured]:
        metric = Metric(f"map_{name}", f"mAP {name}")
        return Formula(metric, lambda m: mean(m.ap()[m.evaluation.outcomes.frequency == group]))

    sized = [by_size(area, name) for area, name in sizes]
    return [
        Formula(Metric("map", "mAP"), lambda m: mean(m.ap())),
        Formula(Metric("map_50", "mAP@.50"), lambda m: mean(m.ap_at(0.5))),
        Formula(Metric("map_75", "mAP@.75"), lambda m: mean(m.ap_at(0.75))),
        *(ap for ap, _ in sized),
        *(by_frequency(*entry) for entry in enumerate(FREQUENCIES) if options.rules.federated),
        *map(by_cap, options.caps),
        *[Formula(Metric("mar", "mAR"), lambda m: mean(m.ar()))] * (not options.caps),
        *(ar for _, ar in sized),
        Formula(Metric("precision", "Precision"), lambda m: m.counts.pooled().precision()),
        Formula(Metric("recall", "Recall"), lambda m: m.counts.pooled().recall()),
        Formula(Metric("f1", "F1"), lambda m: m.counts.pooled().f_score()),
        Formula(Metric("tp", "TP", "count"), lambda m: m.counts.tp.sum()),
        Formula(Metric("fp", "FP", "count", "lower"), lambda m: m.counts.fp.sum()),
        Formula(Metric("fn", "FN", "count", "lower"), lambda m: m.counts.fn.sum()),
        *[Formula(Metric("ece", "ECE", better="lower"), calibration_error)] * options.calibration,
    ]


def class_formulas(options: InstanceOptions) -> list[Formula[Measured]]:
    def by_size(area: int, name: str) -> Formula[Measured]:
        return Formula(Metric(f"ap_{name}", f"AP {name}"), lambda m: m.ap(area))

    return [
        Formula(count_column("support", "Objects"), lambda m: m.support()),
        Formula(Metric("ap", "AP"), lambda m: m.ap()),
        Formula(Metric("ap_50", "AP @.50"), lambda m: m.ap_at(0.5)),
        Formula(Metric("ap_75", "AP @.75"), lambda m: m.ap_at(0.75)),
        *(by_size(area, size.name) for area, size in enumerate(options.area_ranges, 1)),
        Formula(Metric("ar", "AR"), lambda m: m.ar()),
        Formula(Metric("precision", "Precision"), lambda m: m.counts.precision()),
        Formula(Metric("recall", "Recall"), lambda m: m.counts.recall()),
        Formula(Metric("f1", "F1"), lambda m: m.counts.f_score()),
        Formula(Metric("tp", "TP", "count"), lambda m: m.counts.tp),
        Formula(Metric("fp", "FP", "count", "lower"), lambda m: m.counts.fp),
        Formula(Metric("fn", "FN", "count", "lower"), lambda m: m.counts.fn),
    ]
