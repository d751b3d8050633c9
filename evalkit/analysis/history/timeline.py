"""Reading the reports of a history, putting them in order, and labelling them."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.model_names import short_names
from evalkit.io.source import Source
from evalkit.report.data import ReportData
from evalkit.report.storage import read_report

DATE_IN_NAME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:Z|[-+]\d\d:\d\d)?)?")
FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
SHORT_HASH = 8  # characters


class LabelledReport(NamedTuple):
    """A report with its label in the history, and with its date if it has one."""

    label: str
    date: str | None
    report: ReportData


def timeline(sources: Sequence[tuple[str | None, str | ReportData]]) -> list[LabelledReport]:
    """The reports by date if all have one, or else as given.

    Each source is a label or None, with a report or its path.
    """
    if not sources:
        raise InputError("there are no reports.", fix="Give those of the runs to follow.")
    places = [
        source if isinstance(source, str) else f"report {number}"
        for number, (_, source) in enumerate(sources, 1)
    ]
    reports = [_slim_report(source) for _, source in sources]
    _refuse_other_tasks(reports, places)
    labels = _labels([label for label, _ in sources], reports, places)
    runs = [
        LabelledReport(label, _date_of(report, place), report)
        for label, report, place in zip(labels, reports, places, strict=True)
    ]
    if all(run.date for run in runs):
        runs.sort(key=lambda run: _instant(str(run.date)))
    return _with_distinct_labels(runs)


def _slim_report(source: str | ReportData) -> ReportData:
    """The report without its large parts, since a history holds many reports at once."""
    report = read_report(Source(source)) if isinstance(source, str) else source
    return replace(report, curves=[], tables=[], confusion=None, sweep=None, slices=[], models=[])


def _refuse_other_tasks(reports: list[ReportData], places: list[str]) -> None:
    task = reports[0].task
    for report, place in zip(reports, places, strict=True):
        if report.task != task:
            problem = f"it is a report of {report.task}, and {places[0]} is one of {task}."
            raise InputError(problem, file=place, fix="Make a history for each task.")


def _labels(given: list[str | None], reports: list[ReportData], places: list[str]) -> list[str]:
    """Each run's given label, or else its commit, or else a name that only it has, or its file."""
    uses = Counter(report.name for report in reports)
    distinct_places = list(dict.fromkeys(places))
    file_names = dict(zip(distinct_places, short_names(distinct_places), strict=True))
    labels = []
    for label, report, place in zip(given, reports, places, strict=True):
        if label:
            labels.append(label)
        elif report.commit and FULL_HASH.fullmatch(report.commit):
            labels.append(report.commit[:SHORT_HASH])
        elif report.commit:
            labels.append(report.commit)
        elif report.name and uses[report.name] == 1:
            labels.append(report.name)
        else:
            labels.append(file_names[place])
    return labels


def _with_distinct_labels(runs: list[LabelledReport]) -> list[LabelledReport]:
    """Number the later runs of a commit that was evaluated again."""
    uses: Counter[str] = Counter()
    distinct = []
    for run in runs:
        uses[run.label] += 1
        label = run.label if uses[run.label] == 1 else f"{run.label} ({uses[run.label]})"
        distinct.append(run._replace(label=label))
    return distinct


def _date_of(report: ReportData, place: str) -> str | None:
    """The date that --date stored, or else one within the report's name."""
    if report.date is not None:
        if not _is_date(report.date):
            raise InputError(f"its date is '{report.date}'.", file=place, fix="Correct it.")
        return report.date
    match = DATE_IN_NAME.search(report.name or "")
    if match and _is_date(match[0]):
        return match[0]
    return None


def _is_date(text: str) -> bool:
    try:
        _instant(text)
    except ValueError:
        return False
    return True


def _instant(date: str) -> datetime:
    """A time without a zone is taken as UTC, so that the order is the same on every machine."""
    instant = datetime.fromisoformat(date)
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)
