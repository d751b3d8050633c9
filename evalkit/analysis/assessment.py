"""Slices, confidence intervals, the comparison with a baseline, and the gates' verdicts."""

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

from msgspec.structs import replace

from evalkit.analysis.gates.grammar import ENDS, NOT_WORSE, Gate
from evalkit.analysis.gates.selection import is_judged_on_whole, refs_of, slices_of
from evalkit.analysis.gates.verdicts import judge
from evalkit.analysis.metric_ref import MetricRef, default_refs
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.result import TaskResult
from evalkit.analysis.samples import SampleKeys, SliceGroup
from evalkit.analysis.slices.measure import SliceSamples, measure_slice, within
from evalkit.analysis.stats.baseline import check_comparable
from evalkit.analysis.stats.bootstrap import Bootstrap
from evalkit.analysis.stats.comparison import compare, with_tests
from evalkit.analysis.stats.counterparts import baseline_order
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
    """Measure what the plan asks for, and judge its gates.

    `old` is the baseline's result, and the warnings are about it. `slices` has the samples of
    each slice. It is empty for a saved report, whose slices were measured already.
    """
    warnings = []
    if old is not None:
        path = str(plan.baseline)
        warnings = check_comparable(new.report, old.report, path)
        keys = new.samples.keys() if new.samples else None
        old = in_the_same_order(new.report, keys, old, path)
        old = old._replace(groups=new.groups)
    statistics = _statistics(plan, runtime, new, old, slices)
    verdicts = judge(new.report, statistics, plan.gates)
    return statistics, verdicts, warnings


def in_the_same_order(
    report: TaskReport, keys: SampleKeys | None, other: TaskResult, path: str
) -> TaskResult:
    """Another model's result, with its samples in the order of the report's `keys`."""
    if not (keys and other.samples and _is_paired_by_id(report, other.report)):
        return other
    order = baseline_order(keys, other.samples.keys(), path)
    if order is None:
        return other
    return other._replace(samples=SliceSamples(other.samples, order))


def _is_paired_by_id(report: TaskReport, baseline: TaskReport) -> bool:
    view = report.fingerprint.matching_view(baseline.fingerprint) or ""
    return BY_ID in view or BY_INDEX in view


def _statistics(
    plan: AnalysisPlan,
    runtime: Runtime,
    new: TaskResult,
    old: TaskResult | None,
    groups: Sequence[SliceGroup],
) -> Statistics:
    """The intervals and the comparison, of the whole data and of each slice."""
    report = new.report
    parts = new.statistics.slices
    if groups:
        measured = (measure_slice(new, group) for group in groups)
        parts = list(runtime.track("Slicing", measured, len(groups)))
    # This comes first, so that a gate on an unknown slice is refused before any resampling.
    parts_of_gate = {gate: slices_of(gate, report, parts) for gate in plan.gates if gate.slice}

    gates_on_whole = [gate for gate in plan.gates if is_judged_on_whole(gate)]
    intervals, comparison = _intervals_and_comparison(
        plan, runtime, new, old, gates_on_whole, default_refs(report)
    )

    slice_plan, slice_defaults = _plan_for_slices(plan, report, len(groups))
    slices = []
    for part, group in zip_longest(parts, groups):  # a saved report has no groups
        gates = [gate for gate, named in parts_of_gate.items() if _is_among(part, named)]
        new_slice = within(new, group, part)
        old_slice = None
        if old is not None:
            old_slice = _baseline_slice(report, old, group, part)
        slice_intervals, slice_comparison = _intervals_and_comparison(
            slice_plan, runtime, new_slice, old_slice, gates, slice_defaults
        )
        if old is not None and old_slice is None:
            slice_comparison = None  # a stored one is with another baseline
        slices.append(replace(part, intervals=slice_intervals, comparison=slice_comparison))
    return Statistics(intervals, comparison, slices, new.statistics.runs)


def _is_among(part: Slice, parts: list[Slice]) -> bool:
    """By identity, which is much quicker than comparing all their metrics."""
    return any(part is other for other in parts)


def _plan_for_slices(
    plan: AnalysisPlan, report: TaskReport, slice_count: int
) -> tuple[AnalysisPlan, list[MetricRef]]:
    """The plan for each slice, and the numbers that get intervals there without a gate."""
    compared = report.display.compared
    if plan.intervals:
        return plan, [MetricRef(name) for name in compared[:SLICE_METRICS]]
    if plan.page and plan.resamples and 0 < slice_count <= MOST_SLICES_FOR_PAGE:
        return replace(plan, intervals=True), [MetricRef(compared[0])]
    return plan, []


def _baseline_slice(
    report: TaskReport, old: TaskResult, group: SliceGroup | None, part: Slice
) -> TaskResult | None:
    """The baseline on the samples of one slice. None if it is a saved report without that slice."""
    if old.samples and group:
        return within(old, group, measure_slice(old, group))
    # If only one of the runs has ids, their ground truth was matched by the order of its rows.
    can_use_ids = (BY_ID in report.fingerprint.views) == (BY_ID in old.report.fingerprint.views)
    for old_part in old.statistics.slices:
        if _has_same_members(part, old_part, can_use_ids):
            return within(old, None, old_part)
    return None


def _has_same_members(part: Slice, other: Slice, can_use_ids: bool) -> bool:
    if can_use_ids and part.members_by_id and other.members_by_id:
        return part.members_by_id == other.members_by_id
    return part.members == other.members


def _intervals_and_comparison(
    plan: AnalysisPlan,
    runtime: Runtime,
    new: TaskResult,
    old: TaskResult | None,
    gates: list[Gate],
    defaults: list[MetricRef],
) -> tuple[list[Interval], Comparison | None]:
    """What these gates need of one result, which may be a slice's.

    The numbers in `defaults` get intervals under --intervals. They get paired tests then too,
    and also if the plan has no gates. A saved report keeps what it has.
    """
    report = new.report
    gated: list[MetricRef] = []
    needing_interval: list[MetricRef] = []
    needing_test: list[MetricRef] = []
    if plan.intervals:
        needing_interval += defaults
    if plan.intervals or not plan.gates:
        needing_test += defaults
    has_test_gate = False
    for gate in gates:
        refs = refs_of(gate, report)
        gated += refs
        if gate.bound in ENDS:
            needing_interval += refs
        if gate.operator == NOT_WORSE:
            needing_test += refs
            has_test_gate = True

    bootstrap = None
    intervals = list(new.statistics.intervals)
    if new.samples:
        bootstrap = Bootstrap(new, plan.resamples, runtime)
        intervals = confidence_intervals(bootstrap, _each_once(needing_interval))
    if old is None:
        return intervals, new.statistics.comparison

    assert plan.baseline is not None
    compared = _each_once(map(MetricRef, report.metrics), defaults, gated)
    comparison = compare(report, old.report, plan.baseline.display_name, compared)
    if bootstrap and old.samples and (defaults or has_test_gate):
        old_bootstrap = Bootstrap(old, plan.resamples, runtime)
        comparison = with_tests(comparison, bootstrap, old_bootstrap, _each_once(needing_test))
    return intervals, comparison


def _each_once(*lists: Iterable[MetricRef]) -> list[MetricRef]:
    return list(dict.fromkeys(chain(*lists)))
