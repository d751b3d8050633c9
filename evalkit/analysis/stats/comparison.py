"""The differences between a report and its baseline, and which of them are more than noise."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.analysis.metric_ref import MetricRef, with_truth
from evalkit.analysis.stats.bootstrap import Bootstrap, Estimate
from evalkit.analysis.stats.counterparts import baseline_refs
from evalkit.analysis.stats.distributions import ALPHA
from evalkit.analysis.stats.flips import find_flips
from evalkit.analysis.stats.multiple_tests import holm
from evalkit.analysis.stats.paired import mean_test, paired_test
from evalkit.report.data import TaskReport
from evalkit.report.statistics import ClassId, Comparison, Difference, PairedTest

_Key = tuple[str, ClassId]  # a difference's metric and class


def compare(
    report: TaskReport, baseline: TaskReport, path: str, refs: Sequence[MetricRef]
) -> Comparison:
    """The change of each number since the baseline, without tests."""
    differences = []
    for ref, old_ref in zip(refs, baseline_refs(report, baseline, refs), strict=True):
        new = ref.value(report)
        old = old_ref.value(baseline) if old_ref else None
        change = None
        if new is not None and old is not None:
            change = new - old
        difference = Difference(
            metric=ref.metric,
            class_id=ref.class_id(report),
            baseline=old,
            new=new,
            difference=change,
            support=_support(report, ref),
        )
        differences.append(difference)
    return Comparison(baseline=path, paired=False, differences=differences)


def _support(report: TaskReport, ref: MetricRef) -> int | None:
    """The support of the number's class, or the count of samples for an overall number."""
    if ref.row is None:
        return report.counts.get(report.sample_noun)
    support = MetricRef("support", ref.row).value(report)
    return None if support is None else int(support)


class _Testable(NamedTuple):
    """A difference, with both models' estimates of its number."""

    difference: Difference
    after: Estimate
    before: Estimate


def with_tests(
    comparison: Comparison, new: Bootstrap, old: Bootstrap, refs: Sequence[MetricRef]
) -> Comparison:
    """The comparison with paired tests of the given numbers, and with the samples that changed."""
    differences = {_key(difference): difference for difference in comparison.differences}
    # Each overall metric is tested alone. The classes of one metric are one family of tests.
    families = defaultdict(list)
    for testable in _testables(differences, new, old, refs):
        is_overall = testable.difference.class_id is None
        families[testable.difference.metric, is_overall].append(testable)

    class_means = []
    for (metric, is_overall), family in families.items():
        for difference in _test_family(family):
            differences[_key(difference)] = difference
        if not is_overall:
            supported = [testable for testable in family if testable.difference.support]
            has_every_class = len(supported) == len(with_truth(new.report, metric))
            if has_every_class and len(supported) > 1:
                class_means.append(_class_mean(metric, supported))
    return Comparison(
        baseline=comparison.baseline,
        paired=True,
        differences=list(differences.values()),
        flips=find_flips(new.samples, old.samples),
        class_means=class_means,
    )


def _key(difference: Difference) -> _Key:
    return difference.metric, difference.class_id


def _testables(
    differences: dict[_Key, Difference], new: Bootstrap, old: Bootstrap, refs: Sequence[MetricRef]
) -> list[_Testable]:
    """Those of the numbers that have a better direction, and that both models define."""
    chosen = {}
    for ref, old_ref in zip(refs, baseline_refs(new.report, old.report, refs), strict=True):
        difference = differences[ref.metric, ref.class_id(new.report)]
        if old_ref and ref.declared(new.report).better and difference.difference is not None:
            chosen[ref, old_ref] = difference
    after = new.estimates([ref for ref, _ in chosen])
    before = old.estimates([old_ref for _, old_ref in chosen])
    return list(map(_Testable, chosen.values(), after, before))


def _test_family(family: list[_Testable]) -> list[Difference]:
    """Each difference with its test and its verdict, which is two-sided and corrected by Holm."""
    tests = [paired_test(testable.after, testable.before) for testable in family]
    corrected = holm([_two_sided_p(test) for test in tests])
    return [
        _with_verdict(testable.difference, test, p, len(family))
        for testable, test, p in zip(family, tests, corrected, strict=True)
    ]


def _two_sided_p(test: PairedTest) -> float:
    return min(2 * min(test.p_worse, test.p_better), 1.0)


def _with_verdict(
    difference: Difference, test: PairedTest, corrected_p: float, family_size: int
) -> Difference:
    if test.collapsed:
        return replace(difference, test=test, verdict="worse")
    if corrected_p <= ALPHA:
        verdict = "better" if test.p_better < test.p_worse else "worse"
        return replace(difference, test=test, verdict=verdict)
    reason = None
    if test.lower > 0 or test.upper < 0:  # the interval alone would suggest a verdict
        reason = _why_inconclusive(test, corrected_p, family_size)
    return replace(difference, test=test, verdict="inconclusive", reason=reason)


def _why_inconclusive(test: PairedTest, corrected_p: float, family_size: int) -> str:
    p = _two_sided_p(test)
    if p <= ALPHA:
        return (
            f"p = {p:.2g} alone, but {corrected_p:.2g} after allowing for {family_size:,} classes"
        )
    return f"too few samples differ for the test to be sure (p = {p:.2g})"


def _class_mean(metric: str, classes: list[_Testable]) -> Difference:
    """The change of the metric's mean over these classes, with its test."""
    after = [testable.after for testable in classes]
    before = [testable.before for testable in classes]
    new = fmean(estimate.value for estimate in after)
    old = fmean(estimate.value for estimate in before)
    return Difference(
        metric=metric,
        class_id=None,
        baseline=old,
        new=new,
        difference=new - old,
        support=None,
        test=mean_test(after, before),
    )
