"""A report beside its baseline."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from evalkit.analysis.metric_ref import MetricRef
from evalkit.analysis.stats import distributions, paired
from evalkit.analysis.stats.baseline import baseline_rows
from evalkit.analysis.stats.bootstrap import Bootstrap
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


def with_tests(
    comparison: Comparison, new: Bootstrap, old: Bootstrap, refs: Sequence[MetricRef]
) -> Comparison:
    """The comparison with paired tests of some of its metrics."""
    entry = {(d.metric, d.class_id): d for d in comparison.differences}
    testable = {
        (ours, theirs): difference
        for ours, theirs in zip(refs, counterparts(new.report, old.report, refs), strict=True)
        if theirs
        and ours.declared(new.report).better
        and (difference := entry[ours.metric, ours.class_id(new.report)]).difference is not None
    }
    families = defaultdict(list)  # an overall metric stands alone; one metric's classes together
    after, before = (
        new.estimates([ours for ours, _ in testable]),
        old.estimates([theirs for _, theirs in testable]),
    )
    for difference, test in zip(
        testable.values(), map(paired.paired_test, after, before), strict=True
    ):
        families[difference.metric, difference.class_id is None].append((difference, test))
    for family in families.values():
        two_sided = distributions.holm([2 * min(test.p_worse, test.p_better) for _, test in family])
        for (difference, test), p in zip(family, two_sided, strict=True):
            tested = replace(difference, test=test, verdict="inconclusive")
            if p <= distributions.ALPHA or test.lost_all:
                tested = replace(
                    tested, verdict="better" if test.p_better < test.p_worse else "worse"
                )
            elif test.lower > 0 or test.upper < 0:
                tested = replace(tested, reason=_why_inconclusive(test, p, len(family)))
            entry[difference.metric, difference.class_id] = tested
    flips = paired.flips(new.samples, old.samples)
    return Comparison(comparison.baseline, True, list(entry.values()), flips)


def _why_inconclusive(test: PairedTest, corrected: float, tests: int) -> str:
    alone = min(2 * min(test.p_worse, test.p_better), 1)
    if alone <= distributions.ALPHA:
        return f"p = {alone:.2g} alone, but {corrected:.2g} after allowing for {tests:,} classes"
    return f"too few samples differ for the test to be sure (p = {alone:.2g})"
