"""A history as one page that needs neither a network nor a script."""

from collections import defaultdict
from importlib import resources
from typing import NamedTuple

import jinja2

from evalkit.render.history import chart, text
from evalkit.render.tables.metrics import cell, printable
from evalkit.report.history import GateOutcome, HistoryData

ASSETS = resources.files("evalkit.render.page") / "assets"
CLASSES_TOLD = 5  # for each run; the table of classes has the rest


class RunCell(NamedTuple):
    """What a table says about one run."""

    text: str
    tone: str = ""  # a class of the style sheet


class RunRow(NamedTuple):
    """A row of a table that has a column for each run."""

    name: str
    cells: list[RunCell]


def render(history: HistoryData) -> str:
    """The lead, a chart for each metric, the events, and tables with a column for each run."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = printable
    trends = [chart.trend(metric, history.runs) for metric in history.metrics]
    tables = {"Metrics": _metric_rows(history), "Gates": _gate_rows(history)}
    if history.class_metric:
        title = printable(f"{history.class_metric.label} by class, those that dropped first")
        tables[title] = _class_rows(history)
    return environment.from_string(_asset("history.html")).render(
        history=history,
        text=text,
        plot=chart,
        trends=[trend for trend in trends if trend],
        events=[text.events(history, n, CLASSES_TOLD) for n in range(len(history.runs))],
        tables=tables,
        styles=_asset("page.css") + _asset("history.css"),
    )


def _asset(name: str) -> str:
    return ASSETS.joinpath(name).read_text("utf-8")


def _value_cell(value_text: str, has_dropped: bool) -> RunCell:
    return RunCell(f"▼ {value_text}", "worse") if has_dropped else RunCell(value_text)


def _metric_rows(history: HistoryData) -> list[RunRow]:
    rows = []
    for metric in history.metrics:
        cells = [
            _value_cell(cell(run.metrics[metric.name], metric), run.has_dropped(metric.name))
            for run in history.runs
        ]
        rows.append(RunRow(metric.label, cells))
    return rows


def _gate_rows(history: HistoryData) -> list[RunRow]:
    """A row for each gate that any run had, those of the latest run first."""
    rows: dict[tuple[str, str], RunRow] = {}
    for position, run in reversed(list(enumerate(history.runs))):
        for outcome in run.gates:
            key = (outcome.gate, outcome.level)
            if key not in rows:
                rows[key] = RunRow(outcome.gate, [RunCell("")] * len(history.runs))
            rows[key].cells[position] = _gate_cell(outcome)
    return list(rows.values())


def _gate_cell(outcome: GateOutcome) -> RunCell:
    if outcome.status != "fail":
        return RunCell(outcome.status)
    return RunCell("FAIL", "worse") if outcome.level == "fail" else RunCell("warn", "warned")


def _class_rows(history: HistoryData) -> list[RunRow]:
    """The classes with the latest drop come first."""
    metric = history.class_metric
    assert metric is not None
    dropped_at = defaultdict(set)
    for position, run in enumerate(history.runs):
        for drop in run.drops:
            dropped_at[drop.class_name].add(position)
    rows = []
    for of_class in history.classes:
        cells = [
            _value_cell(cell(value, metric), position in dropped_at[of_class.name])
            for position, value in enumerate(of_class.values)
        ]
        rows.append(RunRow(of_class.name, cells))
    return sorted(rows, key=lambda row: -max(dropped_at[row.name], default=0))
