"""The tables of the slices: one for each column that groups the samples."""

import math
from itertools import groupby

from evalkit.render.options import RenderOptions
from evalkit.render.tables.classes import MOST_ROWS, WEAKEST_SHOWN
from evalkit.render.tables.metrics import UNDEFINED, cell, printable, signed, span
from evalkit.render.tables.text_table import TextTable
from evalkit.report.data import SLICE_METRICS, Column, ReportData, Slice
from evalkit.report.statistics import ClassId, Interval

METRICS_BESIDE_INTERVAL = 3  # an interval takes the room of two metrics


def shown_metrics(report: ReportData) -> list[Column]:
    """The metrics to show for each slice. The first one ranks the slices."""
    declared = report.declared
    return [declared[name] for name in report.display.compared[:SLICE_METRICS]]


def by_column(report: ReportData) -> list[tuple[str, list[Slice]]]:
    """The name of each column that groups the samples, with its slices."""
    return [(name, list(parts)) for name, parts in groupby(report.slices, lambda part: part.column)]


def weakest_first(parts: list[Slice], metric: Column) -> list[Slice]:
    """The slices from the weakest to the strongest. Those without a value come last."""

    def merit(part: Slice) -> float:
        value = part.metrics.get(metric.name)
        return math.inf if value is None else metric.sign * value

    return sorted(parts, key=merit)


def interval_of(part: Slice, metric: Column, class_id: ClassId = None) -> Interval | None:
    """A slice's interval of an overall metric, or of one class's, if it was computed."""
    for interval in part.intervals:
        if interval.metric == metric.name and interval.class_id == class_id:
            return interval
    return None


def slice_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """A table for each column that groups the samples, with a row for each slice."""
    return [_slice_table(report, column, parts, style) for column, parts in by_column(report)]


def _slice_table(
    report: ReportData, column: str, parts: list[Slice], style: RenderOptions
) -> TextTable:
    metrics = shown_metrics(report)
    main_metric = metrics[0]
    assert report.display.weakest_by
    class_metric = report.declared[report.display.weakest_by]

    caption = ""
    if len(parts) > MOST_ROWS and not style.full:
        caption = f"The {WEAKEST_SHOWN} weakest of {len(parts):,}; --full shows all."
        parts = weakest_first(parts, main_metric)[:WEAKEST_SHOWN]
    has_intervals = any(interval_of(part, main_metric) for part in parts)
    has_baseline = any(part.comparison for part in parts)
    if has_intervals:
        metrics = metrics[:METRICS_BESIDE_INTERVAL]

    header = [
        printable(column),
        f"Weakest class ({class_metric.label})",
        report.sample_noun.capitalize(),
        *(metric.label for metric in metrics),
    ]
    if has_intervals:
        header.append(f"{main_metric.label} 95% interval")
    if has_baseline:
        header.append(f"{main_metric.label} change")

    rows = []
    for part in parts:
        row = [printable(part.value), _weakest_class(part, class_metric), f"{part.support:,}"]
        row += [cell(part.metrics.get(metric.name), metric) for metric in metrics]
        if has_intervals:
            row.append(_interval_cell(part, main_metric))
        if has_baseline:
            row.append(_change_cell(part, main_metric))
        rows.append(row)
    return TextTable(f"By {printable(column)}", header, rows, text_columns=2, caption=caption)


def _weakest_class(part: Slice, metric: Column) -> str:
    present = [row for row in part.classes if row["support"]]
    if not present:
        return ""
    weakest = min(present, key=lambda row: row[metric.name] or 0)
    return f"{printable(weakest['name'])} ({cell(weakest[metric.name], metric)})"


def _interval_cell(part: Slice, metric: Column) -> str:
    interval = interval_of(part, metric)
    if interval is None:
        return ""
    return span(interval.lower, interval.upper, metric)


def _change_cell(part: Slice, metric: Column) -> str:
    if part.comparison is None:
        return UNDEFINED
    change = part.comparison.overall(metric.name)
    if change is None:
        return UNDEFINED
    return signed(change.difference, metric)
