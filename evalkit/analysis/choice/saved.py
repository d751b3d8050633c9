"""Saved reports side by side: each model's quality joined to its speed."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.analysis.choice.leaderboard import check_rankable, merit
from evalkit.analysis.stats.baseline import differing
from evalkit.errors import InputError, short_list
from evalkit.io.model_names import short_names
from evalkit.io.source import Source
from evalkit.report.data import Column, ModelDetails, ModelEntry, ReportData
from evalkit.report.statistics import Check, Verdict
from evalkit.report.storage import read_report
from evalkit.warning_codes import ReportWarning, make_warning, ranked_by

COSTS = ("latency_p95_ms", "peak_memory_mb", "params", "flops")


class SavedReport(NamedTuple):
    name: str  # of its model
    path: str
    report: ReportData


def named_reports(sources: Sequence[tuple[str | None, str | ReportData]]) -> list[SavedReport]:
    """By the name that was given, else by --name, else by the file."""
    if not sources:
        raise InputError("there are no reports.", fix="Give those of the models to compare.")
    paths = [
        own if isinstance(own, str) else f"report {n}" for n, (_, own) in enumerate(sources, 1)
    ]
    reports = [read_report(Source(own)) if isinstance(own, str) else own for _, own in sources]
    return [
        SavedReport(name or report.name or short, path, report)
        for (name, _), report, path, short in zip(
            sources, reports, paths, short_names(paths), strict=True
        )
    ]


def each_model(saved: SavedReport) -> Iterator[SavedReport]:
    """Each model in a report. A leaderboard has only the metrics of all but its leader."""
    report, board = saved.report, saved.report.leaderboard
    if board is None:
        yield saved
        return
    tables = [table for table in report.tables if table.role != "choice"]
    prefixes = tuple(f"In {entry.name}: " for entry in report.models)
    warnings = [w for w in report.warnings if not w.message.startswith(prefixes)]
    leader = replace(report, leaderboard=None, models=[], tables=tables, warnings=warnings)
    for entry in report.models:
        model = leader if entry.name == board.leader else _report_of(entry, report)
        yield SavedReport(entry.name, saved.path, model)


def _report_of(entry: ModelEntry, board: ReportData) -> ReportData:
    """It is built from what all models share, so that nothing of the leader's can remain."""
    details = entry.details or _shared_details(entry, board)
    metrics = {name: entry.metrics.get(name) for name in board.metrics}
    return ReportData(
        task=board.task,
        settings=details.settings,
        counts=details.counts,
        metrics=metrics,
        classes=entry.classes,
        warnings=details.warnings,
        fingerprint=board.fingerprint,
        definitions=board.definitions,
        display=replace(board.display, title=details.title, notes=details.notes, page_only=[]),
        gates=_failed_before(entry),
        name=entry.name,
    )


def _shared_details(entry: ModelEntry, board: ReportData) -> ModelDetails:
    """For a leaderboard that was stored without the details of each model."""
    shared = [*board.fingerprint.settings, *board.fingerprint.hardware]
    prefix = f"In {entry.name}: "
    return ModelDetails(
        title=board.display.title if board.fingerprint.truth else f"Speed of {entry.name}",
        notes=[],
        settings={key: value for key, value in board.settings.items() if key in shared},
        counts={key: n for key, n in board.counts.items() if key == board.sample_noun},
        warnings=[
            replace(warning, message=warning.message.removeprefix(prefix))
            for warning in board.warnings
            if warning.message.startswith(prefix)
        ],
    )


def _failed_before(entry: ModelEntry) -> list[Verdict]:
    checks = [Check(entry.name, None, "fail", None, message) for message in entry.failures]
    return (
        [Verdict("the gates of its leaderboard", "fail", "fail", False, checks)] if checks else []
    )


def joined(reports: Sequence[SavedReport]) -> tuple[dict[str, ReportData], list[ReportWarning]]:
    """By name, one report with all the metrics that any model has; None where it lacks them."""
    timed = _one_each([saved for saved in reports if _is_timing(saved.report)])
    scored = _one_each([saved for saved in reports if not _is_timing(saved.report)])
    warnings = _timing_warnings(list(timed.values()))
    for other in list(scored.values())[1:]:
        first = next(iter(scored.values()))
        check_rankable(first.report, first.path, other.report, other.path)
    if scored and (alone := [saved for name, saved in timed.items() if name not in scored]):
        problem = (
            f"no quality report has its model's name, {alone[0].name}. Their names are "
            f"{short_list(list(scored))}."
        )
        raise InputError(
            problem, file=alone[0].path, fix="Give both reports one --name, or write NAME=FILE."
        )
    if scored and timed and (untimed := [name for name in scored if name not in timed]):
        message = f"There is no speed report for {short_list(untimed)}, so gates on speed fail."
        warnings.append(make_warning("no_speed_report", message))
    declared = {c.name: c for saved in reports for c in saved.report.definitions}
    absent = dict.fromkeys(name for saved in reports for name in saved.report.metrics)

    def merged(name: str) -> ReportData:
        own = [side[name].report for side in (scored, timed) if name in side]
        return replace(
            own[0],
            name=name,
            metrics=absent | own[0].metrics | own[-1].metrics,
            definitions=list(declared.values()),
            gates=[verdict for report in own for verdict in report.gates],
            warnings=[warning for report in own for warning in report.warnings],
        )

    return {name: merged(name) for name in scored or timed}, warnings


def _is_timing(report: ReportData) -> bool:
    return report.fingerprint.truth is None and bool(report.fingerprint.hardware)


def _one_each(reports: list[SavedReport]) -> dict[str, SavedReport]:
    by_name: dict[str, SavedReport] = {}
    for saved in reports:
        if (other := by_name.setdefault(saved.name, saved)) is not saved:
            problem = f"{other.path} is a report of the same kind for the same model, {saved.name}."
            raise InputError(
                problem, file=saved.path, fix="Give each model its own name, as NAME=FILE."
            )
    return by_name


def _timing_warnings(timed: Sequence[SavedReport]) -> list[ReportWarning]:
    """Times are not comparable across machines or batch sizes. Each model has its own input."""
    warnings = []
    for other in timed[1:]:
        first = timed[0].report
        for code, keys, what in (
            ("other_hardware", first.fingerprint.hardware, "on other hardware"),
            ("timed_otherwise", first.fingerprint.settings, "with other settings"),
        ):
            if not (found := differing(first.settings, other.report.settings, keys)):
                continue
            message = f"{other.name} was timed {what} than {timed[0].name}: {short_list(found)}."
            affects = []
            if code == "other_hardware":
                affects = list(map(ranked_by, first.timing_metrics))
            elif differing(first.settings, other.report.settings, ["batch_size"]):
                affects = first.timing_metrics
            if affects:
                message += " Time them alike."
            warnings.append(make_warning(code, message, affects=affects))
    return warnings


def with_pareto_fronts(
    entries: list[ModelEntry], quality: Column, costs: list[Column]
) -> list[ModelEntry]:
    """A model is on a cost's front unless another beats it in one, and is no worse in the other."""

    def is_on_front(entry: ModelEntry, cost: Column) -> bool:
        points = [
            (merit(e.value, quality), merit(e.metrics[cost.name], cost)) for e in (entry, *entries)
        ]
        own = points[0]
        return min(own) > -math.inf and not any(
            p != own and p[0] >= own[0] and p[1] >= own[1] for p in points
        )

    others = [cost for cost in costs if cost.name != quality.name]
    return [
        replace(e, pareto=[cost.name for cost in others if is_on_front(e, cost)]) for e in entries
    ]
