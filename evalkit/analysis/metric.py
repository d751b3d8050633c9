"""A metric with its arithmetic, so that adding one touches one place."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct

from evalkit.analysis.samples import SampleResults
from evalkit.io.classes import Classes
from evalkit.report.data import Column, defined
from evalkit.report.statistics import Value

State = TypeVar("State")


class Metric(Struct, Generic[State], frozen=True):
    """`compute` gives a number, or an array with one for each class; NaN where undefined."""

    metric: Column
    compute: Callable[[State], Any]


def metric_values(formulas: Sequence[Metric[State]], state: State) -> dict[str, Value]:
    return {formula.metric.name: defined(formula.compute(state)) for formula in formulas}


def metric_names(formulas: Sequence[Metric[State]]) -> list[str]:
    return [formula.metric.name for formula in formulas]


def class_rows(
    formulas: Sequence[Metric[State]], state: State, classes: Classes
) -> list[dict[str, Any]]:
    keys = ["id", "name", *metric_names(formulas)]
    columns = [map(defined, formula.compute(state).tolist()) for formula in formulas]
    rows = zip(classes.ids, classes.names, *columns, strict=True)
    return [dict(zip(keys, row, strict=True)) for row in rows]


def definitions(*groups: Sequence[Metric[State]]) -> list[Column]:
    """Each name once: a metric that is both overall and per class is one kind of figure."""
    return list({f.metric.name: f.metric for group in groups for f in group}.values())


class ImageSamples(ABC, Generic[State]):
    """What the evidence of every task with images as its samples has in common."""

    noun = "image"
    overall: Sequence[Metric[State]]
    per_class: Sequence[Metric[State]]

    @abstractmethod
    def state(self, weights: np.ndarray) -> State: ...

    def measure(
        self, weights: np.ndarray, overall: Sequence[str], per_class: Sequence[str]
    ) -> np.ndarray:
        state = self.state(weights)
        return np.concatenate(
            flat_values(self.overall, overall, state)
            + flat_values(self.per_class, per_class, state)
        )

    def subset(self, members: np.ndarray) -> SampleResults | None:
        return None

    def trials(self, metric: str, row: int | None) -> None:
        """No metric is a share of images."""
        return


def flat_values(
    formulas: Sequence[Metric[State]], wanted: Sequence[str], state: State
) -> list[Any]:
    """The named formulas' results, in that order, each as a vector of floats."""
    by_name = {formula.metric.name: formula for formula in formulas}
    return [np.asarray(by_name[name].compute(state), float).reshape(-1) for name in wanted]
