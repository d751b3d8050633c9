"""A metric with its arithmetic, so that adding one touches one place."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct

from evalkit.core.classes import Classes
from evalkit.core.report import Metric, Value, defined

State = TypeVar("State")


class Formula(Struct, Generic[State], frozen=True):
    """`compute` gives a number, or an array with one for each class; NaN where undefined."""

    metric: Metric
    compute: Callable[[State], Any]


def values(formulas: Sequence[Formula[State]], state: State) -> dict[str, Value]:
    return {formula.metric.name: defined(formula.compute(state)) for formula in formulas}


def class_rows(
    formulas: Sequence[Formula[State]], state: State, classes: Classes
) -> list[dict[str, Any]]:
    keys = ["id", "name", *(formula.metric.name for formula in formulas)]
    columns = [map(defined, formula.compute(state).tolist()) for formula in formulas]
    rows = zip(classes.ids, classes.names, *columns, strict=True)
    return [dict(zip(keys, row, strict=True)) for row in rows]


def definitions(*groups: Sequence[Formula[State]]) -> list[Metric]:
    """Each name once: a metric that is both overall and per class is one kind of figure."""
    return list({f.metric.name: f.metric for group in groups for f in group}.values())
