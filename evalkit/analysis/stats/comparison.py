"""A report beside its baseline."""

from collections import defaultdict
from collections.abc import Sequence

from evalkit.analysis.gates.selection import MetricRef
from evalkit.analysis.stats import distributions, paired
from evalkit.analysis.stats.baseline import baseline_rows
from evalkit.analysis.stats.bootstrap import Bootstrap
from evalkit.report.data import ReportData
from evalkit.report.statistics import ClassId, Comparison, Difference, PairedTest


def counterparts(
    report: ReportData, baseline: ReportData, figures: Sequence[MetricRef]
) -> list[MetricRef | None]:
    """The same figures in the baseline, whose classes may lie in other rows."""
    rows: dict[ClassId, int | None] = {None: None, **baseline_rows(report, baseline)}
    ids = [figure.class_id(report) for figure in figures]
    return [
        MetricRef(f.metric, rows[i]) if i in rows else None
        for f, i in zip(figures, ids, strict=True)
    ]


def compare(
    report: ReportData, baseline: ReportData, path: str, figures: Sequence[MetricRef]
) -> Comparison:
    differences = []
    for ours, theirs in zip(figures, counterparts(report, baseline, figures), strict=True):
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


def add_tests(
    comparison: Comparison, new: Bootstrap, old: Bootstrap, figures: Sequence[MetricRef]
) -> None:
    """Paired statistics for some of the figures compared."""
    entry = {(d.metric, d.class_id): d for d in comparison.differences}
    testable = {
        (ours, theirs): difference
        for ours, theirs in zip(figures, counterparts(new.report, old.report, figures), strict=True)
        if theirs
        and ours.declared(new.report).better
        and (difference := entry[ours.metric, ours.class_id(new.report)]).difference is not None
    }
    families = defaultdict(list)  # an overall metric stands alone; one metric's classes together
    for difference, test in zip(
        testable.values(), paired.paired_tests(new, old, list(testable)), strict=True
    ):
        difference.test = test
        families[difference.metric, difference.class_id is None].append((difference, test))
    for family in families.values():
        two_sided = distributions.holm([2 * min(test.p_worse, test.p_better) for _, test in family])
        for (difference, test), p in zip(family, two_sided, strict=True):
            difference.verdict = "inconclusive"
            if p <= distributions.ALPHA or test.lost_all:
                difference.verdict = "better" if test.p_better < test.p_worse else "worse"
            elif test.lower > 0 or test.upper < 0:
                difference.reason = _why_inconclusive(test, p, len(family))
    comparison.paired, comparison.flips = True, paired.flips(new.sample_results, old.sample_results)


def _why_inconclusive(test: PairedTest, corrected: float, tests: int) -> str:
    alone = min(2 * min(test.p_worse, test.p_better), 1)
    if alone <= distributions.ALPHA:
        return f"p = {alone:.2g} alone, but {corrected:.2g} after allowing for {tests:,} classes"
    return f"too few samples differ for the test to be sure (p = {alone:.2g})"
