"""A metric: its name, its arithmetic, and how its uncertainty is computed."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import UNSET, Struct, UnsetType

from evalkit.report.data import Column, Direction, Unit, defined
from evalkit.report.metric_roles import MetricRole
from evalkit.report.statistics import Value

State = TypeVar("State")  # a task's outcomes, under one weighting of its samples


class Trials(NamedTuple):
    """The samples that a rate is over, and which of them are successes."""

    samples: np.ndarray  # ascending
    success: np.ndarray
    paired: bool = True  # false if the model chooses the samples, as it does for precision


class Metric(Struct, Generic[State], frozen=True):
    """`compute` gives a number, or an array with one for each class. NaN means undefined.

    Intervals and tests use the bootstrap, or exact methods if the metric has `trials`. `involved`
    gives the samples that the metric depends on. Both take the unweighted state, and a class's
    position or None for an overall metric.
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
    role: MetricRole | None = None  # tells a gate when the data cannot show a mistake
    hits: str = "tp"  # the metric that counts the successes behind it, which shows a collapse

    @property
    def column(self) -> Column:
        """How the report labels and shows it."""
        return Column(self.name, self.label, self.unit, self.better, self.bounds, self.role)


def metric_names(metrics: Sequence[Metric[State]]) -> list[str]:
    """The names of these metrics, in their order."""
    return [metric.name for metric in metrics]


def metric_values(metrics: Sequence[Metric[State]], state: State) -> dict[str, Value]:
    """The values of overall metrics by name. An undefined one is None."""
    return {metric.name: defined(metric.compute(state)) for metric in metrics}


def definitions(*groups: Sequence[Metric[State]]) -> list[Column]:
    """The metrics' columns. A name that is both overall and per class comes once."""
    return list({metric.name: metric.column for group in groups for metric in group}.values())
