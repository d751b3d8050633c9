"""Charts of a leaderboard, of its Pareto fronts, and of several runs."""

from collections.abc import Iterator

from evalkit.render.charts.kinds import (
    Chart,
    ChartAxis,
    ChartRow,
    Line,
    LineChart,
    Point,
    RowChart,
    Tone,
)
from evalkit.render.tables.choice import least_stable
from evalkit.render.tables.metrics import cell, printable
from evalkit.report.data import Column, Leaderboard, ModelEntry, ReportData
from evalkit.report.statistics import ClassId, Value

MARGIN, LOG_FROM = 0.12, 30


def choice_charts(report: ReportData) -> Iterator[Chart]:
    if board := report.leaderboard:
        entries, metric = [e for e in report.models if e.value is not None], board.rank_by
        rows = [
            ChartRow(
                printable(e.name),
                e.value,
                cell(e.value, metric),
                e.interval,
                (),
                *_standing(board, e),
            )
            for e in entries
        ]
        label = printable(metric.label)
        yield RowChart("leaderboard", f"{label} by model", label, rows, "dot")
        for cost in board.costs:
            if any(cost.name in entry.pareto for entry in entries):
                yield _pareto(board, cost, entries)
    elif report.runs:
        yield from _runs(report)


def _standing(board: Leaderboard, entry: ModelEntry) -> tuple[str, Tone]:
    if not entry.passed:
        return "fails a gate", "bad"
    if entry.name == board.leader:
        return "recommended", "good"
    return entry.standing or "", "faint" if entry.standing == "worse" else ""


def _pareto(board: Leaderboard, cost: Column, entries: list[ModelEntry]) -> LineChart:
    timed = [(x, e.value or 0, e) for e in entries if (x := e.metrics.get(cost.name)) is not None]
    front = sorted((x, y) for x, y, entry in timed if cost.name in entry.pareto)
    costs, values = [x for x, _, _ in timed], [y for _, y, _ in timed]
    is_log = min(costs) > 0 and max(costs) > LOG_FROM * min(costs)
    limits = (min(costs) / 1.5, max(costs) * 1.5) if is_log else (0, max(costs) * (1 + MARGIN) or 1)
    room = MARGIN * (max(values) - min(values) or 0.1)
    return LineChart(
        f"pareto_{cost.name}",
        printable(f"{board.rank_by.label} against {cost.label}"),
        ChartAxis(printable(cost.label), limits, is_log),
        ChartAxis(printable(board.rank_by.label), (min(values) - room, max(values) + room)),
        [Line("Pareto front", [x for x, _ in front], [y for _, y in front])],
        steps="post",
        points=[Point(printable(e.name), x, y, *_standing(board, e)) for x, y, e in timed],
    )


def mean_row(label: str, values: list[Value], metric: Column, class_id: ClassId = None) -> ChartRow:
    known = [value for value in values if value is not None]
    mean = sum(known) / len(known) if known else None
    return ChartRow(printable(label), mean, cell(mean, metric), points=known, class_id=class_id)


def _runs(report: ReportData) -> Iterator[RowChart]:
    metrics = [report.declared[name] for name in report.display.compared]
    rows = [
        mean_row(metric.label, [run.metrics[metric.name] for run in report.runs], metric)
        for metric in metrics
        if metric.unit == "fraction"
    ]
    yield RowChart("runs", "Each run, and their mean", "Value", rows, "dot")
    metric = report.declared[report.display.weakest_by or "support"]
    rows = [
        mean_row(
            row["name"], [run.classes[n][metric.name] for run in report.runs], metric, row["id"]
        )
        for n in least_stable(report, metric)
        for row in [report.classes[n]]
    ]
    title = f"{metric.label} in each run, the least stable classes first"
    yield RowChart("runs_by_class", title, metric.label, rows, "dot")
