"""Which figures of a report a gate speaks of."""

from collections.abc import Collection
from typing import NamedTuple

from evalkit.analysis.gates.grammar import EVERY_CLASS, Gate
from evalkit.errors import nearest, short_repr
from evalkit.io.classes import Classes
from evalkit.io.names import case_folded
from evalkit.report.data import Column, ReportData, Slice
from evalkit.report.statistics import ClassId, Value


class MetricRef(NamedTuple):
    metric: str
    row: int | None = None  # in the report's classes; None for an overall metric

    def value(self, report: ReportData) -> Value:
        return (report.metrics if self.row is None else report.classes[self.row]).get(self.metric)

    def class_id(self, report: ReportData) -> ClassId:
        return None if self.row is None else report.classes[self.row]["id"]

    def declared(self, report: ReportData) -> Column:
        return report.declared[self.metric]


def check_metric(gate: Gate, overall: Collection[str], per_class: Collection[str]) -> None:
    name = gate.metric
    if gate.selector is None and name not in overall:
        if name in per_class:
            averages = [
                other for other in (f"macro_{name}", f"m{name}", f"mean_{name}") if other in overall
            ]
            fix = " or ".join([f"Write {name}[CLASS], {name}[*]", *averages]) + "."
            raise gate.error(f"'{name}' is a figure of each class here.", fix)
        fix = (
            "Evaluate with --calibration."
            if name == "ece" and "map" in overall
            else nearest(name, overall)
        )
        raise gate.error(f"there is no metric '{name}'.", fix)
    if gate.selector is not None and name not in per_class:
        fix = nearest(name, per_class) if per_class else "This task has no classes."
        raise gate.error(f"there is no per-class metric '{name}'.", fix)


def check_class(gate: Gate, classes: Classes) -> int | None:
    if gate.selector in (None, EVERY_CLASS):
        return None
    assert gate.selector is not None
    return classes.find(gate.selector, f"gate {short_repr(gate.text, 80)}")


def class_metrics(report: ReportData) -> list[str]:
    return [key for key in next(iter(report.classes), {}) if key not in ("id", "name")]


def with_truth(report: ReportData, metric: str) -> list[MetricRef]:
    return [MetricRef(metric, n) for n, row in enumerate(report.classes) if row["support"]]


def refs_of(gate: Gate, report: ReportData) -> list[MetricRef]:
    check_metric(gate, report.metrics, class_metrics(report))
    if gate.selector == EVERY_CLASS:
        return with_truth(report, gate.metric)
    return [MetricRef(gate.metric, check_class(gate, report.class_table))]


def slices_of(gate: Gate, report: ReportData) -> list[Slice]:
    """Those that it names. For one class on every slice, those where the class has truth."""
    assert gate.slice is not None
    column, value = gate.slice
    if not report.slices:
        raise gate.error("this report has no slices.", "Evaluate with --slices FILE.")
    parts = [part for part in report.slices if part.column == column]
    parts = parts or [
        part for part in report.slices if case_folded(part.column) == case_folded(column)
    ]
    if not parts:
        columns = dict.fromkeys(part.column for part in report.slices)
        raise gate.error(f"there are no slices by '{column}'.", nearest(column, columns))
    if value == EVERY_CLASS:
        rows = [figure.row for figure in refs_of(gate, report)]
        return [p for p in parts if any(n is None or p.classes[n]["support"] for n in rows)]
    for spelling in (case_folded(value), value.removesuffix(".0")):
        if named := [part for part in parts if case_folded(part.value) == spelling]:
            return named
    raise gate.error(f"{column} is never '{value}'.", nearest(value, (p.value for p in parts)))


def default_refs(report: ReportData) -> list[MetricRef]:
    """What `--intervals` and a comparison cover when no gate says more."""
    display = report.display
    by_class = [figure for name in display.compared_by_class for figure in with_truth(report, name)]
    return [*map(MetricRef, display.compared), *by_class]
