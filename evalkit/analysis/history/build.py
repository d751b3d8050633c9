"""From saved reports to their history."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import parse_target
from evalkit.analysis.gates.selection import refs_of
from evalkit.analysis.history.drops import find_drops
from evalkit.analysis.history.timeline import LabelledReport, timeline
from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.stats.baseline import changed_settings, has_same_truth
from evalkit.analysis.stats.counterparts import baseline_rows
from evalkit.options.history import HistoryOptions
from evalkit.report.data import Column, ReportData
from evalkit.report.history import ClassHistory, Drop, GateOutcome, HistoryData, PastRun
from evalkit.report.statistics import ClassId, Value

MAIN_METRICS = 4  # how many of a report's `compared` metrics are followed by default


class _Series(NamedTuple):
    """A metric with its value in each run."""

    metric: Column
    values: list[Value]


class _Reports:
    """The reports of a history. The latest says which metrics and classes there are."""

    def __init__(self, reports: list[ReportData]) -> None:
        self.all = reports
        self.latest = reports[-1]
        self._rows_by_id: list[dict[ClassId, int]] = [
            baseline_rows(self.latest, report) for report in reports
        ]

    def values(self, ref: MetricRef) -> list[Value]:
        """Each run's value of one of the latest report's numbers, or None where it has none."""
        class_id = ref.class_id(self.latest)
        if class_id is None:
            return [report.metrics.get(ref.metric) for report in self.all]
        needs_truth = ref.declared(self.latest).needs_truth
        values = []
        for report, rows in zip(self.all, self._rows_by_id, strict=True):
            row = report.classes[rows[class_id]] if class_id in rows else {}
            is_judged = row.get("support") or not needs_truth
            values.append(row.get(ref.metric) if is_judged else None)
        return values


def build_history(
    sources: Sequence[tuple[str | None, str | ReportData]], options: HistoryOptions
) -> HistoryData:
    """Make the history of these reports or files, each with any label that was given for it."""
    labelled = timeline(sources)
    reports = _Reports([run.report for run in labelled])
    latest = reports.latest
    names = options.metrics or _usual_metrics(latest)
    followed = [_series(name, reports) for name in dict.fromkeys(names)]
    runs = [_past_run(labelled, position, followed) for position in range(len(labelled))]
    class_metric = latest.declared.get(latest.display.weakest_by or "")
    classes = _class_histories(reports, class_metric.name) if class_metric else []

    drops: list[list[Drop]] = [[] for _ in runs]
    for metric, values in followed:
        for position, drop in find_drops(runs, values, metric, options.min_drop):
            drops[position].append(drop)
    if class_metric:
        for position, drop in _class_drops(runs, classes, class_metric, options.min_drop):
            drops[position].append(drop)
    return HistoryData(
        task=latest.task,
        title=latest.display.title,
        order="date" if all(run.date for run in runs) else "given",
        min_drop=options.min_drop,
        metrics=[series.metric for series in followed],
        class_metric=class_metric,
        runs=[replace(run, drops=of_run) for run, of_run in zip(runs, drops, strict=True)],
        classes=classes,
    )


def _usual_metrics(report: ReportData) -> list[str]:
    """The headline metric, the next most important ones, and the overall ones that are gated."""
    checks = [check for verdict in report.gates for check in verdict.checks]
    gated = [check.subject for check in checks if check.subject in report.metrics]
    if not report.display.has_headline:
        return [*list(report.metrics)[:MAIN_METRICS], *gated]
    return [report.display.headline, *report.display.compared[:MAIN_METRICS], *gated]


def _series(name: str, reports: _Reports) -> _Series:
    (ref,) = refs_of(parse_target(name, flag="--metric"), reports.latest)
    return _Series(ref.column(reports.latest), reports.values(ref))


def _past_run(labelled: list[LabelledReport], position: int, followed: list[_Series]) -> PastRun:
    label, date, report = labelled[position]
    previous = labelled[max(position - 1, 0)].report
    return PastRun(
        label=label,
        commit=report.commit,
        date=date,
        metrics={metric.name: values[position] for metric, values in followed},
        passed=not report.blocked if report.gates else None,
        gates=[GateOutcome(gate.gate, gate.level, gate.status) for gate in report.gates],
        suspected_mistakes=report.suspected_mistakes,
        truth_changed=not has_same_truth(report, previous),
        settings_changed=changed_settings(report, previous),
    )


def _class_histories(reports: _Reports, metric: str) -> list[ClassHistory]:
    """The classes of the latest report that had a value in any run. Their names are distinct."""
    uses = Counter(row["name"] for row in reports.latest.classes)
    histories = []
    for number, row in enumerate(reports.latest.classes):
        name = row["name"] if uses[row["name"]] == 1 else f"{row['name']} ({row['id']})"
        values = reports.values(MetricRef(metric, number))
        if any(value is not None for value in values):
            histories.append(ClassHistory(name, values))
    return histories


def _class_drops(
    runs: list[PastRun], classes: list[ClassHistory], metric: Column, min_drop: float
) -> list[tuple[int, Drop]]:
    """The drops of all classes, each with the position of its run. The largest come first."""
    drops: list[tuple[int, Drop]] = []
    for history in classes:
        drops += find_drops(runs, history.values, metric, min_drop, history.name)
    return sorted(drops, key=lambda placed: -abs(placed[1].before - placed[1].after))
