"""The charts that tables declare. `report/table_charts.py` has the declarations."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from evalkit.render.charts.choice import mean_row
from evalkit.render.charts.kinds import Bar, Chart, ChartAxis, ChartRow, Line, LineChart, RowChart
from evalkit.render.tables.metrics import cell, printable
from evalkit.report.data import Table
from evalkit.report.table_charts import (
    BarPerRow,
    DotPerCase,
    LogHistogram,
    NestedBars,
    ReliabilityDiagram,
)

MOST_DOTS = 200  # in one group
HALF_BAR_WIDTH = 0.02  # in a reliability diagram
HEADROOM = 1.05  # above a histogram's highest bar
LEAST_COUNT_AXIS = 5


def table_charts(tables: Iterable[Table]) -> Iterator[Chart]:
    """The chart of each table that declares one and has rows."""
    for table in tables:
        if not table.rows:
            continue
        match table.chart:
            case BarPerRow() as declared:
                yield _bars(table, declared)
            case NestedBars() as declared:
                yield _nested_bars(table, declared)
            case LogHistogram() as declared:
                yield _histogram(table, declared)
            case ReliabilityDiagram() as declared:
                yield _reliability(table, declared)
            case DotPerCase() as declared:
                yield _dots(table, declared)


def _bars(table: Table, declared: BarPerRow) -> RowChart:
    label_column = table.column(declared.label)
    metric = table.column(declared.value)
    # A bare number, such as 8, would not say what it counts.
    prefix = "" if label_column.unit == "text" else f"{label_column.label} "
    rows = []
    for row in table.rows:
        label = printable(f"{prefix}{row[declared.label]}")
        rows.append(ChartRow(label, row[metric.name], cell(row[metric.name], metric)))
    is_share = metric.unit == "fraction" and metric.better == "higher"
    title = printable(table.title)
    return RowChart(table.name, title, printable(metric.label), rows, is_share=is_share)


def _nested_bars(table: Table, declared: NestedBars) -> RowChart:
    """Each part without those listed inside it, so that the bars add up to the whole."""
    metric = table.column(declared.value)
    whole, *parts = table.rows
    whole_path = whole[declared.path]
    remainders = {row[declared.path]: row[metric.name] for row in table.rows}
    for row in parts:
        parent = row[declared.path].rpartition(".")[0]
        if parent not in remainders:
            parent = whole_path
        remainders[parent] -= row[metric.name]

    rows = []
    for path, remainder in sorted(remainders.items(), key=lambda entry: -entry[1]):
        label = path
        if parts and path == whole_path:
            label = declared.rest_label
        value = max(remainder, 0)
        rows.append(ChartRow(printable(label), value, cell(value, metric)))
    return RowChart(table.name, printable(table.title), printable(declared.axis_label), rows)


def _histogram(table: Table, declared: LogHistogram) -> LineChart:
    bars = [Bar(row[declared.start], row[declared.end], row[declared.count]) for row in table.rows]
    extent = (bars[0].start, bars[-1].end)
    highest = max(bar.height for bar in bars)
    count_label = table.column(declared.count).label
    return LineChart(
        table.name,
        printable(table.title),
        ChartAxis(printable(f"{declared.axis_label} (log scale)"), extent, log=True),
        ChartAxis(printable(count_label), (0, max(LEAST_COUNT_AXIS, HEADROOM * highest))),
        bars=bars,
    )


def _reliability(table: Table, declared: ReliabilityDiagram) -> LineChart:
    scores = [row[declared.score] for row in table.rows]
    shares_right = [row[declared.right] for row in table.rows]
    counts = [row[declared.count] for row in table.rows]
    total = sum(counts)
    bars = [
        Bar(max(score - HALF_BAR_WIDTH, 0), min(score + HALF_BAR_WIDTH, 1), count / total)
        for score, count in zip(scores, counts, strict=True)
    ]
    return LineChart(
        table.name,
        printable(table.title),
        ChartAxis("Mean score of the bin"),
        ChartAxis("Share"),
        [Line("share that is right", scores, shares_right)],
        diagonal="calibrated",
        bars=bars,
        bars_label="share of the entries",
    )


def _dots(table: Table, declared: DotPerCase) -> RowChart:
    metric = table.column(declared.value)
    groups = defaultdict(list)
    for case in table.rows:
        groups[case[declared.group]].append(case)

    rows = []
    for name, cases in groups.items():
        values = [case[metric.name] for case in cases]
        stride = math.ceil(len(values) / MOST_DOTS)
        row = replace(mean_row(name, values, metric), points=values[::stride])
        bad_count = sum(case[declared.state] == declared.bad_state for case in cases)
        if bad_count:
            row = replace(row, remark=printable(f"{bad_count:,} {declared.bad_state}"), tone="bad")
        rows.append(row)
    rows.sort(key=lambda row: row.value or 0)
    title = f"{metric.label} in each case, and their mean"
    return RowChart(table.name, title, metric.label, rows, mark="dot")
