"""The tables that help to choose among several models or runs."""

from evalkit.render.options import RenderOptions
from evalkit.render.tables.metrics import cell, printable, span
from evalkit.render.tables.runs import run_tables
from evalkit.render.tables.text_table import (
    TextTable,
    as_text_table,
    shortened_caption,
    without_empty_columns,
)
from evalkit.report.data import Column, Leaderboard, ModelEntry, ReportData

MODELS_SHOWN = 12
OTHER_METRICS_SHOWN = 2  # beside the one that ranks the models
FAILURES_SHOWN = 2


def choice_tables(report: ReportData, style: RenderOptions) -> list[TextTable]:
    """The leaderboard and the winners on each class or slice, or else the tables of the runs."""
    if report.leaderboard:
        winners = [table for table in report.tables if table.role == "choice"]
        tables = [_leaderboard(report, report.leaderboard, style)]
        tables += [as_text_table(table, style.limit(table.lead)) for table in winners]
        return tables
    if report.runs:
        return run_tables(report, style)
    return []


def _leaderboard(report: ReportData, board: Leaderboard, style: RenderOptions) -> TextTable:
    metric = board.rank_by
    other_metrics = _other_metrics(report, board, style)
    has_gates = bool(report.gates) or not all(entry.passed for entry in report.models)
    has_fronts = any(entry.pareto for entry in report.models)
    shown = {
        place: entry
        for place, entry in enumerate(report.models, 1)
        if style.full or place <= MODELS_SHOWN or entry.name == board.leader
    }

    header = ["Model", printable(metric.label), "95% interval"]
    header += [other.label for other in other_metrics]
    header += ["Test", "Gates"]
    rows = []
    for place, entry in shown.items():
        interval = span(*entry.interval, metric) if entry.interval else ""
        outcome = ""
        if has_gates:
            outcome = "pass" if entry.passed else "FAIL"
        row = [printable(f"{place}. {entry.name}"), cell(entry.value, metric), interval]
        row += [_marked_cell(entry, other, has_fronts) for other in other_metrics]
        row += [entry.standing or "", outcome]
        rows.append(row)
    header, rows = without_empty_columns(header, rows)
    caption = _caption(report, board, list(shown.values()), style)
    return TextTable("Leaderboard", header, rows, text_columns=1, caption=caption)


def _other_metrics(report: ReportData, board: Leaderboard, style: RenderOptions) -> list[Column]:
    """The costs of speed and size where they are known, or else the task's main metrics."""
    costs = [cost for cost in board.costs if cost.name != board.rank_by.name]
    if costs:
        return costs
    declared = report.declared
    metrics = [declared[name] for name in report.display.compared if name != board.rank_by.name]
    return metrics[: style.limit(OTHER_METRICS_SHOWN)]


def _marked_cell(entry: ModelEntry, metric: Column, has_fronts: bool) -> str:
    """A model's value, with a star if the model is on that metric's Pareto front."""
    text = cell(entry.metrics.get(metric.name), metric)
    if metric.name in entry.pareto:
        return f"{text}*"
    if has_fronts:
        return f"{text} "  # so that its digits line up with those before a star
    return text


def _caption(
    report: ReportData, board: Leaderboard, shown: list[ModelEntry], style: RenderOptions
) -> str:
    notes = []
    if len(shown) < len(report.models):
        notes.append(shortened_caption(len(shown), len(report.models)))
    if any(entry.standing for entry in report.models):
        notes.append(f"Tests are against {board.leader}, and allow for all pairs of models.")
    elif report.fingerprint.truth:
        notes.append("No paired tests were made, so a small lead may be noise.")
    if any(entry.pareto for entry in report.models):
        notes.append(
            "* is on the Pareto front: no other model is both better and cheaper by this cost."
        )
    failed = [entry for entry in shown if entry.failures and entry.name != board.leader]
    for entry in failed[: style.limit(FAILURES_SHOWN)]:
        notes.append(f"{entry.name}: {entry.failures[0]}.")
    return printable(" ".join(notes))
