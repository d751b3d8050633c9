"""The metrics of objects, from counts that are summed over the images."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.metric import Metric
from evalkit.compute.rates import Counts, ratio
from evalkit.report.data import (
    Direction,
)
from evalkit.report.metric_roles import FalseAlarms, Hits, Misses, Precision
from evalkit.tasks.semantic.measures.objects.counts import SIZES, ObjectCounts
from evalkit.tasks.semantic.metrics import MapMetric, PixelTotals, over_classes

HITS = "object_tp"


class ObjectTotals(NamedTuple):
    """The counts of each scored class, under one weighting of the images."""

    counts: Counts
    iou: np.ndarray
    cases: int

    @property
    def objects(self) -> np.ndarray:
        """The true objects."""
        return self.counts.tp + self.counts.fn

    @property
    def mean_of_sides(self) -> np.ndarray:
        """TP + FP / 2 + FN / 2, by which F1 and PQ are divided."""
        return self.counts.tp + (self.counts.fp + self.counts.fn) / 2

    def precision(self) -> np.ndarray:
        """It is 0 for a class that is never predicted, unless it has no true objects either."""
        return np.where(self.mean_of_sides > 0, self.counts.precision(), np.nan)


def _objects(totals: PixelTotals) -> ObjectCounts:
    return totals.measure(ObjectCounts)  # type: ignore[type-abstract]


def _totals(totals: PixelTotals) -> ObjectTotals:
    objects = _objects(totals)
    weights = totals.weights
    by_class = objects.structures.by_class
    counts = Counts(*(by_class(count, weights).astype(np.int64) for count in objects.counts))
    cases = len(objects.structures.maps.images) if weights is None else int(weights.sum())
    return ObjectTotals(counts, by_class(objects.iou, weights), cases)


def _cases_with(
    amounts: Callable[[ObjectCounts], np.ndarray],
) -> Callable[[PixelTotals, int | None], np.ndarray]:
    """Make a metric's `involved`: the cases in which a structure of the class has an amount."""

    def involved(totals: PixelTotals, row: int | None) -> np.ndarray:
        objects = _objects(totals)
        is_involved = amounts(objects) > 0
        if row is not None:
            is_involved &= objects.structures.row == row
        return np.unique(objects.structures.image[is_involved])

    return involved


WITH_TRUTH = _cases_with(lambda objects: objects.counts.tp + objects.counts.fn)
WITH_EITHER = _cases_with(lambda objects: np.sum(objects.counts, axis=0))


def _metric(
    name: str, label: str, compute: Callable[[ObjectTotals], np.ndarray], **declared: Any
) -> MapMetric:
    return Metric(name, label, lambda totals: compute(_totals(totals)), hits=HITS, **declared)


def _count(
    name: str,
    label: str,
    compute: Callable[[ObjectTotals], np.ndarray],
    better: Direction,
    **declared: Any,
) -> MapMetric:
    return _metric(name, label, compute, unit="count", better=better, **declared)


def _recall_of_size(size: int) -> MapMetric:
    def compute(totals: PixelTotals) -> np.ndarray:
        objects = _objects(totals)
        by_class = objects.structures.by_class
        tp = by_class(objects.found_by_size[:, size], totals.weights)
        return ratio(tp, by_class(objects.true_by_size[:, size], totals.weights))

    return Metric(
        f"object_recall_{SIZES[size]}",
        f"Recall, {SIZES[size]}",
        compute,
        involved=_cases_with(lambda objects: objects.true_by_size[:, size]),
        meaning=f"The share of the {SIZES[size]} objects that are found, by `--object-sizes`",
        hits=HITS,
    )


RATES = [
    _metric(
        "object_f1",
        "Object F1",
        lambda totals: ratio(totals.counts.tp, totals.mean_of_sides),
        involved=WITH_EITHER,
        meaning="The harmonic mean of object precision and recall",
    ),
    _metric(
        "object_precision",
        "Object precision",
        ObjectTotals.precision,
        involved=WITH_EITHER,
        meaning="The share of the predicted objects that match a true one",
        role=Precision(),
    ),
    _metric(
        "object_recall",
        "Object recall",
        lambda totals: ratio(totals.counts.tp, totals.objects),
        involved=WITH_TRUTH,
        meaning="The share of the true objects that are found",
    ),
    _metric(
        "pq",
        "PQ",
        lambda totals: ratio(totals.iou, totals.mean_of_sides),
        involved=WITH_EITHER,
        meaning="Panoptic quality: object F1 times the mean IoU of the matches",
    ),
]
RECALL_BY_SIZE = [_recall_of_size(size) for size in range(len(SIZES))]
SUMS = [
    _count(
        "objects",
        "Objects",
        lambda totals: totals.objects,
        None,
        involved=WITH_TRUTH,
        meaning="The number of true objects",
    ),
    _count(
        "object_tp",
        "Found",
        lambda totals: totals.counts.tp,
        "higher",
        involved=WITH_TRUTH,
        meaning="The number of true objects that are matched",
        role=Hits(out_of=("objects",)),
    ),
    _count(
        "object_fn",
        "Missed",
        lambda totals: totals.counts.fn,
        "lower",
        involved=WITH_TRUTH,
        meaning="The number of true objects without a match",
        role=Misses(out_of=("objects",)),
    ),
    _count(
        "object_fp",
        "False",
        lambda totals: totals.counts.fp,
        "lower",
        meaning="The number of predicted objects without a match",
        role=FalseAlarms(),
    ),
    _metric(
        "object_fp_per_case",
        "False per case",
        lambda totals: ratio(totals.counts.fp, totals.cases),
        unit="measure",
        better="lower",
        meaning="The mean number of false objects in an image or volume",
        role=FalseAlarms(),
    ),
]


def _mean(metric: MapMetric) -> MapMetric:
    return replace(over_classes(metric), involved=metric.involved)


def _sum(metric: MapMetric) -> MapMetric:
    return replace(metric, compute=lambda totals: metric.compute(totals).sum())


OVERALL = (*map(_mean, RATES), *map(_sum, SUMS), *map(_mean, RECALL_BY_SIZE))
PER_CLASS = (*RATES, *SUMS, *RECALL_BY_SIZE)
