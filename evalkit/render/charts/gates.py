"""What charts show of the gates: their limits, and the slices that fail them."""

from typing import Literal

from evalkit.render.charts.kinds import Limit
from evalkit.render.tables.metrics import printable
from evalkit.report.data import Column, ReportData
from evalkit.report.statistics import ClassId


def gate_limits(report: ReportData, metric: Column, axis: Literal["x", "y"]) -> list[Limit]:
    """A line for each gate that holds this metric to a limit on the whole data."""
    return [
        Limit(axis, check.limit, printable(verdict.gate))
        for verdict in report.gates
        for check in verdict.checks
        if check.subject == metric.name and isinstance(check.limit, float)
    ]


def failing_slices(report: ReportData) -> set[tuple[str, ClassId]]:
    """The name of each slice that fails a gate, with the class that fails it or with None."""
    return {
        (check.slice, check.class_id)
        for verdict in report.gates
        for check in verdict.checks
        if check.status == "fail" and check.slice
    }
