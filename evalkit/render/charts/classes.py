"""Charts of a metric, class by class."""

from collections.abc import Iterator
from typing import Any

from evalkit.render.charts.kinds import ChartRow, RowChart, marked_as_failing
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.verdicts import failed_metrics, gated_metrics
from evalkit.report.data import Column, ReportData

MOST_GATED_METRICS = 3


def class_metrics(report: ReportData) -> list[Column]:
    """The per-class metrics to chart: those in gates, failed ones first, then the main one."""
    declared = report.declared
    gated = [name for name in gated_metrics(report, by_class=True) if declared[name].better]
    names = gated[:MOST_GATED_METRICS]
    main_metric = report.display.weakest_by
    if main_metric and main_metric not in names:
        names.append(main_metric)
    return [declared[name] for name in names]


def weakest_classes(report: ReportData, metric: Column) -> list[dict[str, Any]]:
    """The classes that have ground truth, the weakest first."""
    sign = metric.sign
    present = [row for row in report.classes if row["support"]]
    return sorted(present, key=lambda row: (sign * (row[metric.name] or 0), -row["support"]))


def class_charts(report: ReportData) -> Iterator[RowChart]:
    """A chart for each of `class_metrics`, with a bar for each class."""
    bounds = {(entry.metric, entry.class_id): entry.bounds for entry in report.intervals}
    failed = failed_metrics(report)
    for number, metric in enumerate(class_metrics(report)):
        bars = []
        for row in weakest_classes(report, metric):
            key = (metric.name, row["id"])
            value = row[metric.name]
            name = printable(row["name"])
            bar = ChartRow(name, value, cell(value, metric), bounds.get(key), class_id=row["id"])
            if key in failed:
                bar = marked_as_failing(bar)
            bars.append(bar)
        if bars:
            label = printable(metric.label)
            yield RowChart(
                "by_class" if number == 0 else f"by_class_{metric.name}",
                f"{label} by class, the weakest first",
                label,
                bars,
                is_share=metric.unit == "fraction",
            )
