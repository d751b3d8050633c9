"""Charts of a leaderboard, of its Pareto fronts, and of several runs."""

from collections.abc import Iterator

from evalkit.render.charts.gates import gate_limits
from evalkit.render.charts.kinds import (
    Chart,
    ChartAxis,
    ChartRow,
    Limit,
    Line,
    LineChart,
    Point,
    RowChart,
    Tone,
)
from evalkit.render.tables.metrics import cell, printable
from evalkit.render.tables.runs import least_stable, spread_metric
from evalkit.report.data import Column, Leaderboard, ModelEntry, ReportData
from evalkit.report.statistics import ClassId, Value

MARGIN = 0.12  # beyond the outermost points, as a share of their range
LOG_MARGIN = 1.5  # the same on a logarithmic axis, as a factor
LOG_AXIS_RATIO = 30  # costs that differ by more than this factor get a logarithmic axis
RANGE_OF_EQUAL_VALUES = 0.1
FARTHEST_LIMIT = 3  # from the models, as a multiple of their range


def choice_charts(report: ReportData) -> Iterator[Chart]:
    """The charts of a leaderboard or of several runs. A report of one run has none."""
    board = report.leaderboard
    if board:
        entries = [entry for entry in report.models if entry.value is not None]
        yield _leaderboard(report, board, entries)
        for cost in board.costs:
            if any(cost.name in entry.pareto for entry in entries):
                yield _pareto(report, board, cost, entries)
    elif report.runs:
        yield _runs(report)
        yield _runs_by_class(report)


def mean_row(label: str, values: list[Value], metric: Column, class_id: ClassId = None) -> ChartRow:
    """A row with a dot for each value that is defined, and a mark at their mean."""
    known = [value for value in values if value is not None]
    mean = sum(known) / len(known) if known else None
    return ChartRow(printable(label), mean, cell(mean, metric), points=known, class_id=class_id)


def _leaderboard(report: ReportData, board: Leaderboard, entries: list[ModelEntry]) -> RowChart:
    rows = []
    for entry in entries:
        name = printable(entry.name)
        text = cell(entry.value, board.rank_by)
        remark, tone = _standing(board, entry)
        rows.append(ChartRow(name, entry.value, text, entry.interval, remark=remark, tone=tone))
    label = printable(board.rank_by.label)
    limits = _near(gate_limits(report, board.rank_by, "x"), entries)
    return RowChart("leaderboard", f"{label} by model", label, rows, mark="dot", limits=limits)


def _near(limits: list[Limit], entries: list[ModelEntry]) -> list[Limit]:
    """The limits on quality that lie near the models. A distant one would crowd them together."""
    values = [entry.value or 0 for entry in entries]
    if not values:
        return []
    reach = max(values) - min(values) or RANGE_OF_EQUAL_VALUES
    reach *= FARTHEST_LIMIT
    return [limit for limit in limits if min(values) - reach <= limit.value <= max(values) + reach]


def _standing(board: Leaderboard, entry: ModelEntry) -> tuple[str, Tone]:
    """The remark beside a model, and the tone of its mark."""
    if not entry.passed:
        return "fails a gate", "bad"
    if entry.name == board.leader:
        return "recommended", "good"
    if entry.standing == "worse":
        return "worse", "faint"
    return entry.standing or "", ""


def _pareto(
    report: ReportData, board: Leaderboard, cost: Column, entries: list[ModelEntry]
) -> LineChart:
    points = []
    front = []
    for entry in entries:
        spent = entry.metrics.get(cost.name)
        if spent is None:
            continue
        remark, tone = _standing(board, entry)
        point = Point(printable(entry.name), spent, entry.value or 0, remark, tone)
        points.append(point)
        if cost.name in entry.pareto:
            front.append(point)
    front.sort(key=lambda point: (point.x, point.y))
    budgets = gate_limits(report, cost, "x")
    floors = _near(gate_limits(report, board.rank_by, "y"), entries)
    return LineChart(
        f"pareto_{cost.name}",
        printable(f"{board.rank_by.label} against {cost.label}"),
        _cost_axis(cost, [point.x for point in points] + [line.value for line in budgets]),
        _quality_axis(
            board.rank_by, [point.y for point in points] + [line.value for line in floors]
        ),
        [Line("Pareto front", [point.x for point in front], [point.y for point in front])],
        steps="post",
        points=points,
        limits=[*budgets, *floors],
    )


def _cost_axis(cost: Column, values: list[float]) -> ChartAxis:
    label = printable(cost.label)
    lowest = min(values)
    highest = max(values)
    if lowest > 0 and highest > LOG_AXIS_RATIO * lowest:
        return ChartAxis(label, (lowest / LOG_MARGIN, highest * LOG_MARGIN), log=True)
    return ChartAxis(label, (0, highest * (1 + MARGIN) or 1))


def _quality_axis(metric: Column, values: list[float]) -> ChartAxis:
    margin = MARGIN * (max(values) - min(values) or RANGE_OF_EQUAL_VALUES)
    return ChartAxis(printable(metric.label), (min(values) - margin, max(values) + margin))


def _runs(report: ReportData) -> RowChart:
    declared = report.declared
    rows = []
    for name in report.display.compared:
        metric = declared[name]
        if metric.unit == "fraction":  # the rows share one axis
            rows.append(mean_row(metric.label, [run.metrics[name] for run in report.runs], metric))
    return RowChart("runs", "Each run, and their mean", "Value", rows, mark="dot")


def _runs_by_class(report: ReportData) -> RowChart:
    metric = spread_metric(report)
    rows = []
    for class_row in least_stable(report, metric):
        row = report.classes[class_row]
        values = [run.classes[class_row][metric.name] for run in report.runs]
        rows.append(mean_row(row["name"], values, metric, row["id"]))
    title = f"{metric.label} in each run, the least stable classes first"
    return RowChart("runs_by_class", title, metric.label, rows, mark="dot")
