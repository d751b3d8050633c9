"""A task's metrics with their values, from which its report is put together."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from evalkit.analysis.metric import Metric, State, definitions, metric_names, metric_values
from evalkit.io.classes.table import Classes
from evalkit.report.data import TaskReport, defined


class Scores:
    """The overall `values` by name, and the `rows` of the classes."""

    def __init__(
        self,
        overall: Sequence[Metric[State]],
        per_class: Sequence[Metric[State]],
        state: State,
        classes: Classes,
        is_listed: Sequence[bool] | None = None,
    ) -> None:
        """`is_listed` says which classes get a row. By default all do."""
        self.overall = overall
        self.per_class = per_class
        self.values = metric_values(overall, state)
        self.rows = class_rows(per_class, state, classes)
        if is_listed is not None:
            self.rows = list(compress(self.rows, is_listed))

    def report(self, **parts: Any) -> TaskReport:
        """The task's report. `parts` are its other fields."""
        columns = definitions(self.overall, self.per_class)
        return TaskReport(metrics=self.values, classes=self.rows, definitions=columns, **parts)


def class_rows(
    metrics: Sequence[Metric[State]], state: State, classes: Classes
) -> list[dict[str, Any]]:
    """For each class: its id, its name and the values of these metrics."""
    keys = ["id", "name", *metric_names(metrics)]
    columns = [map(defined, metric.compute(state).tolist()) for metric in metrics]
    rows = zip(classes.ids, classes.names, *columns, strict=True)
    return [dict(zip(keys, row, strict=True)) for row in rows]
