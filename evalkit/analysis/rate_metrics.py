"""The metrics that follow from true positives, false positives and false negatives."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.metric import Metric, State
from evalkit.compute.rates import Counts
from evalkit.report.metric_roles import FalseAlarms, Hits, Misses, Precision

Involved = Callable[[State, int | None], np.ndarray]

PRECISION: Metric[Counts] = Metric(
    "precision",
    "Precision",
    Counts.precision,
    meaning="The share of the predictions that are right: TP / (TP + FP)",
    role=Precision(),
)
RECALL: Metric[Counts] = Metric(
    "recall",
    "Recall",
    Counts.recall,
    meaning="The share of the ground truth that is found: TP / (TP + FN)",
)
F1: Metric[Counts] = Metric(
    "f1", "F1", Counts.f_score, meaning="The harmonic mean of precision and recall"
)
TP: Metric[Counts] = Metric(
    "tp", "TP", attrgetter("tp"), "count", meaning="The number of true positives", role=Hits()
)
FP: Metric[Counts] = Metric(
    "fp",
    "FP",
    attrgetter("fp"),
    "count",
    "lower",
    meaning="The number of false positives",
    role=FalseAlarms(),
)
FN: Metric[Counts] = Metric(
    "fn",
    "FN",
    attrgetter("fn"),
    "count",
    "lower",
    meaning="The number of false negatives, or misses",
    role=Misses(),
)
COUNTS = (TP, FP, FN)
OF_TRUTH_ALONE = (RECALL, TP, FN)  # a false positive does not change these


def of_counts(
    metric: Metric[Counts], counts: Callable[[State], Counts], **changes: Any
) -> Metric[State]:
    """One of these metrics for a task, whose state has the `counts`. `changes` replace fields."""
    for_task: Any = replace(metric, **changes)
    return replace(for_task, compute=lambda state: metric.compute(counts(state)))


def rate_metrics(
    metrics: tuple[Metric[Counts], ...],
    counts: Callable[[State], Counts],
    with_truth: Involved[State],
    with_either: Involved[State],
) -> list[Metric[State]]:
    """Several of these metrics for a task.

    `with_truth` gives the samples that have ground truth of a class. `with_either` also gives those
    that only have a prediction of it.
    """
    return [
        of_counts(metric, counts, involved=with_truth if metric in OF_TRUTH_ALONE else with_either)
        for metric in metrics
    ]


def support_metric(
    label: str, meaning: str, compute: Callable[[State], np.ndarray], involved: Involved[State]
) -> Metric[State]:
    """How much ground truth each class has. `label` is what the task counts, such as Objects."""
    return Metric("support", label, compute, "count", None, involved=involved, meaning=meaning)
