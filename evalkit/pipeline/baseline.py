"""The earlier model that --baseline names: a saved report, or predictions."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.analysis.gates.grammar import NOT_WORSE
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.errors import InputError
from evalkit.io.arguments import as_sources
from evalkit.io.source import InMemorySource, Source
from evalkit.report.data import ReportData
from evalkit.warning_codes import ReportWarning


class Baseline(NamedTuple):
    """The earlier model's result and warnings. `result` is None if there is no baseline."""

    result: TaskResult | None = None
    warnings: Sequence[ReportWarning] = ()
    is_saved: bool = False

    @classmethod
    def saved(cls, report: ReportData | None) -> "Baseline":
        """Make the baseline from a saved report, or an empty one from None."""
        if report is None:
            return cls()
        return cls(stored_result(report), report.warnings, is_saved=True)


def stored_result(report: ReportData) -> TaskResult:
    """Present a saved report as the result of a task. It has no samples."""
    return TaskResult(report, statistics=report.statistics)


def saved_baseline(plan: AnalysisPlan, must_be_saved: bool) -> ReportData | None:
    """Return the report that --baseline names, or None if it names predictions or nothing."""
    if plan.baseline is None:
        return None
    report = _report_in(plan.baseline, must_be_saved)
    if report is None:
        return None
    for gate in plan.gates:
        if gate.operator == NOT_WORSE:
            raise gate.error(
                f"a paired test needs the earlier model's predictions, and {plan.baseline} is a "
                "report.",
                f"Give those as --baseline, or write '{gate.metric} >= baseline - 0.01'.",
            )
    return report


def _report_in(source: Source, must_be_saved: bool) -> ReportData | None:
    from evalkit.report.storage import is_report, read_report

    if isinstance(source, InMemorySource) and isinstance(source.value, ReportData):
        return source.value
    if source.kind != "memory" and (must_be_saved or is_report(source)):
        return read_report(source)
    if must_be_saved:
        problem = "only a saved report can be the baseline here."
        raise InputError(problem, file=str(source), fix="Give a Report, or its file.")
    return None


def baseline_predictions(plan: AnalysisPlan, saved: ReportData | None) -> list[Source]:
    """Return the shards of the baseline's predictions. A `saved` baseline has none."""
    source = plan.baseline
    if saved or source is None:
        return []
    if isinstance(source, InMemorySource):
        return as_sources(source.value, source.path, source.encoding, may_be_text=True)
    return [source]
