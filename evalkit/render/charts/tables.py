"""Charts of a task's own tables. A table is drawn if `CHARTS` knows its name."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from evalkit.render.charts.choice import mean_row
from evalkit.render.charts.kinds import Chart, ChartAxis, ChartRow, Line, LineChart, RowChart
from evalkit.render.tables.metrics import cell, printable
from evalkit.report.data import CASE_TABLE, Column, ReportData, Table

MOST_CASES = 200  # drawn for one class


def table_charts(report: ReportData) -> Iterator[Chart]:
    for table in report.tables:
        if table.name in CHARTS and table.rows:
            yield CHARTS[table.name](table)


def _column(table: Table, name: str) -> Column:
    return next(column for column in table.columns if column.name == name)


def _bars(key: str, value: str, table: Table) -> RowChart:
    named, metric = _column(table, key), _column(table, value)
    prefix = "" if named.unit == "text" else f"{named.label} "
    rows = [
        ChartRow(printable(f"{prefix}{row[key]}"), row[value], cell(row[value], metric))
        for row in table.rows
    ]
    is_share = (metric.unit, metric.better) == ("fraction", "higher")
    return RowChart(
        table.name, printable(table.title), printable(metric.label), rows, "bar", is_share
    )


def _layers(table: Table) -> RowChart:
    """Each module without those listed inside it, so that the bars add up to the whole."""
    whole, *inner = table.rows
    own = {row["module"]: row["time_share"] for row in table.rows}
    for row in inner:
        parent = row["module"].rpartition(".")[0]
        own[parent if parent in own else whole["module"]] -= row["time_share"]
    rows = [
        ChartRow(
            "(outside modules)" if inner and name == whole["module"] else printable(name),
            max(share, 0),
            cell(max(share, 0), _column(table, "time_share")),
        )
        for name, share in sorted(own.items(), key=lambda entry: -entry[1])
    ]
    return RowChart(table.name, printable(table.title), "Own share of the time", rows)


def _reliability(table: Table) -> LineChart:
    score, right, counts = (
        [r[key] for r in table.rows] for key in ("confidence", "accuracy", "count")
    )
    return LineChart(
        table.name,
        printable(table.title),
        ChartAxis("Mean score of the bin"),
        ChartAxis("Share"),
        [Line("share that is right", score, right)],
        diagonal="calibrated",
        bars=[
            (max(x - 0.02, 0), min(x + 0.02, 1), n / sum(counts))
            for x, n in zip(score, counts, strict=True)
        ],
        bars_label="share of the entries",
    )


def _latency(table: Table) -> LineChart:
    bars = [(row["from_ms"], row["to_ms"], row["calls"]) for row in table.rows]
    return LineChart(
        table.name,
        printable(table.title),
        ChartAxis("Milliseconds (log scale)", (bars[0][0], bars[-1][1]), log=True),
        ChartAxis("Calls", (0, max(5, 1.05 * max(calls for _, _, calls in bars)))),
        bars=bars,
    )


def _cases(table: Table) -> RowChart:
    metric, values, missed = _column(table, "case_dice"), defaultdict(list), defaultdict(list)
    for case in table.rows:  # the worst first
        values[case["class"]].append(case[metric.name])
        missed[case["class"]].append(case["state"] == "missed")
    rows = []
    for name, own in values.items():
        count = sum(missed[name])
        row = replace(mean_row(name, own, metric), points=own[:: -(-len(own) // MOST_CASES)])
        rows.append(replace(row, remark=f"{count:,} missed", tone="bad") if count else row)
    rows.sort(key=lambda row: row.value or 0)
    return RowChart(
        table.name, f"{metric.label} in each case, and their mean", metric.label, rows, "dot"
    )


CHARTS: dict[str, Callable[[Table], Chart]] = {
    "by_size": partial(_bars, "size", "map"),
    "errors": partial(_bars, "error", "ap_lost"),
    "by_batch_size": partial(_bars, "batch_size", "fps"),
    "layers": _layers,
    "reliability": _reliability,
    "latency": _latency,
    CASE_TABLE: _cases,
}
