"""Saved reports side by side: each model's quality joined to its agreement and its speed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.analysis.choice.leaderboard import check_rankable
from evalkit.analysis.stats.baseline import differing
from evalkit.errors import InputError, short_list
from evalkit.io.model_names import short_names
from evalkit.io.source import Source
from evalkit.options.commands import DIFF
from evalkit.report.data import Column, ModelDetails, ModelEntry, ReportData
from evalkit.report.statistics import Check, Value, Verdict
from evalkit.report.storage import read_report
from evalkit.warning_codes import ReportWarning, make_warning, ranked_by

QUALITY = "quality"
SPEED = "speed"
KINDS = (QUALITY, DIFF, SPEED)  # the first that is given decides the models, classes and ranking


class SavedReport(NamedTuple):
    """A report, with the name of its model and the place that it came from."""

    name: str
    path: str  # "report 2" for the second of those that were given in memory
    report: ReportData


def named_reports(sources: Sequence[tuple[str | None, str | ReportData]]) -> list[SavedReport]:
    """Read and name the reports. Each source is a name or None, with a report or its path.

    A model has the name that was given here, or else its report's --name, or else its file's.
    """
    if not sources:
        raise InputError("there are no reports.", fix="Give those of the models to compare.")
    paths = []
    reports = []
    for number, (_, source) in enumerate(sources, 1):
        if isinstance(source, str):
            paths.append(source)
            reports.append(read_report(Source(source)))
        else:
            paths.append(f"report {number}")
            reports.append(source)
    file_names = short_names(paths)
    named = []
    for n, (given_name, _) in enumerate(sources):
        name = given_name or reports[n].name or file_names[n]
        named.append(SavedReport(name, paths[n], reports[n]))
    return named


def each_model(saved: SavedReport) -> Iterator[SavedReport]:
    """A report for each model of a leaderboard. Any other report is yielded as it is.

    A leaderboard holds the whole report of its leader, but little more than metrics of the others.
    """
    report = saved.report
    if report.leaderboard is None:
        yield saved
        return
    for entry in report.models:
        if entry.name == report.leaderboard.leader:
            model = _report_of_leader(report)
        else:
            model = _report_of_entry(entry, report)
        yield SavedReport(entry.name, saved.path, model)


def _warning_prefix(entry: ModelEntry) -> str:
    """The words with which a leaderboard's warning about one model begins."""
    return f"In {entry.name}: "


def _report_of_leader(board: ReportData) -> ReportData:
    """The leaderboard's report, without the parts that are about other models."""
    prefixes = tuple(_warning_prefix(entry) for entry in board.models)
    warnings = [warning for warning in board.warnings if not warning.message.startswith(prefixes)]
    tables = [table for table in board.tables if table.role != "choice"]
    return replace(board, leaderboard=None, models=[], tables=tables, warnings=warnings)


def _report_of_entry(entry: ModelEntry, board: ReportData) -> ReportData:
    """A new report from the entry and from what all models share. None of it is the leader's."""
    details = entry.details or _shared_details(entry, board)
    return ReportData(
        task=board.task,
        settings=details.settings,
        counts=details.counts,
        metrics={name: entry.metrics.get(name) for name in board.metrics},
        classes=entry.classes,
        warnings=details.warnings,
        fingerprint=board.fingerprint,
        definitions=board.definitions,
        display=replace(board.display, title=details.title, notes=details.notes, page_only=[]),
        gates=_failures_as_verdicts(entry),
        name=entry.name,
    )


def _shared_details(entry: ModelEntry, board: ReportData) -> ModelDetails:
    """The details of a model, for a leaderboard that was stored without them."""
    shared_settings = [*board.fingerprint.settings, *board.fingerprint.hardware]
    prefix = _warning_prefix(entry)
    warnings = []
    for warning in board.warnings:
        if warning.message.startswith(prefix):
            warnings.append(replace(warning, message=warning.message.removeprefix(prefix)))
    return ModelDetails(
        title=board.display.title if board.fingerprint.truth else f"Speed of {entry.name}",
        notes=[],
        settings={key: value for key, value in board.settings.items() if key in shared_settings},
        counts={key: count for key, count in board.counts.items() if key == board.sample_noun},
        warnings=warnings,
    )


def _failures_as_verdicts(entry: ModelEntry) -> list[Verdict]:
    """One failed verdict with all the checks that the model failed on its leaderboard, if any."""
    if not entry.failures:
        return []
    checks = [Check(entry.name, None, "fail", None, message) for message in entry.failures]
    gate = "the gates of its leaderboard"
    return [Verdict(gate, level="fail", status="fail", passed=False, checks=checks)]


