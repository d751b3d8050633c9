"""Checks that a stored report's parts agree with each other, which its schema cannot express."""

import math
import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from evalkit.report.data import Column, Confusion, ReportData, Run, Slice, Sweep, Table
from evalkit.report.statistics import ClassId


def check_consistency(report: ReportData) -> None:
    """Check that each part of the report refers only to what the other parts hold.

    Raises `LookupError` with what is missing, or `msgspec.ValidationError` for a wrong type.
    """
    _check_metrics(report)
    class_names = _class_names(report)
    for part in report.slices:
        _check_same_classes(report, part)
        within = replace(report.within(part), intervals=part.intervals, comparison=part.comparison)
        _check_metrics(within)
        _check_statistics(within, _class_names(within))
    for run in report.runs:
        _check_same_classes(report, run)
    _check_leader(report)
    for table in report.tables:
        _check_table(table)
    _check_statistics(report, class_names)
    if report.sweep:
        _check_sweep(report.sweep, class_names)
    if report.confusion:
        _check_confusion(report.confusion)


def _check_metrics(report: ReportData) -> None:
    """Every metric that is stored or shown must have a definition and a value."""
    declared = report.declared
    display = report.display

    overall = {*report.metrics, *display.compared, *re.findall(r"\{(\w+)\}", display.opening)}
    if display.ranked_by:
        overall.add(display.ranked_by)
    for view in display.summary:
        overall.update(view.columns)
    _check_values([declared[name] for name in overall], [report.metrics])

    if report.classes:
        per_class = {"support", *display.compared_by_class}
        per_class.update(report.classes[0].keys() - {"id", "name"})
        for view in display.class_views:
            per_class.update(view.columns)
        if display.weakest_by:
            per_class.add(display.weakest_by)
        _check_values([declared[name] for name in per_class], report.classes)


def _check_values(columns: Iterable[Column], rows: list[dict[str, Any]]) -> None:
    """Every row must have every column, and its numbers must be finite."""
    for column in columns:
        values = [row[column.name] for row in rows]
        if column.unit == "text":
            continue
        numbers = msgspec.convert(values, list[float | None])
        if not all(number is None or math.isfinite(number) for number in numbers):
            raise LookupError(f"a finite {column.name}")


def _class_names(report: ReportData) -> dict[ClassId, str | None]:
    """The name of each class by its id. The id None stands for all classes."""
    pairs = [(row["id"], row["name"]) for row in report.classes]
    names: dict[ClassId, str | None] = {None: None}
    names.update(msgspec.convert(pairs, list[tuple[int | str, str]]))
    return names


def _check_same_classes(report: ReportData, part: Slice | Run) -> None:
    if [row["id"] for row in part.classes] != [row["id"] for row in report.classes]:
        raise LookupError(f"the classes of {part.name}")


def _check_leader(report: ReportData) -> None:
    board = report.leaderboard
    if not board and not report.models:
        return
    if not board or board.leader not in [entry.name for entry in report.models]:
        raise LookupError("the leader among its models")


def _check_table(table: Table) -> None:
    _check_values(table.columns, table.rows)
    if table.chart:
        present = {column.name for column in table.columns}
        for name in table.chart.columns:
            if name not in present:
                raise LookupError(f"the column {name!r} for the chart of {table.name!r}")


def _check_statistics(report: ReportData, class_names: dict[ClassId, str | None]) -> None:
    """Intervals and differences must be about known metrics and classes."""
    declared = report.declared
    differences = report.comparison.differences if report.comparison else []
    subjects = [(interval.metric, interval.class_id) for interval in report.intervals]
    subjects += [(difference.metric, difference.class_id) for difference in differences]
    for metric, class_id in subjects:
        if metric not in declared:
            raise KeyError(metric)
        if class_id not in class_names:
            raise KeyError(class_id)


def _check_sweep(sweep: Sweep, class_names: dict[ClassId, str | None]) -> None:
    for counts in sweep.classes:
        if not len(counts.tp) == len(counts.fp) == len(sweep.thresholds):
            raise LookupError(f"a count for each threshold of {class_names[counts.class_id]}")


def _check_confusion(confusion: Confusion) -> None:
    positions = range(len(confusion.labels))
    for row, column, count in confusion.cells:
        if row not in positions or column not in positions or count < 1:
            raise LookupError(f"a label for the confusion cell {[row, column, count]}")
