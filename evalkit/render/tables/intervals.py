"""The tables of confidence intervals."""

from evalkit.render.options import RenderOptions
from evalkit.render.tables.classes import shown_classes
from evalkit.render.tables.metrics import cell, printable, span
from evalkit.render.tables.text_table import TextTable
from evalkit.report.data import ReportData


def interval_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """The intervals of the overall metrics and of the classes, where the report has them."""
    tables = [_overall_intervals(report), _class_intervals(report, style)]
    return [table for table in tables if table.rows]


def _overall_intervals(report: ReportData) -> TextTable:
    declared = report.declared
    rows = []
    for interval in report.intervals:
        if interval.class_id is None:
            metric = declared[interval.metric]
            value = cell(report.metrics[metric.name], metric)
            bounds = span(interval.lower, interval.upper, metric)
            rows.append([metric.label, value, bounds, interval.method])
    header = ["Metric", "Value", "Interval", "Method"]
    return TextTable("95% intervals", header, rows, text_columns=1)


def _class_intervals(report: ReportData, style: RenderOptions) -> TextTable:
    declared = report.declared
    texts = {}
    for interval in report.intervals:
        if interval.class_id is not None:
            metric = declared[interval.metric]
            texts[metric.name, interval.class_id] = span(interval.lower, interval.upper, metric)
    names = list(dict.fromkeys(name for name, _ in texts))

    shown, _ = shown_classes(report, style)
    rows = []
    classes = []
    for row in shown:
        cells = [texts.get((name, row["id"]), "") for name in names]
        if any(cells):
            rows.append([printable(row["name"]), *cells])
            classes.append([row["id"]])
    header = ["Class", *(declared[name].label for name in names)]
    return TextTable("95% intervals by class", header, rows, text_columns=1, classes=classes)