def joined(reports: Sequence[SavedReport]) -> tuple[dict[str, ReportData], list[ReportWarning]]:
    """Join each model's quality, agreement and speed into one report, under the model's name.

    Every joined report has all the metrics that any model has, with None for those that it lacks.
    """
    kinds = _by_kind(reports)
    for kind, by_name in kinds.items():
        if kind != SPEED:
            first, *others = by_name.values()
            for other in others:
                check_rankable(first.report, first.path, other.report, other.path)
    warnings = _timing_warnings(list(kinds.get(SPEED, {}).values()))
    main_kind, *further_kinds = kinds
    names = list(kinds[main_kind])
    for kind in further_kinds:
        _refuse_other_models(kinds[kind], names, main_kind)
        lacking = [name for name in names if name not in kinds[kind]]
        if lacking:
            warnings.append(_no_report_warning(kind, lacking))

    columns: dict[str, Column] = {}
    undefined: dict[str, Value] = {}
    for by_name in kinds.values():
        for saved in by_name.values():
            for metric, column in saved.report.declared.items():
                columns.setdefault(metric, column)
            undefined |= dict.fromkeys(saved.report.metrics)
    models = {}
    for name in names:
        parts = [by_name[name].report for by_name in kinds.values() if name in by_name]
        models[name] = _merged(name, parts, undefined, list(columns.values()))
    return models, warnings


def _no_report_warning(kind: str, models: list[str]) -> ReportWarning:
    if kind == SPEED:
        message = f"There is no speed report for {short_list(models)}, so gates on speed fail."
        return make_warning("no_speed_report", message)
    message = f"There is no diff report for {short_list(models)}, so gates on agreement fail."
    return make_warning("no_diff_report", message)


def _merged(
    name: str, parts: list[ReportData], undefined: dict[str, Value], definitions: list[Column]
) -> ReportData:
    """The first of a model's reports, with the metrics, costs, gates and warnings of all."""
    metrics = dict(undefined)
    gates = []
    warnings = []
    costs = []
    for report in parts:
        costs += report.display.costs
        metrics |= report.metrics
        gates += report.gates
        warnings += report.warnings
    return replace(
        parts[0],
        name=name,
        metrics=metrics,
        definitions=definitions,
        display=replace(parts[0].display, costs=costs),
        gates=gates,
        warnings=warnings,
    )


def _kind_of(report: ReportData) -> str:
    """Whether the model was measured on some hardware, against another model or against truth."""
    if report.fingerprint.truth is None and report.fingerprint.hardware:
        return SPEED
    return DIFF if report.task == DIFF else QUALITY


def _by_kind(reports: Sequence[SavedReport]) -> dict[str, dict[str, SavedReport]]:
    """The kinds of report that were given, in the order of KINDS, each by its models' names."""
    kinds = {}
    for kind in KINDS:
        of_kind = [saved for saved in reports if _kind_of(saved.report) == kind]
        if of_kind:
            kinds[kind] = _by_name(of_kind)
    return kinds


def _by_name(reports: list[SavedReport]) -> dict[str, SavedReport]:
    """The reports of one kind by their models' names, which must differ."""
    by_name: dict[str, SavedReport] = {}
    for saved in reports:
        if saved.name in by_name:
            other = by_name[saved.name]
            problem = f"{other.path} is a report of the same kind for the same model, {saved.name}."
            fix = "Give each model its own name, as NAME=FILE."
            raise InputError(problem, file=saved.path, fix=fix)
        by_name[saved.name] = saved
    return by_name


def _refuse_other_models(reports: dict[str, SavedReport], names: list[str], main_kind: str) -> None:
    """Refuse a report whose model has none of the main kind."""
    for name, saved in reports.items():
        if name not in names:
            problem = (
                f"no {main_kind} report has its model's name, {name}. Their names are "
                f"{short_list(names)}."
            )
            fix = "Give both reports one --name, or write NAME=FILE."
            raise InputError(problem, file=saved.path, fix=fix)


def _timing_warnings(timed: Sequence[SavedReport]) -> list[ReportWarning]:
    """Warnings about the models that were timed in another way than the first."""
    warnings: list[ReportWarning] = []
    for other in timed[1:]:
        warnings += _timing_differences(timed[0], other)
    return warnings


def _timing_differences(first: SavedReport, other: SavedReport) -> Iterator[ReportWarning]:
    """Other hardware puts a ranking by time in doubt, and one of `time_settings` any use of times.

    Other settings only get a note, since each model may need its own input.
    """
    report = first.report

    def differing_in(keys: list[str]) -> list[str]:
        return differing(report.settings, other.report.settings, keys)

    def warning(code: str, how: str, differences: list[str], affects: list[str]) -> ReportWarning:
        message = f"{other.name} was timed {how} than {first.name}: {short_list(differences)}."
        if affects:
            message += " Time them alike."
        return make_warning(code, message, affects=affects)

    hardware = differing_in(report.fingerprint.hardware)
    if hardware:
        rankings = [ranked_by(metric) for metric in report.timing_metrics]
        yield warning("other_hardware", "on other hardware", hardware, rankings)
    settings = differing_in(report.fingerprint.settings)
    if settings:
        times = report.timing_metrics if differing_in(report.fingerprint.time_settings) else []
        yield warning("timed_otherwise", "with other settings", settings, times)
