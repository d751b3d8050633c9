"""A report beside its baseline."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.analysis.metric_ref import MetricRef, with_truth
from evalkit.analysis.stats import distributions, paired
from evalkit.analysis.stats.baseline import baseline_rows
from evalkit.analysis.stats.bootstrap import Bootstrap, Estimate
from evalkit.report.data import TaskReport
from evalkit.report.statistics import ClassId, Comparison, Difference, PairedTest


def counterparts(
    report: TaskReport, baseline: TaskReport, refs: Sequence[MetricRef]
) -> list[MetricRef | None]:
    """The same metrics in the baseline, whose classes may lie in other rows."""
    rows: dict[ClassId, int | None] = {None: None, **baseline_rows(report, baseline)}
    ids = [ref.class_id(report) for ref in refs]
    return [
        MetricRef(f.metric, rows[i]) if i in rows else None for f, i in zip(refs, ids, strict=True)
    ]


def compare(
    report: TaskReport, baseline: TaskReport, path: str, refs: Sequence[MetricRef]
) -> Comparison:
    differences = []
    for ours, theirs in zip(refs, counterparts(report, baseline, refs), strict=True):
        new, old = ours.value(report), theirs.value(baseline) if theirs else None
        change = None if new is None or old is None else new - old
        support = ours._replace(metric="support").value(report)
        if ours.row is None:
            support = report.counts.get(report.sample_noun)
        differences.append(
            Difference(
                ours.metric,
                ours.class_id(report),
                old,
                new,
                change,
                None if support is None else int(support),
            )
        )
    return Comparison(path, False, differences)


class _Tested(NamedTuple):
    difference: Difference
    after: Estimate
    before: Estimate


def with_tests(
    comparison: Comparison, new: Bootstrap, old: Bootstrap, refs: Sequence[MetricRef]
) -> Comparison:
    """The comparison with paired tests of some of its metrics."""
    entry = {(d.metric, d.class_id): d for d in comparison.differences}
    testable = {}
    for ref, old_ref in zip(refs, counterparts(new.report, old.report, refs), strict=True):
        difference = entry[ref.metric, ref.class_id(new.report)]
        if old_ref and ref.declared(new.report).better and difference.difference is not None:
            testable[ref, old_ref] = difference
    after = new.estimates([ref for ref, _ in testable])
    before = old.estimates([old_ref for _, old_ref in testable])
    families = defaultdict(list)  # an overall metric stands alone; one metric's classes together
    for tested in map(_Tested, testable.values(), after, before):
        families[tested.difference.metric, tested.difference.class_id is None].append(tested)
    for family in families.values():
        entry |= {(d.metric, d.class_id): d for d in _with_verdicts(family)}
    means = []
    for (metric, is_overall), family in families.items():
        classes = [tested for tested in family if tested.difference.support]
        if not is_overall and 1 < len(classes) == len(with_truth(new.report, metric)):
            means.append(_class_mean(classes))
    flips = paired.flips(new.samples, old.samples)
    return Comparison(comparison.baseline, True, list(entry.values()), flips, means)


def _with_verdicts(family: list[_Tested]) -> Iterator[Difference]:
    tests = [paired.paired_test(tested.after, tested.before) for tested in family]
    two_sided = distributions.holm([2 * min(test.p_worse, test.p_better) for test in tests])
    for tested, test, p in zip(family, tests, two_sided, strict=True):
        difference = replace(tested.difference, test=test, verdict="inconclusive")
        if test.collapsed:
            yield replace(difference, verdict="worse")
        elif p <= distributions.ALPHA:
            yield replace(difference, verdict="better" if test.p_better < test.p_worse else "worse")
        elif test.lower > 0 or test.upper < 0:
            yield replace(difference, reason=_why_inconclusive(test, p, len(family)))
        else:
            yield difference


def _class_mean(family: list[_Tested]) -> Difference:
    after = [tested.after for tested in family]
    before = [tested.before for tested in family]
    new = fmean(estimate.value for estimate in after)
    old = fmean(estimate.value for estimate in before)
    metric = family[0].difference.metric
    return Difference(metric, None, old, new, new - old, None, paired.mean_test(after, before))


def _why_inconclusive(test: PairedTest, corrected: float, tests: int) -> str:
    alone = min(2 * min(test.p_worse, test.p_better), 1)
    if alone <= distributions.ALPHA:
        return f"p = {alone:.2g} alone, but {corrected:.2g} after allowing for {tests:,} classes"
    return f"too few samples differ for the test to be sure (p = {alone:.2g})"
