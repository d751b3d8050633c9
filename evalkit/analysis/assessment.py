"""Slices, intervals, the comparison and the verdicts, added to a report in that order."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from evalkit.analysis.gates.grammar import NOT_WORSE, Gate
from evalkit.analysis.gates.selection import MetricRef, default_refs, refs_of, slices_of
from evalkit.analysis.gates.verdicts import judge
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import SliceGroup, TaskResult
from evalkit.analysis.slices.measure import SliceSamples, measure_slice, within
from evalkit.analysis.stats import baseline, comparison, intervals
from evalkit.analysis.stats.bootstrap import Bootstrap
from evalkit.compute.runtime import Runtime
from evalkit.report.data import ReportData, Slice
from evalkit.report.fingerprint import BY_ID, BY_INDEX


def assess_evaluated(
    plan: AnalysisPlan,
    runtime: Runtime,
    new: TaskResult,
    old: TaskResult | None,
    groups: Sequence[SliceGroup] = (),
) -> ReportData:
    report = new.report
    if old is not None:
        report.warnings += baseline.check_comparable(report, old.report, str(plan.baseline))
        old = _in_the_same_order(new, old, str(plan.baseline))
    if groups:
        measured = (measure_slice(new, group) for group in groups)
        report.slices = list(runtime.track("Slicing", measured, len(groups)))
    named = {gate: slices_of(gate, report) for gate in plan.gates if gate.slice}
    unsliced = [gate for gate in plan.gates if not gate.slice]
    _add_statistics(plan, runtime, new, old, unsliced, default_refs(report))
    for part, group in zip_longest(report.slices, groups):  # a saved report has no groups
        own = [gate for gate, parts in named.items() if any(part is other for other in parts)]
        ours = within(new, group, part)
        theirs = old and _counterpart(report, old, group, part)
        _add_statistics(plan, runtime, ours, theirs, own, [])
        part.intervals = ours.report.intervals
        part.comparison = None if old and not theirs else ours.report.comparison
    if plan.gates:
        report.gates = judge(report, plan.gates)
    return report


def _is_paired_by_id(report: ReportData, baseline: ReportData) -> bool:
    view = report.fingerprint.matching_view(baseline.fingerprint) or ""
    return BY_ID in view or BY_INDEX in view


def _in_the_same_order(new: TaskResult, old: TaskResult, path: str) -> TaskResult:
    if not (new.sample_results and old.sample_results and _is_paired_by_id(new.report, old.report)):
        return old
    order = baseline.baseline_order(new.sample_results.keys(), old.sample_results.keys(), path)
    return (
        old
        if order is None
        else old._replace(sample_results=SliceSamples(old.sample_results, order))
    )


def _counterpart(
    report: ReportData, old: TaskResult, group: SliceGroup | None, part: Slice
) -> TaskResult | None:
    """The baseline on the same samples. A saved one has them only if it was sliced alike."""
    if old.sample_results and group:
        return within(old, group, measure_slice(old, group))
    # A truth that has ids in only one of the runs was recognised by the order of its rows.
    by_position = BY_ID in {*report.fingerprint.views} ^ {*old.report.fingerprint.views}

    def has_same_members(other: Slice) -> bool:
        if other.members_by_id and part.members_by_id and not by_position:
            return other.members_by_id == part.members_by_id
        return other.members == part.members

    same = filter(has_same_members, old.report.slices)
    return next((within(old, None, other) for other in same), None)


def _add_statistics(
    plan: AnalysisPlan,
    runtime: Runtime,
    new: TaskResult,
    old: TaskResult | None,
    wanted: list[Gate],
    usual: list[MetricRef],
) -> None:
    """For the figures of some gates, and for the `usual` ones where the plan asks for more."""
    report = new.report
    gated = {gate: refs_of(gate, report) for gate in wanted}
    bootstrap = Bootstrap(new, plan.resamples, runtime) if new.sample_results else None
    if bootstrap:
        bounded = (figures for gate, figures in gated.items() if gate.bound)
        report.intervals = intervals.intervals(
            bootstrap, _merged(usual if plan.intervals else [], *bounded)
        )
    if old is None:
        return
    compared = _merged(map(MetricRef, report.metrics), usual, *gated.values())
    report.comparison = comparison.compare(report, old.report, str(plan.baseline), compared)
    tested = [figures for gate, figures in gated.items() if gate.operator == NOT_WORSE]
    if bootstrap and old.sample_results and (usual or tested):
        figures = _merged(usual if plan.intervals or not plan.gates else [], *tested)
        baseline = Bootstrap(old, plan.resamples, runtime)
        comparison.add_tests(report.comparison, bootstrap, baseline, figures)


def _merged(*groups: Iterable[MetricRef]) -> list[MetricRef]:
    return list(dict.fromkeys(figure for group in groups for figure in group))
