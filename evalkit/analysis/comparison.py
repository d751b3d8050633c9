"""A report beside its baseline."""

from collections import defaultdict
from collections.abc import Sequence

from evalkit.analysis import paired, statistics
from evalkit.analysis.bootstrap import Bootstrap
from evalkit.analysis.figures import Figure
from evalkit.core.errors import InputError, listing, show
from evalkit.core.report import Notice, Report
from evalkit.core.verdicts import Comparison, Difference


def check_comparable(report: Report, baseline: Report, path: str) -> list[Notice]:
    def differing(keys: list[str]) -> list[str]:
        return [
            f"{key} {show(baseline.settings.get(key))} there and "
            f"{show(report.settings.get(key))} here"
            for key in keys
            if baseline.settings.get(key) != report.settings.get(key)
        ]

    if baseline.task != report.task:
        problem = f"it is a report of {baseline.task}, not of {report.task}."
        raise InputError(problem, file=path, fix="Give a baseline of the same command.")
    if settings := differing(
        sorted({*report.fingerprint.settings, *baseline.fingerprint.settings})
    ):
        fix = "Use the same options, or make the baseline again with these."
        raise InputError(
            f"it was made with other settings: {listing(settings)}.", file=path, fix=fix
        )
    if not report.fingerprint.has_same_truth(baseline.fingerprint):
        fix = "Scores on different data do not compare. Evaluate the earlier model on this truth."
        raise InputError("it was made on other truth.", file=path, fix=fix)
    if hardware := differing(report.fingerprint.hardware):
        message = (
            f"{path} was timed on other hardware: {listing(hardware)}. Times may differ for that "
            "alone."
        )
        return [Notice("other_hardware", message, suspect=True)]
    return []


def counterparts(
    report: Report, baseline: Report, figures: Sequence[Figure]
) -> list[Figure | None]:
    """The same figures in the baseline, whose classes may lie in other rows."""
    rows: dict[object, int | None] = {None: None} | {
        row["id"]: n for n, row in enumerate(baseline.classes)
    }
    ids = [figure.class_id(report) for figure in figures]
    return [
        Figure(f.metric, rows[i]) if i in rows else None for f, i in zip(figures, ids, strict=True)
    ]


def compare(report: Report, baseline: Report, path: str, figures: Sequence[Figure]) -> Comparison:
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
    comparison: Comparison, new: Bootstrap, old: Bootstrap, figures: Sequence[Figure]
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
        two_sided = statistics.holm([2 * min(test.p_worse, test.p_better) for _, test in family])
        for (difference, test), p in zip(family, two_sided, strict=True):
            difference.verdict = "inconclusive"
            if p <= statistics.ALPHA or test.lost_all:
                difference.verdict = "better" if test.p_better < test.p_worse else "worse"
    comparison.paired, comparison.flips = True, paired.flips(new.evidence, old.evidence)
