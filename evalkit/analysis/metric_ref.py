"""A reference to one number of a report: an overall metric, or one class's."""

from typing import NamedTuple

from evalkit.report.data import Column, Run, Slice, TaskReport
from evalkit.report.statistics import ClassId, Value


class MetricRef(NamedTuple):
    metric: str
    row: int | None = None  # in the report's classes; None for an overall metric

    def value(self, report: TaskReport) -> Value:
        return (report.metrics if self.row is None else report.classes[self.row]).get(self.metric)

    def in_run(self, run: Run | Slice) -> Value:
        return (run.metrics if self.row is None else run.classes[self.row]).get(self.metric)

    def class_id(self, report: TaskReport) -> ClassId:
        return None if self.row is None else report.classes[self.row]["id"]

    def declared(self, report: TaskReport) -> Column:
        return report.declared[self.metric]


def class_metric_names(report: TaskReport) -> list[str]:
    return [key for key in next(iter(report.classes), {}) if key not in ("id", "name")]


def with_truth(report: TaskReport, metric: str) -> list[MetricRef]:
    return [MetricRef(metric, n) for n, row in enumerate(report.classes) if row["support"]]


def default_refs(report: TaskReport) -> list[MetricRef]:
    """What `--intervals` and a comparison cover when no gate says more."""
    display = report.display
    by_class = [ref for name in display.compared_by_class for ref in with_truth(report, name)]
    return [*map(MetricRef, display.compared), *by_class]
