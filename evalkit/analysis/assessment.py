"""Slices, confidence intervals, the comparison with a baseline, and the gates' verdicts."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import ENDS, NOT_WORSE, Gate
from evalkit.analysis.gates.selection import is_judged_on_whole, refs_of, slices_of
from evalkit.analysis.gates.verdicts import judge
from evalkit.analysis.metric_ref import MetricRef, default_refs
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.analysis.samples import SampleKeys, SliceGroup
from evalkit.analysis.slices.measure import SliceSamples, measure_slice, within
from evalkit.analysis.stats.baseline import baseline_order, check_comparable
from evalkit.analysis.stats.bootstrap import Bootstrap
from evalkit.analysis.stats.comparison import compare, with_tests
from evalkit.analysis.stats.intervals import confidence_intervals
from evalkit.compute.runtime import Runtime
from evalkit.report.data import SLICE_METRICS, Slice, Statistics, TaskReport
from evalkit.report.fingerprint import BY_ID, BY_INDEX
from evalkit.report.statistics import Comparison, Interval, Verdict
from evalkit.warning_codes import ReportWarning

MOST_SLICES_FOR_PAGE = 40  # up to this many get an interval by default; more would be slow


def assess(
    plan: AnalysisPlan,
    runtime: Runtime,
    new: TaskResult,
    old: TaskResult | None,
    slices: Sequence[SliceGroup] = (),
) -> tuple[Statistics, list[Verdict], list[ReportWarning]]:
    warnings = []
    if old is not None:
        warnings = check_comparable(new.report, old.report, str(plan.baseline))
        keys = new.samples.keys() if new.samples else None
        old = in_the_same_order(new.report, keys, old, str(plan.baseline))._replace(
            groups=new.groups
        )
    statistics = _statistics(plan, runtime, new, old, slices)
    return statistics, judge(new.report, statistics, plan.gates), warnings


def _statistics(
    plan: AnalysisPlan,
    runtime: Runtime,
    new: TaskResult,
    old: TaskResult | None,
    groups: Sequence[SliceGroup],
) -> Statistics:
    report, parts = new.report, new.statistics.slices
    if groups:
        parts = list(runtime.track("Slicing", (measure_slice(new, g) for g in groups), len(groups)))
    named = {gate: slices_of(gate, report, parts) for gate in plan.gates if gate.slice}
    unsliced = [gate for gate in plan.gates if is_judged_on_whole(gate)]
    intervals, compared = _intervals_and_comparison(
        plan, runtime, new, old, unsliced, default_refs(report)
    )
    slices = []
    usual = list(map(MetricRef, report.display.compared[:SLICE_METRICS])) if plan.intervals else []
    if plan.page and plan.resamples and not usual and 0 < len(groups) <= MOST_SLICES_FOR_PAGE:
        usual, plan = [MetricRef(report.display.compared[0])], replace(plan, intervals=True)
    for part, group in zip_longest(parts, groups):  # a saved report has no groups
        gates = [gate for gate, own in named.items() if any(part is other for other in own)]
        ours, theirs = within(new, group, part), old and _counterpart(report, old, group, part)
        bounds, change = _intervals_and_comparison(plan, runtime, ours, theirs, gates, usual)
        slices.append(
            replace(part, intervals=bounds, comparison=None if old and not theirs else change)
        )
    return Statistics(intervals, compared, slices, new.statistics.runs)


def _is_paired_by_id(report: TaskReport, baseline: TaskReport) -> bool:
    view = report.fingerprint.matching_view(baseline.fingerprint) or ""
    return BY_ID in view or BY_INDEX in view


def in_the_same_order(
    report: TaskReport, keys: SampleKeys | None, other: TaskResult, path: str
) -> TaskResult:
    """Another model's result, with its samples in the order of this report's."""
    if not (keys and other.samples and _is_paired_by_id(report, other.report)):
        return other
    order = baseline_order(keys, other.samples.keys(), path)
    return other if order is None else other._replace(samples=SliceSamples(other.samples, order))


def _counterpart(
    report: TaskReport, old: TaskResult, group: SliceGroup | None, part: Slice
) -> TaskResult | None:
    """The baseline on the same samples. A saved report needs the same slices for that."""
    if old.samples and group:
        return within(old, group, measure_slice(old, group))
    # A truth that has ids in only one of the runs was recognised by the order of its rows.
    by_position = BY_ID in {*report.fingerprint.views} ^ {*old.report.fingerprint.views}

    def has_same_members(other: Slice) -> bool:
        if other.members_by_id and part.members_by_id and not by_position:
            return other.members_by_id == part.members_by_id
        return other.members == part.members

    same = filter(has_same_members, old.statistics.slices)
    return next((within(old, None, other) for other in same), None)


def _intervals_and_comparison(
    plan: AnalysisPlan,
    runtime: Runtime,
    new: TaskResult,
    old: TaskResult | None,
    gates: list[Gate],
    usual: list[MetricRef],
) -> tuple[list[Interval], Comparison | None]:
    """For the metrics of these gates, and for the `usual` ones where the plan asks for more."""
    report, intervals = new.report, list(new.statistics.intervals)
    gated = {gate: refs_of(gate, report) for gate in gates}
    bootstrap = Bootstrap(new, plan.resamples, runtime) if new.samples else None
    if bootstrap:
        bounded = (refs for gate, refs in gated.items() if gate.bound in ENDS)
        intervals = confidence_intervals(
            bootstrap, _merged(usual if plan.intervals else [], *bounded)
        )
    if old is None:
        return intervals, new.statistics.comparison
    compared = _merged(map(MetricRef, report.metrics), usual, *gated.values())
    assert plan.baseline is not None
    comparison = compare(report, old.report, plan.baseline.display_name, compared)
    tested = [refs for gate, refs in gated.items() if gate.operator == NOT_WORSE]
    if bootstrap and old.samples and (usual or tested):
        refs = _merged(usual if plan.intervals or not plan.gates else [], *tested)
        comparison = with_tests(
            comparison, bootstrap, Bootstrap(old, plan.resamples, runtime), refs
        )
    return intervals, comparison


def _merged(*groups: Iterable[MetricRef]) -> list[MetricRef]:
    return list(dict.fromkeys(ref for group in groups for ref in group))
