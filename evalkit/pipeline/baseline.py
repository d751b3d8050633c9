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
from evalkit.report.storage import is_report, read_report
from evalkit.warning_codes import ReportWarning


class Baseline(NamedTuple):
    result: TaskResult | None = None
    warnings: Sequence[ReportWarning] = ()
    is_saved: bool = False

    @classmethod
    def saved(cls, report: ReportData | None) -> "Baseline":
        return cls(stored_result(report), report.warnings, True) if report else cls()


def stored_result(report: ReportData) -> TaskResult:
    return TaskResult(report, statistics=report.statistics)


def saved_baseline(plan: AnalysisPlan, only: bool) -> ReportData | None:
    baseline = plan.baseline
    if isinstance(baseline, InMemorySource) and isinstance(baseline.value, ReportData):
        saved = baseline.value
    elif baseline and baseline.kind != "memory" and (only or is_report(baseline)):
        saved = read_report(baseline)
    elif baseline is not None and only:
        raise InputError(
            "only a saved report can be the baseline here.",
            file=str(baseline),
            fix="Give a Report, or its file.",
        )
    else:
        return None
    for gate in plan.gates:
        if gate.operator == NOT_WORSE:
            raise gate.error(
                f"a paired test needs the earlier model's predictions, and {baseline} is a report.",
                f"Give those as --baseline, or write '{gate.metric} >= baseline - 0.01'.",
            )
    return saved


def baseline_predictions(plan: AnalysisPlan, saved: ReportData | None) -> list[Source]:
    if saved or plan.baseline is None:
        return []
    if isinstance(plan.baseline, InMemorySource):
        return as_sources(
            plan.baseline.value, plan.baseline.path, plan.baseline.encoding, may_be_text=True
        )
    return [plan.baseline]
