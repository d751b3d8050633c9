"""A reference to one number of a report: an overall metric, or one class's."""

from typing import NamedTuple

from msgspec.structs import replace

from evalkit.report.data import Column, Run, Slice, TaskReport
from evalkit.report.statistics import ClassId, Value


class MetricRef(NamedTuple):
    """The name of a metric, and for a per-class metric the row of its class."""

    metric: str
    row: int | None = None  # in the report's classes; None for an overall metric

    def value(self, measured: TaskReport | Run | Slice) -> Value:
        """The number in a report, or in one of its runs or slices. None if it is undefined."""
        if self.row is None:
            return measured.metrics.get(self.metric)
        return measured.classes[self.row].get(self.metric)

    def class_id(self, report: TaskReport) -> ClassId:
        """The id of the class, or None for an overall metric."""
        if self.row is None:
            return None
        return report.classes[self.row]["id"]

    def declared(self, report: TaskReport) -> Column:
        """The metric's label, unit and direction."""
        return report.declared[self.metric]

    def column(self, report: TaskReport) -> Column:
        """The same, with any class in its name and label, as `ap[car]` and "AP of car"."""
        column = self.declared(report)
        if self.row is None:
            return column
        name = report.classes[self.row]["name"]
        return replace(column, name=f"{self.metric}[{name}]", label=f"{column.label} of {name}")


def class_metric_names(report: TaskReport) -> list[str]:
    """The names of the report's per-class metrics."""
    if not report.classes:
        return []
    return [key for key in report.classes[0] if key not in ("id", "name")]


def with_truth(report: TaskReport, metric: str) -> list[MetricRef]:
    """A reference to this metric for each class that has ground truth."""
    return [MetricRef(metric, n) for n, row in enumerate(report.classes) if row["support"]]


def default_refs(report: TaskReport) -> list[MetricRef]:
    """The numbers that `--intervals` and a comparison cover, besides those that gates name."""
    refs = [MetricRef(name) for name in report.display.compared]
    for name in report.display.compared_by_class:
        refs += with_truth(report, name)
    return refs
