"""A metric: its name, its arithmetic, and how its uncertainty is computed."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import UNSET, Struct, UnsetType

from evalkit.compute.rates import Counts
from evalkit.io.classes.table import Classes
from evalkit.report.data import Column, Direction, Unit, defined
from evalkit.report.statistics import Value

State = TypeVar("State")  # a task's outcomes, under one weighting of its samples

PRECISION = "The share of the predictions that are right: TP / (TP + FP)"
RECALL = "The share of the ground truth that is found: TP / (TP + FN)"
F1 = "The harmonic mean of precision and recall"


class Trials(NamedTuple):
    """The samples that a rate is over, and which of them are successes."""

    samples: np.ndarray  # ascending
    success: np.ndarray
    paired: bool = True  # false if the model chooses the samples, as it does for precision


class Metric(Struct, Generic[State], frozen=True):
    """`compute` gives a number, or an array with one for each class; NaN where undefined.

    Intervals and tests use the bootstrap, or exact methods if the metric has `trials`. `trials`
    and `involved` take the unweighted state, and a class's position or None for an overall metric.
    """

    name: str
    label: str
    compute: Callable[[State], Any]
    unit: Unit = "fraction"
    better: Direction = "higher"
    trials: Callable[[State, int | None], Trials | None] | None = None
    involved: Callable[[State, int | None], np.ndarray] | None = None  # by default, all samples
    bounds: tuple[float, float] | UnsetType = UNSET  # for a bounded metric that is no fraction
    meaning: str = ""  # its definition, for the manual

    @property
    def column(self) -> Column:
        return Column(self.name, self.label, self.unit, self.better, self.bounds)


def metric_names(metrics: Sequence[Metric[State]]) -> list[str]:
    return [metric.name for metric in metrics]


def metric_values(metrics: Sequence[Metric[State]], state: State) -> dict[str, Value]:
    return {metric.name: defined(metric.compute(state)) for metric in metrics}


def class_rows(
    metrics: Sequence[Metric[State]], state: State, classes: Classes
) -> list[dict[str, Any]]:
    keys = ["id", "name", *metric_names(metrics)]
    columns = [map(defined, metric.compute(state).tolist()) for metric in metrics]
    rows = zip(classes.ids, classes.names, *columns, strict=True)
    return [dict(zip(keys, row, strict=True)) for row in rows]


def definitions(*groups: Sequence[Metric[State]]) -> list[Column]:
    """Each name once, though a metric may be both overall and per class."""
    return list({metric.name: metric.column for group in groups for metric in group}.values())


def count_metrics(
    counts: Callable[[State], Counts],
    with_truth: Callable[[State, int | None], np.ndarray] | None,
    with_either: Callable[[State, int | None], np.ndarray] | None,
) -> list[Metric[State]]:
    """TP, FP and FN. The last two arguments are `involved`, without and with predictions."""

    def count(name: str, better: Direction, meaning: str, involved: Any) -> Metric[State]:
        def compute(state: State) -> Any:
            return getattr(counts(state), name)

        return Metric(name, name.upper(), compute, "count", better, None, involved, meaning=meaning)

    return [
        count("tp", "higher", "The number of true positives", with_truth),
        count("fp", "lower", "The number of false positives", with_either),
        count("fn", "lower", "The number of false negatives, or misses", with_truth),
    ]
