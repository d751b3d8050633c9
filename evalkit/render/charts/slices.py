"""Charts of the slices."""

import re
from collections import Counter
from collections.abc import Iterator

from evalkit.render.charts.gates import failing_slices
from evalkit.render.charts.kinds import ChartRow, RowChart, marked_as_failing
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.slices import by_column, interval_of, shown_metrics, weakest_first
from evalkit.report.data import Column, ReportData, Slice

LONGEST_NAME = 40  # of a column, in the name of a chart's file


def slice_charts(report: ReportData) -> Iterator[RowChart]:
    """A chart for each column that groups the samples, with a bar for each slice."""
    uses: Counter[str] = Counter()
    failing = {name for name, _ in failing_slices(report)}
    for column, parts in by_column(report):
        name = "slices_" + re.sub(r"[^a-z0-9]+", "_", column.lower())[:LONGEST_NAME]
        uses[name] += 1
        if uses[name] > 1:  # columns that differ only in case or punctuation
            name = f"{name}-{uses[name]}"
        metric = shown_metrics(report)[0]
        yield RowChart(
            name,
            printable(f"{metric.label} by {column}, the weakest first"),
            printable(metric.label),
            [_slice_row(part, metric, failing) for part in weakest_first(parts, metric)],
            is_share=metric.unit == "fraction",
        )


def _slice_row(part: Slice, metric: Column, failing: set[str]) -> ChartRow:
    label = printable(f"{part.value} ({part.support:,})")
    value = part.metrics[metric.name]
    interval = interval_of(part, metric)
    bounds = interval.bounds if interval else None
    row = ChartRow(label, value, cell(value, metric), bounds)
    return marked_as_failing(row) if part.name in failing else row
