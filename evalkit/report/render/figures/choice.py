"""Figures of a leaderboard, of its Pareto fronts, and of several runs."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from evalkit.report.data import Column, Leaderboard, ModelEntry, ReportData
from evalkit.report.render.figures import charts
from evalkit.report.render.figures.plot import Plot
from evalkit.report.render.tables.choice import least_stable
from evalkit.report.render.tables.metrics import cell, printable
from evalkit.report.statistics import Value

MOST_ROWS = 30


def choice_plots(report: ReportData) -> Iterator[Plot]:
    if board := report.leaderboard:
        entries = [entry for entry in report.models if entry.value is not None]
        bounded = ", with 95% intervals" if any(entry.interval for entry in entries) else ""
        yield Plot(
            "leaderboard",
            f"{board.rank_by.label} by model{bounded}",
            partial(_leaderboard, board, entries[:MOST_ROWS]),
        )
        for cost in board.costs:
            if any(cost.name in entry.pareto for entry in entries):
                title = f"{board.rank_by.label} against {cost.label}, with the Pareto front"
                yield Plot(f"pareto_{cost.name}", title, partial(_pareto, board, cost, entries))
    elif report.runs:
        declared, names = report.declared, [row["name"] for row in report.classes]
        overall = {
            declared[name].label: [run.metrics[name] for run in report.runs]
            for name in report.display.compared
            if declared[name].unit == "fraction"
        }
        yield Plot(
            "runs", "Each run, and their mean", partial(_runs, list(overall.items()), "Value")
        )
        metric = declared[report.display.weakest_by or "support"]
        rows = [
            (names[n], [run.classes[n][metric.name] for run in report.runs])
            for n in least_stable(report, metric)[:MOST_ROWS]
        ]
        title = f"{metric.label} in each run, the least stable classes first"
        yield Plot("runs_by_class", title, partial(_runs, rows, metric.label))


def _style(board: Leaderboard, entry: ModelEntry) -> tuple[str, str, str]:
    """Colour, marker and remark. Each says the same, so that colour is not the only signal."""
    if not entry.passed:
        return charts.RED, "X", "fails a gate"
    if entry.name == board.leader:
        return charts.GREEN, "D", "recommended"
    return charts.GREY if entry.standing == "worse" else charts.BLUE, "o", entry.standing or ""


def _leaderboard(board: Leaderboard, entries: list[ModelEntry], axes: Axes) -> None:
    labels = []
    for row, entry in enumerate(entries):
        colour, marker, remark = _style(board, entry)
        axes.plot(entry.value or 0, row, marker, color=colour)
        if entry.interval:
            axes.plot(entry.interval, [row, row], color=colour)
        labels.append(charts.short(entry.name) + (f" ({remark})" if remark else ""))
    charts.label_rows(axes, labels, printable(board.rank_by.label))


def _pareto(board: Leaderboard, cost: Column, entries: list[ModelEntry], axes: Axes) -> None:
    points = [(x, e.value or 0, e) for e in entries if (x := e.metrics.get(cost.name)) is not None]
    front = sorted((x, y) for x, y, entry in points if cost.name in entry.pareto)
    axes.step(*zip(*front, strict=True), where="post", color=charts.GREY, linewidth=1)
    for x, y, entry in points:
        colour, marker, remark = _style(board, entry)
        axes.plot(x, y, marker, color=colour)
        label = charts.short(entry.name) + (f"\n{remark}" if remark else "")
        axes.annotate(label, (x, y), (5, -4), textcoords="offset points", va="top", size=8)
    costs = [x for x, _, _ in points]
    if min(costs) > 0 and max(costs) > 30 * min(costs):
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: cell(value, cost)))
    axes.set(xlabel=printable(cost.label), ylabel=printable(board.rank_by.label))
    axes.margins(0.2)
    axes.set_xlim(left=max(axes.get_xlim()[0], 0))


def _runs(rows: list[tuple[str, list[Value]]], measure: str, axes: Axes) -> None:
    for row, (_, values) in enumerate(rows):
        if known := [value for value in values if value is not None]:
            axes.plot(known, [row] * len(known), "o", color=charts.BLUE, alpha=0.6)
            axes.plot(sum(known) / len(known), row, "|", color="black", markersize=14)
    charts.label_rows(axes, [charts.short(label) for label, _ in rows], measure)
